//! Compiles the C++ half of the plugin. LLVM's symbols stay undefined: the compiler that loads the plugin has them.

use std::{env, path::PathBuf};

fn main() {
    let llvm = PathBuf::from(env::var_os("LLVM_SYS_221_PREFIX").unwrap_or("/usr/lib/llvm-22".into()));
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(0)
        .debug(false)
        .warnings(false)
        .flags(["-fno-exceptions", "-fno-rtti"])
        .define("NDEBUG", None)
        .include(llvm.join("include"))
        .file("cpp/plugin.cpp")
        .compile("hedra_plugin_callbacks");
    println!("cargo:rerun-if-changed=cpp");
}
