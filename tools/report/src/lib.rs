//! Turns hedra-opt's remarks into reports: compiler diagnostics, JSON and an HTML page.
//!
//! Holds the wording and the layout. It reads only text, the remarks and the source files, and links no LLVM.

mod advice;
mod html;
mod notes;
mod parse;
mod svg;

use indexmap::IndexMap;
use serde_json::{Value, json};
use std::{fmt::Write, fs, path::Path};

/// What was said of one nest, or of a whole file.
#[derive(PartialEq)]
struct Remark {
    file: String,
    /// Line and column, from 1; both are 0 for IR with no source lines.
    position: Option<(usize, usize)>,
    message: String,
    /// What `poly-describe` found, or null.
    model: Value,
}

#[derive(Default)]
pub struct Report {
    remarks: Vec<Remark>,
    /// The lines of each file that has a remark, or none if it cannot be read.
    sources: IndexMap<String, Vec<Vec<u8>>>,
    /// What hedra-opt said beside its remarks.
    rest: String,
}

impl Remark {
    fn line(&self) -> usize {
        self.position.map_or(0, |(line, _)| line)
    }

    fn place(&self) -> String {
        self.position.map_or(self.file.clone(), |(line, column)| format!("{}:{line}:{column}", self.file))
    }
}

impl Report {
    /// The report on the source file `input`, from all that hedra-opt printed to stderr.
    pub fn of(input: &Path, stderr: &[u8]) -> Self {
        let (mut remarks, rest) = parse::remarks(&String::from_utf8_lossy(stderr));
        let mut sources = IndexMap::from([(input.display().to_string(), Vec::new())]);
        for remark in &mut remarks {
            // flang gives a file's name without its folder.
            if input.ends_with(&remark.file) {
                remark.file = input.display().to_string();
            }
            sources.entry(remark.file.clone()).or_default();
        }
        for (at, (name, lines)) in sources.iter_mut().enumerate() {
            let path = if at == 0 { input } else { Path::new(name) };
            let text = path.is_file().then(|| fs::read(path).ok()).flatten().filter(|text| !text.contains(&0));
            *lines = text
                .unwrap_or_default()
                .split_inclusive(|&byte| byte == b'\n')
                .map(|line| line.trim_ascii_end().into())
                .collect();
        }
        remarks.sort_by_key(|remark| (sources.get_index_of(&remark.file), remark.position));
        remarks.dedup();
        Self { remarks, sources, rest }
    }

    /// The report on a file that was left to clang.
    pub fn skipped(input: &Path, reason: &str) -> Self {
        let (file, message) = (input.display().to_string(), format!("not optimised: {reason}"));
        Self { remarks: vec![Remark { file, position: None, message, model: Value::Null }], ..Self::of(input, b"") }
    }

    pub fn append(&mut self, other: Self) {
        self.remarks.extend(other.remarks);
        self.sources.extend(other.sources);
    }

    /// Diagnostics in clang's style. Every line but a remark's first starts with a space.
    pub fn text(&self) -> String {
        /// A longer line is not quoted, for one line of generated code can hold many nests.
        const LONGEST_LINE: usize = 400;
        let mut text = String::new();
        for remark in &self.remarks {
            _ = writeln!(text, "{}: remark: {}", remark.place(), remark.message);
            let (line, column) = remark.position.unwrap_or_default();
            let margin = " ".repeat(line.to_string().len().max(4));
            let source = self.sources[&remark.file].get(line.wrapping_sub(1));
            if let Some(source) = source.filter(|source| source.len() <= LONGEST_LINE) {
                let before = String::from_utf8_lossy(&source[..column.saturating_sub(1).min(source.len())]);
                let indent: String = before.chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
                _ = writeln!(text, " {line:4} | {}\n {margin} | {indent}^", printable(source));
            }
            for (label, note) in notes::of(remark) {
                _ = writeln!(text, " {margin} = {label}: {note}");
            }
        }
        text + &self.rest
    }

    pub fn json(&self) -> String {
        let entry = |remark: &Remark| {
            let mut entry = json!({
                "file": remark.file,
                "line": remark.position.map(|(line, _)| line),
                "column": remark.position.map(|(_, column)| column),
                "outcome": notes::outcome(remark),
                "message": remark.message,
                "help": advice::of(remark),
            });
            for key in ["function", "target", "order", "checks", "bytes", "dependence", "before", "after"] {
                entry[key] = remark.model[key].clone();
            }
            entry
        };
        format!("{:#}\n", json!({ "version": 1, "remarks": self.remarks.iter().map(entry).collect::<Vec<_>>() }))
    }
}

/// A source line with no character that a terminal would obey.
fn printable(line: &[u8]) -> String {
    let shown = |c: char| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
    String::from_utf8_lossy(line).chars().map(shown).collect()
}

/// The elements of a JSON array, and none of anything else.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
