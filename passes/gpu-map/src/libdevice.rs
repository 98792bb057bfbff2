//! Decides which libm calls may go to the GPU's own library, which rounds otherwise than the host's.
//!
//! The model keeps no fast-math flags for calls. So before raising, each function is marked with the libm functions
//! that all its calls allow to be approximate, and with whether the library is at hand.

use crate::StaysOnCpu;
use anyhow::{Context, Result, ensure};
use hedra_bridge::{Builder, Op, Options, Pass};
use hedra_poly::{has_fast_math, libm};
use indexmap::IndexMap;
use std::env;
use std::path::{Path, PathBuf};

pub static ALLOW: Pass = Pass {
    name: "gpu-allow-libdevice",
    summary: "Before raising, note the libm calls that may be approximate, and whether libdevice is found",
    options: OPTIONS,
    run,
};

const APPROXIMATE: &str = "hedra.approximate";
const FOUND: &str = "hedra.libdevice";

/// The options that [`find`] reads.
pub const OPTIONS: &[&str] = &["libdevice", "cuda-path"];
const VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
const TOOLKITS: [&str; 3] = ["/usr/local/cuda", "/usr/lib/cuda", "/usr/lib/nvidia-cuda-toolkit"];
/// In NVIDIA's toolkit, and in Debian's.
const PLACES: [&str; 2] = ["nvvm/libdevice/libdevice.10.bc", "libdevice/libdevice.10.bc"];

/// The libm function that `op` computes, by its name for doubles.
fn function_of(op: Op) -> Option<&'static str> {
    let name = op.name();
    let own = || name.strip_prefix("llvm.intr.").or(name.strip_prefix("math.")).map(String::from);
    libm::find(&op.text("callee").or_else(own)?).map(|(function, _)| function)
}

fn run(root: Op, options: &Options) -> Result<()> {
    let found = find(options)?.is_some();
    for function in root.walk().into_iter().filter(|op| op.is("llvm.func") || op.is("func.func")) {
        let mut allowed = IndexMap::new();
        for (name, call) in function.walk().into_iter().filter_map(|op| Some((function_of(op)?, op))) {
            *allowed.entry(name).or_insert(true) &= has_fast_math(call, "afn");
        }
        allowed.retain(|_, allowed| *allowed);
        if !allowed.is_empty() {
            let b = Builder::before(function);
            function.set_attr(APPROXIMATE, b.strings(allowed.keys()));
            found.then(|| function.set_attr(FOUND, b.attr("unit")));
        }
    }
    Ok(())
}

/// Whether a kernel of the nest `scop` may call `callee`.
pub(crate) fn check_call(scop: Op, callee: &str, sets_errno: bool) -> Result<(), StaysOnCpu> {
    let Some((name, _)) = libm::find(callee) else { return Err(StaysOnCpu::Inexact(callee.into())) };
    let marked = |mark| scop.ancestors().find_map(|function| function.attr(mark));
    let mut allowed = marked(APPROXIMATE).into_iter().flat_map(|names| names.elements());
    if !allowed.any(|allowed| allowed.as_text().is_some_and(|allowed| allowed == name)) {
        Err(StaysOnCpu::ExactCall(callee.into()))
    } else if sets_errno {
        Err(StaysOnCpu::SetsErrno(callee.into()))
    } else {
        marked(FOUND).map(drop).ok_or_else(|| StaysOnCpu::NoLibdevice(callee.into()))
    }
}

/// The file that the option `libdevice` names, or else the first in a toolkit. As with clang, `cuda-path` is the only
/// toolkit if it is given.
pub fn find(options: &Options) -> Result<Option<String>> {
    if let Some(file) = path(options, "libdevice")? {
        ensure!(Path::new(&file).is_file(), "option 'libdevice' names '{file}', which is not a file");
        return Ok(Some(file));
    }
    let toolkits: Vec<PathBuf> = match path(options, "cuda-path")? {
        Some(only) => vec![only.into()],
        None => {
            let named = VARIABLES.into_iter().filter_map(env::var_os).filter(|folder| !folder.is_empty());
            named.map(PathBuf::from).chain(TOOLKITS.map(PathBuf::from)).collect()
        }
    };
    let mut files = toolkits.iter().flat_map(|toolkit| PLACES.map(|place| toolkit.join(place)));
    Ok(files.find(|file| file.is_file()).map(|file| file.to_string_lossy().into()))
}

/// An option's value cannot hold a space or a comma, so any byte may be written as `%` and two hexadecimal digits.
fn path(options: &Options, name: &str) -> Result<Option<String>> {
    let Some(text) = options.get::<String>(name)? else { return Ok(None) };
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let byte = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.with_context(|| format!("in option '{name}', two hexadecimal digits must follow a %"))?);
        bytes.extend(part[2..].bytes());
    }
    Ok(Some(String::from_utf8_lossy(&bytes).into()))
}
