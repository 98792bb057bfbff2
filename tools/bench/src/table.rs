//! The measurements as Markdown tables.

use crate::time::Trial;

pub struct Row {
    pub program: String,
    /// One for each compiler.
    pub trials: Vec<Trial>,
    pub has_results: bool,
}

impl Row {
    /// The last compiler's speed-up over the fastest of the others whose output was right.
    pub fn over_the_best(&self) -> Option<f64> {
        let (last, others) = self.trials.split_last()?;
        let right = others.iter().filter(|trial| !trial.differs);
        Some(right.filter_map(|trial| trial.best_seconds).reduce(f64::min)? / last.best_seconds?)
    }
}

pub type Column = Vec<String>;

/// Each compiler's time, then the last one's speed-up over each of the others and over the best of them.
pub fn run_times(compilers: &[&str], rows: &[Row]) -> String {
    let mut columns = vec![column("program", rows, |row| row.program.clone(), "geomean")];
    for (index, name) in compilers.iter().enumerate() {
        let milliseconds = |row: &Row| Some(row.trials[index].best_seconds? * 1e3);
        columns.push(figures(&format!("{name}, ms"), rows, "", milliseconds));
    }
    let last = compilers.len() - 1;
    for (index, name) in compilers[..last].iter().enumerate() {
        let speed_up = |row: &Row| Some(row.trials[index].best_seconds? / row.trials[last].best_seconds?);
        columns.push(figures(&format!("speed-up over {name}"), rows, "x", speed_up));
    }
    if last > 1 {
        columns.push(figures("over the best", rows, "x", Row::over_the_best));
    }
    columns.push(column("outputs", rows, |row| verdict(compilers, row), ""));
    markdown(&columns)
}

pub fn compile_costs(compilers: &[&str], rows: &[Row]) -> String {
    let mut columns = vec![column("compiling", rows, |row| row.program.clone(), "geomean")];
    for (index, name) in compilers.iter().enumerate() {
        columns.push(figures(&format!("{name}, s"), rows, "", |row| Some(row.trials[index].cost?.seconds)));
        columns.push(figures("peak MB", rows, "", |row| Some(row.trials[index].cost?.megabytes as f64)));
    }
    markdown(&columns)
}

fn verdict(compilers: &[&str], row: &Row) -> String {
    let faults = compilers.iter().zip(&row.trials).filter(|(_, trial)| trial.failed || trial.differs);
    let faults: Vec<_> =
        faults.map(|(name, trial)| format!("{name} {}", if trial.failed { "FAILED" } else { "DIFFERS" })).collect();
    match (faults.is_empty(), row.has_results) {
        (false, _) => faults.join(", "),
        (true, true) => "equal".into(),
        (true, false) => "none to compare".into(),
    }
}

pub fn column<R>(heading: &str, rows: &[R], cell: impl Fn(&R) -> String, footer: &str) -> Column {
    let footer = (rows.len() > 1).then(|| footer.into());
    [heading.into()].into_iter().chain(rows.iter().map(cell)).chain(footer).collect()
}

/// A column of numbers above their geometric mean, which says so if it had to leave rows out.
pub fn figures<R>(heading: &str, rows: &[R], unit: &str, figure: impl Fn(&R) -> Option<f64>) -> Column {
    let logs: Vec<_> = rows.iter().filter_map(&figure).map(f64::ln).filter(|log| log.is_finite()).collect();
    let mut mean = number(Some((logs.iter().sum::<f64>() / logs.len() as f64).exp()), unit);
    if (1..rows.len()).contains(&logs.len()) {
        mean += &format!(" ({} of {})", logs.len(), rows.len());
    }
    column(heading, rows, |row| number(figure(row), unit), &mean)
}

pub fn number(figure: Option<f64>, unit: &str) -> String {
    match figure.filter(|figure| figure.is_finite()) {
        Some(figure) => format!("{figure:.0$}{unit}", decimals(figure)),
        None => "-".into(),
    }
}

/// Enough for three significant digits.
fn decimals(figure: f64) -> usize {
    [100.0, 10.0, 1.0].into_iter().take_while(|&bound| figure < bound).count()
}

pub fn markdown(columns: &[Column]) -> String {
    let mut lines = vec![String::from("|"); columns[0].len() + 1];
    for (index, column) in columns.iter().enumerate() {
        let column: Vec<_> = column.iter().map(|cell| cell.replace('|', "\\|")).collect();
        let width = column.iter().map(|cell| cell.chars().count()).max().unwrap_or_default();
        let pad = |cell| if index == 0 { format!(" {cell:<width$} |") } else { format!(" {cell:>width$} |") };
        let mut cells: Vec<_> = column.iter().map(pad).collect();
        cells.insert(1, format!("-{}{}|", "-".repeat(width), if index == 0 { '-' } else { ':' }));
        lines.iter_mut().zip(cells).for_each(|(line, cell)| *line += &cell);
    }
    lines.join("\n") + "\n"
}
