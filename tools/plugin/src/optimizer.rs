//! Runs hedra-opt on a module, through pipes, and reports its failures.

use anyhow::{Result, anyhow, bail};
use hedra_llvm_api::Module;
use hedra_plugin_settings::{ModuleLog, Settings};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::{ffi::OsStrExt, process::CommandExt};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::{fs, thread};

/// Returns the optimised module, or `None` if no nest was replaced. A failure of hedra-opt is only a warning, unless
/// `settings.is_strict`.
pub fn optimize_module(
    settings: &Settings,
    module: Module,
    later_passes: &str,
    is_pre_link: bool,
) -> Result<Option<Module>> {
    let mut arguments = settings.optimizer_arguments.clone();
    arguments.push(format!("--later-passes={later_passes}").into());
    arguments.extend(is_pre_link.then(|| "--pre-link".into()));
    let (bitcode, source) = (module.bitcode(), module.source_path());
    let (result, stderr) = match run_with_input(&arguments, &bitcode) {
        Err(error) => (Err(anyhow!("cannot run {}: {error}", arguments[0].display())), Vec::new()),
        Ok(Output { status, stderr, .. }) if !status.success() => (Err(anyhow!("hedra-opt failed ({status})")), stderr),
        Ok(Output { stdout, stderr, .. }) if stdout.is_empty() => (Ok(None), stderr),
        Ok(Output { stdout, stderr, .. }) => {
            (Module::parse_in(module.context(), &stdout, &module.identifier()).map(Some), stderr)
        }
    };
    let error = match result {
        Ok(optimized) => {
            settings.append_log(&ModuleLog { source, skip_reason: None, remarks: stderr })?;
            return Ok(optimized);
        }
        Err(error) => error,
    };
    let reproducer = match save_reproducer(&arguments, &bitcode) {
        Ok(directory) => format!("a reproducer is in {}", directory.display()),
        Err(error) => format!("no reproducer could be saved: {error}"),
    };
    if settings.is_strict {
        io::stderr().write_all(&stderr)?;
        bail!("{error}; {reproducer}");
    }
    let (driver, source) = (&settings.driver_name, source.display());
    writeln!(io::stderr(), "{driver}: warning: {source}: {error}; built without Hedra, and {reproducer}")?;
    if let Some(cause) = String::from_utf8_lossy(&stderr).lines().find(|line| line.contains("error")) {
        writeln!(io::stderr(), "{driver}: note: {cause}")?;
    }
    Ok(None)
}

/// The child is killed if the compiler ends first.
fn run_with_input(arguments: &[OsString], input: &[u8]) -> io::Result<Output> {
    let mut command = Command::new(&arguments[0]);
    command.args(&arguments[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: prctl is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))) };
    let mut child = command.spawn()?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            // If the child exits without reading, SIGPIPE must not end the compiler. The exit status tells why.
            // SAFETY: the set is initialised before use, and only this thread's mask changes.
            unsafe {
                let mut signals = std::mem::zeroed();
                libc::sigfillset(&mut signals);
                libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
            }
            _ = stdin.write_all(input);
        })?;
        child.wait_with_output()
    })
}

/// Saves the module with a script that runs hedra-opt on it, and returns their directory.
fn save_reproducer(arguments: &[OsString], bitcode: &[u8]) -> io::Result<PathBuf> {
    let directory = tempfile::Builder::new().prefix("hedra-failure-").tempdir()?;
    let quote = |argument: &OsStr| {
        let parts: Vec<_> = argument.as_bytes().split(|&byte| byte == b'\'').collect();
        [b"'", &parts.join(&b"'\\''"[..])[..], b"' "].concat()
    };
    let command: Vec<u8> = arguments.iter().flat_map(|argument| quote(argument)).collect();
    let script = [b"cd \"$(dirname \"$0\")\" &&\n", &command[..], b"< input.bc > output.bc\n"].concat();
    fs::write(directory.path().join("reproduce.sh"), script)?;
    fs::write(directory.path().join("input.bc"), bitcode)?;
    Ok(directory.keep())
}
