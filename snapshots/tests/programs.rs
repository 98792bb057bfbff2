//! Runs the programs in programs/, traps/ and rounding/, and compares their output with the plain compiler's.
//! They are in C, C++, Fortran (whose comments start with `!`) or Rust, which is built as docs/rust.md says.
//!
//! `// check: SIZE...` lists the arguments to try. `// runs: VERSION...` lists the versions that the trace
//! must show for a function with `kernel` in its name, at the last size. `// flags:` adds compiler flags.
//! `PROGRAM=text` picks files by name.

use hedra_snapshots::{Outcome, Sandbox};
use std::{
    env, fs, iter,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

/// For each extension, the scripts that build `$1` as `plain`, and as `ours` with Hedra's flags in `$HEDRA`.
const LANGUAGES: [(&str, &str, &str); 4] = [
    ("c", "clang-22 $FLAGS \"$1\" -pthread -lm -o plain", "hedra-cc $FLAGS $HEDRA \"$1\" -pthread -lm -o ours"),
    ("cpp", "clang++-22 $FLAGS \"$1\" -pthread -o plain", "hedra-c++ $FLAGS $HEDRA \"$1\" -pthread -o ours"),
    ("f90", "flang-22 $FLAGS \"$1\" -o plain", "hedra-fc $FLAGS $HEDRA \"$1\" -o ours"),
    ("rs", "rustc --edition 2024 -O \"$1\" -o plain", include_str!("../../docs/examples/build-rust.sh")),
];

/// Each optimisation level with its CPU, as users pass them.
const FLAG_SETS: [(&str, &str); 3] = [("-O2", "x86-64"), ("-O3", "x86-64-v3"), ("-O3", "native")];

struct Target {
    /// As the trace and `runs:` spell it. `None` if the original may run.
    version: Option<&'static str>,
    flag_set: (&'static str, &'static str),
    hedra_flags: &'static str,
    /// The environment of each run.
    settings: &'static [(&'static str, &'static str)],
}

const FORCED_CPU: Target = Target {
    version: Some("cpu"),
    flag_set: FLAG_SETS[2],
    hedra_flags: "--hedra-always --hedra-trace",
    settings: &[("OMP_NUM_THREADS", "1"), ("OMP_NUM_THREADS", "2"), ("OMP_NUM_THREADS", "3")],
};

#[test]
fn same_bits_on_the_cpu() {
    FORCED_CPU.check_all(programs());
}

#[test]
fn same_bits_on_the_simulated_gpu() {
    let hedra_flags = "--hedra-always --hedra-trace --hedra-target=cuda --hedra-gpu-arch=sim";
    Target { version: Some("sim"), hedra_flags, settings: &[("HEDRA_DEVICE", "sim")], ..FORCED_CPU }
        .check_all(programs());
}

/// Each program is built with one of the flag sets. Those in rounding/, and those not in C, are built with all.
#[test]
fn same_bits_under_ordinary_flags() {
    for (set_index, flag_set) in FLAG_SETS.into_iter().enumerate() {
        let is_chosen = |(index, source): &(usize, PathBuf)| {
            index % FLAG_SETS.len() == set_index
                || source.starts_with("rounding")
                || source.extension() != Some("c".as_ref())
        };
        let sources = programs().into_iter().enumerate().filter(is_chosen).map(|(_, source)| source);
        Target { version: None, flag_set, hedra_flags: "", settings: &[("OMP_NUM_THREADS", "2")] }
            .check_all(sources.collect());
    }
}

#[test]
fn new_code_rounds_as_the_compiler_does_on_each_target() {
    for flag_set in [FLAG_SETS[0], FLAG_SETS[1]] {
        let sources = programs().into_iter().filter(|source| source.starts_with("rounding"));
        Target { flag_set, ..FORCED_CPU }.check_all(sources.collect());
    }
}

#[test]
fn each_version_is_required_of_some_program() {
    let mut required: Vec<_> = programs().iter().flat_map(|source| header(source, "runs")).collect();
    required.sort();
    required.dedup();
    assert_eq!(required, ["cpu", "sim"], "the versions on `// runs:` lines");
}

impl Target {
    fn check_all(&self, mut sources: Vec<PathBuf>) {
        let filter = env::var("PROGRAM").unwrap_or_default();
        let is_selected = |source: &PathBuf| source.to_string_lossy().contains(&filter);
        assert!(programs().iter().any(is_selected), "no program matches `{filter}`");
        sources.retain(is_selected);
        let fault = |source: &PathBuf| Some(format!("{}: {}", source.display(), self.check(source).err()?));
        let next = AtomicUsize::new(0);
        let work = || iter::from_fn(|| sources.get(next.fetch_add(1, Relaxed))).filter_map(fault).collect::<Vec<_>>();
        let mut faults: Vec<_> = thread::scope(|scope| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        });
        faults.sort();
        assert!(
            faults.is_empty(),
            "{} of {} programs failed with {:?}:\n{}",
            faults.len(),
            sources.len(),
            self.flag_set,
            faults.join("\n")
        );
    }

    fn check(&self, source: &Path) -> Result<(), String> {
        let directory = Sandbox::with(&[]);
        let (plain, ours) = (directory.path().join("plain"), directory.path().join("ours"));
        let (_, build_plain, build_ours) = language(source).unwrap();
        for script in [build_plain, build_ours] {
            let mut shell = directory.shell(script);
            let (level, cpu) = self.flag_set;
            shell.arg("build").arg(source.canonicalize().unwrap()).arg("ours");
            shell.env("FLAGS", format!("{level} -march={cpu} {}", header(source, "flags").join(" ")));
            run(shell.env("CPU", cpu).env("HEDRA", self.hedra_flags))?;
        }

        let mut trace = None;
        for size in header(source, "check") {
            let expected = run(Command::new(&plain).arg(&size))?.stdout;
            for (name, value) in self.settings {
                // A deadlock or an endless loop must fail the test, not hang it.
                let mut command = Command::new("timeout");
                let outcome =
                    run(command.arg("120").arg(&ours).arg(&size).env_remove("HEDRA_DEVICE").env(name, value))?;
                if outcome.stdout != expected {
                    return Err(format!("differs from the plain build at size {size} with {name}={value}"));
                }
                trace = Some(outcome.stderr);
            }
        }
        let trace = trace.ok_or("has no `// check:` line")?;
        match self.version.filter(|&version| header(source, "runs").iter().any(|required| required == version)) {
            Some(version) if !has_kernel_run(&trace, version) => {
                Err(format!("ran no `{version}` version of its kernel:\n{trace:.2000}"))
            }
            _ => Ok(()),
        }
    }
}

fn has_kernel_run(trace: &str, version: &str) -> bool {
    let start = format!("hedra: ran {version} ");
    trace.lines().filter_map(|line| line.strip_prefix(&start)?.split(' ').next()).any(|name| name.contains("kernel"))
}

fn run(command: &mut Command) -> Result<Outcome, String> {
    let outcome = Outcome::of(command);
    if outcome.success { Ok(outcome) } else { Err(format!("{} failed:\n{:.2000}", outcome.command, outcome.stderr)) }
}

fn programs() -> Vec<PathBuf> {
    let entries = ["programs", "traps", "rounding"].into_iter().flat_map(|directory| fs::read_dir(directory).unwrap());
    let mut sources: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    sources.retain(|path| language(path).is_some());
    sources.sort();
    sources
}

fn language(source: &Path) -> Option<(&'static str, &'static str, &'static str)> {
    LANGUAGES.into_iter().find(|(known, ..)| source.extension().is_some_and(|extension| extension == *known))
}

/// The words of the `// LABEL:` line.
fn header(source: &Path, label: &str) -> Vec<String> {
    let (text, start) = (fs::read_to_string(source).unwrap(), format!(" {label}:"));
    let lines =
        text.lines().filter_map(|line| line.strip_prefix("//").or(line.strip_prefix('!'))?.strip_prefix(&start));
    lines.flat_map(str::split_whitespace).map(Into::into).collect()
}
