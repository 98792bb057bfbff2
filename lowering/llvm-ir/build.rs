//! Compiles `hedra-support` to the LLVM IR that `support.rs` embeds.

use anyhow::{Context, Result, ensure};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs, path::PathBuf, process::Command};

fn main() -> Result<()> {
    println!("cargo:rerun-if-changed=../support/src");
    // Takes none of the user's RUSTFLAGS: the code must run on baseline x86-64.
    let output = Command::new(env::var("RUSTC")?)
        .args("src/lib.rs --crate-name=hedra_support --crate-type=lib --edition=2024 --emit=llvm-ir -o -".split(' '))
        .args("-Copt-level=2 -Cpanic=abort -Ccodegen-units=1 -Cforce-unwind-tables=no".split(' '))
        .current_dir("../support")
        .output()?;
    ensure!(output.status.success(), "cannot compile hedra-support:\n{}", String::from_utf8_lossy(&output.stderr));
    let text = hedra_rustc_ir::respell(&output.stdout).context("rustc printed no LLVM IR")?;
    let mut imports = text.lines().filter(|line| line.starts_with("declare ") || line.contains(" = external "));
    let rust_import = imports.find(|line| line.contains("@_R") || line.contains("@_ZN"));
    ensure!(rust_import.is_none(), "hedra-support refers to Rust's libraries: {rust_import:?}");

    // rustc's module flags, such as its PIC level, would override the host's.
    let is_module_metadata = |line: &&str| line.starts_with("!llvm.module.flags") || line.starts_with("!llvm.ident");
    let text: String = text.split_inclusive('\n').filter(|line| !is_module_metadata(line)).collect();
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    println!("cargo:rustc-env=HEDRA_SUPPORT_ABI={:08x}", hasher.finish() as u32);
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("support.ll"), text)?)
}
