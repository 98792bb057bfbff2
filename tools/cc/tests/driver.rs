//! The drivers as build systems use them. A script stands in for hedra-opt: it "optimises" a program that
//! prints `before` into one that prints `after!`.

use hedra_snapshots::Sandbox;

const MAIN: &str = r#"#include <stdio.h>
#include "a.h"
int main(int argc, char **argv) { int unused; for (int row = 0; row < ROWS * argc; row++) puts("before"); }
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::with(&[("a.c", MAIN), ("a.h", "#define ROWS 1\n"), ("b é$.c", "int b(void) { return 1; }")]);
    let (cc, cxx) = (env!("CARGO_BIN_EXE_hedra-cc"), env!("CARGO_BIN_EXE_hedra-cxx"));
    let opt = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripted-opt");
    sandbox.ok(&format!("mkdir bin; cp '{cc}' bin; cp '{cxx}' bin/hedra-c++; cp '{opt}' bin/hedra-opt"));
    sandbox.ok(concat!("cp '", env!("CARGO_BIN_EXE_hedra-fc"), "' bin"));
    sandbox
}

#[test]
fn every_kind_of_input_and_output_goes_through_the_optimiser() {
    let project = project();
    for build in [
        "hedra-cc -O2 a.c 'b é$.c'",
        "hedra-cc -Ofast -g -c a.c; hedra-cc a.o",
        "hedra-cc -O3 -x c - < a.c",
        "hedra-cc -O3 -S a.c -o - > a.s; hedra-cc -O3 a.s",
        "clang-22 -S -emit-llvm a.c; hedra-cc -O3 a.ll",
        "clang-22 -c -emit-llvm a.c; hedra-cc -O3 a.bc",
        "hedra-cc -O3 -flto=thin a.c",
        "hedra-cc -O3 -save-temps a.c",
        "hedra-cc -O3 -static a.c",
        "hedra-cc -O3 -shared -fPIC a.c -o liba.so; hedra-cc ./liba.so",
        "hedra-c++ -O3 -x c++ a.c",
        "echo \"-O3 'b é$.c' @inner\" > outer; echo '--hedra-trace a.c' > inner; hedra-cc @outer",
        r"printf '\xef\xbb\xbf-O3 --hedra-trace\r\na.c\r\n' > bom; hedra-cc @bom",
        "echo -O3 --hedra-trace a.c | iconv -t UTF-16 > wide; hedra-cc @wide",
        r"cp a.c 'c\d.c'; echo '-O3 --hedra-trace c\d.c' > windows; hedra-cc --rsp-quoting=windows @windows",
        "TMPDIR=/nonexistent hedra-cc -O3 -c a.c; clang-22 a.o",
        r"printf ':ir\nmain\n1\n1\n1\n' | llvm-profdata-22 merge - -o a.profdata; hedra-cc -O3 -fprofile-use=a.profdata a.c",
        "seq -f -DLONG_COMMAND_LINE_%g 5000 > long; hedra-cc -O3 @long a.c",
    ] {
        assert_eq!(project.ok(&format!("{build}; ./a.out; rm a.out")).stdout, "after!\n", "{build}");
    }
    assert_eq!(project.ok("find . -maxdepth 1 -name 'hedra-*'").stdout, "", "temporary files are left");
}

#[test]
fn other_builds_are_left_to_clang() {
    let project = project();
    for flags in [
        "-O1",
        "-O3 -Os",
        "-O3 -E",
        "-O3 -M",
        "-O3 -fsanitize=address",
        "-O3 -fprofile-generate",
        "-O3 -frounding-math",
        "-O3 -ffp-model=strict",
        "-O3 -m32",
        "-O3 -nostdlib",
    ] {
        project.ok("echo 'void call(); void f(int n) { while (n--) call(); }' > loop.c");
        project.ok(&format!("hedra-cc {flags} -c loop.c -o ours; clang-22 {flags} -c loop.c -o plain; cmp ours plain"));
        assert!(!project.has("pipeline"), "{flags}");
    }
    assert!(project.ok("hedra-cc --hedra-report -O1 -c a.c").stderr.contains("a.c: remark: not optimised"));
    let version = project.ok("clang-22 --version").stdout + concat!("Hedra ", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(project.ok("hedra-cc --hedra-trace --version").stdout, version);
    let help = project.ok("hedra-cc --help").stdout;
    assert!(help.contains("-fsyntax-only") && help.contains("--hedra-report"));
}

#[test]
fn with_nothing_gained_the_program_and_the_warnings_are_clangs() {
    let project = project();
    let flags = "-O3 -g -Wall -fexperimental-sanitize-metadata-ignorelist=a.h -pie a.c";
    let plain = project.ok(&format!("clang-22 {flags} -o plain"));
    let ours = project.ok(&format!("OPT=nothing hedra-cc {flags} -o ours; cmp ours plain"));
    assert!(plain.stderr.contains("unused variable") && plain.stderr.contains("argument unused"));
    assert_eq!(ours.stderr, plain.stderr);
    assert_eq!(project.ok(&format!("hedra-cc {flags}")).stderr, plain.stderr);
    assert_eq!(project.ok("OPT=nothing hedra-cc -O3 -x c - < a.c; ./a.out").stdout, "before\n");
}

#[test]
fn side_outputs_are_clangs() {
    let project = project();
    for (flags, read_output) in [
        ("-MMD", "cat a.d"),
        ("-MD -MF -", ""),
        ("-MJ a.json", "cat a.json"),
        ("-gen-cdb-fragment-path fragments", "cat fragments/*; rm -r fragments"),
        ("-Wall --serialize-diagnostics a.dia", "grep -ac unused a.dia"),
        ("-ftime-trace -ftime-trace-granularity=0", "grep -c ParseFunctionDefinition a.json"),
        ("-g -grecord-command-line -frecord-command-line", "strings a.o | grep -e ' -O3'"),
        ("-S -emit-llvm", "head -2 a.ll"),
    ] {
        let [expected, actual] =
            ["clang-22", "hedra-cc"].map(|cc| project.ok(&format!("{cc} -O3 {flags} -c a.c; {read_output}")).stdout);
        assert!(!expected.is_empty() && actual == expected, "{flags}:\n{expected}\n{actual}");
    }
}

#[test]
fn only_a_report_or_a_trace_adds_names_and_locations() {
    let project = project();
    let sections = project.ok("hedra-cc -O3 --hedra-trace -c a.c; readelf -S a.o").stdout;
    assert!(project.read("seen.ll").contains("%row") && project.read("seen.ll").contains("DILocation(line: 3"));
    assert!(!sections.contains(".debug"));
    project.ok("OPT=nothing hedra-cc -O3 -flto -c a.c; clang-22 -O3 -flto -c a.c -o plain.o; cmp a.o plain.o");
}

#[test]
fn a_signal_ends_the_optimiser_and_leaves_no_file() {
    project().ok("mkdir temporary; OPT=hang TMPDIR=$PWD/temporary hedra-cc -O3 -c a.c &
        timeout 60 sh -c 'until test -s started; do sleep 0.01; done'; kill $!; wait $! && exit 1
        timeout 60 sh -c 'while ps -o stat= -p $(cat started) | grep -qv Z; do sleep 0.01; done'
        rmdir temporary; test ! -e a.o");
}

#[test]
fn flags_choose_the_pipeline() {
    let project = project();
    for (flags, passes) in [
        ("", "hedra-cpu"),
        ("--hedra-always --hedra-trace --hedra-threads=off", "hedra-cpu{always trace threads=false}"),
        ("-fno-vectorize", "hedra-cpu{vectorize=false}"),
        ("--hedra-target=cuda", "hedra-cuda{arch=sm_80}"),
        ("--hedra-target=cuda --hedra-gpu-arch=sm_90 --hedra-managed-memory", "hedra-cuda{arch=sm_90 managed}"),
        ("--hedra-passes=cse,canonicalize", "cse,canonicalize"),
        ("'--hedra-passes=builtin.module(cse)'", "cse"),
    ] {
        assert_eq!(project.ok(&format!("hedra-cc -O3 -c a.c {flags}")).stderr, "");
        assert_eq!(project.read("pipeline"), format!("builtin.module({passes})\n"));
    }
    assert_eq!(project.ok("hedra-cc -O3 -c a.c --hedra-report").stderr, "scripted remark\n");
}

#[test]
fn mistakes_are_explained_and_leave_no_output() {
    let project = project();
    for (command, message) in [
        ("hedra-cc --hedra-fast a.c", "unknown flag '--hedra-fast'"),
        ("hedra-cc --hedra-target=tpu a.c", "--hedra-target=cpu|cuda"),
        ("hedra-cc --hedra-gpu-arch=90 a.c", "such as sm_90"),
        ("hedra-cc --hedra-trace=1 a.c", "malformed flag"),
        ("hedra-cc --hedra-report=a.txt a.c", "FILE.json or FILE.html"),
        ("hedra-cc --hedra-verify --hedra-passes=cse a.c", "poly-verify"),
        ("hedra-cc --hedra-emit-runtime=a.a a.c", "no other arguments"),
        ("echo @loop > loop; hedra-cc @loop", "includes itself"),
        ("hedra-cc -O3 missing.c", "no such file"),
        ("PATH=bin hedra-cc a.c", "install the package clang-22"),
        ("hedra-cc -O3 b*.c", "undefined reference to `main'"),
        ("echo 'asm(\"nonsense\");' | hedra-cc -O3 -x c - a.c", "invalid instruction"),
    ] {
        assert!(!project.run(command).failed_with(message).stderr.contains("reproducer"));
        assert!(!project.has("a.out"), "{command}");
    }
    let errors = project.run("echo 'int x = ;' > bad.c; touch bad.o; hedra-cc -O3 -c bad.c a.c");
    assert_eq!(errors.failed_with("bad.c:1:9: error").stderr.matches("expected expression").count(), 1);
    assert!(project.has("a.o") && !project.has("bad.o"));
}

#[test]
fn a_failure_of_ours_does_not_break_the_build() {
    for fault in ["crash", "kill", "garbage"] {
        let project = project();
        let warning = project.ok(&format!("OPT={fault} hedra-cc -O3 -c a.c; clang-22 -O3 -c a.c -o b.o; cmp a.o b.o"));
        assert!(warning.stderr.contains("warning: a.c:") && warning.stderr.contains("reproducer"), "{warning:?}");
        let reproduce = "sh hedra-failure-*/reproduce.sh; llvm-dis-22 hedra-failure-*/output.bc";
        assert!(!project.run(&format!("OPT={fault} {reproduce}")).success);
        project.ok(reproduce);

        project.run(&format!("OPT={fault} hedra-cc -O3 --hedra-always -c a.c")).failed_with("error: a.c:");
        assert!(!project.has("a.o"));
    }
}

#[test]
fn a_mistyped_pipeline_or_architecture_is_an_error() {
    let sandbox = Sandbox::with(&[("a.c", "int zero;")]);
    for (flags, message) in [
        ("--hedra-passes=poly-tyle", "'poly-tyle' does not refer to a registered pass"),
        ("--hedra-target=cuda --hedra-gpu-arch=sm_90a", "'sm_90a' is not a GPU architecture"),
    ] {
        sandbox.run(&format!("hedra-cc -O3 {flags} -c a.c")).failed_with(message);
        assert!(!sandbox.has("a.o"));
    }
}

#[test]
fn a_command_that_does_not_link_gets_no_linker_input() {
    let project = project();
    assert_eq!(project.ok("hedra-cc -O3 -x c-header a.h -o a.pch; test -s a.pch").stderr, "");
    assert_eq!(project.ok("clang-22 -S a.c; hedra-cc -O3 -c a.s").stderr, project.ok("clang-22 -O3 -c a.s").stderr);
    project.run("hedra-cc -O3").failed_with("no input files");
}

#[test]
fn any_link_can_take_the_runtime_which_exports_only_its_own_names() {
    let project = project();
    project.ok("echo 'void hedra_gpu_open(), *used = hedra_gpu_open; int main() {}' > gpu.c; clang-22 -c -fPIC gpu.c");
    project.ok("hedra-cc gpu.o; ./a.out; hedra-c++ -static gpu.o; ./a.out; hedra-cc -shared gpu.o -o gpu.so");
    let exports = project.ok("nm -D --defined-only -j gpu.so | grep -v ^hedra_").stdout;
    assert_eq!(exports, "main\nused\n");
}

const MODULE: &str = "module scaling
contains
  subroutine twice(a)
    real :: a(:, :)
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        a(i, j) = 2 * a(i, j)
      end do
    end do
  end subroutine
end module
";
const PROGRAM: &str = "use scaling
real :: a(2, 2) = 1
call twice(a)
#ifdef LOUD
do k = 0, command_argument_count()
  print '(a, f4.1)', 'before', sum(a)
end do
#endif
end
";

fn fortran_project() -> Sandbox {
    let project = project();
    std::fs::write(project.path().join("m.f90"), MODULE).unwrap();
    std::fs::write(project.path().join("p.f90"), PROGRAM).unwrap();
    project
}

#[test]
fn fortran_goes_through_the_optimiser_with_its_modules() {
    let project = fortran_project();
    for build in [
        "hedra-fc -O2 -cpp -DLOUD m.f90 p.f90; rm scaling.mod",
        "mkdir mods; hedra-fc -O3 -g -J mods -c m.f90; hedra-fc -O3 -I mods -cpp -DLOUD -c p.f90; hedra-fc m.o p.o",
        "cp p.f90 q.F90; hedra-fc -Ofast -I mods -DLOUD q.F90 m.o",
        "hedra-fc -O3 -I mods -cpp -DLOUD -S p.f90; clang-22 -c p.s; hedra-fc p.o m.o",
    ] {
        let outcome = project.ok(&format!("{build}; ./a.out; rm a.out"));
        assert_eq!(outcome.stdout, "after! 8.0\n", "{build}");
    }
    assert!(project.has("mods/scaling.mod") && !project.has("scaling.mod"));
}

#[test]
fn the_optimiser_sees_fortran_loops_before_they_are_vectorised() {
    let project = fortran_project();
    let sections = project.ok("hedra-fc -O3 -march=x86-64-v3 --hedra-trace -c m.f90; readelf -S m.o").stdout;
    let seen = project.read("seen.ll");
    assert!(seen.contains(" = fmul ") && !seen.contains("x float>"), "{seen}");
    assert!(seen.contains("DILocation(line: 7") && !sections.contains(".debug"));
    assert!(project.ok("hedra-fc -O3 -g -c m.f90; readelf -S m.o").stdout.contains(".debug_info"));
}

#[test]
fn with_nothing_gained_the_object_and_the_errors_are_flangs() {
    let project = fortran_project();
    let same = project.ok("OPT=nothing hedra-fc -O3 -g -c m.f90 -o ours; flang-22 -O3 -g -c m.f90; cmp ours m.o");
    assert_eq!(same.stderr, "");
    let bad = project.run("echo 'x = = 1' > bad.f90; hedra-fc -O3 -c bad.f90").failed_with("bad.f90:1:");
    assert_eq!(bad.stderr, project.run("flang-22 -O3 -c bad.f90").stderr);
    project.run("PATH=bin hedra-fc m.f90").failed_with("install the package flang-22");
}
