//! Factorisations, wavefronts and walks across rows go a tile at a time, coalesce, and give clang's bits.

use crate::{CUDA, built, count, same_bits};

/// The first spans several tiles. The others end just past one, just before one, and at once.
const SIZES: [&str; 5] = ["128 160", "65 33", "31 63", "2 3", "1 1"];

/// Runs each size, and holds the first to a number of launches, and to a percentage of its sectors' bytes.
fn runs_in(kernel: &str, launches: usize, percent: usize) {
    let program = format!("#define KERNEL {kernel}\n{}", include_str!("../../gpu/tiles.c"));
    let sandbox = built(&program, &format!("{CUDA} --hedra-gpu-arch=sim"));
    let [stats, ..] = SIZES.map(|size| same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", size));
    assert_eq!(count(&stats, "launches"), launches, "{stats}");
    assert!(100 * count(&stats, "sector_bytes_used") >= percent * 32 * count(&stats, "sectors"), "{stats}");
}

#[test]
fn a_factorisation_takes_a_few_launches_for_each_tile_of_pivots() {
    runs_in("eliminate", 4 + 3 * 2, 80);
    runs_in("upper_root", 4 + 3 * 3, 80);
}

#[test]
fn a_substitution_is_blocked_in_either_direction() {
    runs_in("back_substitute", 1, 80);
    runs_in("many_sides", 4 + 3, 80);
}

#[test]
fn a_wavefront_takes_a_launch_for_each_diagonal_of_tiles() {
    runs_in("warping", 4 + 3 - 1, 80);
    runs_in("relax", 8, 80);
}

#[test]
fn accesses_across_rows_pass_through_shared_memory() {
    runs_in("transpose", 1, 100);
    runs_in("running_peak", 1, 80);
}

#[test]
fn a_filter_keeps_its_accumulators_across_all_its_taps_and_transposes_its_weights() {
    runs_in("filter_bank", 2, 80);
}

#[test]
fn a_factor_that_a_row_of_sums_shares_is_computed_first() {
    runs_in("weighted", 2, 80);
}

#[test]
fn shortest_paths_take_a_few_launches_for_each_tile_of_pivots() {
    runs_in("shortest_paths", 4 + 4 + (4 + 2 + 2 + 3), 80);
}

#[test]
fn neighbouring_bytes_are_loaded_once() {
    runs_in("blur_bytes", 1, 80);
}
