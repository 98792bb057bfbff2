//! Offsets of more than 32 bits, in kernels and in copies.

use super::{CUDA, MANAGED, built, same_bits};

#[test]
fn rows_may_lie_more_than_four_gibibytes_apart() {
    for mode in ["", MANAGED] {
        let sandbox = built(include_str!("../../gpu/far.c"), &format!("{CUDA} --hedra-gpu-arch=sim {mode}"));
        let stderr = same_bits(&sandbox, "HEDRA_DEVICE=sim HEDRA_STATS=1", "");
        assert!(stderr.contains("ran sim variable") && stderr.contains("ran sim constant"), "{stderr}");
        assert_eq!(stderr.contains("bytes_in=0 "), mode == MANAGED, "{stderr}");
    }
}
