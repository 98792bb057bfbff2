//! The one table, and the notes beneath it on all that failed or was skipped.

use super::{
    Bench,
    job::{Build, Job, SANITIZER_TOOLS, Sample, State},
    probe::{MEASURES, Measure, Probe},
};
use crate::table::{self, Column};

#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub incomplete: usize,
}

enum Verdict {
    Passed,
    Failed(String),
    Incomplete(String),
}

/// A subject's part of the table.
struct Row<'a> {
    name: &'a str,
    jobs: Vec<&'a Job>,
    /// For a yardstick, what it is held against.
    measure: Option<&'static Measure>,
}

impl Row<'_> {
    /// Whether a job's results are clang's, if both have some.
    fn agrees(&self, job: &Job) -> Option<bool> {
        let references = self.jobs.iter().filter(|it| it.build == Build::Clang && it.arguments == job.arguments);
        let expected = references.flat_map(|it| &it.samples).next()?.results;
        let same = job.samples.iter().all(|sample| sample.results == expected);
        (!job.samples.is_empty() && (expected.is_some() || !same)).then_some(same)
    }

    /// The least `figure` of the timed runs of `build`, unless one of them failed.
    fn least(&self, build: &Build, figure: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
        let job = self.jobs.iter().find(|job| job.timed && job.build == *build && job.state == State::Done)?;
        job.samples.iter().filter_map(figure).reduce(f64::min)
    }

    /// A figure that Hedra's speed may be judged by: one from runs that reached the device, with no wrong result.
    fn ours(&self, figure: impl Fn(&Sample) -> Option<f64>) -> Option<f64> {
        let is_wrong = self.jobs.iter().any(|job| job.build == Build::Device && self.agrees(job) == Some(false));
        self.least(&Build::Device, |sample| figure(sample).filter(|_| sample.ran_on_device && !is_wrong))
    }

    fn rate(&self) -> Option<f64> {
        self.ours(|sample| Some(sample.rate?.recip())).map(f64::recip)
    }

    fn ran_on_device(&self) -> bool {
        self.jobs.iter().any(|job| job.build == Build::Device && job.samples.iter().any(|it| it.ran_on_device))
    }
}

impl Bench<'_> {
    pub fn report(&self, probe: Option<&Probe>) -> (String, Tally) {
        let rows = self.subjects.iter().enumerate().map(|(index, subject)| Row {
            name: &subject.name,
            jobs: self.jobs_of(index).collect(),
            measure: subject.yardstick.and_then(|kind| MEASURES.iter().find(|it| it.yardstick == Some(kind))),
        });
        let rows: Vec<_> = rows.collect();
        let mut tally = Tally::default();
        for row in &rows {
            *match self.verdict(row) {
                Verdict::Passed => &mut tally.passed,
                Verdict::Failed(_) => &mut tally.failed,
                Verdict::Incomplete(_) => &mut tally.incomplete,
            } += 1;
        }

        let mut lines = vec![self.table(&rows, probe)];
        lines.extend(probe.into_iter().flat_map(Probe::notes).chain(self.notes(&rows)).map(|note| format!("- {note}")));
        let (Tally { passed, failed, incomplete }, budget) = (&tally, self.options.budget);
        let seconds = self.start.elapsed().as_secs_f64();
        lines.push(format!(
            "\n{passed} passed, {failed} failed, {incomplete} not fully checked, in {seconds:.0} of {budget} s"
        ));
        (lines.join("\n"), tally)
    }

    /// The programs and their geomean, then the yardsticks, then the probe's rates.
    fn table(&self, rows: &[Row], probe: Option<&Probe>) -> String {
        let (programs, yardsticks) = rows.split_at(rows.partition_point(|row| row.measure.is_none()));
        let mut columns = self.columns(programs, probe);
        for (column, below) in columns.iter_mut().zip(self.columns(yardsticks, probe)) {
            column.extend_from_slice(&below[1..=yardsticks.len()]);
        }
        for measure in probe.iter().flat_map(|_| &MEASURES) {
            for column in &mut columns {
                column.push(match &column[0][..] {
                    "program" => measure.title.into(),
                    "rate" => rate(probe.and_then(|probe| probe.rate(measure)), measure),
                    _ => String::new(),
                });
            }
        }
        columns.retain(|column| column[1..].iter().any(|cell| !["", "-"].contains(&&cell[..])));
        table::markdown(&columns)
    }

    fn columns(&self, rows: &[Row], probe: Option<&Probe>) -> Vec<Column> {
        let device = &self.options.device;
        let text = |heading: &str, cell: &dyn Fn(&Row) -> String| table::column(heading, rows, cell, "");
        let time = |heading: &str, build: &Build, figure: fn(&Sample) -> Option<f64>| {
            table::figures(&format!("{heading}, ms"), rows, "", |row| Some(row.least(build, figure)? * 1e3))
        };
        let clock = |sample: &Sample| sample.seconds;
        let kernels = |sample: &Sample| sample.kernels;

        let mut columns = vec![
            table::column("program", rows, |row| row.name.into(), "geomean"),
            time("clang", &Build::Clang, clock),
            time("hedra on cpu", &Build::Cpu, clock),
            time(&format!("hedra on {device}"), &Build::Device, clock),
            time("start", &Build::Device, |sample| sample.start),
            time("kernels", &Build::Device, kernels),
            time("with transfers", &Build::Device, |sample| sample.with_transfers),
        ];
        for name in &self.peers {
            let peer = Build::Peer(name.clone());
            for (title, figure) in [(name.clone(), clock as fn(&Sample) -> _), (format!("{name} kernels"), kernels)] {
                let speed_up = |row: &Row| Some(row.least(&peer, figure)? / row.ours(figure)?);
                columns.extend([
                    time(&title, &peer, figure),
                    table::figures(&format!("over {title}"), rows, "x", speed_up),
                ]);
            }
        }
        let share = |row: &Row| {
            let (measure, ours) = (row.measure?, row.rate()?);
            Some(format!("{} of {}", table::number(Some(100.0 * ours / probe?.rate(measure)?), "%"), measure.title))
        };
        columns.extend([
            text("rate", &|row| row.measure.map(|measure| rate(row.rate(), measure)).unwrap_or_default()),
            text("share", &|row| share(row).unwrap_or_default()),
            text(&format!("ran on {device}"), &|row| if row.ran_on_device() { "yes" } else { "no" }.into()),
        ]);
        columns.extend(SANITIZER_TOOLS.map(|tool| text(tool, &|row| sanitizer_cell(row, tool).into())));
        columns.push(text("outputs", &|row| match self.verdict(row) {
            Verdict::Passed => "equal".into(),
            Verdict::Failed(text) | Verdict::Incomplete(text) => text,
        }));
        columns
    }

    /// A peer's faults are not Hedra's, and are left to the notes.
    fn verdict(&self, row: &Row) -> Verdict {
        let own = || row.jobs.iter().filter(|job| !matches!(job.build, Build::Peer(_)));
        if let Some(fault) = own().find_map(|job| self.fault(row, job)) {
            return Verdict::Failed(fault);
        }
        let on_device: Vec<_> = own().filter(|job| job.build == Build::Device).collect();
        let all_ran = !on_device.is_empty() && on_device.iter().all(|job| job.state == State::Done);
        if all_ran && !row.ran_on_device() && (!self.settings.allow_declined || row.measure.is_some()) {
            return Verdict::Failed(format!("NEVER RAN on {}", self.options.device));
        }
        let compared = on_device.iter().filter(|job| row.agrees(job).is_some()).count();
        let unsanitized = |job: &&Job| {
            matches!(job.build, Build::Sanitized(_))
                && (job.is_unfinished() || matches!(job.state, State::Inconclusive(_)))
        };
        if compared == 0 {
            Verdict::Incomplete("NOT COMPARED".into())
        } else if compared < on_device.len() {
            Verdict::Incomplete(format!("ONLY {compared} of {} sizes compared", on_device.len()))
        } else if own().any(unsanitized) {
            Verdict::Incomplete("equal, NOT SANITIZED".into())
        } else {
            Verdict::Passed
        }
    }

    fn fault(&self, row: &Row, job: &Job) -> Option<String> {
        let what = match job.state {
            State::Failed(_) => "FAILED",
            _ if row.agrees(job) == Some(false) => "DIFFERS",
            _ => return None,
        };
        Some(format!("{what} on {}{}", self.title(job), arguments(job)))
    }

    fn title<'a>(&'a self, job: &'a Job) -> &'a str {
        match &job.build {
            Build::Clang => "clang",
            Build::Device => &self.options.device,
            Build::Cpu => "cpu",
            Build::Sanitized(tool) => tool,
            Build::Peer(name) => name,
        }
    }

    fn notes(&self, rows: &[Row]) -> Vec<String> {
        let mut notes = vec![];
        let refusal =
            self.jobs.iter().find_map(|job| if let State::Refused(why) = &job.state { Some(why) } else { None });
        notes.extend(refusal.map(|why| format!("compute-sanitizer refused the device, and checked nothing: {why}")));
        if self.options.has_gpu() && self.options.sanitizer.is_none() {
            notes.push("compute-sanitizer: not found on the PATH or in the CUDA folder".into());
        }
        if self.options.runs == 0 {
            notes.push("Only the small sizes were asked for".into());
        }

        // Each heading lists the runs that it is true of.
        let mut lists: Vec<(String, Vec<String>)> = vec![];
        for (row, job) in rows.iter().flat_map(|row| row.jobs.iter().map(move |job| (row, *job))) {
            let (title, mut run) = (self.title(job), format!("{}{}", row.name, arguments(job)));
            let timed = |test: fn(&Sample) -> bool| job.timed && job.samples.iter().any(test);
            let heading = match &job.state {
                State::Skipped => format!("Skipped for lack of time on {title}"),
                State::TimedOut(_) => format!("Timed out on {title}"),
                State::Failed(why) => format!("Failed on {title} ({why})"),
                State::Inconclusive(why) => format!("No verdict from {title} ({why})"),
                _ if row.agrees(job) == Some(false) => format!("Results differ from clang's on {title}"),
                _ if job.samples.iter().any(|it| it.results.is_none()) && job.build == Build::Clang => {
                    "No results to compare".into()
                }
                _ if job.build == Build::Device && row.ran_on_device() && timed(|it| !it.ran_on_device) => {
                    format!("Ran on {title} only at other sizes")
                }
                _ if row.measure.is_none() && timed(|it| it.seconds.is_none()) => {
                    format!("Printed no time where --clock says on {title}")
                }
                _ if job.timed && job.samples.len() < self.options.runs => {
                    run = row.name.into();
                    format!("Best of only {} on {title}", job.samples.len())
                }
                _ => continue,
            };
            match lists.iter_mut().find(|(known, _)| *known == heading) {
                Some((_, runs)) => runs.push(run),
                None => lists.push((heading, vec![run])),
            }
        }
        lists.sort();
        notes.extend(lists.iter().map(|(heading, runs)| format!("{heading}: {}", runs.join(", "))));
        notes
    }
}

fn arguments(job: &Job) -> String {
    if job.arguments.is_empty() { String::new() } else { format!(" ({})", job.arguments.join(" ")) }
}

fn rate(rate: Option<f64>, measure: &Measure) -> String {
    table::number(rate.map(|rate| rate / measure.unit.0), measure.unit.1)
}

fn sanitizer_cell(row: &Row, tool: &'static str) -> &'static str {
    match row.jobs.iter().find(|job| job.build == Build::Sanitized(tool)).map(|job| &job.state) {
        None => "-",
        Some(State::Done) => "clean",
        Some(State::Failed(_)) => "ERRORS",
        Some(State::Skipped) => "skipped",
        Some(State::TimedOut(_)) => "timed out",
        Some(State::Refused(_)) => "device refused",
        Some(State::Inconclusive(_)) => "no verdict",
        Some(State::NoKernel) => "no kernel",
    }
}
