//! Real build systems and MPI on docs/examples/project, with only the compiler changed.

use hedra_snapshots::Sandbox;

/// So that the kernel takes the new code at any size, and says so.
const CFLAGS: &str = "export CFLAGS='-O2 --hedra-trace --hedra-always'";

fn project() -> Sandbox {
    let sandbox = Sandbox::with(&[]);
    sandbox.ok(concat!("cp '", env!("CARGO_MANIFEST_DIR"), "'/../../docs/examples/project/* ."));
    sandbox
}

/// Runs `build`, and then `program`, which must run the new code and print what clang's build does.
#[track_caller]
fn check(sandbox: &Sandbox, build: &str, program: &str) {
    sandbox.ok(&format!("{CFLAGS}; {build}"));
    let (ours, plain) = (sandbox.ok(program), sandbox.ok("clang-22 -O2 main.c relax.c -o plain; ./plain"));
    assert_eq!(ours.stdout, plain.stdout, "{build}");
    assert_eq!(ours.stderr.matches("hedra: ran cpu relax").count(), 6, "{build}: {}", ours.stderr);
}

/// The commands that docs/builds.md gives for a build system.
fn documented(system: &str) -> &'static str {
    let row = include_str!("../../../docs/builds.md").split_once(&format!("| {system} | `")).unwrap().1;
    row.split_once('`').unwrap().0
}

#[test]
fn make_follows_dependency_files() {
    let project = project();
    check(&project, documented("Make"), "./main");
    project.ok("make -qf plain.mk; touch -d '+1 minute' relax.h");
    assert!(!project.run("make -qf plain.mk relax.o").success);
}

#[test]
fn cmake_builds_a_shared_library() {
    check(&project(), documented("CMake"), "build/main");
}

#[test]
fn meson_builds_a_shared_library() {
    check(&project(), documented("Meson"), "build/main");
}

#[test]
fn autotools_build_a_shared_library() {
    // libtool cannot work in a folder with a space in its name.
    let (project, folder) = (project(), tempfile::tempdir().unwrap());
    let folder = folder.path().display();
    let build = format!("cp * {folder}; cd {folder}; export TMPDIR=$PWD; {}", documented("Autotools"));
    check(&project, &build, &format!("{folder}/main"));
}

#[test]
fn ccache_keeps_hedras_objects_apart_by_flag() {
    let project = project();
    let build = "export CCACHE_DIR=$PWD/cache
        ccache hedra-cc -O2 -c relax.c; ccache hedra-cc $CFLAGS -c relax.c; rm relax.o; ccache hedra-cc $CFLAGS -c relax.c
        hedra-cc main.c relax.o; ccache --print-stats > stats";
    check(&project, build, "./a.out");
    let stats = project.read("stats");
    assert!(stats.contains("cache_miss\t2\n") && stats.contains("_cache_hit\t1\n"), "{stats}");
}

#[test]
fn link_time_optimisation_keeps_the_new_code() {
    let project = project();
    for lto in ["-flto", "-flto=thin"] {
        check(&project, &format!("hedra-cc $CFLAGS {lto} -c main.c relax.c; hedra-cc {lto} main.o relax.o"), "./a.out");
    }
}

#[test]
fn another_compiler_can_link() {
    let project = project();
    check(&project, "hedra-cc $CFLAGS -c relax.c; cc main.c relax.o -l:libomp.so.5", "./a.out");
    check(&project, "hedra-cc $CFLAGS --hedra-threads=off -c relax.c; cc main.c relax.o", "./a.out");
    let gpu = project.ok(&format!(
        "{CFLAGS}; hedra-cc $CFLAGS --hedra-target=cuda --hedra-gpu-arch=sim -c relax.c
         hedra-cc --hedra-emit-runtime=libhedra.a; cc main.c relax.o libhedra.a -l:libomp.so.5; HEDRA_DEVICE=sim ./a.out"
    ));
    assert!(gpu.stdout == project.ok("./plain").stdout && gpu.stderr.contains("ran sim relax"), "{gpu:?}");
}

#[test]
fn mpi_ranks_get_the_same_bits_and_share_the_cpus() {
    const MPIRUN: &str = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=/tmp timeout 60 mpirun -n 2 \
        --oversubscribe --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo";
    let project = project();
    // Prints the index that the pool passes to each new worker.
    let counter = r#"#include <stdio.h>
        int __real_pthread_create(void *, void *, void *, long);
        int __wrap_pthread_create(void *thread, void *attributes, void *start, long index) {
          return fprintf(stderr, "worker %ld\n", index), __real_pthread_create(thread, attributes, start, index);
        }"#;
    std::fs::write(project.path().join("count.c"), counter).unwrap();
    project.ok("OMPI_CC=clang-22 mpicc -O2 halo.c relax.c -o plain
        OMPI_CC=hedra-cc mpicc -O2 --hedra-trace --hedra-always halo.c relax.c count.c -Wl,--wrap=pthread_create -o ours");
    let plain = project.ok(&format!("{MPIRUN} ./plain")).stdout;
    let largest_team = |settings: &str, binding: &str| {
        let run = project.ok(&format!("unset OMP_NUM_THREADS; {settings} {MPIRUN} --bind-to {binding} ./ours"));
        assert_eq!(run.stdout, plain);
        assert_eq!(run.stderr.matches("hedra: ran cpu relax").count(), 200);
        let counts = run.stderr.lines().filter_map(|line| line.strip_prefix("worker ")?.parse::<usize>().ok());
        1 + counts.max().unwrap_or(0)
    };
    let cpus: usize = project.ok("nproc --all").stdout.trim().parse().unwrap();
    for binding in ["none", "socket:overload-allowed", "core:overload-allowed"] {
        assert!(largest_team("", binding) <= (cpus / 2).max(1), "{binding}");
    }
    assert_eq!(largest_team("OMP_NUM_THREADS=3", "none"), 3);
}
