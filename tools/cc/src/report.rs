//! Sends each source file's remarks where `--hedra-report` asks: to stderr, and to files.

use anyhow::{Context, Result};
use hedra_plugin_settings::ModuleLog;
use hedra_report::Report;
use indexmap::IndexMap;
use std::{
    ffi::OsStr,
    fs,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

#[derive(Default)]
pub struct Reports {
    pub to_stderr: bool,
    /// Each ends in `.json` or `.html`. A `%` in one stands for the name of the source file.
    pub patterns: Vec<PathBuf>,
}

fn build_report(log: &ModuleLog) -> Report {
    match &log.skip_reason {
        Some(reason) => Report::skipped(&log.source, reason),
        None => Report::of(&log.source, &log.remarks),
    }
}

/// The path of `source` from the current directory, as one file name: `a/k.c` gives `a#k.c`.
fn flatten_path(source: &Path) -> Vec<u8> {
    let directory = std::env::current_dir().unwrap_or_default();
    let relative = source.strip_prefix(directory).unwrap_or(source);
    let names: Vec<_> = relative.iter().filter(|&name| name != "." && name != "/").map(OsStr::as_bytes).collect();
    names.join(&b'#')
}

impl Reports {
    pub fn is_requested(&self) -> bool {
        self.to_stderr || !self.patterns.is_empty()
    }

    pub fn print(&self, logs: &[ModuleLog]) -> io::Result<()> {
        let mut printed = logs.iter().filter(|_| self.to_stderr);
        printed.try_for_each(|log| io::stderr().write_all(build_report(log).text().as_bytes()))
    }

    /// Writes nothing if no source was compiled, so that a link with the same flags keeps the reports.
    pub fn write_files(&self, logs: &[ModuleLog]) -> Result<()> {
        let mut files = IndexMap::<_, Report>::new();
        for pattern in &self.patterns {
            let parts: Vec<_> =
                pattern.file_name().unwrap_or_default().as_bytes().split(|&byte| byte == b'%').collect();
            for log in logs {
                let name = parts.join(&flatten_path(&log.source)[..]);
                files.entry(pattern.with_file_name(OsStr::from_bytes(&name))).or_default().append(build_report(log));
            }
        }
        for (path, report) in files {
            let text = if path.extension() == Some("json".as_ref()) { report.json() } else { report.html() };
            fs::write(&path, text).with_context(|| format!("cannot write the report {}", path.display()))?;
        }
        Ok(())
    }
}
