//! What `braid run` and `braid batch` share: opening a session, and following it until it rests.

use super::terminal::{note, show_status};
use super::{approve, meter::Meter, progress::Progress};
use crate::{app::App, host::NO_MODEL};
use anyhow::{Context, Result};
use braid_engine::Session;
use braid_shared::api::{DEMO_MODEL, SessionOptions};
use braid_shared::{Frame, SessionId, money};
use std::io::{self, Read, Write};
use std::time::Duration;
use tokio::time::timeout;

/// The bar is drawn this often even when nothing happens.
const TICK: Duration = Duration::from_millis(250);

/// The session with this id, changed as the flags say, or else a new one.
pub async fn open(app: &App, id: Option<&SessionId>) -> Result<Session> {
    let Some(id) = id else {
        let config = app.host.config(None)?;
        // A run that cannot start leaves no session behind.
        let model = config.default_model().context(NO_MODEL)?;
        if model != DEMO_MODEL {
            config.connect(model)?;
        }
        return Ok(app.create(&SessionOptions::default()).await?);
    };
    let (session, flags) = (app.agent.session(id).await?, &app.host.flags);
    let model = flags.model.as_ref().map(|name| name.as_str().into());
    let options = SessionOptions { model, effort: flags.effort, mode: flags.mode, ..SessionOptions::default() };
    app.change(&session, &options).await?;
    Ok(session)
}

pub fn announce(app: &App, session: &Session) -> Result<()> {
    let workspace = session.read(|state| state.settings.workspace.clone());
    note(&format!("Session {} in {workspace}", session.id()));
    for request in app.host.config(Some(&workspace))?.untrusted {
        note(&format!("Withheld until `braid trust`: {request}"));
    }
    Ok(())
}

/// Shows what happens after the record `after`, and settles each request, until no agent is at work.
pub async fn until_idle(session: &Session, after: u64, prints_records: bool, approves_batches: bool) -> Result<()> {
    let mut subscription = session.subscribe(after).until_idle();
    let (mut progress, mut meter) = (Progress::default(), Meter::default());
    while let Some(frames) = timeout(TICK, subscription.next()).await.unwrap_or(Some(Vec::new())) {
        for frame in frames {
            let Frame::Record(record) = frame else { continue };
            if prints_records {
                show_status("");
                writeln!(io::stdout(), "{}", braid_export::inert_json(&serde_json::to_string(&record)?))?;
            }
            session.read(|state| progress.line(state, &record)).inspect(|line| note(line));
        }
        let (lines, bar) = session.read(|state| meter.update(state));
        lines.iter().for_each(|line| note(line));
        bar.inspect(|bar| show_status(bar));
        approve::settle_pending(session, approves_batches).await?;
    }
    show_status("");
    let usage = session.read(|state| state.run_usage);
    if usage.tokens() > 0 {
        let cost = usage.micro_usd.map(|micro| format!(", {}", money::display(micro))).unwrap_or_default();
        note(&format!("Tokens: {} in, {} out{cost}", usage.input, usage.output));
    }
    Ok(())
}

/// All of a text, unless it has more than `max_bytes`.
pub fn read_text(source: impl Read, max_bytes: usize) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    source.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Ok(None);
    }
    let text = String::from_utf8(bytes).context("The text must be UTF-8")?;
    // Windows editors start a file with a byte order mark.
    Ok(Some(text.trim_start_matches('\u{feff}').trim_end().to_owned()))
}
