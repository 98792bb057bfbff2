//! hedra-opt as a command: how it fails, and that the printed IR is all the state there is.

use hedra_snapshots::Sandbox;

const PRODUCT: &str = "void product(int n, float *c, float *a, float *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}";
const FRONT_END: &str = "clang-22 -O2 -march=x86-64-v3 -gline-tables-only -Xclang -disable-llvm-passes -emit-llvm -S";

fn opt(input: &str, passes: &str) -> String {
    format!("hedra-opt {input} --pass-pipeline='builtin.module({passes})'")
}

#[test]
fn failures_are_named_and_write_nothing() {
    let sandbox = Sandbox::with(&[
        ("good.mlir", "func.func @f() { return }"),
        ("bad.mlir", "func.func @f() {\n  retrun\n}"),
        ("bad.ll", "define void @f() {\n  retrun void\n}"),
        ("unverified.ll", "define i32 @f() {\n  %x = add i32 %x, 1\n  ret i32 %x\n}"),
        ("bad.bc", "BC\u{c0}\u{de} cut short"),
    ]);
    for (input, passes, message) in [
        ("bad.mlir", "hedra-cpu", "bad.mlir:2:3: error"),
        ("bad.ll", "hedra-cpu", "bad.ll:2:3: error"),
        ("unverified.ll", "hedra-cpu", "unverified.ll"),
        ("bad.bc", "hedra-cpu", "bad.bc"),
        ("missing.mlir", "hedra-cpu", "cannot read missing.mlir"),
        ("good.mlir", "poly-tyle", "'poly-tyle' does not refer to a registered pass"),
        ("good.mlir", "poly-tile{size=4}", "'size'"),
        ("good.mlir", "hedra-cpu{allways}", "'allways'"),
        ("good.mlir", "poly-tile{sizes=big}", "'big'"),
        ("good.mlir", "poly-tile{sizes=-1}", "a tile size must be"),
        ("good.mlir", "hedra-cpu{threads=some}", "'some'"),
        ("good.mlir", "hedra-cuda{arch=sm_1}", "'sm_1' is not a GPU architecture"),
        ("good.mlir --emit=exe", "hedra-cpu", "--emit takes"),
        ("good.mlir --emit=llvm", "poly-raise", "must end in the llvm dialect"),
        ("good.mlir --fast", "hedra-cpu", "'--fast'"),
    ] {
        let outcome = sandbox.run(&format!("{} -o out", opt(input, passes))).failed_with(message);
        assert!(outcome.command.ends_with("(exit status: 1)") && !outcome.stderr.contains("panicked"), "{outcome:?}");
        assert!(!sandbox.has("out"), "{} left its output", outcome.command);
    }
    sandbox.run("hedra-opt good.mlir -o no/folder").failed_with("cannot write no/folder");
}

#[test]
fn any_pass_can_carry_on_from_printed_ir() {
    let passes: Vec<_> = "poly-raise poly-simplify poly-privatize poly-check poly-simplify poly-split poly-schedule \
        poly-tile poly-parallelize poly-vectorize poly-check poly-lower-cpu"
        .split(' ')
        .collect();
    let sandbox = Sandbox::with(&[("product.c", PRODUCT)]);
    sandbox.ok(&format!("{FRONT_END} product.c"));
    let at_once = sandbox.ok(&opt("product.ll", &passes.join(","))).stdout;
    assert!(at_once.contains("omp.parallel") && at_once.contains("vector<8xf32>"), "{at_once}");
    for cut in 0..passes.len() {
        sandbox.ok(&format!("{} --mlir-print-debuginfo -o half.mlir", opt("product.ll", &passes[..cut].join(","))));
        let resumed = sandbox.ok(&opt("half.mlir", &passes[cut..].join(","))).stdout;
        assert!(resumed == at_once, "stopping before {} changes the result", passes[cut]);
    }
    // The host travels in the file too.
    let host = sandbox.ok(&format!("{} --emit=llvm", opt("half.mlir", "poly-lower-cpu,hedra-cpu"))).stdout;
    assert!(host.contains("@product(") && host.contains("__kmpc_fork_call"), "{host}");
}

#[test]
fn crlf_input_gives_the_same_result() {
    let sandbox = Sandbox::with(&[("product.c", PRODUCT)]);
    sandbox.ok(&format!("{FRONT_END} product.c; hedra-opt product.ll -o product.mlir"));
    for input in ["product.ll", "product.mlir"] {
        let plain = sandbox.ok(&opt(input, "poly-raise")).stdout;
        assert!(plain.contains("poly.scop"), "{plain}");
        assert_eq!(sandbox.ok(&format!("sed -i 's/$/\\r/' {input}; {}", opt(input, "poly-raise"))).stdout, plain);
    }
}

#[test]
fn a_product_compiles_for_neon() {
    let product = "void product(int n, float a[n][n], float b[n][n], float c[n][n]) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j]; }";
    let assembly = Sandbox::with(&[("product.c", product)]).ok(
        "clang-22 --target=aarch64-linux-gnu -O3 -Xclang -disable-llvm-passes -emit-llvm -c product.c
         hedra-opt product.bc --pass-pipeline='builtin.module(hedra-cpu)' --emit=llvm -o tiled.ll
         clang-22 --target=aarch64-linux-gnu -O3 -S tiled.ll -o -",
    );
    let vector_updates = assembly.stdout.lines().filter(|line| line.contains("fmla") && line.contains(".4s")).count();
    assert!(vector_updates >= 24, "{vector_updates}");
}
