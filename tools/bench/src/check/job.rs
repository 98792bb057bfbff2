//! One executable with one list of arguments, run under a time limit.

use super::{Check, Stage};
use crate::{
    manifest::Settings,
    output::{Clock, Reading, Stream, failure},
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    fs::{self, File},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{Command, Output, Stdio},
    time::Instant,
};

pub const SANITIZER_TOOLS: [&str; 2] = ["memcheck", "racecheck"];
/// Starts the line of stderr on which a peer may give the time of its kernels.
const PEER_KERNELS: &str = "kernel_seconds=";

#[derive(Clone, PartialEq)]
pub enum Build {
    Clang,
    /// Hedra's, on the device under test.
    Device,
    /// Hedra's, on the CPU.
    Cpu,
    /// Hedra's, under this tool of compute-sanitizer.
    Sanitized(&'static str),
    Peer(String),
}

impl Build {
    pub fn uses_gpu(&self) -> bool {
        !matches!(self, Self::Clang | Self::Cpu)
    }
}

#[derive(Clone, Default, PartialEq)]
pub enum State {
    #[default]
    Skipped,
    /// After this many seconds.
    TimedOut(f64),
    Done,
    Failed(String),
    /// The sanitizer does not work with this device.
    Refused(String),
    /// The sanitizer found nothing, but did not see the program through.
    Inconclusive(String),
    /// The sanitizer would have nothing to watch.
    NoKernel,
}

pub struct Job {
    pub subject: usize,
    pub stage: Stage,
    pub build: Build,
    pub executable: PathBuf,
    pub arguments: Vec<String>,
    pub timed: bool,
    pub state: State,
    pub samples: Vec<Sample>,
}

/// What a successful run gave. Times are in seconds.
pub struct Sample {
    wall: f64,
    /// By the folder's clock. A yardstick has none: its run is mostly the making of its data.
    pub seconds: Option<f64>,
    /// A hash of the results, if there are any.
    pub results: Option<u64>,
    pub ran_on_device: bool,
    pub start: Option<f64>,
    pub kernels: Option<f64>,
    /// All that the nests took but `start`.
    pub with_transfers: Option<f64>,
    /// A yardstick's work for each second in its kernels.
    pub rate: Option<f64>,
}

/// How a process ended.
pub struct Ended {
    pub output: Output,
    pub seconds: f64,
    pub timed_out: bool,
}

/// A command that is killed, with its children, after this many seconds. Its first argument is the program.
pub fn limited(seconds: f64) -> Command {
    let mut command = Command::new("timeout");
    command.arg("--signal=KILL").arg(format!("{:.3}", seconds.max(0.001))).stdin(Stdio::null());
    command
}

/// Runs a `limited` command. It writes to files, since a pipe would stay open for a child that outlives it.
pub fn finish(command: &mut Command, limit: f64) -> Result<Ended> {
    let scratch = tempfile::tempdir()?;
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| scratch.path().join(name));
    command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
    let start = Instant::now();
    let status = command.status().context("cannot run timeout")?;
    let seconds = start.elapsed().as_secs_f64();
    let timed_out = status.signal().is_some() && seconds + 0.001 >= limit;
    Ok(Ended { output: Output { status, stdout: fs::read(stdout)?, stderr: fs::read(stderr)? }, seconds, timed_out })
}

impl Job {
    pub fn is_unfinished(&self) -> bool {
        matches!(self.state, State::Skipped | State::TimedOut(_))
    }

    /// The seconds that earlier runs have shown to be too few for another.
    pub fn known_to_need(&self) -> f64 {
        match self.state {
            State::TimedOut(limit) => limit,
            _ => self.samples.last().map_or(0.0, |sample| sample.wall),
        }
    }

    pub fn run(&mut self, options: &Check, settings: &Settings, is_yardstick: bool, limit: f64) -> Result<()> {
        let mut command = limited(limit);
        if let (Build::Sanitized(tool), Some(sanitizer)) = (&self.build, &options.sanitizer) {
            command.arg(sanitizer).args(["--tool", tool, "--error-exitcode", "1"]);
        }
        let device = if self.build == Build::Cpu { "cpu" } else { &options.device };
        command.arg(&self.executable).args(&self.arguments).env("HEDRA_DEVICE", device).env("HEDRA_STATS", "each");
        let ended = finish(&mut command, limit)?;

        self.state = match self.build {
            Build::Sanitized(_) => sanitizer_verdict(&ended, limit),
            // A repeat that is cut short takes nothing from the runs before it.
            _ if ended.timed_out && !self.samples.is_empty() => State::Done,
            _ if ended.timed_out => State::TimedOut(limit),
            _ => match self.sample(ended, device, settings, is_yardstick) {
                Ok(sample) => {
                    self.samples.push(sample);
                    State::Done
                }
                Err(error) => State::Failed(error.to_string()),
            },
        };
        Ok(())
    }

    fn sample(&self, ended: Ended, device: &str, settings: &Settings, is_yardstick: bool) -> Result<Sample> {
        let Ended { mut output, seconds: wall, .. } = ended;
        ensure!(output.status.success(), failure(&output));
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        // The CPU then gives the right answer, which would hide a kernel's fault.
        if let Some(warning) = after(&log, "hedra: warning: ").next() {
            bail!("{warning}");
        }

        let (reading, wanted) = match is_yardstick {
            true => (&Reading { clock: Clock::Wall, compare: Stream::Stdout }, ""),
            false => (&settings.reading, &settings.nests[..]),
        };
        let is_peer = matches!(self.build, Build::Peer(_));
        if is_peer && !matches!(reading.clock, Clock::StderrFirst | Clock::StderrLast) {
            let lines = output.stderr.split_inclusive(|&byte| byte == b'\n');
            output.stderr =
                lines.filter(|line| !line.starts_with(PEER_KERNELS.as_bytes())).flatten().copied().collect();
        }
        let run = reading.read(&output, wall);

        // Each nest that runs on a device prints one line of each kind.
        let ran = format!("hedra: ran {device} ");
        let nests: Vec<_> = after(&log, &ran).filter(|nest| nest.contains(wanted)).collect();
        let stats = after(&log, &ran).zip(after(&log, "hedra: run ")).filter(|(nest, _)| nest.contains(wanted));
        let stats: Vec<_> = stats.filter_map(|(_, line)| times(line)).collect();
        // A yardstick repeats one nest.
        let join = if is_yardstick { f64::min } else { |x, y| x + y };
        let figure = |at: usize| stats.iter().map(|times| times[at]).reduce(join);
        let kernels = if is_peer { after(&log, PEER_KERNELS).find_map(first_number) } else { figure(1) };
        let work = str::from_utf8(&run.results).ok().filter(|_| is_yardstick).and_then(first_number);
        Ok(Sample {
            wall,
            seconds: run.seconds.filter(|_| !is_yardstick),
            results: (!run.results.is_empty())
                .then(|| BuildHasherDefault::<DefaultHasher>::new().hash_one(&run.results)),
            ran_on_device: !nests.is_empty(),
            start: stats.iter().map(|times| times[0]).reduce(|x, y| x + y),
            kernels,
            with_transfers: figure(2),
            rate: work.zip(kernels).map(|(work, seconds)| work / seconds),
        })
    }
}

/// The rest of each line that starts with `prefix`.
pub fn after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.strip_prefix(prefix))
}

pub fn first_number(text: &str) -> Option<f64> {
    text.split_whitespace().next()?.parse().ok()
}

/// The seconds of starting, of kernels and of all but starting, in a line from `HEDRA_STATS`. `sim` prints none.
fn times(line: &str) -> Option<[f64; 3]> {
    let seconds = |name| Some(first_number(line.split_once(name)?.1)? / 1e3);
    let start = seconds("start_ms=")?;
    Some([start, seconds("kernel_ms=")?, seconds("total_ms=")? - start])
}

/// A run is clean only if a kernel ran and the summary counts nothing.
fn sanitizer_verdict(ended: &Ended, limit: f64) -> State {
    let output = &ended.output;
    let text = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).join("\n");
    // The program's own output shares the stream, so a report may start in the middle of a line.
    let reports: Vec<_> = text.lines().filter_map(|line| Some(line.split_once("========= ")?.1.trim())).collect();
    let find = |words: &str| reports.iter().find(|report| report.contains(words)).map(|report| report.to_string());
    let count = reports.iter().find_map(|report| first_number(report.split_once("SUMMARY: ")?.1));
    let first = || reports.iter().find(|report| !["", "COMPUTE-SANITIZER"].contains(report)).unwrap_or(&"").to_string();

    if let Some(report) = find("Device not supported") {
        State::Refused(report)
    } else if let Some(report) = find("Internal Sanitizer Error") {
        State::Inconclusive(report)
    } else if count.is_some_and(|count| count > 0.0) || find("didn't terminate successfully").is_some() {
        State::Failed(first())
    } else if ended.timed_out {
        State::TimedOut(limit)
    } else if !output.status.success() {
        State::Inconclusive(format!("{} {}", failure(output), first()))
    } else if count.is_none() || !text.contains("hedra: ran cuda ") || text.contains("hedra: warning: ") {
        State::Inconclusive("it printed no summary, or a nest did not run on the GPU".into())
    } else {
        State::Done
    }
}
