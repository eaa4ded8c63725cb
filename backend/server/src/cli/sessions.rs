//! `braid sessions`, `braid export` and `braid import`.

use super::terminal::{escape_controls, say};
use crate::{app::App, config::Flags, export::Format};
use anyhow::{Context, Result};
use braid_shared::{SessionId, api::SessionSummary, text::headline};
use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

#[derive(clap::Args)]
pub struct List {
    /// Only list sessions whose title or messages hold this text
    query: Option<String>,
    /// The most sessions to list [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

impl List {
    pub async fn run(self, flags: Flags) -> Result<()> {
        let (query, limit) = (self.query.unwrap_or_default(), self.limit.unwrap_or(usize::MAX));
        let sessions = App::new(flags, false)?.agent.sessions(&query, limit).await?;
        if self.json {
            return Ok(writeln!(io::stdout(), "{}", braid_export::inert_json(&serde_json::to_string(&sessions)?))?);
        }
        Ok(sessions.iter().try_for_each(|session| say(&row(session)))?)
    }
}

fn row(session: &SessionSummary) -> String {
    let status = if session.waiting > 0 { "waiting".into() } else { format!("{:?}", session.status).to_lowercase() };
    let seconds = (UNIX_EPOCH + Duration::from_millis(session.updated_at)).elapsed().unwrap_or_default().as_secs();
    let units = [(86_400, "d"), (3600, "h"), (60, "min")];
    let (length, unit) = units.into_iter().find(|unit| seconds >= unit.0).unwrap_or((1, "s"));
    let about = if session.problem.is_empty() { &session.title } else { &session.problem };
    format!(
        "{:16}  {status:11}  {:>10}  {}",
        session.id,
        format!("{} {unit} ago", seconds / length),
        headline(about, 200)
    )
}

#[derive(clap::Args)]
pub struct Export {
    /// The session's id
    id: SessionId,
    /// The kind of file [default: by the extension of --output, or else html]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Export {
    pub async fn run(self, flags: Flags) -> Result<()> {
        let extension = self.output.as_ref().and_then(|file| file.extension()).unwrap_or_default();
        let mut formats = <Format as clap::ValueEnum>::value_variants().iter().copied();
        let format =
            self.format.or_else(|| formats.find(|format| extension.eq_ignore_ascii_case(format.file_type().1)));
        let mut content = crate::export::export(&App::new(flags, false)?, &self.id, format.unwrap_or_default()).await?;
        match self.output {
            Some(file) => {
                let copied = std::fs::File::create(&file).and_then(|mut out| io::copy(&mut content, &mut out));
                copied.with_context(|| format!("Cannot write {}", file.display()))?;
            }
            None if io::stdout().is_terminal() => {
                io::stdout().write_all(escape_controls(&io::read_to_string(content)?).as_bytes())?;
            }
            None => _ = io::copy(&mut content, &mut io::stdout().lock())?,
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Import {
    /// The ATIF file
    file: PathBuf,
}

impl Import {
    pub async fn run(self, flags: Flags) -> Result<()> {
        let records = self.read().with_context(|| format!("Cannot import {}", self.file.display()))?;
        let app = App::new(flags, false)?;
        let session = app.agent.import(records).await?;
        app.agent.shutdown().await;
        Ok(say(session.id().as_str())?)
    }

    fn read(&self) -> Result<Vec<braid_shared::Record>> {
        let mut bytes = Vec::new();
        std::fs::File::open(&self.file)?.take(braid_export::MAX_IMPORT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(braid_export::import_atif(&bytes)?)
    }
}
