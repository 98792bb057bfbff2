//! Generates C, C++ and Fortran loop programs, and compares Hedra's builds with clang's and flang's, bit for bit.
//!
//! Links no part of Hedra, and shares none of its analysis.

mod bounded;
mod directory;
mod log;
mod pipeline;
mod probed;
mod program;
mod random;
mod runner;
mod settings;
mod source;
mod tree;
mod trial;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    let result = runner::run_campaign(&runner::Options::parse());
    let result = result.inspect_err(|error| eprintln!("hedra-fuzz: error: {error:#}"));
    ExitCode::from(result.map_or(2, u8::from))
}
