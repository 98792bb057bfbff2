//! The limits on the size of a team that the environment sets.

use crate::linux::CpuMask;
use core::ffi::{CStr, c_char};

/// Where Open MPI, MPICH and Intel MPI, and MVAPICH give the number of ranks on this machine.
const LOCAL_RANK_COUNTS: [&CStr; 3] = [c"OMPI_COMM_WORLD_LOCAL_SIZE", c"MPI_LOCALNRANKS", c"MV2_COMM_WORLD_LOCAL_SIZE"];

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *const c_char;
}

/// Parses a positive decimal number, or the first of a comma-separated list.
#[inline(never)]
pub fn parse_count(text: &[u8]) -> Option<usize> {
    let digits = text.split(|&byte| byte == b',').next()?.trim_ascii();
    let append = |count: usize, digit: &u8| {
        digit.is_ascii_digit().then(|| count.saturating_mul(10).saturating_add(usize::from(digit - b'0')))
    };
    digits.iter().try_fold(0, append).filter(|&count| count > 0)
}

fn read_variable(name: &CStr) -> Option<usize> {
    let text = unsafe { getenv(name.as_ptr()) };
    if text.is_null() { None } else { parse_count(unsafe { CStr::from_ptr(text) }.to_bytes()) }
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_threads: usize,
    /// Whether `OMP_NUM_THREADS` is set.
    pub is_explicit: bool,
}

impl Limits {
    pub fn read() -> Self {
        let requested = read_variable(c"OMP_NUM_THREADS");
        let max_threads = requested.unwrap_or_else(compute_cpu_share);
        let max_threads = max_threads.min(read_variable(c"OMP_THREAD_LIMIT").unwrap_or(usize::MAX));
        Self { max_threads, is_explicit: requested.is_some() }
    }
}

/// Returns the CPU quota, or an MPI rank's equal share of it and of the machine's CPUs. Those are the CPUs of process 1,
/// which no launcher has bound and a container's limits do apply to.
fn compute_cpu_share() -> usize {
    let quota = crate::cgroup::read_cpu_quota(b"").unwrap_or(usize::MAX);
    let Some(rank_count) = LOCAL_RANK_COUNTS.into_iter().find_map(read_variable) else { return quota };
    let cpu_count = CpuMask::read(1).count_cpus().max(CpuMask::read(0).count_cpus());
    (cpu_count.min(quota) / rank_count.max(1)).max(1)
}

#[cfg(test)]
mod tests {
    use super::parse_count;

    #[test]
    fn only_positive_numbers_and_lists_are_counts() {
        for (text, expected) in [("4", 4), (" 12\n", 12), ("3,2,1", 3), ("99999999999999999999999", usize::MAX)] {
            assert_eq!(parse_count(text.as_bytes()), Some(expected));
        }
        for text in ["", " ", "0", "-1", "two", "4x", ",2"] {
            assert_eq!(parse_count(text.as_bytes()), None);
        }
    }
}
