//! Sums that may be reordered are shared among the lanes of warps, and no others are.

use super::{CUDA, built, count, same_bits};
use hedra_snapshots::Sandbox;

const PROGRAM: &str = include_str!("../../gpu/reductions.c");
/// The nests that sum floats, and integers.
const FLOATS: usize = 3;
const INTEGERS: usize = 8;
const REASSOCIATE: &str = "-fassociative-math -fno-signed-zeros";

/// The built program, and how many of its kernels have shuffles.
fn on_sim(flags: &str) -> (Sandbox, usize) {
    let flags = format!("{CUDA} --hedra-gpu-arch=sim {flags}");
    let sandbox = built(PROGRAM, &flags);
    let module = sandbox.ok(&format!("hedra-cc -O3 -S -emit-llvm program.c -o - {flags}")).stdout;
    (sandbox, module.split(".entry ").filter(|kernel| kernel.contains("shfl.sync.bfly")).count())
}

#[test]
fn sums_that_may_be_reordered_use_shuffles_and_repeat() {
    let (sandbox, shuffling) = on_sim(REASSOCIATE);
    assert_eq!(shuffling, FLOATS + INTEGERS);
    for size in ["2", "33", "128", "300", "4500"] {
        let trace = same_bits(&sandbox, "HEDRA_DEVICE=sim", size);
        assert_eq!(trace.matches("ran sim").count(), FLOATS + INTEGERS, "{trace}");
    }
    let [first, second, ordered] =
        ["ours", "ours", "plain"].map(|name| sandbox.ok(&format!("HEDRA_DEVICE=sim ./{name} 300 inexact")).stdout);
    assert!(first == second && first != ordered);
}

#[test]
fn ordered_sums_of_floats_stay_one_chain() {
    let (sandbox, shuffling) = on_sim("");
    assert_eq!(shuffling, INTEGERS);
    let trace = same_bits(&sandbox, "HEDRA_DEVICE=sim", "300 inexact");
    assert_eq!(trace.matches("ran sim").count(), FLOATS + INTEGERS, "{trace}");
}

#[test]
fn a_whole_reduction_is_spread_over_many_blocks() {
    let sandbox = built(include_str!("../../gpu/totals.c"), &format!("{CUDA} --hedra-gpu-arch=sim"));
    let sizes = ["520 530", "65 64", "3 5000", "4 2", "1 1"];
    let [stats, ..] = sizes.map(|size| same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=kernels", size));
    // The kernels that read the array: one for each total, in all but the nest whose rows depend on each other.
    let is_wide = |line: &&str| count(line, "sectors") > 20_000 && count(line, "most_blocks") >= 64 / 4 * (530 / 64);
    assert_eq!(stats.lines().filter(|line| line.starts_with("hedra: kernel ")).filter(is_wide).count(), 6, "{stats}");
}
