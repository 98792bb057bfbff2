//! Time loops of many shapes take several steps in each launch, and give clang's bits.

use crate::{CUDA, built, count, same_bits};
use hedra_snapshots::Sandbox;

/// Planes, rows, columns and steps. The first spans several tiles, and the last is too small for a halo to wrap.
const PLANES: [&str; 5] = ["1 70 270 9", "1 65 177 4", "1 16 17 6", "1 17 16 1", "1 3 5 3"];
const BOXES: [&str; 4] = ["35 14 31 5", "4 5 4 2", "5 4 29 1", "3 3 3 3"];

/// Runs each size. The first must use 80% of its sectors, and in each of its time loops take one launch to fill the
/// state and three for the steps, besides `others`.
fn takes(kernel: &str, sizes: &[&str], loops: usize, others: usize) {
    let program = format!("#define KERNEL {kernel}\n{}", include_str!("../../gpu/stencils.c"));
    let sandbox = built(&program, &format!("{CUDA} --hedra-gpu-arch=sim"));
    let runs: Vec<_> = sizes.iter().map(|size| same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", size)).collect();
    let [launches, sectors, used] = ["launches", "sectors", "sector_bytes_used"].map(|name| count(&runs[0], name));
    assert_eq!(launches, loops * (1 + 3) + others, "{}", runs[0]);
    assert!(used > 32 * sectors * 8 / 10, "{}", runs[0]);
}

fn is_tiled(kernel: &str, sizes: &[&str]) {
    takes(kernel, sizes, 1, 0);
}

#[test]
fn red_and_black_in_place() {
    is_tiled("checkerboard", &PLANES);
}

#[test]
fn a_torus_with_swapped_pointers() {
    is_tiled("torus", &PLANES);
}

#[test]
fn bytes_that_wrap_in_one_dimension() {
    // The first has rows of as many sectors as the floats have.
    is_tiled("cylinder", &[&["1 70 1078 9"], &PLANES[..]].concat());
}

#[test]
fn ghost_cells_copied_from_the_other_side() {
    is_tiled("ghosts", &PLANES);
}

#[test]
fn clamped_borders() {
    is_tiled("clamped", &PLANES);
}

#[test]
fn a_store_under_a_condition() {
    is_tiled("relaxed", &PLANES);
}

#[test]
fn rows_that_do_not_depend_on_each_other() {
    is_tiled("rows", &PLANES);
}

#[test]
fn an_input_that_is_read_across_the_border() {
    is_tiled("shifted", &PLANES);
}

#[test]
fn two_layers_of_one_array_in_turn() {
    is_tiled("layers", &PLANES);
}

#[test]
fn a_time_loop_inside_another_loop() {
    takes("cycles", &["3 70 270 9", "2 16 17 4", "2 3 3 1"], 3, 3);
}

#[test]
fn a_circle() {
    is_tiled("circle", &["1 1 1100 70", "1 1 64 33", "1 1 63 33", "1 1 2 2"]);
}

#[test]
fn two_sweeps_over_a_box_of_doubles() {
    is_tiled("there_and_back", &BOXES);
}

#[test]
fn loops_that_assign_to_allocatables() {
    let sandbox = Sandbox::with(&[("program.f90", include_str!("../../programs/assigned_allocatables.f90"))]);
    let flags = "-O3 -ffp-contract=off program.f90";
    sandbox.ok(&format!("flang-22 {flags} -o plain; hedra-fc {flags} -o ours {CUDA} --hedra-gpu-arch=sim"));
    let trace = same_bits(&sandbox, "HEDRA_DEVICE=sim", "40");
    let runs =
        |line: u32| trace.lines().filter(|run| run.contains("ran sim") && run.ends_with(&format!(":{line}"))).count();
    // Each time loop and a nest inside it. Two calls of six steps each have to allocate.
    assert_eq!([11, 12, 21, 22].map(runs), [1, 0, 2, 2 * 6], "{trace}");
}

#[test]
fn a_box_that_wraps_in_three_dimensions() {
    is_tiled("doughnut", &BOXES);
}
