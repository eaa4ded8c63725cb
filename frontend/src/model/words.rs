//! The page's words for the codes in records. A record without a code shows the text that it came with.

use super::{code, provider};
use crate::t;
use braid_shared::api::{Provider, ProviderProblem};
use braid_shared::event::ApprovalRequested;
use braid_shared::event::{Placement, Wait};
use braid_shared::state::Input;
use braid_shared::{Ask, BASH, ContextProblem, Grant, Mode, News, Reason, Text, money};

/// The longest command that a button repeats.
const KIND_BYTES: usize = 32;

/// A kind of command with more words than `npm run build` is the exact text of a whole script.
const KIND_WORDS: usize = 3;

/// Why work failed or stands still. The page has buttons for the way on, so a budget's words only state the fact.
pub fn reason(reason: &Reason) -> String {
    match reason {
        Reason::TokenBudget { tokens } => t!("This run has used its budget of {tokens} tokens.", tokens),
        Reason::MoneyBudget { micro_usd } => {
            t!("This run has used its budget of {amount}.", amount = money::display(*micro_usd))
        }
        Reason::NoPrices { model } => t!(
            "A budget in dollars needs the prices of {model}. Set its prices in config.toml, or limit tokens instead.",
            model
        ),
        Reason::Context { problem } => t!(
            "{problem} Choose a model with a larger window, or split the work into smaller parts.",
            problem = context_problem(*problem)
        ),
        Reason::TurnLimit { turns } => t!("It reached its limit of {turns} turns.", turns),
        Reason::OutputLimit { times } => {
            t!(
                "The model hit its output limit {times} times in a row. Raise max_output, or ask for less at once.",
                times
            )
        }
        Reason::NoAnswer { times } => {
            t!("The model gave no usable reply {times} times in a row. Try again, or choose another model.", times)
        }
        Reason::Repeating { times } => {
            t!(
                "It was stopped because it made the same call {times} times with the same result. Its work is kept.",
                times
            )
        }
        Reason::InvalidResult { detail } => t!("Invalid result: {detail}", detail),
        Reason::BatchFailing { failed } => t!("No item gave a result, and {failed} failed.", failed),
        Reason::BatchPaused => t!("You paused a batch.").into(),
        Reason::Shutdown => t!("Braid was shut down in mid-run.").into(),
        Reason::Crash => t!("Braid ended before this run did.").into(),
        Reason::Provider { fault, detail } => {
            provider::explain(&ProviderProblem { code: *fault, said: detail.clone() })
        }
        Reason::Other { detail } => detail.to_string(),
    }
}

fn context_problem(problem: ContextProblem) -> &'static str {
    match problem {
        ContextProblem::TaskTooLarge => t!("The task alone does not fit the model's context window."),
        ContextProblem::Refills => t!("The context window fills again straight after each summary."),
        ContextProblem::SummaryTooLong => {
            t!("The summary was no shorter than what it would replace, so the context was kept.")
        }
        ContextProblem::SummaryEmpty => t!("The model gave an empty summary, so the full context was kept."),
        ContextProblem::WindowTooSmall => t!("The context window is too small even for a summary."),
    }
}

/// That work has paused, and why.
pub fn paused(why: &Reason) -> String {
    t!("Paused. {reason}", reason = reason(why))
}

/// What a request for approval asks for, as a question. `path` is the file that it would change, if any.
pub fn ask(request: &ApprovalRequested, path: &str) -> String {
    let mut question = gravest_ask(request, path);
    // Whatever else the answer allows can be seen in the command or the diff.
    for grant in &request.more_grants {
        if let Grant::Folder(folder) = grant {
            question = t!("{question} It would also read {folder}, which is hidden from agents.", question, folder);
        }
    }
    code::in_reading_order(&question)
}

fn gravest_ask(request: &ApprovalRequested, path: &str) -> String {
    match (request.ask, &request.grant) {
        (_, Grant::OpenNetwork(machine)) => t!("Run this on {machine}, where it can reach the whole network?", machine),
        (Some(Ask::ProtectedFile), _) => t!("Change {path}, which controls what can run?", path),
        (Some(Ask::LeaveSandbox), _) => t!("Run this outside the sandbox?").into(),
        (Some(Ask::Network), _) => t!("Give this command the whole network?").into(),
        (Some(Ask::Write), _) => t!("Change {path}?", path),
        (Some(Ask::Command), _) => t!("Run this command?").into(),
        (Some(Ask::Connect), Grant::Host(host)) => t!("Let this command connect to {host}?", host),
        (Some(Ask::OpenFolder), Grant::Folder(folder)) => t!("Read {folder}, which is hidden from agents?", folder),
        (Some(Ask::Fetch), Grant::Host(host)) => t!("Fetch from {host}?", host),
        (Some(Ask::Mcp), Grant::Mcp(server)) => t!("Use the MCP server {server}?", server),
        (Some(Ask::Tool), Grant::Tool(tool)) => t!("Use {tool}?", tool),
        (Some(Ask::Batch), _) => t!("Go on with this batch?").into(),
        (Some(Ask::Question | Ask::Plan), _) => request.detail.to_string(),
        (Some(Ask::Connect | Ask::OpenFolder | Ask::Fetch | Ask::Mcp | Ask::Tool) | None, _) => {
            format!("{} {path}", request.reason).trim_end().into()
        }
    }
}

/// Why a sub-agent cannot work on its machine yet, if it cannot.
pub fn wait_for_machine(Placement { machine, wait, detail }: &Placement) -> Option<String> {
    Some(match (*wait)? {
        Wait::Start => t!("Starting on {machine}…", machine),
        Wait::Files => t!("Sending files to {machine}…", machine),
        Wait::Room => t!("Waiting for room: {detail}", detail),
        Wait::Quota => t!("Waiting for a quota: {detail}", detail),
        Wait::Image => t!("The image cannot be pulled: {detail}", detail),
    })
}

/// What a grant covers, as the object of "Allow".
pub fn grant(grant: &Grant) -> String {
    let words = match grant {
        Grant::Tool(tool) if *tool == BASH => t!("any command in the sandbox").into(),
        Grant::Tool(tool) => t!("every call of {tool}", tool),
        Grant::Command(kind) => quoted(kind),
        Grant::UnsandboxedCommand(kind) => outside_sandbox(&[quoted(kind)]),
        Grant::File(path) => t!("changes to {path}", path),
        Grant::Folder(path) => t!("reading {path}", path),
        Grant::Host(host) => t!("commands and fetches to reach {host}", host),
        Grant::Mcp(server) => t!("every tool of the MCP server {server}", server),
        Grant::Network => t!("commands to use the whole network").into(),
        Grant::OpenNetwork(machine) => t!("commands on {machine} to use the whole network", machine),
        Grant::Unsandboxed => t!("any command outside the sandbox").into(),
    };
    code::in_reading_order(&words)
}

/// All that allowing a request for the session or the project covers, as the object of "Allow".
pub fn covered_by(request: &ApprovalRequested) -> String {
    // The command stands above the button, where there is room for it.
    let command = |kind: &Text| match kind.len() > KIND_BYTES && kind.split_whitespace().count() > KIND_WORDS {
        true => t!("exactly this command").into(),
        false => quoted(kind),
    };
    let (mut outside, mut parts) = (Vec::new(), Vec::new());
    for covered in request.grants() {
        match covered {
            Grant::UnsandboxedCommand(kind) => outside.push(command(kind)),
            Grant::Command(kind) => parts.push(command(kind)),
            other => parts.push(grant(other)),
        }
    }
    if !outside.is_empty() {
        parts.insert(0, outside_sandbox(&outside));
    }
    code::in_reading_order(&listed(&parts))
}

fn quoted(command: &str) -> String {
    format!("“{command}”")
}

fn outside_sandbox(commands: &[String]) -> String {
    t!("{commands} outside the sandbox", commands = listed(commands))
}

fn listed(items: &[String]) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] => t!("{others} and {last}", others = others.join(t!(", ")), last),
    }
}

/// The heading of something that Braid told an agent. The text that the agent read stands under it.
pub fn notice(input: &Input) -> String {
    let heading = match input.news.as_deref() {
        None => t!("Note to the agent"),
        Some(News::FellBack { from, to }) => return t!("Switched to {to}, because {from} is unavailable", from, to),
        Some(News::Undone { .. }) => t!("Note to the agent: you undid a sub-agent's changes"),
        Some(News::Redone { .. }) => t!("Note to the agent: you restored a sub-agent's changes"),
        Some(News::FilesTakenBack { .. }) => t!("Note to the agent: you took back changes to files"),
        Some(News::FilesLeft { .. }) => t!("Note to the agent: changes to files were left in place"),
        Some(News::ConflictResolved { choice: None, .. }) => t!("Note to the agent: you reopened a conflict"),
        Some(News::ConflictResolved { .. }) => t!("Note to the agent: you resolved a conflict"),
        Some(News::AttemptKept { .. }) => t!("Note to the agent: you kept an attempt"),
        Some(News::RetryWithdrawn { .. }) => t!("Note to the agent: a retry changed files but gave no result"),
        Some(News::FilesOutdated { .. }) => t!("Note to the agent: files have changed since its steps"),
        Some(News::EarlierCommits { .. }) => t!("Note to the agent: where its earlier commits are"),
        Some(News::ProcessEnded { .. }) => t!("Note to the agent: a background process has ended"),
        Some(News::OutputLimit) => t!("Note to the agent: its reply hit the output limit"),
        Some(News::CutShort) => t!("Note to the agent: its reply was stopped"),
        Some(News::EmptyReply) => t!("Note to the agent: its reply was empty"),
        Some(News::MalformedCall { .. }) => t!("Note to the agent: the provider refused its call"),
        Some(News::InvalidResult { .. }) => t!("Note to the agent: its result does not satisfy the schema"),
        Some(News::ResultsCleared { .. }) => t!("Note to the agent: old results were dropped to make room"),
        Some(News::Repeating) => t!("Note to the agent: it keeps making the same call"),
        Some(News::ModeChanged { .. }) => t!("Note to the agent: the mode has changed"),
        Some(News::WorkerReplaced) => t!("Note to the agent: it goes on in a new worker"),
        Some(News::NewDay { .. }) => t!("Note to the agent: the date has changed"),
        Some(News::Instructions { .. }) => t!("Note to the agent: instructions for the files that it works on"),
        Some(News::Mentioned { .. }) => t!("Sent along: what your message mentions"),
        Some(News::HookSaid { .. }) => t!("Note to the agent: a hook added this"),
        Some(News::HookObjected { .. }) => t!("Note to the agent: a hook keeps it at work"),
    };
    heading.into()
}

/// A provider's name. All but one are the names of companies or programs.
pub fn provider_name(provider: &Provider) -> &str {
    if &*provider.id == "openai-compatible" { t!("OpenAI-compatible server") } else { &provider.name }
}

/// A mode's name.
pub fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::Sandbox => t!("Sandbox"),
        Mode::Ask => t!("Ask"),
        Mode::Plan => t!("Plan"),
        Mode::ReadOnly => t!("Read-only"),
        Mode::Full => t!("Full access"),
    }
}

/// What a mode allows.
pub fn mode_meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::Sandbox => {
            t!("Agents change the workspace and run commands without asking. Your home folder is hidden, \
             and each new host asks first.")
        }
        Mode::Ask => t!("The same sandbox, and every write and every command asks first."),
        Mode::Plan => {
            t!("Agents only read until you approve or edit their plan. Running commands and apps are stopped.")
        }
        Mode::ReadOnly => {
            t!("The same sandbox, and no agent can change the workspace. Running commands and apps are stopped.")
        }
        Mode::Full => t!("No sandbox and no approvals. Agents can do whatever you can."),
    }
}
