//! The C driver.

fn main() -> std::process::ExitCode {
    hedra_cc::Driver { name: "hedra-cc", compiler: "clang-22" }.main()
}
