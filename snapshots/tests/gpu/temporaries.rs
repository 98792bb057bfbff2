//! What need not cross the bus: dead arrays, and those that pass from one nest to the next.

use crate::{CUDA, built, same_bits, traffic};

/// Of 20 x 20 doubles.
const ARRAY: usize = 3200;

#[test]
fn a_flag_that_a_sweep_sets_does_not_keep_it_in_order() {
    let sandbox = built(include_str!("../../programs/changed_flags.c"), "");
    let report = sandbox.ok(&format!("hedra-cc -O3 -c program.c {CUDA} --hedra-report")).stderr;
    let kernels = report.lines().filter_map(|line| Some(line.split_once("GPU kernels: ")?.1.contains("blocks of")));
    assert_eq!(kernels.collect::<Vec<_>>(), [true, true, true, true, false, false], "{report}");
}

#[test]
fn an_array_comes_back_only_if_it_may_be_read() {
    let sandbox = built(include_str!("../../gpu/temporaries.c"), &format!("{CUDA} --hedra-gpu-arch=sim"));
    let dead =
        [("on_heap", [1, 1, 1]), ("on_stack", [1, 1, 1]), ("filled_first", [1, 2, 1]), ("each_round", [4, 4, 4])];
    let once = ["read_later", "copied_later", "gets_out", "read_after_jump"].map(|case| (case, [1, 1, 2]));
    let others = [("read_again", [4, 8, 8]), ("read_next_round", [4, 4, 8]), ("local_rows", [1, 1, 1])];
    // Besides the few elements that the host accesses.
    let kept =
        [("in_a_row", [3, 1, 2]), ("freed_after", [2, 1, 1]), ("host_reads", [4, 2, 4]), ("reused_block", [12, 5, 2])];
    let conditional = [("relaxed", [4, 2, 1]), ("read_only_rows", [1, 2, 1])];
    let host_loops = [("host_updates", [4, 1, 4]), ("host_overwrites", [4, 4, 4])];
    for (case, expected) in dead.into_iter().chain(once).chain(others).chain(kept).chain(conditional).chain(host_loops)
    {
        let [runs, sent, fetched] = traffic(&sandbox, case, 4);
        assert_eq!([runs, sent / ARRAY, fetched / ARRAY], expected, "{case}");
        same_bits(&sandbox, "HEDRA_DEVICE=cpu", &format!("{case} 20 4"));
    }
    // No kernel copies the last row out.
    let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", "scratch_row 20 4");
    assert!(stderr.contains(&format!("launches=2 bytes_in={ARRAY} bytes_out={ARRAY} ")), "{stderr}");
    assert!(same_bits(&sandbox, "HEDRA_DEVICE=sim", "two_names 20 4").contains("hedra: ran original"));
}
