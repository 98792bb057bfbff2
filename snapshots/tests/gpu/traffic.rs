//! What `sim` counts for the mappings that save passes over global memory, and sectors.

use crate::{built, count, same_bits, up_to};

/// The launches, the sectors and the bytes used of those, in the last run that the function `kernel` makes.
fn counts(program: &str, options: &str, kernel: &str, size: &str) -> [usize; 3] {
    let sandbox = built(program, &format!("'--hedra-passes=hedra-cuda{{arch=sim always trace {options}}}'"));
    let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=each", size);
    ["launches", "sectors", "sector_bytes_used"].map(|name| count(up_to(&stderr, kernel), name))
}

#[test]
fn a_stencil_takes_four_steps_for_each_pass_over_memory() {
    let program = include_str!("../../../docs/examples/heat.c");
    let [[launches, sectors, _], [plain_launches, plain_sectors, _]] =
        ["", "time-tile=1 resident=false"].map(|options| counts(program, options, "diffuse", "300"));
    // The nest is inlined, and joins the loop that sets the border.
    assert_eq!([launches - 1, plain_launches - 1], [1 + 20 / 4, 2 * 20]);
    assert!(5 * sectors < plain_sectors, "{sectors} against {plain_sectors}");
}

#[test]
fn solves_along_rows_coalesce_in_one_kernel() {
    let [launches, sectors, used] = counts(include_str!("../../gpu/lines.c"), "", "solve_rows", "203");
    assert_eq!(launches, 1);
    assert!(used > 32 * sectors * 8 / 10, "{used} bytes of {sectors} sectors");
}
