//! `braid batch`.

use super::terminal::{note, say};
use super::{approve, follow};
use crate::app::App;
use crate::config::{Dollars, Flags};
use anyhow::{Context, Result, bail, ensure};
use braid_engine::Session;
use braid_shared::api::{MAX_MESSAGE_BYTES, RetryItems, SessionOptions, StartBatch};
use braid_shared::group::Group;
use braid_shared::state::AgentStatus;
use braid_shared::{Budget, CallId, Outcome, SessionId, State, Text, text};
use serde_json::Value;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const MAX_STDIN_BYTES: usize = 64 << 20;
/// The exit status of a batch that has ended, with some items lacking a result.
const INCOMPLETE: u8 = 3;

#[derive(clap::Args)]
pub struct Batch {
    #[command(flatten)]
    job: Job,
    /// Resume the last batch of this session
    #[arg(long, value_name = "ID", conflicts_with = "Job")]
    session: Option<SessionId>,
    /// With --session: also do again the items that have no result
    #[arg(long, requires = "session", conflicts_with = "Job")]
    retry: bool,
    /// Do not ask before a large batch goes on. Calls that need approval still ask
    #[arg(long, short)]
    yes: bool,
    /// Pause after this many tokens; 0 for no limit [default: the config's budget]
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// Pause after this many US dollars; 0 for no limit [default: the config's budget]
    #[arg(long, value_name = "USD", value_parser = micro_usd)]
    budget_usd: Option<u64>,
    /// Print the records, one JSON object a line, in place of the path of the rows
    #[arg(long)]
    json: bool,
}

/// What a new batch is to do.
#[derive(clap::Args)]
struct Job {
    /// Each sub-agent's brief, or @FILE. {item} is its item, and {NAME} a column of its row
    prompt: Option<String>,
    /// The items [default: the lines of stdin]
    #[arg(conflicts_with_all = ["glob", "items_file"])]
    items: Vec<String>,
    /// Make an item of each file in the workspace that matches
    #[arg(long, value_name = "PATTERN", conflicts_with = "items_file")]
    glob: Option<String>,
    /// Make an item of each row of this CSV, TSV, JSONL or xlsx file in the workspace
    #[arg(long, value_name = "FILE")]
    items_file: Option<String>,
    /// The JSON Schema that each result must fit, or a file that holds it
    #[arg(long, alias = "result-schema", value_name = "JSON|FILE")]
    schema: Option<String>,
    /// The .csv or .jsonl file in the workspace that gets the rows [default: a new one]
    #[arg(long, short, alias = "output-file", value_name = "FILE")]
    output: Option<String>,
    /// The type of the sub-agents
    #[arg(long, alias = "subagent-type", value_name = "TYPE")]
    agent: Option<String>,
    /// A short label [default: the prompt's first words]
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

fn micro_usd(dollars: &str) -> Result<u64, &'static str> {
    let dollars: f64 = dollars.parse().map_err(|_| "write an amount such as 2.50")?;
    Ok(Dollars::try_from(dollars)?.0)
}

fn read_file(path: &Path) -> Result<String> {
    let text = File::open(path).map_err(Into::into).and_then(|file| follow::read_text(file, MAX_MESSAGE_BYTES));
    text.and_then(|text| text.context("it is over 1 MiB")).with_context(|| format!("Cannot read {}", path.display()))
}

impl Job {
    fn request(&self, unattended: bool) -> Result<StartBatch> {
        let prompt = self.prompt.as_deref().context("Give a prompt, or --session to resume a batch.")?;
        let prompt = match prompt.strip_prefix('@').filter(|path| !path.contains(char::is_whitespace)) {
            Some(path) => read_file(path.as_ref())?,
            None => prompt.to_owned(),
        };
        let first_words = || text::headline(&prompt.split_whitespace().take(5).collect::<Vec<_>>().join(" "), 60);
        let text = |given: &Option<String>| given.as_deref().map(Text::from);
        Ok(StartBatch {
            description: self.description.clone().unwrap_or_else(first_words).into(),
            prompt: prompt.into(),
            items: self.items()?,
            glob: text(&self.glob),
            items_file: text(&self.items_file),
            result_schema: self.schema()?,
            output_file: text(&self.output),
            subagent_type: text(&self.agent),
            unattended,
        })
    }

    fn items(&self) -> Result<Option<Vec<Value>>> {
        if self.glob.is_some() || self.items_file.is_some() {
            return Ok(None);
        }
        if !self.items.is_empty() {
            return Ok(Some(self.items.iter().map(|item| item.as_str().into()).collect()));
        }
        ensure!(
            !io::stdin().is_terminal(),
            "Give the items: after the prompt, on stdin, or with --glob or --items-file."
        );
        let lines = follow::read_text(io::stdin(), MAX_STDIN_BYTES)?.context("The items on stdin are over 64 MiB.")?;
        let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
        // One more than the limit is enough to be refused.
        Ok(Some(lines.take(braid_tools::batch::MAX_ITEMS + 1).map(Value::from).collect()))
    }

    fn schema(&self) -> Result<Option<Value>> {
        let Some(given) = &self.schema else { return Ok(None) };
        let json = if given.trim_start().starts_with('{') { given.clone() } else { read_file(given.as_ref())? };
        Ok(Some(serde_json::from_str(&json).context("The schema is not valid JSON")?))
    }
}

impl Batch {
    pub async fn run(self, flags: Flags) -> Result<ExitCode> {
        let is_unattended = self.yes || !approve::can_ask();
        let request = if self.session.is_none() { Some(self.job.request(is_unattended)?) } else { None };
        let interrupted = super::interruption()?;
        let app = App::new(flags, approve::can_ask())?;
        app.agent.recover_git().await;
        let session = follow::open(&app, self.session.as_ref()).await?;
        let status = tokio::select! {
            outcome = self.work(&app, &session, request) => outcome,
            status = interrupted => {
                note(&format!("Interrupted. Continue with: braid batch --session {}", session.id()));
                Ok(status.into())
            }
        };
        super::shut_down(&app).await?;
        status
    }

    async fn work(&self, app: &App, session: &Session, request: Option<StartBatch>) -> Result<ExitCode> {
        let after = if self.session.is_some() { session.read(|state| state.seq) } else { 0 };
        if let Err(error) = self.start(app, session, request).await {
            if self.session.is_none() {
                app.delete(session.id()).await?;
            }
            return Err(error);
        }
        follow::announce(app, session)?;
        follow::until_idle(session, after, self.json, self.yes).await?;
        self.conclude(session).await
    }

    async fn start(&self, app: &App, session: &Session, request: Option<StartBatch>) -> Result<()> {
        let Budget { tokens, micro_usd } = session.read(|state| state.settings.budget);
        let budget = Budget { tokens: self.budget_tokens.or(tokens), micro_usd: self.budget_usd.or(micro_usd) };
        app.change(session, &SessionOptions { budget: Some(budget), ..SessionOptions::default() }).await?;
        if let Some(request) = request {
            session.start_batch(request).await?;
            return Ok(());
        }
        let batch = session.read(last_batch).context("This session has no batch. Continue it with `braid run`.")?;
        if self.retry && session.read(|state| state.group(batch).is_some_and(lacks_results)) {
            session.retry_items(batch, RetryItems::default()).await?;
        }
        if session.read(|state| state.group(batch).is_some_and(|group| group.paused)) {
            session.resume_batch(batch).await?;
        }
        if session.read(State::has_unfinished_work) {
            session.resume().await?;
        }
        Ok(())
    }

    async fn conclude(&self, session: &Session) -> Result<ExitCode> {
        let ending = session.wait().await?;
        let summary = session.read(Summary::of_last_batch).context("The session has no batch.")?;
        if let Some(counts) = &summary.counts {
            note(counts);
        }
        if let Some(path) = summary.rows.filter(|_| !self.json) {
            say(&path.to_string_lossy())?;
        }
        let again = format!("braid batch --session {}", session.id());
        match summary.status {
            AgentStatus::Ended(Outcome::Completed) if !summary.lacks_results => Ok(ExitCode::SUCCESS),
            AgentStatus::Ended(Outcome::Completed) => {
                note(&format!("Try those again with: {again} --retry"));
                Ok(INCOMPLETE.into())
            }
            AgentStatus::Ended(Outcome::Failed | Outcome::Cancelled) => {
                bail!("{}\nDo the rest with: {again} --retry", summary.why)
            }
            _ => bail!("{}\nContinue with: {again}", ending.text),
        }
    }
}

fn last_batch(state: &State) -> Option<CallId> {
    state.sub_agents.iter().copied().rfind(|id| state.call(*id).is_some_and(|call| call.request.is_batch()))
}

fn lacks_results(group: &Group) -> bool {
    group.tally.completed < group.members.len()
}

/// How a batch stands.
struct Summary {
    status: AgentStatus,
    lacks_results: bool,
    counts: Option<String>,
    /// Why it ended early.
    why: String,
    rows: Option<PathBuf>,
}

impl Summary {
    fn of_last_batch(state: &State) -> Option<Self> {
        let id = last_batch(state)?;
        let (agent, group) = state.agent(id).zip(state.group(id))?;
        let (total, tally) = (group.members.len(), group.tally);
        let others = [(tally.failed, "failed"), (total - tally.completed - tally.failed, "not done")];
        let others = others.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!(", {count} {how}"));
        let counts = format!("Results: {} of {total}{}", tally.completed, others.collect::<String>());
        let reason = state.call(id)?.result.as_ref().and_then(|result| result.reason.as_ref());
        let file = group.batch.as_ref().map(|batch| &batch.output_file).filter(|file| !file.is_empty());
        Some(Self {
            status: agent.status,
            lacks_results: lacks_results(group),
            counts: (total > 0).then_some(counts),
            why: reason.map_or_else(|| "The batch was stopped.".into(), ToString::to_string),
            rows: file.map(|file| Path::new(&*state.settings.workspace).join(&**file)),
        })
    }
}
