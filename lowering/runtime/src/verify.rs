//! Compares and times the two versions of a nest, for `--hedra-verify`.
//!
//! One trial goes: begin; watch each element that the nest writes; start, which saves them; the new version; stop,
//! which swaps its results for what was saved; the original loops; finish, which compares. So the program only ever
//! sees the original's results. A trial belongs to the thread that began it.

use crate::host::{self, SavedErrno};
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::{Mutex, Once, PoisonError};
use std::time::{Duration, Instant};

const PAGE: usize = 4096;

/// Neighbouring elements of one array.
struct Span {
    array: *const c_char,
    start: *mut u8,
    bytes: usize,
    element: Element,
    /// Whether the nest writes all of it, whatever the data.
    is_certain: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Element {
    bytes: usize,
    is_float: bool,
}

struct Trial {
    nest: &'static CStr,
    spans: Vec<Span>,
    /// The spans' bytes, one after another: first as they were, and then as the new version left them.
    kept: Vec<u8>,
    /// Whether all that the nest writes is in `spans`.
    is_complete: bool,
    /// The last page that was tested, and whether it can be read.
    page: (usize, bool),
    errno: Option<SavedErrno>,
    clock: Instant,
    /// The time from the beginning to the first watch, in which the new version tests its data.
    testing: Option<Duration>,
    /// The time that the new version took, once it has run.
    new: Option<Duration>,
}

/// All the trials of one nest.
#[derive(Default)]
struct Tally {
    nest: String,
    calls: u64,
    compared: u64,
    differed: u64,
    original: Duration,
    new: Duration,
}

static TALLIES: Mutex<Vec<Tally>> = Mutex::new(Vec::new());

thread_local! {
    /// A raw pointer needs no destructor, so a nest may still run while its thread exits.
    static TRIAL: Cell<*mut Trial> = const { Cell::new(std::ptr::null_mut()) };
}

fn with_trial<T>(work: impl FnOnce(&mut Trial) -> T) -> T {
    // SAFETY: the pointer is this thread's own box, and no function here calls another.
    work(unsafe { TRIAL.get().as_mut() }.unwrap_or_else(|| host::fatal("--hedra-verify: no trial has begun")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_verify_begin(nest: *const c_char) {
    let _errno = SavedErrno::now();
    let trial = Trial {
        // SAFETY: generated code passes a constant.
        nest: unsafe { CStr::from_ptr(nest) },
        spans: Vec::new(),
        kept: Vec::new(),
        is_complete: true,
        page: (usize::MAX, false),
        errno: None,
        clock: Instant::now(),
        testing: None,
        new: None,
    };
    TRIAL.set(Box::into_raw(Box::new(trial)));
}

/// Adds `count` elements. Unless they are certain to be written, they may lie in memory that is not there.
#[unsafe(no_mangle)]
extern "C" fn hedra_verify_watch(
    array: *const c_char,
    start: *mut u8,
    count: usize,
    bytes: usize,
    is_float: u64,
    is_certain: u64,
) {
    let element = Element { bytes, is_float: is_float != 0 };
    with_trial(|trial| {
        trial.testing.get_or_insert_with(|| trial.clock.elapsed());
        for start in (0..count).map(|at| start.wrapping_add(at * bytes)) {
            if is_certain != 0 || (trial.can_read(start) && trial.can_read(start.wrapping_add(bytes - 1))) {
                trial.add(Span { array, start, bytes, element, is_certain: is_certain != 0 });
            }
        }
    })
}

/// Returns whether the new version may run, which needs memory for a copy of all that it writes.
#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_verify_start() -> i32 {
    let errno = SavedErrno::now();
    with_trial(|trial| {
        if !trial.is_complete || trial.kept.try_reserve_exact(trial.spans.iter().map(|it| it.bytes).sum()).is_err() {
            return 0;
        }
        for span in &trial.spans {
            // SAFETY: the nest is about to write these bytes, or they were found to be readable.
            trial.kept.extend(unsafe { span.contents() });
            // The version that runs first must not be the one that pays for fresh pages.
            for at in (0..span.bytes).step_by(PAGE).filter(|_| span.is_certain) {
                // SAFETY: as above.
                unsafe { span.start.add(at).write_volatile(*span.start.add(at)) };
            }
        }
        (trial.errno, trial.clock) = (Some(errno), Instant::now());
        1
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_verify_stop(ran: i32) {
    with_trial(|trial| {
        trial.new = (ran != 0).then(|| trial.clock.elapsed() + trial.testing.unwrap_or_default());
        let mut kept = trial.kept.iter_mut();
        for span in trial.spans.iter().filter(|_| ran != 0) {
            for (address, kept) in (0..span.bytes).map(|at| span.start.wrapping_add(at)).zip(&mut kept) {
                // SAFETY: the byte was read before, and is written only if the nest has written it.
                unsafe {
                    if *address != *kept {
                        std::ptr::swap(address, kept);
                    }
                }
            }
        }
        (trial.errno, trial.clock) = (None, Instant::now());
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hedra_verify_finish() {
    static AT_EXIT: Once = Once::new();
    let (_errno, trial) = (SavedErrno::now(), TRIAL.replace(std::ptr::null_mut()));
    if trial.is_null() {
        return;
    }
    // SAFETY: it came from `Box::into_raw`, and the only pointer to it is gone.
    let trial = unsafe { Box::from_raw(trial) };
    let original = trial.clock.elapsed();
    // SAFETY: `print` only reads statics, and the spans are as readable as when they were saved.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(print) });
    let difference = trial.new.and_then(|_| unsafe { trial.difference() });

    let (nest, mut tallies) = (trial.nest.to_string_lossy(), TALLIES.lock().unwrap_or_else(PoisonError::into_inner));
    let at = tallies.iter().position(|tally| tally.nest == nest).unwrap_or_else(|| {
        tallies.push(Tally { nest: nest.to_string(), ..Tally::default() });
        tallies.len() - 1
    });
    let tally = &mut tallies[at];
    tally.calls += 1;
    if let Some(new) = trial.new {
        (tally.compared, tally.original, tally.new) = (tally.compared + 1, tally.original + original, tally.new + new);
    }
    if let Some(difference) = difference {
        tally.differed += 1;
        if tally.differed == 1 {
            host::say(format_args!("verify: {nest}: MISMATCH in call {}: {difference}", tally.calls));
        }
    }
}

extern "C" fn print() {
    for tally in TALLIES.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        let Tally { nest, calls, compared, differed, original, new } = tally;
        if *compared == 0 {
            host::say(format_args!("verify: {nest}: only the original ran, in {calls} of {calls} calls"));
            continue;
        }
        let (verdict, count) = if *differed == 0 { ("same bits", compared) } else { ("MISMATCH", differed) };
        let [original, new] = [original, new].map(|time| time.as_secs_f64() * 1e3);
        host::say(format_args!(
            "verify: {nest}: {verdict} in {count} of {calls} calls; speed-up {:.2}x ({original:.3} ms to {new:.3} ms)",
            original / new
        ));
    }
}

impl Span {
    unsafe fn contents(&self) -> &[u8] {
        unsafe { std::slice::from_raw_parts(self.start, self.bytes) }
    }
}

impl Element {
    fn is_nan(self, bytes: &[u8]) -> bool {
        self.is_float
            && (bytes.try_into().is_ok_and(|it| f32::from_ne_bytes(it).is_nan())
                || bytes.try_into().is_ok_and(|it| f64::from_ne_bytes(it).is_nan()))
    }

    fn show(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match (self.is_float, self.bytes) {
            (true, 4) => format!("{:?}", f32::from_bits(bits as u32)),
            (true, _) => format!("{:?}", f64::from_bits(bits)),
            (false, _) => format!("{bits:#x}"),
        }
    }
}

impl Trial {
    fn add(&mut self, span: Span) {
        let continues = |last: &&mut Span| {
            (last.array, last.element, last.start.wrapping_add(last.bytes)) == (span.array, span.element, span.start)
        };
        if let Some(last) = self.spans.last_mut().filter(continues) {
            last.bytes += span.bytes;
        } else {
            let _errno = SavedErrno::now();
            self.is_complete &= self.spans.try_reserve(1).is_ok();
            self.spans.extend(self.is_complete.then_some(span));
        }
    }

    /// Asks the kernel, which fails where a load would fault.
    fn can_read(&mut self, address: *mut u8) -> bool {
        if self.page.0 != address.addr() / PAGE {
            let (_errno, mut byte) = (SavedErrno::now(), 0u8);
            let [to, from] = [&raw mut byte, address].map(|it| libc::iovec { iov_base: it.cast(), iov_len: 1 });
            // SAFETY: it writes one byte of ours.
            let read = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } == 1;
            self.is_complete &= read || std::io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT);
            self.page = (address.addr() / PAGE, read);
        }
        self.page.1
    }

    /// How the new version's results differ from what is in memory, if they do.
    unsafe fn difference(&self) -> Option<String> {
        let (mut kept, mut first, mut count) = (&self.kept[..], None, 0u64);
        for span in &self.spans {
            let (element, original, new) = (span.element, unsafe { span.contents() }, kept.split_off(..span.bytes)?);
            let pairs = original.chunks(element.bytes).zip(new.chunks(element.bytes));
            let differs = |&(a, b): &(&[u8], &[u8])| a != b && !(element.is_nan(a) && element.is_nan(b));
            for (original, new) in pairs.take(if original == new { 0 } else { usize::MAX }).filter(differs) {
                count += 1;
                first.get_or_insert_with(|| {
                    let array = unsafe { CStr::from_ptr(span.array) }.to_string_lossy();
                    format!(
                        "the first, in '{array}', is {} and should be {}",
                        element.show(new),
                        element.show(original)
                    )
                });
            }
        }
        first.map(|first| format!("{count} of the elements differ; {first}"))
    }
}
