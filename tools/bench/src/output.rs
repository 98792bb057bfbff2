//! What to read from a run: its time, and the results to compare.

use clap::ValueEnum;
use std::process::Output;

#[derive(clap::Args)]
pub struct Reading {
    /// The wall clock, or the last number, in seconds, on a line that the program prints
    #[arg(long, default_value = "wall")]
    pub clock: Clock,
    /// The stream that holds the results. The clock's line is left out of it
    #[arg(long, default_value = "stdout")]
    pub compare: Stream,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Clock {
    Wall,
    StdoutFirst,
    StdoutLast,
    StderrFirst,
    StderrLast,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Run {
    /// `None` if the clock's line holds no number.
    pub seconds: Option<f64>,
    pub results: Vec<u8>,
}

impl Reading {
    pub fn read(&self, output: &Output, wall_seconds: f64) -> Run {
        let (mut stdout, mut stderr) = (own_lines(&output.stdout), own_lines(&output.stderr));
        let seconds = match self.clock {
            Clock::Wall => Some(wall_seconds),
            Clock::StdoutFirst => take_time(&mut stdout, false),
            Clock::StderrFirst => take_time(&mut stderr, false),
            Clock::StdoutLast => take_time(&mut stdout, true),
            Clock::StderrLast => take_time(&mut stderr, true),
        };
        let results = match self.compare {
            Stream::Stdout => stdout.concat(),
            Stream::Stderr => stderr.concat(),
        };
        Run { seconds, results }
    }
}

/// How a run ended, and its last words.
pub fn failure(output: &Output) -> String {
    let last_words = String::from_utf8_lossy(own_lines(&output.stderr).pop().unwrap_or_default());
    format!("{} {last_words}", output.status).trim_end().into()
}

/// The lines that are not from `--hedra-trace` or `HEDRA_STATS`.
fn own_lines(text: &[u8]) -> Vec<&[u8]> {
    let is_ours =
        |line: &[u8]| ["hedra: ran ", "hedra: run ", "hedra: stats "].iter().any(|it| line.starts_with(it.as_bytes()));
    text.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_ours(line)).collect()
}

/// The last number on the first or last line, which is then removed.
fn take_time(lines: &mut Vec<&[u8]>, last: bool) -> Option<f64> {
    let at = if last { lines.len().checked_sub(1)? } else { 0 };
    let seconds = str::from_utf8(lines.get(at)?).ok()?.split_whitespace().rev().find_map(|word| word.parse().ok())?;
    lines.remove(at);
    Some(seconds)
}

/// Whether results are the same bytes or, given a relative tolerance, the same words and close numbers.
pub fn agree(left: &[u8], right: &[u8], tolerance: Option<f64>) -> bool {
    let Some(tolerance) = tolerance else { return left == right };
    let close = |(left, right): (&str, &str)| match (left.parse::<f64>(), right.parse::<f64>()) {
        (Ok(x), Ok(y)) if x.is_finite() && y.is_finite() => (x - y).abs() <= tolerance * x.abs().max(y.abs()),
        _ => left == right,
    };
    let (left, right) = (String::from_utf8_lossy(left), String::from_utf8_lossy(right));
    let (left, right) = (left.split_whitespace(), right.split_whitespace());
    left.clone().count() == right.clone().count() && left.zip(right).all(close)
}
