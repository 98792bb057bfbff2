//! Builds the pass plugin, and the runtime as an archive of one object that exports only `hedra_*`.
//! The drivers embed both, because `cargo install` installs nothing but binaries.
//! Also gives the C++ driver its proper name.

use anyhow::{Context, Result, ensure};
use std::{env, os::unix::fs::symlink, path::PathBuf, process::Command};

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let triple = env::var("TARGET")?;
    let binaries = out.ancestors().find(|folder| folder.join(".cargo-lock").exists());
    let binaries = binaries.context("OUT_DIR is not inside a target directory")?;
    if !binaries.join("hedra-c++").is_symlink() {
        symlink("hedra-cxx", binaries.join("hedra-c++"))?;
    }

    // The outer cargo holds the lock on its own directory. This one is shared by `build` and `clippy`.
    let target = binaries.join("runtime");
    let build_library = |directory: &str, crate_type: &str| {
        run(Command::new(env::var("CARGO")?)
            .args(["rustc", "--lib", "--crate-type", crate_type, "--profile", "runtime"])
            .args(["--manifest-path", &format!("../../{directory}/Cargo.toml"), "--target", &triple, "--target-dir"])
            .arg(&target)
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            // Users' programs must not inherit flags such as `target-cpu=native`.
            .env("CARGO_ENCODED_RUSTFLAGS", ""))
    };
    build_library("lowering/runtime", "staticlib")?;
    build_library("tools/plugin", "cdylib")?;

    let tool = |line: &str| {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(&out);
        command
    };
    let library = target.join(&triple).join("runtime/libhedra_runtime.a");
    // Groups are dissolved, or the final link could merge ours with those of another Rust library.
    run(tool("ld -r --force-group-allocation -o whole.o --whole-archive").arg(library))?;
    run(&mut tool("objcopy --wildcard --keep-global-symbol=hedra_* --strip-debug -R .llvmbc -R .llvmcmd whole.o"))?;
    run(&mut tool("ld -r --gc-sections --gc-keep-exported -o hedra_runtime.o whole.o"))?;
    run(&mut tool("objcopy --strip-unneeded -R .comment -R .llvm_addrsig hedra_runtime.o"))?;
    run(&mut tool("ar rcsD libhedra_runtime.a hedra_runtime.o"))?;
    run(tool("strip -o libhedra_plugin.so").arg(target.join(triple).join("runtime/libhedra_plugin.so")))?;

    let inputs = "lowering/runtime lowering/annotate lowering/llvm-api passes/cfg tools/plugin tools/plugin-settings";
    for input in inputs.split(' ').chain(["Cargo.toml", "Cargo.lock"]) {
        println!("cargo:rerun-if-changed=../../{input}");
    }
    Ok(())
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
