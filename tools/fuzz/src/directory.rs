//! Temporary directories in which shell commands run.

use anyhow::{Context, Result, ensure};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};
use tempfile::TempDir;

pub struct BuildDirectory(TempDir);

impl BuildDirectory {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir().context("cannot create a temporary directory")?))
    }

    /// Creates another directory with a symbolic link to each file of this one.
    pub fn create_overlay(&self) -> Result<Self> {
        let overlay = Self::new()?;
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            symlink(entry.path(), overlay.get_path().join(entry.file_name()))?;
        }
        Ok(overlay)
    }

    pub fn get_path(&self) -> &Path {
        self.0.path()
    }

    /// Runs a shell command, with the executables beside this one first on its PATH.
    pub fn run_command(&self, command: &str) -> Result<Output> {
        let (tools, path) = (env::current_exe()?.with_file_name(""), env::var_os("PATH").unwrap_or_default());
        let path = env::join_paths([tools].into_iter().chain(env::split_paths(&path)))?;
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(&self.0).env("PATH", path).env("TMPDIR", self.get_path());
        shell.env_remove("HEDRA_DEVICE").output().context("cannot run sh")
    }

    /// Runs a command that must succeed, and returns its standard error.
    pub fn run_checked(&self, command: &str) -> Result<String> {
        let output = self.run_command(command)?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(output.status.success(), "`{command}` failed:\n{stderr}");
        Ok(stderr)
    }
}
