//! Inputs that take a recipe: MLIR, a Rust library, and C under fast-math flags. Each is built as the docs say, and run.

use hedra_snapshots::Sandbox;

const CPU: &str = "hedra-cpu{trace}";

/// Returns the traces of a small run and a large one, both of which must give C's result.
fn traces(module: &str, passes: &str) -> [String; 2] {
    let sandbox = Sandbox::with(&[("kernel.mlir", module), ("main.c", include_str!("../mlir/main.c"))]);
    sandbox.ok(&format!(
        "hedra-opt kernel.mlir --pass-pipeline='builtin.module({passes})' --emit=llvm -o kernel.ll
         clang-22 -O2 -w -ffp-contract=off -c kernel.ll main.c; hedra-cc kernel.o main.o"
    ));
    [2, 67].map(|size| sandbox.ok(&format!("HEDRA_DEVICE=sim OMP_NUM_THREADS=3 ./a.out {size}")).stderr)
}

#[track_caller]
fn assert_new_code_runs_where_it_pays([small, large]: [String; 2]) {
    assert!(small.starts_with("hedra: ran original kernel kernel.mlir:"), "{small}");
    assert!(large.starts_with("hedra: ran cpu kernel kernel.mlir:") && large.lines().count() == 1, "{large}");
}

#[test]
fn vector_libm_is_called_only_where_the_flags_name_it() {
    let source = "void f(int n, double *a) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i * n + j] = __builtin_exp(a[i * n + j]); }";
    let sandbox = Sandbox::with(&[("exp.c", source)]);
    for (flags, vectorised) in
        [("-fveclib=libmvec -ffast-math", true), ("-ffast-math", false), ("-fno-math-errno", false), ("", false)]
    {
        // With LLVM's own vectorisers off, only Hedra's lanes can bring the call.
        let build = format!(
            "hedra-cc -O3 -march=x86-64-v3 -fno-vectorize -fno-slp-vectorize {flags} --hedra-report -S exp.c -o -"
        );
        let built = sandbox.ok(&build);
        assert!(built.stderr.contains("nest optimised"), "{}", built.stderr);
        assert_eq!(built.stdout.contains("_ZGVdN4v_exp"), vectorised, "{flags}");
    }
}

#[test]
fn float_extremes_are_reordered_only_under_fast_math() {
    let source =
        "#define EACH(step) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { float x = a[i * n + j]; step; }
        __attribute__((noinline)) float top(int n, float *a) { float m = -9; EACH(if (x > m) m = x) return m; }
        __attribute__((noinline)) float low(int n, float *a) { float m = 9; EACH(m = x >= m ? m : x) return m; }
        float a[1500 * 1500] = {[99] = 5, [4321] = -3};
        int main(void) { return !(top(1500, a) == 5 && low(1500, a) == -3); }";
    let sandbox = Sandbox::with(&[("extremes.c", source)]);
    for (flags, nests) in [("-ffast-math", 2), ("", 0)] {
        let trace = sandbox.ok(&format!("hedra-cc -O3 {flags} --hedra-trace extremes.c; ./a.out")).stderr;
        assert_eq!(trace.matches("hedra: ran cpu").count(), nests, "{trace}");
    }
}

#[test]
fn affine_loops_on_memrefs() {
    assert_new_code_runs_where_it_pays(traces(include_str!("../mlir/affine.mlir"), CPU));
}

#[test]
fn linalg_through_upstreams_lowerings() {
    for lowering in ["convert-linalg-to-affine-loops", "convert-linalg-to-loops"] {
        assert_new_code_runs_where_it_pays(traces(include_str!("../mlir/linalg.mlir"), &format!("{lowering},{CPU}")));
    }
}

#[test]
fn linalg_on_the_simulated_gpu() {
    let passes = "convert-linalg-to-affine-loops,hedra-cuda{arch=sim always trace}";
    for trace in traces(include_str!("../mlir/linalg.mlir"), passes) {
        assert!(trace.starts_with("hedra: ran sim kernel"), "{trace}");
    }
}

#[test]
fn a_rust_library_goes_back_into_its_rlib() {
    let library = "#[inline(never)]
        pub fn transpose(to: &mut [u32], from: &[u32], n: usize) {
            for i in 0..n { for j in 0..n { to[j * n + i] = from[i * n + j] } }
        }";
    let program = "fn main() {
        let (from, mut to): (Vec<_>, _) = ((0..90000).collect(), vec![0; 90000]);
        kernels::transpose(&mut to, &from, 300);
        assert!((0..90000).all(|at| to[at] == from[at % 300 * 300 + at / 300]));
    }";
    let sandbox = Sandbox::with(&[("kernels.rs", library), ("main.rs", program)]);
    let recipe = include_str!("../../docs/rust.md").split("```sh\n").find(|block| block.contains("rlib")).unwrap();
    let recipe =
        recipe.split("```").next().unwrap().replace("hedra-cc -O3", "hedra-cc --hedra-always --hedra-trace -O3");
    let trace = sandbox.ok(&format!("{recipe}./main")).stderr;
    assert!(trace.lines().any(|line| line.starts_with("hedra: ran cpu") && line.contains("transpose")), "{trace}");
}
