//! The page's words for the codes in records. A record without a code shows the text that it came with.

use super::code;
use braid_shared::event::ApprovalRequested;
use braid_shared::state::Input;
use braid_shared::{Ask, BASH, Grant, Mode, News, Reason, Text, money};

const OUTSIDE: &str = " outside the sandbox";

/// The longest command that a button repeats.
const KIND_BYTES: usize = 32;

/// A kind of command with more words than `npm run build` is the exact text of a whole script.
const KIND_WORDS: usize = 3;

/// Why work failed or stands still. The page has buttons for the way on, so a budget's words only state the fact.
pub fn reason(reason: &Reason) -> String {
    match reason {
        Reason::TokenBudget { tokens } => format!("This run has used its budget of {tokens} tokens."),
        Reason::MoneyBudget { micro_usd } => format!("This run has used its budget of {}.", money::display(*micro_usd)),
        other => other.to_string(),
    }
}

/// That work has paused, and why.
pub fn paused(why: &Reason) -> String {
    format!("Paused. {}", reason(why))
}

/// What a request for approval asks for, as a question. `path` is the file that it would change, if any.
pub fn ask(request: &ApprovalRequested, path: &str) -> String {
    let mut question = gravest_ask(request, path);
    // Whatever else the answer allows can be seen in the command or the diff.
    for grant in &request.more_grants {
        if let Grant::Folder(folder) = grant {
            question += &format!(" It would also read {folder}, which is hidden from agents.");
        }
    }
    code::in_reading_order(&question)
}

fn gravest_ask(request: &ApprovalRequested, path: &str) -> String {
    match (request.ask, &request.grant) {
        (Some(Ask::ProtectedFile), _) => format!("Change {path}, which controls what can run?"),
        (Some(Ask::LeaveSandbox), _) => "Run this outside the sandbox?".into(),
        (Some(Ask::Network), _) => "Give this command the whole network?".into(),
        (Some(Ask::Write), _) => format!("Change {path}?"),
        (Some(Ask::Command), _) => "Run this command?".into(),
        (Some(Ask::Connect), Grant::Host(host)) => format!("Let this command connect to {host}?"),
        (Some(Ask::OpenFolder), Grant::Folder(folder)) => format!("Read {folder}, which is hidden from agents?"),
        (Some(Ask::Fetch), Grant::Host(host)) => format!("Fetch from {host}?"),
        (Some(Ask::Mcp), Grant::Mcp(server)) => format!("Use the MCP server {server}?"),
        (Some(Ask::Tool), Grant::Tool(tool)) => format!("Use {tool}?"),
        (Some(Ask::Connect | Ask::OpenFolder | Ask::Fetch | Ask::Mcp | Ask::Tool) | None, _) => {
            format!("{} {path}", request.reason).trim_end().into()
        }
    }
}

/// What a grant covers, in words that follow "Allow".
pub fn grant(grant: &Grant) -> String {
    let words = match grant {
        Grant::Tool(tool) if *tool == BASH => "any command in the sandbox".into(),
        Grant::Tool(tool) => format!("every call of {tool}"),
        Grant::Command(kind) => format!("“{kind}”"),
        Grant::UnsandboxedCommand(kind) => format!("“{kind}”{OUTSIDE}"),
        Grant::File(path) => format!("changes to {path}"),
        Grant::Folder(path) => format!("reading {path}"),
        Grant::Host(host) => format!("commands and fetches to reach {host}"),
        Grant::Mcp(server) => format!("every tool of the MCP server {server}"),
        Grant::Network => "commands to use the whole network".into(),
        Grant::Unsandboxed => format!("any command{OUTSIDE}"),
    };
    code::in_reading_order(&words)
}

/// All that allowing a request for the session or the project covers, in words that follow "Allow".
pub fn covered_by(request: &ApprovalRequested) -> String {
    let mut parts: Vec<String> = Vec::new();
    for covered in request.grants() {
        // The command stands above the button, where there is room for it.
        let is_long_script = |kind: &Text| kind.len() > KIND_BYTES && kind.split_whitespace().count() > KIND_WORDS;
        let words = match covered {
            Grant::Command(kind) if is_long_script(kind) => "exactly this command".into(),
            Grant::UnsandboxedCommand(kind) if is_long_script(kind) => format!("exactly this command{OUTSIDE}"),
            other => grant(other),
        };
        if let Some(earlier) = parts.last_mut().filter(|it| it.ends_with(OUTSIDE) && words.ends_with(OUTSIDE)) {
            earlier.truncate(earlier.len() - OUTSIDE.len());
        }
        parts.push(words);
    }
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

/// The heading of something that Braid told an agent. The text that the agent read stands under it.
pub fn notice(input: &Input) -> String {
    let subject = match input.news.as_deref() {
        None => return "Note to the agent".into(),
        Some(News::Undone { .. }) => "you undid a sub-agent's changes",
        Some(News::Redone { .. }) => "you restored a sub-agent's changes",
        Some(News::FilesTakenBack { .. }) => "you took back changes to files",
        Some(News::FilesLeft { .. }) => "changes to files were left in place",
        Some(News::RetryWithdrawn { .. }) => "a retry changed files but gave no result",
        Some(News::FilesOutdated { .. }) => "files have changed since its steps",
        Some(News::ProcessEnded { .. }) => "a background process has ended",
        Some(News::OutputLimit) => "its reply hit the output limit",
        Some(News::CutShort) => "its reply was stopped",
        Some(News::EmptyReply) => "its reply was empty",
        Some(News::MalformedCall { .. }) => "the provider refused its call",
        Some(News::ResultsCleared { .. }) => "old results were dropped to make room",
        Some(News::FellBack { from, to }) => return format!("Switched to {to}, because {from} is unavailable"),
        Some(News::Repeating) => "it keeps making the same call",
        Some(News::ModeChanged { .. }) => "the mode has changed",
        Some(News::NewDay { .. }) => "the date has changed",
        Some(News::Instructions { .. }) => "instructions for the files that it works on",
        Some(News::Mentioned { .. }) => return crate::t!("Sent along: what your message mentions").into(),
        Some(News::HookSaid { .. }) => "a hook added this",
        Some(News::HookObjected { .. }) => "a hook keeps it at work",
    };
    format!("Note to the agent: {subject}")
}

/// A mode's name.
pub fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::Sandbox => "Sandbox",
        Mode::Ask => "Ask",
        Mode::ReadOnly => "Read-only",
        Mode::Full => "Full access",
    }
}

/// What a mode allows.
pub fn mode_meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::Sandbox => {
            "Agents change the workspace and run commands without asking. Your home folder is hidden, \
             and each new host asks first."
        }
        Mode::Ask => "The same sandbox, and every write and every command asks first.",
        Mode::ReadOnly => "The same sandbox, and no agent can change the workspace.",
        Mode::Full => "No sandbox and no questions. Agents can do whatever you can.",
    }
}
