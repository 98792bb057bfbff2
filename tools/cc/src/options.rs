//! The `--hedra-*` flags, and the pass pipeline that they stand for.

use crate::{compiler_flags::CompilerFlags, report::Reports};
use anyhow::{Result, bail, ensure};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

pub const HELP: &str = "
HEDRA OPTIONS (they act from -O2 up):
  --hedra-target=cpu|cuda Where loops run. A cuda program also holds the CPU version (default: cpu)
  --hedra-threads=on|off  With off, use one thread
  --hedra-gpu-arch=ARCH   The chip, such as sm_90, or sim for the simulated device (default: sm_80)
  --hedra-managed-memory  Use managed memory instead of copying to and from the GPU
  --hedra-passes=PIPELINE Run this hedra-opt pass pipeline instead of the target's
  --hedra-report          Say for each loop nest what was done, or why not
  --hedra-report=FILE     The same in FILE.json or FILE.html, where a % stands for the source file's name
  --hedra-verify          Make the program run both versions of each nest, compare them and time them
  --hedra-always          Ignore profitability, and make each internal failure an error
  --hedra-trace           Make the program print which version of each nest it runs
  --hedra-emit-runtime=FILE.a
                          Write Hedra's run-time library, to link with another compiler, and stop
";

#[derive(Default)]
pub struct Options {
    threads: bool,
    pub reports: Reports,
    pub runtime_archive: Option<PathBuf>,
    pub always: bool,
    vectorize: bool,
    trace: bool,
    verify: bool,
    cuda: bool,
    managed: bool,
    arch: Option<String>,
    passes: Option<String>,
    /// The directory in clang's `--cuda-path`, as a pipeline's option spells it.
    toolkit: Option<String>,
    /// This machine's, if the program is built for it.
    cores: Option<usize>,
}

const CUDA_PATH_FLAG: &str = "--cuda-path=";

fn is_hedra_flag(argument: &OsStr) -> bool {
    argument.as_bytes().starts_with(b"--hedra")
}

/// Spells a path as the value of a pipeline's option.
fn percent_encode(path: &OsStr) -> String {
    let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02x}"),
    };
    path.as_bytes().iter().map(encode).collect()
}

impl Options {
    pub fn parse(flags: &CompilerFlags) -> Result<Self> {
        let is_native = flags.get_joined_value("-march=").is_some_and(|cpu| cpu == "native");
        let cores = std::thread::available_parallelism().ok().filter(|_| is_native).map(usize::from);
        let last_switch = flags.0.iter().rev().filter_map(|argument| argument.to_str()).find_map(|flag| match flag {
            "-fvectorize" | "-ftree-vectorize" => Some(true),
            "-fno-vectorize" | "-fno-tree-vectorize" => Some(false),
            _ => None,
        });
        let mut options = Self { threads: true, vectorize: last_switch.unwrap_or(true), cores, ..Self::default() };
        flags.0.iter().filter(|argument| is_hedra_flag(argument)).try_for_each(|flag| options.set_flag(flag))?;
        ensure!(
            !options.verify || options.passes.is_none(),
            "with --hedra-passes, put poly-verify after poly-raise in place of --hedra-verify"
        );
        options.toolkit = flags.get_joined_value(CUDA_PATH_FLAG).filter(|_| options.cuda).map(percent_encode);
        Ok(options)
    }

    /// Returns a test for the arguments that the compiler must not see. clang accepts `--cuda-path` only for CUDA
    /// sources: it warns of it with others, and flang refuses it.
    pub fn create_argument_filter(&self, flags: &CompilerFlags) -> impl Fn(&OsStr) -> bool {
        let has_cuda_source = flags.has_any("cuda -xcuda") || flags.0.iter().any(|it| it.as_bytes().ends_with(b".cu"));
        let removes_path = self.cuda && !has_cuda_source;
        move |it| is_hedra_flag(it) || (removes_path && it.as_bytes().starts_with(CUDA_PATH_FLAG.as_bytes()))
    }

    pub fn has_custom_pipeline(&self) -> bool {
        self.passes.is_some() || (self.cuda && self.arch.is_some())
    }

    /// Whether lines or names from the source are printed, by the compiler or by the program.
    pub fn needs_source_positions(&self) -> bool {
        self.reports.is_requested() || self.trace || self.verify || self.passes.is_some()
    }

    fn set_flag(&mut self, bytes: &OsStr) -> Result<()> {
        let path =
            PathBuf::from(OsStr::from_bytes(bytes.as_bytes().splitn(2, |&it| it == b'=').nth(1).unwrap_or_default()));
        let flag = &*bytes.to_string_lossy();
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        match (name, value) {
            ("--hedra-target", Some(target @ ("cpu" | "cuda"))) => self.cuda = target == "cuda",
            ("--hedra-threads", Some(state @ ("on" | "off"))) => self.threads = state == "on",
            ("--hedra-gpu-arch", Some(arch)) if is_arch(arch) => self.arch = Some(arch.into()),
            ("--hedra-passes", Some(passes)) if !passes.trim().is_empty() => self.passes = Some(passes.trim().into()),
            ("--hedra-managed-memory", None) => self.managed = true,
            ("--hedra-report", None) => self.reports.to_stderr = true,
            ("--hedra-report", _) if path.extension().is_some_and(|kind| kind == "json" || kind == "html") => {
                self.reports.patterns.push(path)
            }
            ("--hedra-emit-runtime", _) if path.file_name().is_some() => self.runtime_archive = Some(path),
            ("--hedra-verify", None) => self.verify = true,
            ("--hedra-always", None) => self.always = true,
            ("--hedra-trace", None) => self.trace = true,
            _ => match HELP.lines().map(str::trim).rfind(|usage| usage.split(['=', ' ']).next() == Some(name)) {
                Some(usage) => bail!("malformed flag '{flag}'; its form is\n  {usage}"),
                None => bail!("unknown flag '{flag}'; --help lists Hedra's flags"),
            },
        }
        Ok(())
    }

    pub fn get_pipeline(&self) -> String {
        match &self.passes {
            Some(passes) if passes.starts_with("builtin.module(") => passes.clone(),
            Some(passes) => format!("builtin.module({passes})"),
            None => {
                let machine =
                    self.cores.filter(|_| self.threads).map(|cores| format!("poly-machine{{cores={cores}}},"));
                format!("builtin.module({}{})", machine.unwrap_or_default(), self.get_target_pipeline())
            }
        }
    }

    fn get_target_pipeline(&self) -> String {
        let name = if self.cuda { "hedra-cuda" } else { "hedra-cpu" };
        let arch = format!("arch={}", self.arch.as_deref().unwrap_or("sm_80"));
        let toolkit = format!("cuda-path={}", self.toolkit.as_deref().unwrap_or_default());
        let settings = [
            (self.cuda, arch.as_str()),
            (self.toolkit.is_some(), toolkit.as_str()),
            (self.cuda && self.managed, "managed"),
            (self.always, "always"),
            (self.trace, "trace"),
            (self.verify, "verify"),
            (!self.reports.patterns.is_empty(), "report=full"),
            (self.reports.patterns.is_empty() && self.reports.to_stderr, "report"),
            (!self.threads, "threads=false"),
            (!self.vectorize, "vectorize=false"),
        ];
        let settings: Vec<_> = settings.into_iter().filter_map(|(given, text)| given.then_some(text)).collect();
        if settings.is_empty() { name.into() } else { format!("{name}{{{}}}", settings.join(" ")) }
    }
}

fn is_arch(arch: &str) -> bool {
    let number = arch.strip_prefix("sm_").map(|chip| chip.strip_suffix(['a', 'f']).unwrap_or(chip));
    arch == "sim" || number.is_some_and(|digits| digits.len() >= 2 && digits.bytes().all(|it| it.is_ascii_digit()))
}
