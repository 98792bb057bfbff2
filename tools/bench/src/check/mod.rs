//! The `check` subcommand, which a packed folder's `run` calls: checks and times its programs within a budget.
//!
//! Every run is a job. Jobs go in stages, the most telling first, and each stage may take a share of the time that is
//! left. What did not fit is tried again at the end, and only then are timings repeated.

mod job;
pub mod probe;
mod report;

use crate::{
    console::{print, say},
    manifest::{self, Entry, Settings},
};
use anyhow::{Result, ensure};
use job::{Build, Job, SANITIZER_TOOLS, State};
use probe::{Probe, YARDSTICKS};
use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

/// The part of the budget that the probe may take.
const PROBE_SHARE: f64 = 0.08;
/// A job may take this many times an even share of its stage's time.
const OVERDRAFT: f64 = 4.0;
/// Less than this is not worth starting a process for.
const SHORTEST_SECONDS: f64 = 0.2;
/// The exit status when nothing failed, but not everything was checked.
const INCOMPLETE: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    LargestSmallSize,
    Yardsticks,
    Device,
    Peers,
    Memcheck,
    Reference,
    OtherSmallSizes,
    Racecheck,
    Cpu,
}

/// In order, each with its share of the time that is left when it starts.
const STAGES: [(Stage, &str, f64); 9] = [
    (Stage::LargestSmallSize, "a small size", 0.2),
    (Stage::Yardsticks, "yardsticks", 0.25),
    (Stage::Device, "Hedra on the device", 0.4),
    (Stage::Peers, "peers", 0.4),
    (Stage::Memcheck, "memcheck", 0.4),
    (Stage::Reference, "clang", 0.5),
    (Stage::OtherSmallSizes, "other small sizes", 0.5),
    (Stage::Racecheck, "racecheck", 0.6),
    (Stage::Cpu, "Hedra on the CPU", 0.6),
];

#[derive(clap::Args)]
pub struct Check {
    /// A folder that `pack` made
    folder: PathBuf,
    /// Only these programs
    names: Vec<String>,
    /// The device under test
    #[arg(long, default_value = "cuda", value_parser = ["cuda", "sim", "cpu"])]
    device: String,
    /// Seconds for the whole run
    #[arg(long, default_value_t = 450)]
    budget: u32,
    /// Take the best of up to this many runs. 0 only checks the small sizes
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// The side of the matrices that are timed beside cuBLAS
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u16).range(1..))]
    size: u16,
    /// The path of compute-sanitizer
    #[arg(long, value_name = "FILE")]
    sanitizer: Option<PathBuf>,
    /// A libcublas to try
    #[arg(long, value_name = "FILE")]
    cublas: Vec<PathBuf>,
}

/// A packed program or a yardstick.
struct Subject {
    name: String,
    /// What the probe calls the rate to hold this against, if it is a yardstick.
    yardstick: Option<&'static str>,
}

struct Bench<'a> {
    options: &'a Check,
    settings: Settings,
    start: Instant,
    subjects: Vec<Subject>,
    peers: Vec<String>,
    jobs: Vec<Job>,
}

impl Check {
    pub fn run(&self) -> Result<ExitCode> {
        let mut bench = Bench::plan(self)?;
        let measures = bench.jobs.iter().any(|job| job.stage == Stage::Yardsticks);
        let probe = measures.then(|| Probe::run(self, f64::from(self.budget) * PROBE_SHARE));
        for (stage, name, share) in STAGES {
            bench.sweep(name, share, |job| job.stage == stage)?;
        }
        bench.sweep("what did not fit", 1.0, Job::is_unfinished)?;
        for round in 1..self.runs {
            for on_gpu in [true, false] {
                let is_due = |job: &Job| job.timed && job.state == State::Done && job.samples.len() == round;
                bench.sweep("repeats", 1.0, |job| is_due(job) && job.build.uses_gpu() == on_gpu)?;
            }
        }

        let (text, tally) = bench.report(probe.as_ref());
        print(text)?;
        ensure!(tally.failed == 0, "{} of {} programs failed", tally.failed, bench.subjects.len());
        Ok(ExitCode::from(if tally.incomplete > 0 { INCOMPLETE } else { 0 }))
    }

    fn has_gpu(&self) -> bool {
        self.device == "cuda"
    }
}

impl<'a> Bench<'a> {
    fn plan(options: &'a Check) -> Result<Self> {
        let (settings, entries) = manifest::read(&options.folder)?;
        let peers = file_names(&options.folder.join(manifest::PEERS));
        let mut bench = Self { options, settings, start: Instant::now(), subjects: vec![], peers, jobs: vec![] };
        let wanted = |name: &str| options.names.is_empty() || options.names.iter().any(|wanted| wanted == name);
        entries.iter().filter(|entry| wanted(&entry.name)).for_each(|entry| bench.add(entry, None));
        for kind in YARDSTICKS {
            let entry = probe::yardstick(kind, options.size);
            if wanted(&entry.name) {
                bench.add(&entry, Some(kind));
            }
        }
        for name in &options.names {
            ensure!(bench.subjects.iter().any(|subject| subject.name == *name), "no program is called {name}");
        }
        Ok(bench)
    }

    fn add(&mut self, entry: &Entry, yardstick: Option<&'static str>) {
        let (options, subject) = (self.options, self.subjects.len());
        self.subjects.push(Subject { name: entry.name.clone(), yardstick });
        let stem = if yardstick.is_some() { manifest::YARDSTICKS } else { &entry.name };
        let mut add = |stage, build: Build, arguments: &[String], timed| {
            let executable = options.folder.join(match &build {
                Build::Clang => manifest::executable(stem, "clang").into(),
                Build::Peer(peer) => Path::new(manifest::PEERS).join(peer).join(stem),
                _ => manifest::executable(stem, "hedra").into(),
            });
            if !matches!(build, Build::Peer(_)) || executable.is_file() {
                let arguments = yardstick.map(String::from).into_iter().chain(arguments.to_vec()).collect();
                let (state, samples) = Default::default();
                self.jobs.push(Job { subject, stage, build, executable, arguments, timed, state, samples });
            }
        };

        for (index, size) in entry.check_sizes.iter().rev().enumerate() {
            let stage = if index == 0 { Stage::LargestSmallSize } else { Stage::OtherSmallSizes };
            for build in [Build::Clang, Build::Device] {
                add(stage, build, std::slice::from_ref(size), false);
            }
        }
        // A program that names no small size has only its own.
        let small = entry.check_sizes.last().map_or(&entry.arguments[..], std::slice::from_ref);
        if options.sanitizer.is_some() && options.has_gpu() && (options.runs > 0 || !entry.check_sizes.is_empty()) {
            for (stage, tool) in [Stage::Memcheck, Stage::Racecheck].into_iter().zip(SANITIZER_TOOLS) {
                add(stage, Build::Sanitized(tool), small, false);
            }
        }

        let full = &entry.arguments;
        if options.runs > 0 && yardstick.is_none() {
            add(Stage::Device, Build::Device, full, true);
            self.peers.iter().for_each(|peer| add(Stage::Peers, Build::Peer(peer.clone()), full, true));
            add(Stage::Reference, Build::Clang, full, true);
            add(Stage::Cpu, Build::Cpu, full, true);
        } else if options.runs > 0 && options.has_gpu() {
            add(Stage::Yardsticks, Build::Device, full, true);
            add(Stage::Yardsticks, Build::Clang, full, false);
        }
    }

    fn seconds_left(&self) -> f64 {
        f64::from(self.options.budget) - self.start.elapsed().as_secs_f64()
    }

    fn jobs_of(&self, subject: usize) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(move |job| job.subject == subject)
    }

    /// Runs the chosen jobs once each, within `share` of the time that is left.
    fn sweep(&mut self, name: &str, share: f64, chosen: impl Fn(&Job) -> bool) -> Result<()> {
        let mut queue: Vec<_> = (0..self.jobs.len()).filter(|&index| chosen(&self.jobs[index])).collect();
        queue.sort_by_key(|&index| self.jobs[index].stage as u8);
        let reserve = self.seconds_left() * (1.0 - share);
        if !queue.is_empty() {
            say(format_args!("{name}: {} runs, with {:.0} s left", queue.len(), self.seconds_left().max(0.0)));
        }
        for (position, &index) in queue.iter().enumerate() {
            if let Some(state) = self.foregone(&self.jobs[index]) {
                self.jobs[index].state = state;
                continue;
            }
            let time = self.seconds_left() - reserve;
            let limit = (time * OVERDRAFT / (queue.len() - position) as f64).max(SHORTEST_SECONDS).min(time);
            let job = &mut self.jobs[index];
            if limit >= SHORTEST_SECONDS && limit > job.known_to_need() {
                job.run(self.options, &self.settings, self.subjects[job.subject].yardstick.is_some(), limit)?;
            }
        }
        Ok(())
    }

    /// The end of a sanitizer's job, where that is known without running it.
    fn foregone(&self, job: &Job) -> Option<State> {
        let Build::Sanitized(_) = job.build else { return None };
        if let Some(refused) = self.jobs.iter().find(|job| matches!(job.state, State::Refused(_))) {
            return Some(refused.state.clone());
        }
        let plain = self.jobs_of(job.subject).find(|it| it.build == Build::Device && it.arguments == job.arguments)?;
        let stayed_on_cpu = !plain.samples.first()?.ran_on_device;
        stayed_on_cpu.then_some(State::NoKernel)
    }
}

/// In order, and none if there is no such folder.
fn file_names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
