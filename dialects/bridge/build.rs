//! Generates the poly dialect's C++ with mlir-tblgen and compiles the bridge.

use anyhow::{Context, Result, ensure};
use std::{env, path::PathBuf, process::Command};

fn main() -> Result<()> {
    let llvm = PathBuf::from(env::var_os("MLIR_SYS_220_PREFIX").unwrap_or("/usr/lib/llvm-22".into()));
    let generated = PathBuf::from(env::var("OUT_DIR")?);
    for (action, file) in [
        ("-gen-dialect-decls", "PolyDialect.h.inc"),
        ("-gen-dialect-defs", "PolyDialect.cpp.inc"),
        ("-gen-op-decls", "PolyOps.h.inc"),
        ("-gen-op-defs", "PolyOps.cpp.inc"),
    ] {
        let status = Command::new(llvm.join("bin/mlir-tblgen"))
            .args([action, "cpp/Poly.td", "-I"])
            .arg(llvm.join("include"))
            .arg("-o")
            .arg(generated.join(file))
            .status()
            .context("cannot run mlir-tblgen: install mlir-22-tools")?;
        ensure!(status.success(), "mlir-tblgen {action} failed");
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(0)
        .debug(false)
        .warnings(false)
        .flag("-fno-exceptions")
        .define("NDEBUG", None)
        .include(llvm.join("include"))
        .include(generated)
        .file("cpp/bridge.cpp")
        .compile("hedra_bridge");
    println!("cargo:rerun-if-changed=cpp");
    Ok(())
}
