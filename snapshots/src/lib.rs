//! What the end-to-end tests share: finding the built binaries and running commands.
//!
//! Links no part of the compiler, so that the tests see only what a user would.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

/// One of the binaries that `cargo build` made with the running test's profile.
pub fn binary(name: &str) -> PathBuf {
    let test = env::current_exe().unwrap();
    let path = test.ancestors().find(|folder| folder.join(".cargo-lock").exists()).unwrap().join(name);
    assert!(path.exists(), "{} is missing: run `cargo build --release` first", path.display());
    path
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub command: String,
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self {
            command: format!("{command:?} ({})", output.status),
            success: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.success, "{} failed:\n{}{}", self.command, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn failed_with(self, message: &str) -> Self {
        assert!(!self.success, "{} should have failed", self.command);
        assert!(self.stderr.contains(message), "{} did not say `{message}`:\n{}", self.command, self.stderr);
        self
    }
}

/// A temporary folder to run shell commands in, with the built binaries first on their PATH.
/// Its name has a space and an accent, as users' folders do.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let sandbox = Self(tempfile::Builder::new().prefix("hedra t\u{e9}st ").tempdir().unwrap());
        for (name, text) in files {
            fs::write(sandbox.path().join(name), text).unwrap();
        }
        sandbox
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path().join(name)).unwrap()).into()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path().join(name).exists()
    }

    /// A bash script, which stops at its first failure. `bin/` in the folder precedes the built binaries.
    pub fn shell(&self, script: &str) -> Command {
        let ours = [self.path().join("bin"), binary("")];
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let mut shell = Command::new("bash");
        shell.args(["-ec", script]).current_dir(self.path()).env("PATH", path).env("TMPDIR", self.path());
        shell.env_remove("HEDRA_DEVICE");
        shell
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Outcome {
        Outcome::of(&mut self.shell(script))
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> Outcome {
        self.run(script).succeeded()
    }
}
