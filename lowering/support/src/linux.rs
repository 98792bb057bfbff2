//! System calls. They bypass the C library, whose wrappers set errno and may be cancellation points.

use core::arch::asm;
use core::sync::atomic::AtomicU32;

const READ: usize = 0;
const OPEN: usize = 2;
const CLOSE: usize = 3;
const SCHED_YIELD: usize = 24;
const GETPID: usize = 39;
const FUTEX: usize = 202;
const SCHED_GETAFFINITY: usize = 204;
const CLOCK_GETTIME: usize = 228;
const GETCPU: usize = 309;

const O_CLOEXEC: usize = 0o2_000_000;
const CLOCK_MONOTONIC: usize = 1;
const FUTEX_WAIT_BITSET_PRIVATE: usize = 128 | 9;
const FUTEX_WAKE_BITSET_PRIVATE: usize = 128 | 10;
const ETIMEDOUT: isize = 110;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// Returns the result, or the negated error code.
unsafe fn invoke<const N: usize>(number: usize, arguments: [usize; N]) -> isize {
    let get = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let result;
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") get(0), in("rsi") get(1), in("rdx") get(2),
            in("r10") get(3), in("r8") get(4), in("r9") get(5), lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

pub fn get_process_id() -> u32 {
    unsafe { invoke(GETPID, []) as u32 }
}

pub fn get_current_cpu() -> usize {
    let mut cpu = 0u32;
    unsafe { invoke(GETCPU, [&raw mut cpu as usize]) };
    cpu as usize
}

pub fn yield_cpu() {
    unsafe { invoke(SCHED_YIELD, []) };
}

/// Returns the start of the file at `path`, which must end with NUL, or nothing if it cannot be read.
pub fn read_file<'a>(path: &[u8], buffer: &'a mut [u8]) -> &'a [u8] {
    let descriptor = unsafe { invoke(OPEN, [path.as_ptr() as usize, O_CLOEXEC]) };
    if descriptor < 0 {
        return &[];
    }
    let length = unsafe { invoke(READ, [descriptor as usize, buffer.as_mut_ptr() as usize, buffer.len()]) };
    unsafe { invoke(CLOSE, [descriptor as usize]) };
    buffer.get(..length as usize).unwrap_or(&[])
}

/// Sleeps while `word` is `expected`, until a wake matches a bit of `bitset`. Returns false after `timeout_ns`.
pub fn wait_on_futex(word: &AtomicU32, expected: u32, bitset: u32, timeout_ns: u64) -> bool {
    let mut now = [0u64; 2];
    unsafe { invoke(CLOCK_GETTIME, [CLOCK_MONOTONIC, &raw mut now as usize]) };
    let nanoseconds = now[1] + timeout_ns;
    let deadline = [now[0] + nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND];
    let (word, deadline) = (word.as_ptr() as usize, &raw const deadline as usize);
    unsafe {
        invoke(FUTEX, [word, FUTEX_WAIT_BITSET_PRIVATE, expected as usize, deadline, 0, bitset as usize]) != -ETIMEDOUT
    }
}

pub fn wake_futex(word: &AtomicU32, bitset: u32) {
    unsafe {
        invoke(FUTEX, [word.as_ptr() as usize, FUTEX_WAKE_BITSET_PRIVATE, i32::MAX as usize, 0, 0, bitset as usize])
    };
}

/// An affinity mask for up to 4,096 CPUs.
#[repr(C)]
#[derive(Clone, PartialEq)]
pub struct CpuMask([u64; 64]);

impl CpuMask {
    pub const EMPTY: Self = Self([0; 64]);

    /// Returns the mask of `thread_id`, where 0 is the calling thread. It is empty if the call fails.
    pub fn read(thread_id: usize) -> Self {
        let mut mask = Self::EMPTY;
        unsafe { invoke(SCHED_GETAFFINITY, [thread_id, size_of::<Self>(), &raw mut mask as usize]) };
        mask
    }

    pub fn count_cpus(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn without_cpu(mut self, cpu: usize) -> Self {
        if let Some(word) = self.0.get_mut(cpu / 64) {
            *word &= !(1 << (cpu % 64));
        }
        self
    }
}
