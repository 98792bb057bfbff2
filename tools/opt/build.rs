//! How hedra-opt is linked.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    // Sends these through hedra-isl's `uncounted` module.
    println!("cargo:rustc-link-arg=-Wl,--wrap=isl_impz_gcd,--wrap=isl_seq_cmp,--wrap=isl_seq_normalize");
    // Relocating MLIR's tables would take half of the start-up.
    println!("cargo:rustc-link-arg=-no-pie");
}
