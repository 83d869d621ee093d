//! The `clarmor` command.

fn main() -> std::process::ExitCode {
    clarmor::cli::main(clarmor::processes::registry())
}
