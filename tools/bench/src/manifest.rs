//! What `pack` tells `check`: the names of a packed folder's files, and how to run its programs.
//!
//! The file `programs` holds a line of settings and then a line for each program, all as shell words.

use crate::{output::Reading, program::Program};
use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, ValueEnum};
use std::{fs, path::Path};

const FILE: &str = "programs";
/// Holds `PEER/PROGRAM`. These are listed at run time, so peers may also be built where the GPU is.
pub const PEERS: &str = "peers";
pub const PROBE: &str = "probe";
/// Stands for a program's name in the names of the yardsticks' executables.
pub const YARDSTICKS: &str = "yardsticks";

#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    pub reading: Reading,
    /// Let a program pass its check though none of its loops ran on the device
    #[arg(long)]
    pub allow_declined: bool,
    /// Count kernel and transfer times only for nests whose `FUNCTION FILE:LINE` holds this text
    #[arg(long, default_value = "", value_name = "TEXT", hide_default_value = true)]
    pub nests: String,
}

#[derive(Args)]
pub struct Entry {
    #[arg(long = "size")]
    pub check_sizes: Vec<String>,
    pub name: String,
    pub arguments: Vec<String>,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Line<T: Args> {
    #[command(flatten)]
    content: T,
}

/// The name of `program`'s executable from the compiler `clang` or `hedra`.
pub fn executable(program: &str, compiler: &str) -> String {
    format!("{program}.{compiler}")
}

pub fn write(folder: &Path, settings: &Settings, programs: &[Program]) -> Result<()> {
    let Reading { clock, compare } = &settings.reading;
    let mut first = vec![option("clock", clock), option("compare", compare), format!("--nests={}", settings.nests)];
    first.extend(settings.allow_declined.then(|| "--allow-declined".into()));
    let entry = |program: &Program| {
        let sizes = program.check_sizes.iter().map(|size| format!("--size={size}"));
        sizes.chain(["--".into(), program.name.clone()]).chain(program.arguments.clone()).collect()
    };
    let mut text = String::new();
    for words in [first].into_iter().chain(programs.iter().map(entry)) {
        let line = shlex::try_join(words.iter().map(String::as_str))?;
        ensure!(!line.contains('\n'), "a name or an argument holds a line break: {line}");
        text += &(line + "\n");
    }
    Ok(fs::write(folder.join(FILE), text)?)
}

pub fn read(folder: &Path) -> Result<(Settings, Vec<Entry>)> {
    let file = folder.join(FILE);
    let read = || -> Result<_> {
        let text = fs::read_to_string(&file)?;
        let mut lines = text.lines();
        Ok((parse(lines.next().unwrap_or_default())?, lines.map(parse).collect::<Result<_>>()?))
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

fn parse<T: Args>(line: &str) -> Result<T> {
    Ok(Line::try_parse_from(crate::program::words(line)?)?.content)
}

fn option(name: &str, value: &impl ValueEnum) -> String {
    format!("--{name}={}", value.to_possible_value().as_ref().map_or("", |value| value.get_name()))
}
