//! The command line.

mod approve;
mod batch;
mod doctor;
mod follow;
mod mcp;
mod meter;
mod progress;
mod run;
mod serve;
mod sessions;
pub mod terminal;
mod worker;

use crate::telemetry::{LogFormat, Telemetry};
use crate::{app::App, config::Flags};
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::{self, Write};
use std::process::ExitCode;
use tokio::signal::unix::{SignalKind, signal};

/// A workbench where you see, steer and rewind parallel sub-agents.
#[derive(Parser)]
#[command(name = "braid", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
    /// How logs on stderr are written
    #[arg(long, global = true, env = "BRAID_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the page and the API
    Serve(serve::Serve),
    /// Run one prompt, and print the answer
    Run(run::Run),
    /// Give one prompt to a sub-agent for each of many items, and save the results as rows
    Batch(batch::Batch),
    /// List sessions, the most recent first
    Sessions(sessions::List),
    /// Write a session as one file
    Export(sessions::Export),
    /// Open another agent's ATIF file as a read-only session
    Import(sessions::Import),
    /// Let the workspace's own config start programs and widen rights
    Trust(doctor::Trust),
    /// Sign in to an MCP server, or out of one
    #[command(subcommand)]
    Mcp(mcp::Mcp),
    /// Check the config, the model, the sandbox, the MCP servers and the machines
    Doctor,
    /// Serve a sub-agent's files and commands on standard input and output, as a server has other machines do
    Worker(worker::Worker),
    /// Print a completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// Carries out the command.
    pub async fn run(self) -> Result<ExitCode> {
        let filter = match self.command {
            Command::Serve(_) => "braid=info",
            // Its progress shows each retry of a model call.
            Command::Run(_) | Command::Batch(_) => "braid=warn,braid_models=error",
            _ => "braid=warn",
        };
        let (telemetry, flags) = (Telemetry::start(self.log_format, filter)?, self.flags);
        let done = |()| ExitCode::SUCCESS;
        let outcome = match self.command {
            Command::Serve(serve) => serve.run(flags).await.map(done),
            Command::Run(run) => run.run(flags).await,
            Command::Batch(batch) => batch.run(flags).await,
            Command::Sessions(list) => list.run(flags).await.map(done),
            Command::Export(export) => export.run(flags).await.map(done),
            Command::Import(import) => import.run(flags).await.map(done),
            Command::Trust(trust) => trust.run(flags).map(done),
            Command::Mcp(mcp) => mcp.run(flags).await.map(done),
            Command::Doctor => doctor::run(flags).await,
            Command::Worker(worker) => worker.run().await.map(done),
            Command::Completions { shell } => completions(shell).map(done),
        };
        telemetry.finish().await;
        outcome
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "braid", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

/// Ends all work and leaves it ready to resume. A further signal does not wait for that.
async fn shut_down(app: &App) -> io::Result<()> {
    tokio::select! {
        () = app.agent.shutdown() => Ok(()),
        _ = interruption()? => Err(io::Error::other("Ended without waiting for the sessions to close.")),
    }
}

/// Starts to listen for Ctrl-C and SIGTERM. The future gives the exit status that a shell would report.
fn interruption() -> io::Result<impl Future<Output = u8>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    })
}
