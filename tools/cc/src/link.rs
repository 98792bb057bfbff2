//! Offers the run-time library to the linker, which takes it only if some object calls it.

use crate::{Driver, compiler_flags::CompilerFlags, memory_file::create_memory_file};
use anyhow::{Context, Result};
use std::{
    ffi::OsString,
    fs,
    path::Path,
    process::{Command, Stdio},
};

const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhedra_runtime.a"));

pub fn write_runtime(archive: &Path) -> Result<()> {
    fs::write(archive, RUNTIME).with_context(|| format!("cannot write {}", archive.display()))
}

/// The last argument for a command that links a program or a shared library for this machine.
pub fn get_runtime_argument(
    driver: &Driver,
    flags: &CompilerFlags,
    arguments: &[OsString],
) -> Result<Option<OsString>> {
    if flags.has_any("-c -S -E -fsyntax-only") {
        return Ok(None);
    }
    // A linker argument would itself turn a command with no inputs, or with only headers, into a link.
    let listing = Command::new(driver.compiler).arg("-###").args(arguments).stdin(Stdio::null()).output();
    let listing = listing.map_err(|error| driver.describe_spawn_error(error))?.stderr;
    let listing = String::from_utf8_lossy(&listing);
    let is_final_link = |job: &str| job.contains(r#" "-m" "elf_x86_64" "#) && !job.contains(r#" "-r" "#);
    if !listing.contains("-linux-gnu\n") || !listing.lines().any(is_final_link) {
        return Ok(None);
    }
    let archive = create_memory_file("libhedra.a", RUNTIME)?;
    Ok(Some(format!("-Wl,--push-state,--no-whole-archive,{archive},--pop-state").into()))
}
