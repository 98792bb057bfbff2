//! Builds a batch of programs with both compilers, checks each program, and shrinks and saves failures.

use crate::directory::BuildDirectory;
use crate::program::{BuildCommands, CRASH, Failure, Harness, Program, Verdict, WRONG_RESULT};
use crate::settings::{Settings, Target};
use anyhow::Result;
use std::path::Path;
use std::sync::{PoisonError, RwLock};
use std::{fs, slice};

/// The CPU time limit of each compiler process for one program. Each further program adds a second.
const COMPILE_CPU_SECONDS: usize = 10;

/// Builds share this lock, and a time measurement holds it exclusively.
static CPU_LOCK: RwLock<()> = RwLock::new(());

pub struct Trial<'a> {
    /// Holds the built harness.
    pub harness_directory: &'a BuildDirectory,
    pub settings: &'a Settings,
}

pub fn build_harness(harness: &Harness) -> Result<BuildDirectory> {
    let directory = BuildDirectory::new()?;
    write_files(directory.get_path(), &harness.files)?;
    directory.run_checked(&harness.build_command)?;
    Ok(directory)
}

fn write_files(directory: &Path, files: &[(&str, &str)]) -> Result<()> {
    Ok(files.iter().try_for_each(|(name, text)| fs::write(directory.join(name), text))?)
}

impl Trial<'_> {
    /// Returns a verdict for each program. Bisects a batch that Hedra cannot build, and fails if the reference cannot.
    pub fn check_batch<P: Program>(&self, programs: &[P]) -> Result<Vec<Verdict>> {
        let directory = self.harness_directory.create_overlay()?;
        match self.build_batch(&directory, programs)? {
            None if self.settings.campaign.timing => {
                let _exclusive = CPU_LOCK.write().unwrap_or_else(PoisonError::into_inner);
                programs.iter().map(|program| program.compare_times(&directory)).collect()
            }
            None => (programs.iter().enumerate())
                .map(|(index, program)| self.run_check(&directory, &program.get_check_command(index, self.settings)))
                .collect(),
            Some(failure) if programs.len() == 1 => Ok(vec![Verdict::Failed(failure)]),
            Some(_) => {
                let (first, second) = programs.split_at(programs.len() / 2);
                Ok(self.check_batch(first)?.into_iter().chain(self.check_batch(second)?).collect())
            }
        }
    }

    fn get_build_commands<P: Program>(&self, program_count: usize) -> BuildCommands {
        // A build for `sim` has a nest's CPU version, its PTX and its host clone.
        let version_count = if self.settings.campaign.target == Target::Sim { 3 } else { 1 };
        let seconds = version_count * (COMPILE_CPU_SECONDS + program_count - 1);
        let commands = P::get_build_commands(self.settings);
        BuildCommands { optimized: format!("(ulimit -t {seconds}; {})", commands.optimized), ..commands }
    }

    /// Returns Hedra's failure, if any.
    fn build_batch<P: Program>(&self, directory: &BuildDirectory, programs: &[P]) -> Result<Option<Failure>> {
        let _shared = CPU_LOCK.read().unwrap_or_else(PoisonError::into_inner);
        let (name, source) = P::render_file(programs);
        write_files(directory.get_path(), &[(name, &source)])?;
        let commands = self.get_build_commands::<P>(programs.len());
        directory.run_checked(&commands.reference)?;
        let output = directory.run_command(&commands.optimized)?;
        // Without --hedra-always an internal error leaves this directory, and the build succeeds.
        let has_internal_error = (fs::read_dir(directory.get_path())?.flatten())
            .any(|entry| entry.file_name().to_string_lossy().starts_with("hedra-failure-"));
        if output.status.success() && !has_internal_error {
            return Ok(None);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let is_relevant = |line: &&str| !line.contains("remark: ") && !line.starts_with(' ');
        let details = stderr.lines().filter(is_relevant).collect::<Vec<_>>().join("\n");
        let error = details.lines().find_map(|line| line.split_once("error: ")).map(|(_, error)| error);
        let kind = error.unwrap_or("the compiler crashed or hung").split([',', ';']).next().unwrap_or_default();
        Ok(Some(Failure { kind: kind.into(), details }))
    }

    fn run_check(&self, directory: &BuildDirectory, command: &str) -> Result<Verdict> {
        // Spinning workers would take CPU time from the other jobs.
        let output = directory.run_command(&format!("export KMP_BLOCKTIME=0; {command}"))?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        Ok(if !output.status.success() {
            let kind = if output.status.code() == Some(1) { WRONG_RESULT } else { CRASH };
            let last_call = &stdout[stdout.rfind("n=").unwrap_or(0)..];
            let messages: Vec<_> = stderr.lines().filter(|line| !line.starts_with("hedra: ran")).collect();
            let details = format!("{}\n{last_call}{}", output.status, messages.join("\n"));
            Verdict::Failed(Failure { kind: kind.into(), details })
        } else if stdout.is_empty() {
            Verdict::Invalid
        } else {
            let is_sim = self.settings.campaign.target == Target::Sim;
            Verdict::Passed { ran_new_code: stderr.contains(if is_sim { "hedra: ran sim" } else { "hedra: ran cpu" }) }
        })
    }

    /// Accepts each smaller body that fails in the same way, for at most `max_builds` builds.
    pub fn shrink_failure<P: Program>(&self, mut program: P, mut failure: Failure, max_builds: usize) -> (P, Failure) {
        let mut candidate_index = 0;
        for _ in 0..max_builds {
            let Some(body) = program.get_body().list_shrink_candidates().into_iter().nth(candidate_index) else {
                break;
            };
            let candidate = program.with_body(body);
            match self.check_batch(slice::from_ref(&candidate)).ok().and_then(|mut verdicts| verdicts.pop()) {
                Some(Verdict::Failed(next)) if next.kind == failure.kind => (program, failure) = (candidate, next),
                _ => candidate_index += 1,
            }
        }
        (program, failure)
    }

    /// Writes `directory`, in which `sh run` repeats the failure.
    pub fn save_reproducer<P: Program>(&self, directory: &Path, program: &P) -> Result<()> {
        let Harness { files, build_command } = P::get_harness(self.settings.campaign.language);
        let BuildCommands { reference, optimized } = self.get_build_commands::<P>(1);
        let check = program.get_check_command(0, self.settings);
        let script = format!("set -e\n{build_command}\n{reference}\n{optimized}\n{check}\n");
        let (name, source) = P::render_file(slice::from_ref(program));
        fs::create_dir_all(directory)?;
        write_files(directory, &files)?;
        write_files(directory, &[(name, &source), ("run", &script)])
    }
}
