//! `braid run`.

use super::terminal::{note, say};
use super::{approve, progress};
use crate::{app::App, config::Flags, host::NO_MODEL};
use anyhow::{Context, Result, bail, ensure};
use braid_engine::Session;
use braid_shared::api::{DEMO_MODEL, MAX_MESSAGE_BYTES, SessionOptions};
use braid_shared::state::AgentStatus;
use braid_shared::{Frame, Outcome, SessionId, Usage};
use std::io::{self, IsTerminal, Read, Write};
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
        let session = self.open(&app).await?;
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
            // Windows editors start a file with a byte order mark.
            text = read_stdin()?.trim_start_matches('\u{feff}').trim_end().to_owned();
        }
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    async fn open(&self, app: &App) -> Result<Session> {
        let (session, flags) = (&self.session, &app.host.flags);
        let session = match session {
            Some(id) => {
                let session = app.agent.session(id).await?;
                let model = flags.model.as_ref().map(|name| name.as_str().into());
                app.change(
                    &session,
                    &SessionOptions { model, effort: flags.effort, mode: flags.mode, ..SessionOptions::default() },
                )
                .await?;
                session
            }
            None => {
                let config = app.host.config(None)?;
                // A run that cannot start leaves no session behind.
                let model = config.default_model().context(NO_MODEL)?;
                if model != DEMO_MODEL {
                    config.connect(model)?;
                }
                app.create(&SessionOptions::default()).await?
            }
        };
        let workspace = session.read(|state| state.settings.workspace.clone());
        note(&format!("Session {} in {workspace}", session.id()));
        for request in app.host.config(Some(&workspace))?.untrusted {
            note(&format!("Withheld until `braid trust`: {request}"));
        }
        Ok(session)
    }

    async fn follow(&self, session: &Session, prompt: Option<String>) -> Result<ExitCode> {
        let (seq, is_empty) = session.read(|state| (state.seq, state.main.status == AgentStatus::Idle));
        match prompt {
            Some(prompt) => session.send(&prompt).await?,
            None if is_empty => bail!("The session is empty. Give a prompt."),
            None => session.resume().await?,
        }
        let mut subscription = session.subscribe(if self.session.is_some() { seq } else { 0 }).until_idle();
        while let Some(frames) = subscription.next().await {
            for frame in frames {
                let Frame::Record(record) = frame else { continue };
                if self.json {
                    writeln!(io::stdout(), "{}", braid_export::inert_json(&serde_json::to_string(&record)?))?;
                }
                session.read(|state| progress::line(state, &record)).inspect(|line| note(line));
            }
            approve::settle_pending(session).await?;
        }
        self.conclude(session).await
    }

    async fn conclude(&self, session: &Session) -> Result<ExitCode> {
        let ending = session.wait().await?;
        let usage = session.read(|state| state.run_usage);
        if usage.tokens() > 0 {
            note(&spent(usage));
        }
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

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_MESSAGE_BYTES, "A prompt may have at most 1 MiB. Put more in a file in the workspace.");
    String::from_utf8(bytes).context("The prompt on stdin must be UTF-8")
}

fn spent(usage: Usage) -> String {
    let cost = usage.micro_usd.map(|micro| format!(", {}", braid_shared::money::display(micro))).unwrap_or_default();
    format!("Tokens: {} in, {} out{cost}", usage.input, usage.output)
}
