//! The x86-64 registers that the support code reads and writes.

use core::arch::asm;

/// Returns the time-stamp counter. One tick is about one cycle at the nominal frequency.
pub fn read_ticks() -> u64 {
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// Returns the address of the thread control block, which identifies a live thread and is its `pthread_t`.
pub fn get_thread_pointer() -> usize {
    let pointer;
    unsafe { asm!("mov {}, qword ptr fs:[0]", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

fn read_mxcsr() -> u32 {
    let mut mxcsr = 0;
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mxcsr, options(nostack, preserves_flags)) };
    mxcsr
}

/// Returns 1 if no floating-point exception traps. Inactive vector lanes may raise any.
#[unsafe(no_mangle)]
extern "C" fn hedra_are_exceptions_masked() -> u32 {
    const EXCEPTION_MASKS: u32 = 0x1f80;
    u32::from(read_mxcsr() & EXCEPTION_MASKS == EXCEPTION_MASKS)
}

/// The rounding, flush-to-zero and exception modes. Parts of libm read the x87 control word.
#[derive(Clone, Copy)]
pub struct FloatModes {
    mxcsr: u32,
    x87_control: u16,
}

impl FloatModes {
    pub fn read() -> Self {
        let mut x87_control = 0;
        unsafe { asm!("fnstcw [{}]", in(reg) &raw mut x87_control, options(nostack, preserves_flags)) };
        Self { mxcsr: read_mxcsr(), x87_control }
    }

    /// The caller must do no floating-point arithmetic in Rust afterwards.
    pub unsafe fn apply(&self) {
        unsafe { asm!("ldmxcsr [{}]", "fldcw [{}]", in(reg) &self.mxcsr, in(reg) &self.x87_control, options(nostack)) };
    }
}
