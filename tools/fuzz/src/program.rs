//! The interface between the program generators and the code that builds, runs and shrinks their programs.

use crate::directory::BuildDirectory;
use crate::settings::{Language, Settings};
use crate::tree::Tree;
use anyhow::Result;

/// What all programs of a generator share. It is built once in each run.
pub struct Harness {
    /// Names and contents.
    pub files: Vec<(&'static str, &'static str)>,
    pub build_command: String,
}

pub struct BuildCommands {
    /// Builds whatever does not depend on Hedra.
    pub reference: String,
    /// Compiles and links with Hedra.
    pub optimized: String,
}

/// Shrinking preserves `kind`, and lets `details` change.
pub struct Failure {
    pub kind: String,
    pub details: String,
}

pub enum Verdict {
    /// No call has an expected result.
    Invalid,
    Passed {
        ran_new_code: bool,
    },
    Failed(Failure),
}

pub const WRONG_RESULT: &str = "a wrong result";
pub const CRASH: &str = "a crash or a hang";

pub trait Program: Clone {
    fn generate(seed: u64, settings: &Settings) -> Self;
    fn get_harness(language: Language) -> Harness;
    /// Returns the name and the contents of the source file that holds `programs`.
    fn render_file(programs: &[Self]) -> (&'static str, String);
    fn get_build_commands(settings: &Settings) -> BuildCommands;
    fn get_body(&self) -> &Tree;
    fn with_body(&self, body: Tree) -> Self;

    /// Returns a command that compares both builds of the program at `index` in its file. It prints nothing if no call
    /// is valid, and exits with 1 at a difference.
    fn get_check_command(&self, index: usize, settings: &Settings) -> String;

    /// Compares the run times of both builds, and their results.
    fn compare_times(&self, _directory: &BuildDirectory) -> Result<Verdict> {
        anyhow::bail!("this generator does not support --timing")
    }
}
