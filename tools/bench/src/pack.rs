//! The `pack` subcommand: a folder that checks and times GPU builds on a machine with no compiler.

use crate::{
    check::probe::{YARDSTICKS, yardstick_name},
    compiler::Compiler,
    console::print,
    manifest::{self, Settings},
    peer::Peer,
    program::{Program, Programs},
};
use anyhow::{Context, Result, ensure};
use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

const PORTABLE: &str = "-O3 -march=x86-64-v3 -s";
/// The minor version of Debian 12's glibc.
const OLDEST_GLIBC: u32 = 36;

#[derive(clap::Args)]
pub struct Pack {
    /// The folder to make, which must not exist. Its `run` script does the rest
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    #[command(flatten)]
    programs: Programs,
    #[command(flatten)]
    settings: Settings,
    /// The oldest chip that the folder runs on, or sim
    #[arg(long, default_value = "sm_80")]
    gpu_arch: String,
    /// Executables to time beside Hedra's, with the same arguments: 'PEER:PROGRAM=FILE', or 'PEER=FOLDER' for
    /// all of its files that are named as programs
    #[arg(long = "peer", value_name = "PEER")]
    peers: Vec<Peer>,
    /// Fail if the folder would be larger
    #[arg(long, default_value_t = 45.0, value_name = "MB")]
    max_megabytes: f64,
}

impl Pack {
    pub fn run(&self) -> Result<()> {
        let programs = self.programs.parse()?;
        for name in YARDSTICKS.map(yardstick_name).into_iter().chain([manifest::YARDSTICKS.into()]) {
            ensure!(programs.iter().all(|it| it.name != name), "the name {name} is taken: give that program a NAME=");
        }
        let folder = &self.output;
        fs::create_dir(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let megabytes = self.fill(&programs).inspect_err(|_| drop(fs::remove_dir_all(folder)))?;
        let (count, script) = (programs.len(), folder.join("run"));
        print(format_args!("packed {count} programs in {megabytes:.1} MB: {}", script.display()))
    }

    /// Returns the folder's size in megabytes.
    fn fill(&self, programs: &[Program]) -> Result<f64> {
        let folder = &self.output;
        manifest::write(folder, &self.settings, programs)?;
        self.peers.iter().try_for_each(|peer| peer.copy_into(folder, programs))?;
        programs.iter().try_for_each(|program| self.build(program, ""))?;
        self.build_own()?;
        fs::copy(env::current_exe()?, folder.join("hedra-bench"))?;
        fs::write(folder.join("run"), include_str!("../packed/run.sh"))?;
        fs::set_permissions(folder.join("run"), Permissions::from_mode(0o755))?;

        let (megabytes, most) = (portable_size(folder)? as f64 / 1e6, self.max_megabytes);
        ensure!(
            megabytes <= most,
            "the folder would take {megabytes:.1} MB: pack less, or raise --max-megabytes {most}"
        );
        Ok(megabytes)
    }

    /// Builds the probe and the yardsticks.
    fn build_own(&self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let program = |name: &str, source: &str| -> Result<Program> {
            let file = scratch.path().join(format!("{name}.c"));
            fs::write(&file, source)?;
            Program::parse(&file.to_string_lossy(), &["-lm".into()])
        };
        self.build(&program(manifest::YARDSTICKS, include_str!("../packed/yardsticks.c"))?, "-DREFERENCE")?;
        let probe = program(manifest::PROBE, include_str!("../packed/probe.c"))?;
        let clang: Compiler = format!("clang=clang-22 {PORTABLE}").parse()?;
        clang.build(&probe, &self.output.join(manifest::PROBE)).map(drop)
    }

    fn build(&self, program: &Program, clang_flags: &str) -> Result<()> {
        let (clang, hedra) = match program.is_cxx {
            true => ("clang++-22 -static-libstdc++", "hedra-c++ -static-libstdc++"),
            false => ("clang-22", "hedra-cc"),
        };
        let arch = shlex::try_quote(&self.gpu_arch)?;
        let gpu = format!("--hedra-target=cuda --hedra-gpu-arch={arch} --hedra-always --hedra-trace");
        let compilers = [
            format!("clang={clang} {PORTABLE} -static-libgcc {clang_flags}"),
            format!("hedra={hedra} {PORTABLE} -static-libgcc {gpu}"),
        ];
        for compiler in compilers {
            let compiler: Compiler = compiler.parse()?;
            compiler.build(program, &self.output.join(manifest::executable(&program.name, &compiler.name)))?;
        }
        Ok(())
    }
}

/// The size of a file or folder, provided that it names no symbol version of too new a glibc.
fn portable_size(file: &Path) -> Result<usize> {
    if file.is_dir() {
        return fs::read_dir(file)?.map(|entry| portable_size(&entry?.path())).sum();
    }
    let bytes = fs::read(file)?;
    let versions = bytes.split(|&byte| byte == 0).filter_map(|text| text.strip_prefix(b"GLIBC_2."));
    let newest = versions.filter_map(|minor| str::from_utf8(minor).ok()?.parse().ok()).max().unwrap_or(0);
    ensure!(newest <= OLDEST_GLIBC, "{} needs glibc 2.{newest}: pack on Debian 12", file.display());
    Ok(bytes.len())
}
