mod shrink;

fn main() -> std::process::ExitCode {
    clarmor::cli::main(clarmor::processes::registry().with(shrink::Shrink { by: 1.0 }))
}
