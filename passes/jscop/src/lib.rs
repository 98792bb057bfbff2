//! Exports models to JSCoP, Polly's JSON format, and imports schedules, accesses and arrays that were edited there.
//!
//!   file:  "schedule": "[n] -> { Stmt_body[i0, i1] -> [i1, i0] }"
//!   after: for i1 { for i0 { Stmt_body } }
//!
//! A changed access changes what the nest means, as its author asked. A schedule may not: it is held against the
//! dependences of the new accesses. Makes no decisions of its own, and knows LLVM's blocks only by the names that
//! raising left.

mod accesses;
mod export;
mod file;
mod import;
mod matching;
mod schedule;
mod shape;
mod view;

use anyhow::{Context, Result};
use hedra_bridge::{Op, Options, Pass};
use hedra_poly::{Scop, function_of, within_budget};
use std::fs;
use std::path::{Path, PathBuf};

pub static EXPORT: Pass = Pass {
    name: "poly-export-jscop",
    summary: "Write each nest to DIR/FUNCTION___REGION.jscop",
    options: &["dir", "postfix"],
    run: |root, options| each_nest(root, options, export_nest),
};

pub static IMPORT: Pass = Pass {
    name: "poly-import-jscop",
    summary: "Take each nest's schedule, accesses and new arrays from DIR/FUNCTION___REGION.jscop.POSTFIX",
    options: &["dir", "postfix"],
    run: |root, options| each_nest(root, options, import_nest),
};

/// What the file of a nest is called.
struct Name<'a> {
    folder: &'a Path,
    function: String,
    region: String,
    ending: &'a str,
}

impl Name<'_> {
    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}___{}{}", self.function, self.region, self.ending))
    }

    /// Polly may have drawn other regions in the same loops, so all files count whose region starts in the nest.
    /// Each comes with the line of the nest's `outline` at which it starts. The last block is the next nest's.
    fn files(&self, outline: &[String]) -> Result<Vec<(usize, PathBuf)>> {
        let entries = fs::read_dir(self.folder).with_context(|| format!("cannot read {}", self.folder.display()))?;
        let start = |path: PathBuf| {
            let name = path.file_name()?.to_str()?;
            let region = name.strip_suffix(self.ending)?.strip_prefix(&self.function)?.strip_prefix("___")?;
            let first = region.split("---").next().filter(|&first| Some(first) != self.region.rsplit("---").next());
            let line =
                if region == self.region { 0 } else { outline.iter().position(|line| Some(&**line) == first)? };
            Some((line, path))
        };
        let mut files: Vec<_> = entries.flatten().filter_map(|entry| start(entry.path())).collect();
        files.sort();
        Ok(files)
    }
}

/// The strings that raising left on the function around a nest.
fn notes(op: Op, name: &str) -> Vec<String> {
    let list = op.ancestors().find_map(|outer| outer.attr(name));
    list.into_iter().flat_map(|list| list.elements()).filter_map(|note| note.as_text()).collect()
}

fn each_nest(root: Op, options: &Options, act: fn(Scop, &Name) -> Result<()>) -> Result<()> {
    let folder: PathBuf = options.get("dir")?.unwrap_or(".".into());
    let postfix = options.get::<String>("postfix")?.filter(|postfix| !postfix.is_empty());
    let ending = postfix.map_or(".jscop".into(), |postfix| format!(".jscop.{postfix}"));
    let mut counts = indexmap::IndexMap::new();
    for op in root.find("poly.scop") {
        let function = function_of(op);
        let number = *counts.entry(function.clone()).and_modify(|count| *count += 1).or_insert(0);
        let region = op.ancestors().find_map(|outer| outer.text("polly.region")).unwrap_or(format!("nest{number}"));
        let (scop, name) = (Scop::read(op)?, Name { folder: &folder, function, region, ending: &ending });
        let outcome = within_budget(|| act(scop, &name)).unwrap_or_else(|failure| Err(failure.into()));
        outcome.map_err(|error| op.error(format_args!("{error:#}")))?;
    }
    Ok(())
}

fn export_nest(scop: Scop, name: &Name) -> Result<()> {
    let (path, text) = (name.path(), serde_json::to_string_pretty(&export::export(&scop, &name.region))?);
    fs::write(&path, text + "\n").with_context(|| format!("cannot write {}", path.display()))?;
    scop.op.location().remark(format_args!("nest exported to {}", path.display()));
    Ok(())
}

fn import_nest(mut scop: Scop, name: &Name) -> Result<()> {
    let (location, outline) = (scop.op.location(), notes(scop.op, "polly.outline"));
    let files = name.files(&outline)?;
    if files.is_empty() {
        location.remark(format_args!("nest not imported: there is no {}", name.path().display()));
    }
    for (start, path) in files {
        let earlier: Vec<_> = outline[..start].iter().filter_map(|line| line.split(' ').next()).collect();
        let mut import = || import::import(&mut scop, &file::File::parse(&fs::read_to_string(&path)?)?, &earlier);
        let changes = import().with_context(|| path.display().to_string())?;
        scop.write();
        location.remark(format_args!("nest imported from {}: {changes}", path.display()));
    }
    Ok(())
}
