//! The `time` subcommand: builds everything, then runs each program's executables in turns.

use crate::{
    compiler::{Compiler, Cost},
    console::{print, say},
    output::{Reading, Run, agree, failure},
    program::{Program, Programs},
    table::{self, Row},
};
use anyhow::{Context, Result, ensure};
use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

#[derive(clap::Args)]
pub struct Time {
    /// '[NAME=]COMMAND FLAGS'. Outputs are held against the first compiler's, and speed-ups are the last one's
    #[arg(short, long = "compiler", required = true, value_name = "COMPILER")]
    compilers: Vec<Compiler>,
    #[command(flatten)]
    programs: Programs,
    #[command(flatten)]
    reading: Reading,
    /// Take the best of this many runs
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Stop repeating an executable once it has run for this long in all
    #[arg(long, default_value_t = 5.0, value_name = "SECONDS")]
    budget: f64,
    /// Let numbers in the results differ by this fraction, for compilers that fuse other multiply-adds
    #[arg(long)]
    tolerance: Option<f64>,
    /// Also draw the speed-ups over the best of the other compilers
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

/// One program under one compiler.
#[derive(Default)]
pub struct Trial {
    executable: PathBuf,
    wall_seconds: f64,
    /// `None` if the build failed.
    pub cost: Option<Cost>,
    /// `None` if the build or any run failed.
    pub best_seconds: Option<f64>,
    pub failed: bool,
    pub differs: bool,
}

impl Trial {
    fn fail(&mut self, error: &anyhow::Error) {
        say(format_args!("hedra-bench: {error:#}"));
        (self.failed, self.best_seconds) = (true, None);
    }
}

impl Time {
    pub fn run(&self) -> Result<()> {
        let programs = self.programs.parse()?;
        let scratch = tempfile::tempdir()?;
        // A child's peak memory starts from ours, so compile before any results are held.
        let built: Vec<_> = programs.iter().map(|program| self.build(program, scratch.path())).collect();
        let rows: Vec<_> = programs.iter().zip(built).map(|(program, trials)| self.race(program, trials)).collect();

        let names: Vec<_> = self.compilers.iter().map(|compiler| compiler.name.as_str()).collect();
        print(format_args!("{}\n{}", table::run_times(&names, &rows), table::compile_costs(&names, &rows).trim_end()))?;
        if let Some(file) = &self.chart {
            std::fs::write(file, crate::chart::svg(&names, &rows)?)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        let bad = rows.iter().filter(|row| row.trials.iter().any(|trial| trial.failed || trial.differs)).count();
        ensure!(bad == 0, "{bad} of {} programs failed or gave different outputs", rows.len());
        Ok(())
    }

    fn build(&self, program: &Program, folder: &Path) -> Vec<Trial> {
        let build = |(index, compiler): (usize, &Compiler)| {
            let mut trial = Trial { executable: folder.join(format!("{}.{index}", program.name)), ..Trial::default() };
            match compiler.build(program, &trial.executable) {
                Ok(cost) => trial.cost = Some(cost),
                Err(error) => trial.fail(&error),
            }
            trial
        };
        self.compilers.iter().enumerate().map(build).collect()
    }

    fn race(&self, program: &Program, mut trials: Vec<Trial>) -> Row {
        say(format_args!("timing {}", program.name));
        let mut expected = None;
        for round in 0..self.runs {
            for (trial, compiler) in trials.iter_mut().zip(&self.compilers) {
                if trial.failed || round > 0 && trial.wall_seconds >= self.budget {
                    continue;
                }
                match self.execute(program, trial) {
                    Ok((seconds, results)) => {
                        trial.best_seconds = Some(trial.best_seconds.map_or(seconds, |best| best.min(seconds)));
                        let expected = expected.get_or_insert_with(|| results.clone());
                        trial.differs |= !agree(expected, &results, self.tolerance);
                    }
                    Err(error) => trial.fail(&error.context(format!("{} under {}", program.name, compiler.name))),
                }
            }
        }
        Row { program: program.name.clone(), trials, has_results: expected.is_some_and(|text| !text.is_empty()) }
    }

    /// The time and the results of one run.
    fn execute(&self, program: &Program, trial: &mut Trial) -> Result<(f64, Vec<u8>)> {
        let start = Instant::now();
        let output = Command::new(&trial.executable).args(&program.arguments).output()?;
        let seconds = start.elapsed().as_secs_f64();
        trial.wall_seconds += seconds;
        ensure!(output.status.success(), failure(&output));
        let Run { seconds, results } = self.reading.read(&output, seconds);
        Ok((seconds.context("it printed no time where --clock says")?, results))
    }
}
