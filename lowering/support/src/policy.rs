//! Decides which version of a nest runs next, from the times of earlier calls in one size class.
//!
//! The fastest version runs, except for trials of the others. A trial starts once the time since that version's last
//! run is `TRIAL_INTERVAL` times its expected loss, so trials of both other versions together cost under 5%.

/// The versions. Serial new code is 1.
pub const ORIGINAL: usize = 0;
pub const THREADED: usize = 2;

const TRIAL_INTERVAL: f32 = 40.0;
/// A trial lasts this long, so that caches are warm and workers awake, unless it is twice as slow after two calls.
const TRIAL_TICKS: f32 = 600_000.0;
/// The first call of a class may be this many times too slow, from page faults and cold caches.
const COLD_FACTOR: f32 = 8.0;
/// Each trial that loses doubles the interval, up to this many times.
const MAX_BACKOFF: u8 = 5;

/// What the cost model knows of one call.
#[derive(Clone, Copy)]
pub struct Estimate {
    /// An optimistic time of the original loops. Rates are relative to it, so calls of different sizes compare.
    pub original_ticks: f32,
    pub first_choice: usize,
    pub has_threads: bool,
}

#[derive(Clone, Copy, Default)]
struct Version {
    /// Ticks for each estimated tick, or 0 if it has not run.
    rate: f32,
    ticks_since_run: f32,
    backoff: u8,
    is_cold: bool,
}

/// All zeros is a class with no call.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    versions: [Version; 3],
    best: usize,
    trial: usize,
    trial_call_count: u32,
    trial_ticks: f32,
}

impl Policy {
    fn get_rate(&self, version: usize) -> f32 {
        self.versions.get(version).map_or(0.0, |version| version.rate)
    }

    /// Returns the ticks by which a trial of `version` is expected to be slower than the best version.
    fn estimate_loss(&self, index: usize, version: &Version, estimate: Estimate) -> f32 {
        let best_rate = self.get_rate(self.best);
        let rate = match index {
            _ if version.rate > 0.0 => version.rate,
            ORIGINAL if best_rate >= 1.0 => return 0.0,
            // Compiled loops seldom reach the optimistic rate of 1.
            ORIGINAL => 4.0,
            _ if self.best == ORIGINAL => 5.0 * best_rate,
            _ if self.best == THREADED => (2.0 * best_rate).max(self.get_rate(ORIGINAL) / 8.0),
            _ => best_rate,
        };
        let (best_ticks, ticks) = (best_rate * estimate.original_ticks, rate * estimate.original_ticks);
        let loss = (ticks - best_ticks).max(best_ticks / 8.0) * (TRIAL_TICKS / ticks).max(1.0);
        if version.is_cold { loss / COLD_FACTOR } else { loss * (1 << version.backoff.min(MAX_BACKOFF)) as f32 }
    }

    pub fn select_version(&self, estimate: Estimate) -> usize {
        if self.get_rate(self.best) == 0.0 {
            return estimate.first_choice;
        } else if self.trial_call_count > 0 {
            return self.trial;
        }
        let mut candidates = self.versions.iter().enumerate().take(if estimate.has_threads { 3 } else { 2 });
        let is_due = |&(index, version): &(usize, &Version)| {
            index != self.best
                && version.ticks_since_run >= TRIAL_INTERVAL * self.estimate_loss(index, version, estimate)
        };
        candidates.find(is_due).map_or(self.best, |(index, _)| index)
    }

    /// Records that `index` took `ticks` in each of `call_count` calls.
    pub fn record_time(&mut self, index: usize, ticks: f32, call_count: u32, estimate: Estimate) {
        let (rate, best_rate) = (ticks.max(1.0) / estimate.original_ticks, self.get_rate(self.best));
        self.versions.iter_mut().for_each(|version| version.ticks_since_run += ticks * call_count as f32);
        let Some(version) = self.versions.get_mut(index) else { return };
        let was_cold = core::mem::replace(&mut version.is_cold, best_rate == 0.0);
        version.ticks_since_run = 0.0;
        if best_rate == 0.0 || (index == self.best && was_cold) {
            (version.rate, self.best) = (rate, index);
        } else if index == self.best {
            // An outlier, such as a preemption, moves the average only a little.
            version.rate += (rate.min(3.0 * best_rate) - best_rate) / 4.0;
        } else {
            version.rate = if self.trial_call_count == 0 { rate } else { version.rate.min(rate) };
            (self.trial, self.trial_call_count, self.trial_ticks) =
                (index, self.trial_call_count + 1, self.trial_ticks + ticks);
            if self.trial_ticks < TRIAL_TICKS && (self.trial_call_count < 2 || version.rate < 2.0 * best_rate) {
                return;
            }
            version.backoff = if version.rate < best_rate { 0 } else { version.backoff.saturating_add(1) };
            (self.trial_call_count, self.trial_ticks) = (0, 0.0);
        }
        for (index, version) in self.versions.into_iter().enumerate() {
            if version.rate > 0.0 && version.rate < self.get_rate(self.best) {
                self.best = index;
            }
        }
    }

    pub fn is_best(&self, version: usize) -> bool {
        self.trial_call_count == 0 && version == self.best && self.versions.get(version).is_some_and(|it| !it.is_cold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERIAL: usize = 1;

    /// Returns the version of each call, and the total time. `clock` maps a call and a version to millions of ticks.
    fn simulate(first_choice: usize, call_count: usize, clock: impl Fn(usize, usize) -> f32) -> (Vec<usize>, f32) {
        let (mut policy, estimate) =
            (Policy::default(), Estimate { original_ticks: 1e6, first_choice, has_threads: true });
        let run = |call| {
            let version = policy.select_version(estimate);
            policy.record_time(version, 1e6 * clock(call, version), 1, estimate);
            version
        };
        let versions: Vec<_> = (0..call_count).map(run).collect();
        let total = versions.iter().enumerate().map(|(call, &version)| clock(call, version)).sum();
        (versions, total)
    }

    #[test]
    fn slow_new_code_runs_once_and_then_rarely() {
        let (versions, total) = simulate(THREADED, 2000, |_, version| [2.0, 6.0, 8.0][version]);
        assert_eq!(versions[..4], [THREADED, ORIGINAL, ORIGINAL, ORIGINAL]);
        assert!(total < 1.05 * 2.0 * 2000.0, "{total}");
    }

    #[test]
    fn fast_new_code_is_not_interrupted_early() {
        let (versions, _) = simulate(THREADED, 500, |_, version| [30.0, 0.4, 0.2][version]);
        assert!(!versions.contains(&ORIGINAL) && versions.iter().filter(|&&version| version == SERIAL).count() < 10);
    }

    #[test]
    fn page_faults_in_the_first_call_do_not_mislead_for_long() {
        let (versions, _) =
            simulate(THREADED, 40, |call, version| if call == 0 { 12.0 } else { [4.0, 3.0, 1.5][version] });
        assert!(versions[20..].iter().filter(|&&version| version == THREADED).count() >= 19, "{versions:?}");
    }

    #[test]
    fn a_wrong_first_choice_and_changing_data_are_corrected() {
        let (versions, _) =
            simulate(ORIGINAL, 6000, |call, version| [if call < 1000 { 4.0 } else { 0.1 }, 1.0, 2.0][version]);
        assert_eq!((versions[900], versions[5999]), (SERIAL, ORIGINAL));
    }
}
