//! Nests in which data chooses the elements.

use crate::{CUDA, MANAGED, built, built_without, count, same_bits, up_to};

const PROGRAM: &str = include_str!("../../programs/lookups.c");

#[test]
fn histograms_are_counted_in_shared_memory_by_many_threads() {
    let sandbox = built(PROGRAM, &format!("{CUDA} --hedra-gpu-arch=sim"));
    let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=each", "150");
    assert_eq!(stderr.matches("hedra: ran sim ").count(), 10, "{stderr}");
    let sectors = |kernel| count(up_to(&stderr, kernel), "sectors");
    // In global memory, nearly each of the 150 x 153 updates takes a sector.
    let (few_bins, many_bins) = (sectors("cleared_and_summed_kernel"), sectors("many_bins_kernel"));
    assert!(few_bins < 1500 && (20_000..30_000).contains(&many_bins), "{stderr}");
}

#[test]
fn atomic_updates_use_device_memory_in_managed_mode() {
    let sandbox = built(include_str!("../../programs/histograms.c"), &format!("{CUDA} --hedra-gpu-arch=sim {MANAGED}"));
    let stats = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=each", "131");
    // The 256 bins are copied, and the pixels are not.
    let image_stats = up_to(&stats, "image_kernel");
    assert_eq!([count(image_stats, "bytes_in"), count(image_stats, "bytes_out")], [1024, 1024], "{stats}");
}

#[test]
fn bytes_at_a_run_time_distance_are_loaded_in_whole_sectors() {
    let sandbox = built(include_str!("../../programs/cooccurrence.c"), &format!("{CUDA} --hedra-gpu-arch=sim"));
    let stats = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=kernels", "300");
    let counting = stats.lines().filter(|line| line.starts_with("hedra: kernel ") && count(line, "threads") > 1);
    let counting = counting.max_by_key(|line| count(line, "sectors")).unwrap();
    assert!(count(counting, "sector_bytes_used") > 32 * count(counting, "sectors") * 8 / 10, "{stats}");
}

#[test]
fn sim_stops_a_block_that_counts_before_its_bins_are_cleared() {
    built_without("hedra_sim_barrier", PROGRAM)
        .run("HEDRA_DEVICE=sim ./racy 37")
        .failed_with("with no barrier between");
}
