//! hedra-opt: mlir-opt's command line with Hedra's passes, and LLVM IR in and out.

use anyhow::{Context, Result, bail};
use hedra_bridge::Tool;
use hedra_llvm_ir::{Host, InputOptions, Linked};
use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;
use std::process::ExitCode;

/// It takes the place of malloc too, where isl spends much of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const OVERVIEW: &str = "Hedra's optimiser. Reads .mlir, .ll or .bc, and adds these flags to mlir-opt's:

  --emit=mlir|llvm|ptx  What to write; with llvm, --emit-bytecode selects bitcode
  --no-prepare          Look for loops in LLVM input as it is, with no inlining or clean-up
  --later-passes=PASSES LLVM input has been simplified, and only these LLVM passes will run on the output
  --pre-link            The output will be optimised again at link time
  --vector-libm         The compiler may call a vector library in place of libm
  --only-if-gained      With --emit=llvm, write nothing unless a nest was replaced
  --hedra-reference     List Hedra's passes and pipelines with their options, as Markdown
";

#[derive(PartialEq)]
enum Emit {
    Mlir,
    Llvm,
    Ptx,
}

struct Flags {
    emit: Emit,
    input: InputOptions,
    only_if_gained: bool,
    bitcode: bool,
    /// What is left for mlir-opt.
    rest: Vec<OsString>,
}

impl Flags {
    fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut flags = Self {
            emit: Emit::Mlir,
            input: InputOptions::default(),
            only_if_gained: false,
            bitcode: false,
            rest: vec![],
        };
        for argument in arguments {
            match argument.to_str().unwrap_or_default() {
                "--emit=mlir" => flags.emit = Emit::Mlir,
                "--emit=llvm" => flags.emit = Emit::Llvm,
                "--emit=ptx" => flags.emit = Emit::Ptx,
                "--no-prepare" => flags.input.skips_preparation = true,
                "--pre-link" => flags.input.is_pre_link = true,
                "--vector-libm" => flags.input.has_vector_libm = true,
                other if let Some(passes) = other.strip_prefix("--later-passes=") => {
                    flags.input.later_passes = Some(passes.into())
                }
                "--only-if-gained" => flags.only_if_gained = true,
                "--emit-bytecode" => flags.bitcode = true,
                other if other.starts_with("--emit=") => bail!("'{other}': --emit takes mlir, llvm or ptx"),
                _ => flags.rest.push(argument),
            }
        }
        // Each thread would need an isl context of its own, and build systems keep the other cores busy.
        flags.rest.push("--mlir-disable-threading".into());
        if flags.bitcode || flags.emit != Emit::Mlir {
            flags.rest.push("--emit-bytecode".into());
        }
        Ok(flags)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    outcome.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// Writes all of `bytes` or nothing.
fn write(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if path == Path::new("-") {
        return std::io::stdout().write_all(bytes);
    }
    std::fs::write(path, bytes).inspect_err(|_| {
        if path.is_file() {
            let _ = std::fs::remove_file(path);
        }
    })
}

/// Links the pipeline's `output`. First the parts of each nest that proved too hard go through the pipeline.
fn link(tool: &Tool, output: &[u8], host: Option<&Host>, name: &Path) -> Result<Linked> {
    let context = tool.context();
    let mut modules = vec![context.parse(output)?];
    while let Some(parts) = host.and_then(|host| host.extract_parts(&context, modules[modules.len() - 1])) {
        let output = tool.run(&parts?, name).context("the pipeline failed on the parts of a nest")?;
        modules.push(context.parse(&output)?);
    }
    hedra_llvm_ir::link(&modules, host)
}

fn run() -> Result<ExitCode> {
    let flags = Flags::parse(std::env::args_os())?;
    let tool = Tool::default();
    hedra_pipelines::register();
    if flags.rest.contains(&"--hedra-reference".into()) {
        return Ok(write(Path::new("-"), hedra_bridge::reference()?.as_bytes()).map(|()| ExitCode::SUCCESS)?);
    } else if flags.rest.contains(&"--version".into()) {
        write(Path::new("-"), concat!("Hedra ", env!("CARGO_PKG_VERSION"), "\n").as_bytes())?;
    }
    let files = tool.parse_command_line(&flags.rest, OVERVIEW)?;
    let mut source = read(&files.input)?;
    let is_llvm = files.input.extension().is_some_and(|extension| extension == "ll" || extension == "bc")
        || source.starts_with(b"BC\xC0\xDE");
    if is_llvm && let Some(text) = hedra_rustc_ir::respell(&source) {
        source = text.into_bytes();
    }
    let host = is_llvm.then(|| Host::read(&source, &files.input, &flags.input)).transpose()?;
    if let Some(host) = &host {
        source = host.extract(&tool.context())?;
    }
    let Some(mut output) = tool.run(&source, &files.input) else { return Ok(ExitCode::FAILURE) };
    if flags.emit == Emit::Llvm {
        let linked = link(&tool, &output, host.as_ref(), &files.input)?;
        if flags.only_if_gained && !linked.gained {
            return Ok(ExitCode::SUCCESS);
        }
        output = if flags.bitcode { linked.bitcode() } else { linked.text() };
    } else if flags.emit == Emit::Ptx {
        output = hedra_nvvm::ptx(tool.context().parse(&output)?);
    }
    write(&files.output, &output).with_context(|| format!("cannot write {}", files.output.display()))?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("hedra-opt: error: {error:#}");
        ExitCode::FAILURE
    })
}
