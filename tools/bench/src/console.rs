//! Printing that survives a closed pipe, as after `| head`.

use anyhow::{Context, Result};
use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

/// A line on stdout. A reader that has left is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to stdout"),
    }
}

/// A line on stderr, where a failure has nowhere to be reported.
pub fn say(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
