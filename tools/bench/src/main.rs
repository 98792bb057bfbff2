//! Times programs under several compilers side by side, or packs them to be timed on a GPU elsewhere.
//!
//! Knows no benchmark suite and links no part of Hedra: compilers and programs are command lines.

mod chart;
mod check;
mod compiler;
mod console;
mod manifest;
mod output;
mod pack;
mod peer;
mod program;
mod table;
mod time;

use clap::Parser;
use std::process::ExitCode;

#[derive(Parser)]
#[command(version, about = "Checks and times programs under several compilers")]
enum Cli {
    /// Build each program with each compiler, check that the outputs agree, and print the times
    Time(time::Time),
    /// Build programs for the GPU into a folder that checks and times them with only an NVIDIA driver
    Pack(pack::Pack),
    /// Check and time the programs of a packed folder, as its `run` script does
    Check(check::Check),
}

fn main() -> ExitCode {
    let result = match Cli::parse() {
        Cli::Time(time) => time.run().map(|()| ExitCode::SUCCESS),
        Cli::Pack(pack) => pack.run().map(|()| ExitCode::SUCCESS),
        Cli::Check(check) => check.run(),
    };
    result.unwrap_or_else(|error| {
        console::say(format_args!("hedra-bench: error: {error:#}"));
        ExitCode::FAILURE
    })
}
