//! Splits a range of seeds into batches, and runs them in parallel.

use crate::bounded::BoundedProgram;
use crate::directory::BuildDirectory;
use crate::log::{Counts, Log};
use crate::probed::Kernel;
use crate::program::{Program, Verdict};
use crate::settings::{BuildMode, Campaign, Language, Settings};
use crate::source::indent_lines;
use crate::trial::{Trial, build_harness};
use anyhow::{Context, Result};
use std::io::{Write, stdout};
use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

/// The number of programs that share a source file and its flags.
const BATCH_SIZE: u64 = 20;
const DUMP_PIPELINE: &str =
    "hedra-opt /dev/null --pass-pipeline='builtin.module(hedra-cpu{always})' --dump-pass-pipeline";

#[derive(clap::Parser)]
#[command(version, about = "Compares Hedra with clang and flang on random loop programs")]
pub struct Options {
    /// The first program's seed, which determines its source and its flags
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// How many programs to check
    #[arg(long, default_value_t = 100)]
    count: u32,
    #[command(flatten)]
    campaign: Campaign,
    /// The maximum number of builds for shrinking each failure. --timing never shrinks
    #[arg(long, default_value_t = 100)]
    shrink: usize,
    /// Where each failure gets a directory, in which `sh run` repeats it
    #[arg(long = "out", default_value = "fuzz-failures")]
    output_directory: PathBuf,
    /// A file that gets a line for each finished batch. Batches that it lists are skipped, and counted in the summary
    #[arg(long)]
    log: Option<PathBuf>,
    /// How many batches to process at once [default: the number of CPUs]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
}

struct Runner<'a> {
    options: &'a Options,
    passes: String,
    bounded_harness: BuildDirectory,
    probed_harness: Option<BuildDirectory>,
    /// The batches that have not started, in descending order.
    queue: Mutex<Vec<Range<u64>>>,
    log: &'a Mutex<Log>,
}

/// Returns whether any program failed.
pub fn run_campaign(options: &Options) -> Result<bool> {
    let Campaign { language, timing, .. } = options.campaign;
    let log = Mutex::new(Log::open(options.log.as_deref(), options.campaign)?);
    let (first, end) = (u64::from(options.seed), u64::from(options.seed) + u64::from(options.count));
    let batches: Vec<_> = (first / BATCH_SIZE..end.div_ceil(BATCH_SIZE))
        .rev()
        .map(|index| first.max(index * BATCH_SIZE)..end.min((index + 1) * BATCH_SIZE))
        .filter(|seeds| !seeds.is_empty() && !lock(&log).contains_any(seeds))
        .collect();
    if !batches.is_empty() {
        let bounded_harness = build_harness(&BoundedProgram::get_harness(language))?;
        let uses_probe = language == Language::C && !timing;
        let probed_harness = uses_probe.then(|| build_harness(&Kernel::get_harness(language))).transpose()?;
        let passes = bounded_harness.run_checked(DUMP_PIPELINE)?;
        let runner = Runner { options, passes, bounded_harness, probed_harness, queue: Mutex::new(batches), log: &log };
        let job_count = options.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZero::get);
        thread::scope(|scope| {
            let jobs: Vec<_> = (0..job_count).map(|_| scope.spawn(|| runner.drain_queue())).collect();
            jobs.into_iter().try_for_each(|job| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
    }
    let log = lock(&log);
    writeln!(stdout(), "{log}")?;
    Ok(log.has_failures())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runner<'_> {
    /// An error empties the queue, which stops the other jobs.
    fn drain_queue(&self) -> Result<()> {
        std::iter::from_fn(|| lock(&self.queue).pop())
            .try_for_each(|seeds| self.run_batch(seeds.clone()).with_context(|| format!("seeds {seeds:?}")))
            .inspect_err(|_| lock(&self.queue).clear())
    }

    fn run_batch(&self, seeds: Range<u64>) -> Result<()> {
        let batch_index = seeds.start / BATCH_SIZE;
        let settings = &Settings::generate(batch_index, self.options.campaign, &self.passes);
        let counts = match &self.probed_harness {
            Some(harness_directory) if batch_index.is_multiple_of(3) => {
                self.check_programs::<Kernel>(seeds.clone(), &Trial { harness_directory, settings })
            }
            _ => self.check_programs::<BoundedProgram>(
                seeds.clone(),
                &Trial { harness_directory: &self.bounded_harness, settings },
            ),
        }?;
        lock(self.log).append_batch(seeds, counts)
    }

    fn check_programs<P: Program>(&self, seeds: Range<u64>, trial: &Trial) -> Result<Counts> {
        let Settings { campaign, mode, common_flags, .. } = trial.settings;
        let programs: Vec<_> = seeds.clone().map(|seed| P::generate(seed, trial.settings)).collect();
        let mut counts = Counts::default();
        for ((verdict, program), seed) in trial.check_batch(&programs)?.into_iter().zip(programs).zip(seeds) {
            counts.untraced += u64::from(*mode == BuildMode::Ordinary && !matches!(verdict, Verdict::Invalid));
            match verdict {
                Verdict::Invalid => counts.invalid += 1,
                Verdict::Passed { ran_new_code } => counts.new_code += u64::from(ran_new_code),
                Verdict::Failed(failure) => {
                    counts.failed += 1;
                    let max_builds = if campaign.timing { 0 } else { self.options.shrink };
                    let (program, failure) = trial.shrink_failure(program, failure, max_builds);
                    let directory = self.options.output_directory.join(seed.to_string());
                    let path = directory.display();
                    trial.save_reproducer(&directory, &program).with_context(|| format!("cannot write {path}"))?;
                    let (kind, details) = (failure.kind, failure.details);
                    let body = indent_lines(&program.get_body().to_string());
                    writeln!(stdout(), "{path}: {kind}, with {}\n{details:.1500}\n{body}", common_flags.trim_end())?;
                }
            }
        }
        Ok(counts)
    }
}
