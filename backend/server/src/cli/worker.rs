//! `braid worker`: what a server runs on another machine, at the far end of one byte stream.

use super::terminal::say;
use anyhow::Result;
use braid_workspace::remote::{PROTOCOL, serve};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Worker {
    /// Where it keeps its files
    #[arg(long, value_name = "DIR", required_unless_present = "protocol")]
    folder: Option<PathBuf>,
    /// Print the version of the protocol, which must be the server's
    #[arg(long)]
    protocol: bool,
}

impl Worker {
    pub async fn run(self) -> Result<()> {
        match self.folder.filter(|_| !self.protocol) {
            Some(folder) => Ok(serve(tokio::io::join(tokio::io::stdin(), tokio::io::stdout()), folder).await?),
            None => Ok(say(PROTOCOL)?),
        }
    }
}
