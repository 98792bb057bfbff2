//! The counts of a campaign, kept in a file so that it can be stopped at any time and resumed.
//!
//! A line is `CAMPAIGN FIRST END INVALID NEW_CODE FAILED [UNTRACED]`, for the seeds from FIRST up to END.

use crate::settings::Campaign;
use anyhow::{Context, Result, bail};
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

#[derive(Default)]
pub struct Counts {
    pub invalid: u64,
    pub new_code: u64,
    pub failed: u64,
    /// Valid programs for which it is unknown whether new code ran.
    pub untraced: u64,
}

pub struct Log {
    file: Option<File>,
    campaign: String,
    batches: Vec<(Range<u64>, Counts)>,
}

impl Log {
    pub fn open(path: Option<&Path>, campaign: Campaign) -> Result<Self> {
        let campaign = campaign.to_string();
        let Some(path) = path else { return Ok(Self { file: None, campaign, batches: Vec::new() }) };
        let describe_error = || format!("cannot open {}", path.display());
        let file = File::options().create(true).read(true).append(true).open(path).with_context(describe_error)?;
        let mut batches = Vec::new();
        for (line, line_number) in io::read_to_string(&file).with_context(describe_error)?.lines().zip(1..) {
            let mut words = line.split_whitespace();
            let (name, numbers) = (words.next(), words.map(str::parse::<u32>).collect::<Result<Vec<_>, _>>());
            let numbers: Vec<_> = numbers.into_iter().flatten().map(u64::from).collect();
            match (name, &numbers[..]) {
                (Some(name), &[first, end, invalid, new_code, failed, ref rest @ ..])
                    if rest.len() <= 1 && first + invalid + rest.iter().sum::<u64>() <= end =>
                {
                    let counts = Counts { invalid, new_code, failed, untraced: rest.iter().sum() };
                    batches.extend((name == campaign).then_some((first..end, counts)));
                }
                _ => bail!("{}:{line_number}: not a line of hedra-fuzz's log", path.display()),
            }
        }
        Ok(Self { file: Some(file), campaign, batches })
    }

    /// Whether any of these programs is counted already.
    pub fn contains_any(&self, seeds: &Range<u64>) -> bool {
        self.batches.iter().any(|(done, _)| done.start < seeds.end && seeds.start < done.end)
    }

    pub fn append_batch(&mut self, seeds: Range<u64>, counts: Counts) -> Result<()> {
        let Counts { invalid, new_code, failed, untraced } = counts;
        let line =
            format!("{} {} {} {invalid} {new_code} {failed} {untraced}\n", self.campaign, seeds.start, seeds.end);
        self.batches.push((seeds, counts));
        self.file.iter_mut().try_for_each(|file| file.write_all(line.as_bytes())).context("cannot write the log")
    }

    fn sum_counts(&self, count: fn(&Counts) -> u64) -> u64 {
        self.batches.iter().map(|(_, counts)| count(counts)).sum()
    }

    pub fn has_failures(&self) -> bool {
        self.sum_counts(|counts| counts.failed) > 0
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (invalid, failed) = (self.sum_counts(|counts| counts.invalid), self.sum_counts(|counts| counts.failed));
        let valid = self.batches.iter().map(|(seeds, _)| seeds.end - seeds.start).sum::<u64>() - invalid;
        let untraced = self.sum_counts(|counts| counts.untraced);
        let percentage = 100 * self.sum_counts(|counts| counts.new_code) / (valid - untraced).max(1);
        write!(f, "{valid} programs, {failed} failed")?;
        if untraced < valid {
            write!(f, ", {percentage}% ran new code")?;
        }
        if untraced > 0 {
            write!(f, " (unknown for {untraced} built without --hedra-trace)")?;
        }
        write!(f, "; {invalid} more had no valid call")
    }
}
