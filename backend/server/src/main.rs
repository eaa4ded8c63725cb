//! The `braid` command. It translates flags, config and HTTP into calls on the engine, which holds the rules.

mod app;
mod cli;
mod config;
mod export;
mod highlight;
mod host;
mod http;
mod page;
mod redact;
mod scratch;
mod telemetry;
mod viewer;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io;
use std::process::ExitCode;
use tokio::signal::unix::{SignalKind, signal};

fn main() -> ExitCode {
    let command = cli::Cli::parse();
    raise_open_file_limit();
    run(command).unwrap_or_else(|error| {
        // Whoever closed the pipe has what they wanted.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            cli::terminal::note(&format!("braid: {error:#}"));
        }
        ExitCode::FAILURE
    })
}

fn run(command: cli::Cli) -> anyhow::Result<ExitCode> {
    // Agents mostly wait, and each further thread costs memory.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let outcome = runtime.block_on(async {
        // If Braid inherits an ignored SIGCHLD, no child's exit status can be read. Any handler undoes that for good.
        drop(signal(SignalKind::child())?);
        command.run().await
    });
    // A thread may still be waiting for a line from the terminal.
    runtime.shutdown_background();
    outcome
}

/// Each running sub-agent holds a connection, and the usual limit is 1,024 files, or 256 on macOS.
fn raise_open_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS refuses more than the second, whatever its stated maximum.
    for wanted in [65_536, 10_240].map(|wanted: u64| wanted.min(maximum.unwrap_or(u64::MAX))) {
        let enough = current.is_none_or(|current| current >= wanted);
        if enough || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok() {
            return;
        }
    }
}
