//! The command line. A plugin crate gets all of it, with its own processes, from [`main`].

mod batch;
mod check;
mod compare;
mod console;
mod convert;
mod devices;
mod failure;
mod fit;
mod flags;
mod globals;
mod info;
mod inputs;
mod mask;
mod phantom;
mod processes;
mod recon;
mod run;
mod send;
mod serve;
mod signals;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::registry::Registry;
use crate::{Error, Result};
use failure::Outcome;
use globals::Globals;

/// Medical-image processing and MRI reconstruction on any OpenCL device
#[derive(Parser)]
#[command(name = "clarmor", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    Recon(recon::Recon),
    Batch(batch::Batch),
    Serve(serve::Serve),
    Send(send::Send),
    View(view::View),
    Fit(fit::Fit),
    Run(run::Run),
    Processes(processes::Processes),
    Info(info::Info),
    Convert(convert::Convert),
    Compare(compare::Compare),
    Phantom(phantom::Phantom),
    Mask(mask::Mask),
    Devices(devices::Devices),
}

impl Command {
    fn run(self, globals: &Globals, registry: Registry) -> Outcome {
        // A wrong value is wrong usage, also for a command that reads no file.
        globals.load_options()?;
        match self {
            Self::Recon(command) => command.run(globals, &registry),
            Self::Batch(command) => command.run(globals, &registry),
            Self::Serve(command) => command.run(globals, &globals.registry(registry)?),
            Self::Send(command) => command.run(globals),
            Self::View(command) => command.run(globals),
            Self::Fit(command) => command.run(globals),
            Self::Run(command) => command.run(globals, &globals.registry(registry)?),
            Self::Processes(command) => command.run(&globals.registry(registry)?),
            Self::Info(command) => command.run(globals),
            Self::Convert(command) => command.run(globals),
            Self::Compare(command) => command.run(globals),
            Self::Phantom(command) => Ok(command.run()?),
            Self::Mask(command) => command.run(globals),
            Self::Devices(command) => command.run(globals),
        }
    }
}

/// Runs the command that this program's arguments name, with the processes of `registry` as its steps.
///
/// The status is 0 on success, 2 for wrong usage and 1 otherwise.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     clarmor::cli::main(clarmor::processes::registry())
/// }
/// ```
pub fn main(registry: Registry) -> ExitCode {
    main_with(std::env::args_os(), registry)
}

/// Like [`main`], with `arguments` in place of the program's own. The first is the program's name.
pub fn main_with(arguments: impl IntoIterator<Item = OsString>, registry: Registry) -> ExitCode {
    let arguments = Vec::from_iter(arguments);
    let Arguments { command, globals } = Arguments::parse_from(&arguments);
    let globals = globals.with_leading_plugins(arguments);
    console::start(globals.log_level());
    if let Err(cause) = signals::watch() {
        log::warn!("Ctrl-C may leave a partial file, because signals cannot be caught: {cause}");
    }
    match command.run(&globals, registry) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

/// Does `info` or `phantom` within a program, and returns what the command would print. It leaves the logger and the signals alone.
pub fn answer(words: impl IntoIterator<Item = OsString>) -> Result<String> {
    let first_line = |wrong: clap::Error| {
        Error::parameter(
            wrong
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: "),
        )
    };
    let Arguments { command, globals } =
        Arguments::try_parse_from(["clarmor".into()].into_iter().chain(words))
            .map_err(first_line)?;
    match command {
        Command::Info(info) => info.text(&globals),
        Command::Phantom(phantom) => phantom.run().map(|()| String::new()),
        _ => Err(Error::parameter("only info and phantom give an answer")),
    }
}
