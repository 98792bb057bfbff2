//! The Fortran driver.

fn main() -> std::process::ExitCode {
    hedra_cc::Driver { name: "hedra-fc", compiler: "flang-22" }.main()
}
