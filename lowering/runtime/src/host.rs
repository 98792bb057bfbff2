//! The process around the runtime: its environment variables, floating-point mode, libraries, errno and stderr.

use std::arch::asm;
use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;

/// The value of `HEDRA_DEVICE`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Choice {
    Auto,
    Cuda,
    Sim,
    Cpu,
}

pub fn choice() -> Choice {
    static CHOICE: OnceLock<Choice> = OnceLock::new();
    let _errno = SavedErrno::now();
    *CHOICE.get_or_init(|| match &*std::env::var_os("HEDRA_DEVICE").unwrap_or_default().to_string_lossy() {
        "" | "auto" => Choice::Auto,
        "cuda" => Choice::Cuda,
        "sim" => Choice::Sim,
        "cpu" => Choice::Cpu,
        other => fatal(format_args!("HEDRA_DEVICE is '{other}', not one of auto, cuda, sim, cpu")),
    })
}

/// Whether this thread computes as a GPU does: to nearest, with subnormals, and with no traps.
pub fn default_float_mode() -> bool {
    // SAFETY: each only reads a control register.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        let mut mxcsr = 0u32;
        asm!("stmxcsr [{}]", in(reg) &raw mut mxcsr, options(nostack, preserves_flags));
        mxcsr & 0xffc0 == 0x1f80
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        let fpcr: u64;
        asm!("mrs {}, fpcr", out(reg) fpcr, options(nomem, nostack, preserves_flags));
        fpcr == 0
    }
}

/// Returns the number of shared objects that the process has unloaded.
pub fn count_unloaded_libraries() -> u64 {
    unsafe extern "C" fn read_count(info: *mut libc::dl_phdr_info, _size: usize, count: *mut libc::c_void) -> i32 {
        // SAFETY: `count` is the variable below. Every object reports the same count, so the iteration stops here.
        unsafe { count.cast::<u64>().write((*info).dlpi_subs) };
        1
    }
    let mut count = 0u64;
    // SAFETY: the callback writes only `count`.
    unsafe { libc::dl_iterate_phdr(Some(read_count), (&raw mut count).cast()) };
    count
}

/// Puts errno back when dropped.
pub struct SavedErrno(i32);

impl SavedErrno {
    pub fn now() -> Self {
        // SAFETY: libc gives each thread a valid errno.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = self.0 }
    }
}

/// Writes one line at once. Unlike `eprintln`, it does not panic if stderr is broken.
pub fn say(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("hedra: {message}\n").as_bytes());
}

pub fn fatal(message: impl Display) -> ! {
    say(format_args!("error: {message}"));
    // SAFETY: always safe. Exit handlers are skipped because they may enter another nest.
    unsafe { libc::_exit(70) }
}
