//! Lets clang read the textual IR of a rustc whose LLVM is newer than its own.

use anyhow::{Context, Result};
use std::{ffi::OsString, fs, path::Path};
use tempfile::TempDir;

/// Replaces each such input by a file of the same name in LLVM 22's syntax. Returns the directories of those files.
pub fn downgrade_inputs(arguments: &mut [OsString]) -> Result<Vec<TempDir>> {
    let mut directories = Vec::new();
    for index in 0..arguments.len() {
        let path = Path::new(&arguments[index]);
        let is_input = path.extension() == Some("ll".as_ref()) && (index == 0 || arguments[index - 1] != "-o");
        let source = (is_input && path.is_file()).then(|| fs::read(path).ok()).flatten();
        let Some(text) = source.and_then(|source| hedra_rustc_ir::respell(&source)) else { continue };
        let directory = TempDir::with_prefix("hedra-").context("cannot create a temporary directory")?;
        let file = directory.path().join(path.file_name().unwrap_or_default());
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?;
        arguments[index] = file.into();
        directories.push(directory);
    }
    Ok(directories)
}
