//! Files for the compiler that need no temporary directory, and that no signal can leave behind.

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use std::{fs::File, io::Write, os::fd::IntoRawFd};

/// Returns the path of an anonymous file that this process and its descendants have open until they end.
pub fn create_memory_file(name: &str, contents: &[u8]) -> Result<String> {
    let create = || -> std::io::Result<_> {
        let mut file = File::from(memfd_create(name, MemfdFlags::empty())?);
        file.write_all(contents)?;
        Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
    };
    create().with_context(|| format!("cannot create the in-memory file {name}"))
}
