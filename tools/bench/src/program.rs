//! Programs as the command line describes them.

use anyhow::{Context, Result, ensure};
use std::{collections::HashSet, fs, path::Path};

const CXX_EXTENSIONS: [&str; 3] = ["cc", "cpp", "cxx"];

#[derive(clap::Args)]
pub struct Programs {
    /// A source file, or one quoted '[NAME=]SOURCES FLAGS [-- ARGUMENTS]'. Without `--`, the arguments are
    /// those of a `// bench:` comment in the first source, or else the last size of a `// check:` comment
    #[arg(required = true, value_name = "PROGRAM")]
    programs: Vec<String>,
    /// Sources and flags added to every program, as -lm always is
    #[arg(long, default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    flags: String,
}

pub struct Program {
    pub name: String,
    /// Sources and flags for the compiler.
    pub inputs: Vec<String>,
    pub arguments: Vec<String>,
    /// Sizes from a `// check:` comment, each the only argument of a quick run.
    pub check_sizes: Vec<String>,
    pub is_cxx: bool,
}

impl Programs {
    pub fn parse(&self) -> Result<Vec<Program>> {
        let common = words(&format!("{} -lm", self.flags))?;
        let mut names = HashSet::new();
        let parse = |text: &String| {
            let program = Program::parse(text, &common)?;
            ensure!(names.insert(program.name.clone()), "two programs are called {}: give one a NAME=", program.name);
            Ok(program)
        };
        self.programs.iter().map(parse).collect()
    }
}

impl Program {
    pub fn parse(text: &str, common: &[String]) -> Result<Self> {
        let (name, mut inputs) = if Path::new(text).is_file() { (None, vec![text.into()]) } else { named(text)? };
        let arguments = inputs.iter().position(|word| word == "--").map(|at| inputs.drain(at..).skip(1).collect());
        let first = inputs.iter().map(Path::new).find(|path| path.is_file());
        let first = first.with_context(|| format!("'{text}' names no file that exists"))?;
        let source = String::from_utf8_lossy(&fs::read(first)?).into_owned();
        Ok(Self {
            name: name.unwrap_or_else(|| first.file_stem().unwrap_or_default().to_string_lossy().into()),
            arguments: arguments.map_or_else(|| default_arguments(&source), Ok)?,
            check_sizes: comment(&source, "check:")?,
            is_cxx: inputs.iter().any(|word| word.rsplit_once('.').is_some_and(|it| CXX_EXTENSIONS.contains(&it.1))),
            inputs: [&inputs, common].concat(),
        })
    }
}

/// Splits `[NAME=]WORDS`.
pub fn named(text: &str) -> Result<(Option<String>, Vec<String>)> {
    let is_name = |name: &str| {
        name.starts_with(char::is_alphanumeric) && name.chars().all(|it| it.is_alphanumeric() || "_-+.".contains(it))
    };
    match text.split_once('=') {
        Some((name, rest)) if is_name(name) => Ok((Some(name.into()), words(rest)?)),
        _ => Ok((None, words(text)?)),
    }
}

pub fn words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).with_context(|| format!("unbalanced quotes in: {text}"))
}

fn default_arguments(source: &str) -> Result<Vec<String>> {
    let listed = comment(source, "bench:")?;
    Ok(if listed.is_empty() { comment(source, "check:")?.pop().into_iter().collect() } else { listed })
}

/// The words after `label` in a C or Fortran line comment.
fn comment(source: &str, label: &str) -> Result<Vec<String>> {
    let mut comments = source.lines().filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("! ")));
    words(comments.find_map(|text| text.strip_prefix(label)).unwrap_or_default())
}
