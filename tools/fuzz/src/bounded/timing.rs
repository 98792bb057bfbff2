//! Compares the run time of a program's two builds.

use super::BoundedProgram;
use super::calls::Call;
use crate::directory::BuildDirectory;
use crate::program::{CRASH, Failure, Verdict, WRONG_RESULT};
use anyhow::{Context, Result};

const MAX_TIME_RATIO: f64 = 1.15;
const MAX_OVERHEAD_NS_PER_CALL: f64 = 20.0;
/// The reference is called until it has run for this long, which fixes the number of calls.
const CALIBRATION_NS: u64 = 15_000_000;
/// The optimized build stops early after this multiple of the reference's time.
const TIMEOUT_RATIO: u64 = 4;
/// A slowdown is reported only if the minimum times over this many interleaved runs still show it.
const MAX_RUN_COUNT: usize = 5;
const THREAD_COUNTS: [u32; 2] = [1, 2];

struct Measurement {
    checksums: Vec<u8>,
    call_count: u64,
    total_ns: u64,
}

impl Measurement {
    fn get_ns_per_call(&self) -> f64 {
        self.total_ns as f64 / self.call_count as f64
    }
}

/// Returns `None` if the executable fails.
fn measure_run(directory: &BuildDirectory, command: &str, time_limit_ns: u64) -> Result<Option<Measurement>> {
    let output = directory.run_command(&format!("TIME_LIMIT_NS={time_limit_ns} {command}"))?;
    if !output.status.success() {
        return Ok(None);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let parse_measurement = || {
        let (call_count, total_ns) = stderr.lines().last()?.strip_suffix(" ns")?.split_once(" calls in ")?;
        Some(Measurement {
            checksums: output.stdout,
            call_count: call_count.parse().ok()?,
            total_ns: total_ns.parse().ok()?,
        })
    };
    parse_measurement().map(Some).with_context(|| format!("`{command}` printed no time: {stderr}"))
}

fn is_slowdown(reference_ns: f64, optimized_ns: f64) -> bool {
    optimized_ns > MAX_TIME_RATIO * reference_ns + MAX_OVERHEAD_NS_PER_CALL
}

pub fn compare_times(program: &BoundedProgram, directory: &BuildDirectory) -> Result<Verdict> {
    let calibration = format!("./reference {}", program.format_arguments(&program.calls));
    let Some(expected) = measure_run(directory, &calibration, CALIBRATION_NS)? else { return Ok(Verdict::Invalid) };
    let call = Call { repetitions: expected.call_count, ..program.calls[0] };
    let arguments = program.format_arguments(&[call]);
    let mut reference_ns = expected.get_ns_per_call();
    for thread_count in THREAD_COUNTS {
        let command = format!("OMP_NUM_THREADS={thread_count} ./optimized {arguments}");
        let create_failure = |kind: &str, times: String| {
            let [n, m, p] = call.sizes;
            let details = format!(
                "n={n} m={m} p={p}, {} calls, mask density {}/1000, {thread_count} threads{times}",
                call.repetitions, program.mask_density
            );
            Ok(Verdict::Failed(Failure { kind: kind.into(), details }))
        };
        let mut optimized_ns = f64::INFINITY;
        for run_index in 0..MAX_RUN_COUNT {
            if run_index > 0 {
                let reference = measure_run(directory, &format!("./reference {arguments}"), u64::MAX)?;
                reference_ns = reference_ns.min(reference.context("the reference failed")?.get_ns_per_call());
            }
            let Some(actual) = measure_run(directory, &command, TIMEOUT_RATIO * expected.total_ns.max(CALIBRATION_NS))?
            else {
                return create_failure(CRASH, String::new());
            };
            if actual.call_count == expected.call_count && actual.checksums != expected.checksums {
                return create_failure(WRONG_RESULT, String::new());
            }
            optimized_ns = optimized_ns.min(actual.get_ns_per_call());
            if !is_slowdown(reference_ns, optimized_ns) {
                break;
            }
        }
        if is_slowdown(reference_ns, optimized_ns) {
            let ratio = optimized_ns / reference_ns;
            return create_failure(
                "a slowdown",
                format!(": {ratio:.2}x, {optimized_ns:.0} ns a call against {reference_ns:.0}"),
            );
        }
    }
    Ok(Verdict::Passed { ran_new_code: false })
}

/// Returns a command that prints the time and the checksums of each build, for the same number of calls.
pub fn format_reproducer_command(program: &BoundedProgram) -> String {
    let calibration = program.format_arguments(&program.calls);
    let arguments = calibration.rsplit_once(',').map_or("", |(prefix, _)| prefix);
    let thread_counts = THREAD_COUNTS.map(|count| count.to_string()).join(" ");
    format!(
        "calls=$(TIME_LIMIT_NS={CALIBRATION_NS} ./reference {calibration} 2>&1 > /dev/null | cut -d ' ' -f 1)\n\
         set -- {arguments},$calls\nexport TIME_LIMIT_NS={}\necho reference; ./reference \"$@\"\n\
         for threads in {thread_counts}; do echo \"$threads threads\"; OMP_NUM_THREADS=$threads ./optimized \"$@\"; done",
        u64::MAX
    )
}

#[cfg(test)]
mod tests {
    use super::is_slowdown;

    #[test]
    fn slowdown_threshold_has_a_ratio_and_a_fixed_overhead() {
        assert!(!is_slowdown(2.0, 22.0) && is_slowdown(2.0, 23.0));
        assert!(!is_slowdown(1000.0, 1169.0) && is_slowdown(1000.0, 1171.0));
    }
}
