//! `braid run`.

use super::terminal::{note, say};
use super::{approve, follow};
use crate::{app::App, config::Flags};
use anyhow::{Context, Result, bail, ensure};
use braid_engine::Session;
use braid_shared::api::MAX_MESSAGE_BYTES;
use braid_shared::state::AgentStatus;
use braid_shared::{Outcome, SessionId};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Run {
    /// What to do [default: read from stdin]
    prompt: Vec<String>,
    /// Continue this session. Without a prompt, resume its unfinished work
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,
    /// Print the records, one JSON object a line, in place of the answer
    #[arg(long)]
    json: bool,
}

impl Run {
    pub async fn run(self, flags: Flags) -> Result<ExitCode> {
        let prompt = self.prompt()?;
        ensure!(prompt.is_some() || self.session.is_some(), "Give a prompt, as an argument or on stdin.");
        let interrupted = super::interruption()?;
        let app = App::new(flags, approve::can_ask())?;
        app.agent.recover_git().await;
        let session = follow::open(&app, self.session.as_ref()).await?;
        follow::announce(&app, &session)?;
        let status = tokio::select! {
            outcome = self.follow(&session, prompt) => outcome,
            status = interrupted => {
                note(&format!("Interrupted. Continue with: braid run --session {}", session.id()));
                Ok(status.into())
            }
        };
        super::shut_down(&app).await?;
        status
    }

    fn prompt(&self) -> Result<Option<String>> {
        let mut text = self.prompt.join(" ");
        if text == "-" || (self.prompt.is_empty() && !io::stdin().is_terminal()) {
            text = follow::read_text(io::stdin(), MAX_MESSAGE_BYTES)?
                .context("A prompt may have at most 1 MiB. Put more in a file in the workspace.")?;
        }
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    async fn follow(&self, session: &Session, prompt: Option<String>) -> Result<ExitCode> {
        let (seq, is_empty) =
            session.read(|state| (state.seq, state.main.status == AgentStatus::Idle && !state.has_unfinished_work()));
        match prompt {
            Some(prompt) => session.send(&prompt).await?,
            None if is_empty => bail!("The session is empty. Give a prompt."),
            None => session.resume().await?,
        }
        follow::until_idle(session, if self.session.is_some() { seq } else { 0 }, self.json, false).await?;
        self.conclude(session).await
    }

    async fn conclude(&self, session: &Session) -> Result<ExitCode> {
        let ending = session.wait().await?;
        if ending.outcome != Outcome::Completed {
            bail!("{}\nContinue with: braid run --session {}", ending.text, session.id());
        }
        match (self.json, io::stdout().is_terminal()) {
            (true, _) => {}
            (false, true) => say(&ending.text)?,
            (false, false) => writeln!(io::stdout(), "{}", ending.text)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
