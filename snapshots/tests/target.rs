//! New code is built for the target that the compiler's flags describe, with the same hardening.

use hedra_snapshots::Sandbox;

const PRODUCT: &str = "void multiply(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) for (int j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];
}";
const FORTRAN_PRODUCT: &str = "subroutine multiply(n, c, a, b)
  real(8) :: c(n, n), a(n, n), b(n, n)
  do j = 1, n; do k = 1, n; do i = 1, n
    c(i, j) = c(i, j) + a(i, k) * b(k, j)
  end do; end do; end do
end\n";

fn compile_to_assembly(command: &str) -> String {
    let sandbox = Sandbox::with(&[("p.c", PRODUCT), ("p.f90", FORTRAN_PRODUCT)]);
    let assembly = sandbox.ok(&format!("{command} -S -o -")).stdout;
    assert!(assembly.contains("hedra.nest.0"), "{command} made no new code");
    assembly
}

#[test]
fn vectors_and_fma_follow_the_cpu_and_the_preferred_width() {
    for (command, expected, unexpected) in [
        ("hedra-fc -O3 p.f90", "mulpd", "fma"),
        ("hedra-fc -O3 -march=x86-64-v3 p.f90", "vfmadd231pd", "zmm"),
        ("hedra-fc -O3 -march=x86-64-v4 p.f90", "zmm", "fma@"),
        ("hedra-cc -O3 -march=skylake-avx512 p.c", "zmm", "fma@"),
        ("hedra-cc -O3 -march=skylake-avx512 -mprefer-vector-width=256 p.c", "ymm", "zmm"),
        ("hedra-cc -O3 -march=x86-64-v3 -fno-vectorize -fno-slp-vectorize p.c", "vfmadd", "pd\t%ymm"),
    ] {
        let assembly = compile_to_assembly(command);
        assert!(assembly.contains(expected) && !assembly.contains(unexpected), "{command}");
    }
}

#[test]
fn new_functions_are_hardened_as_their_host_is() {
    assert!(!compile_to_assembly("hedra-cc -O2 -mfunction-return=thunk-extern p.c").contains("retq"));
    assert!(!compile_to_assembly("hedra-cc -O2 -mretpoline p.c").contains("callq\t*%"));
    let flags = "-fstack-protector-all -fstack-clash-protection -mno-red-zone -fzero-call-used-regs=used -emit-llvm";
    let module = compile_to_assembly(&format!("hedra-cc -O2 {flags} p.c"));
    for definition in module.lines().filter(|line| line.starts_with("define ")) {
        let group = definition.split(' ').find(|word| word.starts_with('#')).unwrap();
        let attributes = module.lines().find(|line| line.starts_with(&format!("attributes {group} ="))).unwrap();
        for name in ["sspreq", "probe-stack", "noredzone", "zero-call-used-regs"] {
            assert!(attributes.contains(name), "{definition} lacks {name}");
        }
    }
}
