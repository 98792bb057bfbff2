//! Times the calls of a nest for `policy`. One thread at a time measures, and the others run the last best version.

use crate::cpu::{get_thread_pointer, read_ticks};
use crate::policy::{Estimate, Policy};
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

const CLASS_COUNT: usize = 16;
/// Short calls of the best version are timed only about this often.
const SAMPLE_INTERVAL_TICKS: u64 = 30_000;
/// Marks `Record::owner` while the record is updated. Thread pointers are aligned.
const UPDATING: usize = 1;

struct Class {
    /// The hash of the size class, or 0 if unused.
    key: AtomicU64,
    best: AtomicU32,
    untimed_call_count: AtomicU32,
}

struct Measurement {
    class_index: usize,
    version: usize,
    estimate: Estimate,
    start: u64,
    next_replaced_class: usize,
    policies: [Policy; CLASS_COUNT],
}

/// The state of one nest, which the generated code allocates as zeros.
pub struct Record {
    /// The thread pointer of the thread that may access `measurement`, or 0.
    owner: AtomicUsize,
    classes: [Class; CLASS_COUNT],
    measurement: UnsafeCell<Measurement>,
}

// `RECORD_WORDS` in `hedra-openmp`.
const _: () = assert!(size_of::<Record>() <= 8 * 256);

/// Returns the version to run in a call of the size class `key`, which is not 0.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn hedra_select_version(
    record: &Record,
    key: u64,
    original_ticks: i64,
    first_choice: u64,
    has_threads: u64,
) -> u64 {
    let known = record.classes.iter().enumerate().find(|(_, class)| class.key.load(Relaxed) == key);
    let best = known.map_or(first_choice, |(_, class)| class.best.load(Relaxed).into());
    if let Some((_, class)) = known
        && let count @ 1.. = class.untimed_call_count.load(Relaxed)
    {
        class.untimed_call_count.store(count - 1, Relaxed);
        return best;
    }
    // A thread that is still the owner has left the loops by an exception or `longjmp`, or is in a signal handler.
    let thread = get_thread_pointer();
    if record.owner.try_update(Acquire, Relaxed, |owner| (owner == 0 || owner == thread).then_some(UPDATING)).is_err() {
        return best;
    }
    let measurement = unsafe { &mut *record.measurement.get() };
    let class_index = known.map_or(measurement.next_replaced_class, |(index, _)| index) % CLASS_COUNT;
    if known.is_none() {
        measurement.next_replaced_class += 1;
        measurement.policies[class_index] = Policy::default();
        record.classes[class_index].key.store(key, Relaxed);
        record.classes[class_index].best.store(first_choice as u32, Relaxed);
    }
    let original_ticks = original_ticks.max(1) as f32;
    let estimate = Estimate { original_ticks, first_choice: first_choice as usize, has_threads: has_threads != 0 };
    let version = measurement.policies[class_index].select_version(estimate);
    (measurement.class_index, measurement.version, measurement.estimate) = (class_index, version, estimate);
    measurement.start = read_ticks();
    record.owner.store(thread, Release);
    version as u64
}

/// Follows every call of the nest, after whichever version ran.
#[unsafe(no_mangle)]
extern "C" fn hedra_finish_call(record: &Record) {
    if record.owner.load(Relaxed) != 0 {
        finish_measurement(record);
    }
}

#[inline(never)]
fn finish_measurement(record: &Record) {
    if record.owner.compare_exchange(get_thread_pointer(), UPDATING, Acquire, Relaxed).is_err() {
        return;
    }
    let measurement = unsafe { &mut *record.measurement.get() };
    let (ticks, class_index) =
        (read_ticks().saturating_sub(measurement.start).max(1), measurement.class_index % CLASS_COUNT);
    let (policy, class, version) =
        (&mut measurement.policies[class_index], &record.classes[class_index], measurement.version);
    let untimed_call_count = if policy.is_best(version) { (SAMPLE_INTERVAL_TICKS / ticks) as u32 } else { 0 };
    policy.record_time(version, ticks as f32, 1 + untimed_call_count, measurement.estimate);
    if policy.is_best(version) {
        class.best.store(version as u32, Relaxed);
        class.untimed_call_count.store(untimed_call_count, Relaxed);
    }
    record.owner.store(0, Release);
}
