//! Runs a compiler, and measures what that costs.

use crate::program::{Program, named};
use anyhow::{Context, Result, ensure};
use std::{
    env, io,
    path::Path,
    process::{Command, Stdio},
    str::FromStr,
    time::Instant,
};
use wait4::Wait4;

#[derive(Clone)]
pub struct Compiler {
    pub name: String,
    command: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak of the largest process.
    pub megabytes: u64,
}

impl FromStr for Compiler {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, command) = named(text)?;
        ensure!(!command.is_empty(), "the command is empty");
        Ok(Self { name: name.unwrap_or_else(|| command.join(" ")), command })
    }
}

impl Compiler {
    /// Hedra's drivers are found beside this program before PATH is searched.
    pub fn build(&self, program: &Program, executable: &Path) -> Result<Cost> {
        let tool = &self.command[0];
        let beside = env::current_exe()?.with_file_name(tool);
        let mut command = Command::new(if beside.is_file() { beside } else { tool.into() });
        command.args(&self.command[1..]).args(&program.inputs).arg("-o").arg(executable);

        let start = Instant::now();
        let child = command.stdin(Stdio::null()).stdout(io::stderr()).spawn();
        let usage = child.with_context(|| format!("cannot run {tool}"))?.wait4()?;
        ensure!(usage.status.success(), "{} cannot build {} ({})", self.name, program.name, usage.status);
        Ok(Cost { seconds: start.elapsed().as_secs_f64(), megabytes: usage.rusage.maxrss >> 20 })
    }
}
