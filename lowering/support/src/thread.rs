//! Creates and joins POSIX threads that the program does not observe.

use crate::linux::{CpuMask, get_current_cpu};
use core::ptr::null_mut;

/// For the frames of a nest, of libm and of a handler of a fault. A nest has no arrays on the stack.
const STACK_BYTES: usize = 256 << 10;
const SIG_BLOCK: i32 = 0;
const SIG_SETMASK: i32 = 2;
/// SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS go to the thread that causes them.
const SYNCHRONOUS_SIGNALS: [u32; 6] = [4, 5, 7, 8, 11, 31];
const PT_TLS: u32 = 7;
const PTHREAD_CANCEL_DISABLE: i32 = 1;

/// `sigset_t`, which has bit `signal - 1` for each signal.
type SignalSet = [u64; 16];
/// At least as large as `pthread_attr_t`.
type Attributes = [u64; 8];
pub type Entry = extern "C" fn(*mut u8) -> *mut u8;

/// `Elf64_Phdr`.
#[repr(C)]
struct ProgramHeader {
    segment_type: u32,
    flags: u32,
    offset_addresses_and_file_size: [u64; 4],
    memory_size: usize,
    alignment: usize,
}

/// The start of `dl_phdr_info`.
#[repr(C)]
struct LoadedObject {
    address_and_name: [usize; 2],
    headers: *const ProgramHeader,
    header_count: u16,
}

unsafe extern "C" {
    fn dl_iterate_phdr(callback: extern "C" fn(&LoadedObject, usize, &mut usize) -> i32, data: *mut usize) -> i32;
    fn pthread_attr_init(attributes: *mut Attributes) -> i32;
    fn pthread_attr_setstacksize(attributes: *mut Attributes, bytes: usize) -> i32;
    fn pthread_attr_destroy(attributes: *mut Attributes) -> i32;
    fn pthread_create(thread: *mut usize, attributes: *const Attributes, entry: Entry, argument: *mut u8) -> i32;
    fn pthread_join(thread: usize, result: *mut *mut u8) -> i32;
    fn pthread_tryjoin_np(thread: usize, result: *mut *mut u8) -> i32;
    fn pthread_setaffinity_np(thread: usize, bytes: usize, mask: *const CpuMask) -> i32;
    fn pthread_setcancelstate(state: i32, old_state: *mut i32) -> i32;
    fn pthread_sigmask(how: i32, signals: *const SignalSet, old_signals: *mut SignalSet) -> i32;
}

/// Returns the size of all thread-local storage, which glibc subtracts from a thread's stack.
fn compute_tls_bytes() -> usize {
    extern "C" fn add_object(object: &LoadedObject, _: usize, total: &mut usize) -> i32 {
        let headers = (0..object.header_count.into()).map(|index| unsafe { &*object.headers.add(index) });
        let segments = headers.filter(|header| header.segment_type == PT_TLS);
        *total += segments.map(|header| header.memory_size + header.alignment).sum::<usize>();
        0
    }
    let mut total = 0;
    unsafe { dl_iterate_phdr(add_object, &mut total) };
    total
}

/// Starts a thread with all asynchronous signals blocked, and returns its handle. `mask` is the caller's affinity.
/// The thread must not exit before this returns.
pub unsafe fn spawn(entry: Entry, argument: usize, mask: &CpuMask) -> Option<usize> {
    let (mut attributes, mut blocked, mut old_signals, mut thread) = ([0; _], [0; _], [0; _], 0);
    blocked[0] = SYNCHRONOUS_SIGNALS.iter().fold(u64::MAX, |signals, signal| signals & !(1 << (signal - 1)));
    unsafe {
        pthread_attr_init(&mut attributes);
        pthread_attr_setstacksize(&mut attributes, STACK_BYTES + compute_tls_bytes());
        pthread_sigmask(SIG_BLOCK, &blocked, &mut old_signals);
        let error = pthread_create(&mut thread, &attributes, entry, argument as *mut u8);
        pthread_sigmask(SIG_SETMASK, &old_signals, null_mut());
        pthread_attr_destroy(&mut attributes);
        if error != 0 {
            return None;
        }
        // Linux may queue a new thread behind its parent, and take milliseconds to migrate it.
        set_affinity(thread, &mask.clone().without_cpu(get_current_cpu()));
        set_affinity(thread, mask);
    }
    Some(thread)
}

/// `thread` must not have exited: glibc would then change the caller's affinity.
pub unsafe fn set_affinity(thread: usize, mask: &CpuMask) {
    unsafe { pthread_setaffinity_np(thread, size_of::<CpuMask>(), mask) };
}

/// Releases `thread` and returns true if it has exited.
pub unsafe fn try_join(thread: usize) -> bool {
    unsafe { pthread_tryjoin_np(thread, null_mut()) == 0 }
}

/// Waits for `thread` to exit, without being a cancellation point.
pub unsafe fn join(thread: usize) {
    let mut state = 0;
    unsafe {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state);
        pthread_join(thread, null_mut());
        pthread_setcancelstate(state, &mut state);
    }
}
