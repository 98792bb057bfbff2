//! The compiler drivers: clang's or flang's own command line, with the pass plugin and the run-time library added.
//!
//! They know nothing of loops and link no LLVM. Unless there is a report to write or a file to clean up afterwards,
//! the compiler replaces the driver's process.

mod arguments;
mod compiler_flags;
mod database;
mod link;
mod memory_file;
mod options;
mod report;
mod rust;

use anyhow::{Context, Result, anyhow, ensure};
use arguments::CommandLine;
use compiler_flags::CompilerFlags;
use hedra_plugin_settings::Settings;
use memory_file::create_memory_file;
use options::Options;
use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitCode, ExitStatus, Stdio},
};

/// Embedded, because `cargo install` installs nothing but programs.
const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhedra_plugin.so"));

/// One of the drivers, and the compiler that it stands in for.
pub struct Driver {
    pub name: &'static str,
    pub compiler: &'static str,
}

impl Driver {
    pub fn main(&self) -> ExitCode {
        match self.run_compiler() {
            // A shell reports a signal the same way.
            Ok(status) => {
                ExitCode::from(status.code().or(status.signal().map(|number| 128 + number)).unwrap_or(1) as u8)
            }
            Err(error) => {
                eprintln!("{}: error: {error:#}", self.name);
                ExitCode::FAILURE
            }
        }
    }

    fn run_compiler(&self) -> Result<ExitStatus> {
        let command_line = CommandLine::parse(env::args_os().skip(1))?;
        let flags = CompilerFlags(command_line.expand());
        let options = Options::parse(&flags)?;
        let mut arguments = command_line.without(options.create_argument_filter(&flags))?;
        if let Some(archive) = &options.runtime_archive {
            ensure!(arguments.is_empty(), "--hedra-emit-runtime takes no other arguments");
            return link::write_runtime(archive).map(|()| ExitStatus::default());
        }
        let temporary_directories = rust::downgrade_inputs(&mut arguments)?;
        let mut settings = self.create_settings(&options, &flags)?;
        let runtime = link::get_runtime_argument(self, &flags, &arguments)?;

        let mut command = Command::new(self.compiler);
        command.args(&settings.added_arguments).args(arguments).args(&runtime);
        settings.added_arguments.extend(runtime);
        for (name, value) in settings.to_environment() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let has_epilogue = options.reports.is_requested() || flags.has_any("--help --version");
        if !has_epilogue && !flags.has_any(database::FLAGS) && temporary_directories.is_empty() {
            return Err(self.describe_spawn_error(command.exec()));
        }

        let status = command.status().map_err(|error| self.describe_spawn_error(error))?;
        database::remove_arguments(&flags, &settings.added_arguments)?;
        let logs = settings.read_logs()?;
        options.reports.print(&logs)?;
        if status.success() {
            options.reports.write_files(&logs)?;
        }
        // Build systems know a compiler by the first lines of `--version`, so ours come last.
        if flags.has_any("--help") {
            io::stdout().write_all(options::HELP.as_bytes())?;
        } else if flags.has_any("--version") {
            writeln!(io::stdout(), "Hedra {}", env!("CARGO_PKG_VERSION"))?;
        }
        Ok(status)
    }

    fn create_settings(&self, options: &Options, flags: &CompilerFlags) -> Result<Settings> {
        let optimizer = env::current_exe().context("cannot find hedra-opt")?.with_file_name("hedra-opt");
        let pipeline = OsString::from(format!("--pass-pipeline={}", options.get_pipeline()));
        let skip_reason = flags.find_skip_reason();
        let mut added_arguments = Vec::new();
        if (skip_reason.is_none() || options.reports.is_requested()) && !flags.has_any("-cc1* -fc1 -E") {
            if options.has_custom_pipeline() {
                validate_pipeline(Command::new(&optimizer).arg(&pipeline))?;
            }
            let plugin = format!("-fpass-plugin={}", create_memory_file("hedra-plugin.so", PLUGIN)?);
            added_arguments = self.get_plugin_arguments(options, &plugin).into_iter().map(Into::into).collect();
        }
        let fixed_arguments = ["--emit=llvm", "--emit-bytecode", "--only-if-gained", "--verify-each=false"];
        let mut optimizer_arguments = vec![optimizer.into(), pipeline];
        optimizer_arguments.extend(fixed_arguments.map(Into::into));
        if flags.get_joined_value("-fveclib=").is_some_and(|library| library != "none") {
            optimizer_arguments.push("--vector-libm".into());
        }
        Ok(Settings {
            driver_name: self.name.into(),
            optimizer_arguments,
            added_arguments,
            is_strict: options.always,
            skip_reason: skip_reason.map(Into::into),
            log_file: options
                .reports
                .is_requested()
                .then(|| create_memory_file("remarks", b""))
                .transpose()?
                .map(Into::into),
        })
    }

    fn get_plugin_arguments<'a>(&self, options: &Options, plugin_flag: &'a str) -> Vec<&'a str> {
        let (is_clang, needs_positions) = (self.compiler.starts_with("clang"), options.needs_source_positions());
        let arguments = [
            (is_clang, "--start-no-unused-arguments"),
            (true, plugin_flag),
            // Asking for remarks, though of no pass, makes the compiler track locations without debug info.
            (needs_positions, "-Rpass=^$"),
            (needs_positions && is_clang, "-fno-discard-value-names"),
            (is_clang, "--end-no-unused-arguments"),
        ];
        arguments.into_iter().filter_map(|(is_needed, argument)| is_needed.then_some(argument)).collect()
    }

    fn describe_spawn_error(&self, error: io::Error) -> anyhow::Error {
        anyhow!("cannot run {}: {error}; install the package {}", self.compiler, self.compiler.replace("++", ""))
    }
}

/// Runs hedra-opt on an empty module, so that a mistake in a pass name or an architecture is the user's error, and not
/// a failure to fall back from.
fn validate_pipeline(optimizer: &mut Command) -> Result<()> {
    let output = optimizer.stdin(Stdio::null()).output().context("cannot run hedra-opt")?;
    let message = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "invalid --hedra-passes or --hedra-gpu-arch:\n{}", message.trim_end());
    Ok(())
}
