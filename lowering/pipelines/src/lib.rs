//! Registers Hedra's passes, and names its whole pipelines. Holds no logic but their order.

mod cpu;
mod cuda;
mod observe;

pub fn register() {
    hedra_poly::register_verifier();
    for pass in [
        &hedra_poly::MACHINE,
        &hedra_raise::RAISE,
        &hedra_jscop::EXPORT,
        &hedra_jscop::IMPORT,
        &hedra_deps::PRINT,
        &hedra_normalize::SIMPLIFY,
        &hedra_normalize::PRIVATIZE,
        &hedra_normalize::SPLIT,
        &hedra_normalize::PARTIAL_SUMS,
        &hedra_schedule::SCHEDULE,
        &hedra_schedule::PARALLELIZE,
        &hedra_tile::TILE,
        &hedra_tile::FUSE,
        &hedra_vectorize::VECTORIZE,
        &hedra_check::CHECK,
        &hedra_loops::PRINT,
        &hedra_describe::DESCRIBE,
        &hedra_verify::VERIFY,
        &hedra_openmp::SCREEN,
        &hedra_openmp::LOWER_CPU,
    ] {
        pass.register();
    }
    cpu::CPU.register();
    cpu::FINISH.register();
    cuda::register();
}
