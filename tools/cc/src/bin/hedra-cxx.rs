//! The C++ driver.

fn main() -> std::process::ExitCode {
    hedra_cc::Driver { name: "hedra-c++", compiler: "clang++-22" }.main()
}
