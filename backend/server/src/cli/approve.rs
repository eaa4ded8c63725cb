//! Puts requests for approval, questions and plans to the person at the terminal.

use super::{progress::label, terminal::note};
use braid_engine::Session;
use braid_shared::event::{ApprovalRequested, Decision, Verdict};
use braid_shared::{Ask, Grant, State, Text, text::headline};
use rustix::termios::{QueueSelector, tcflush};
use serde_json::json;
use std::io::{self, IsTerminal};

const DECLINE: &str = "/skip";

/// Whether a person can see a question and answer it.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// A request, as the terminal shows it.
struct Prompt {
    request: ApprovalRequested,
    text: String,
    choices: String,
}

impl Prompt {
    fn oldest(state: &State) -> Option<Self> {
        // With nobody to ask, a batch settles its own question.
        let mut waiting = state.pending_approvals.iter().filter_map(|id| state.approval(*id));
        let approval = waiting.find(|asked| asked.request.ask != Some(Ask::Batch) || can_ask())?;
        let (agent, request) = (label(state, approval.agent), approval.request.clone());
        let choices = match request.ask {
            Some(Ask::Question) => question_choices(&request.options),
            Some(Ask::Plan) => format!(
                "y = approve and go on in {} mode, n [COMMENT] = keep planning, e TEXT = approve this plan instead",
                state.mode_after(&request).name()
            ),
            Some(Ask::Batch) => "y = go on, n [REASON] = stop here".into(),
            _ => choices(&request),
        };
        Some(Self { text: format!("\n{agent} {}:\n{}\n", request.reason, request.detail.trim_end()), choices, request })
    }

    fn read(&self, line: &str) -> Option<Decision> {
        match self.request.ask {
            Some(Ask::Question) => parse_answer(line, &self.request.options),
            Some(Ask::Plan) => parse_verdict_on_plan(line),
            Some(Ask::Batch) => parse_yes_or_no(line),
            _ => parse(line),
        }
    }
}

/// Settles every request that waits, oldest first. Other agents work on meanwhile.
pub async fn settle_pending(session: &Session, approves_batches: bool) -> anyhow::Result<()> {
    while let Some(prompt) = session.read(Prompt::oldest) {
        let goes_on = prompt.request.ask == Some(Ask::Batch) && approves_batches;
        let decision = if goes_on { Verdict::Approve.into() } else { ask(&prompt).await? };
        match session.decide(prompt.request.approval_id, decision).await {
            Err(braid_engine::Error::Invalid(why) | braid_engine::Error::Conflict(why)) => note(&why),
            decided => decided?,
        }
    }
    Ok(())
}

/// Options that are numbers themselves get none, or "2" could mean two of them.
fn numbered(options: &[Text]) -> &[Text] {
    if options.iter().any(|option| option.parse::<usize>().is_ok()) { &[] } else { options }
}

fn question_choices(options: &[Text]) -> String {
    let is_numbered = !numbered(options).is_empty();
    let line = |(number, option)| if is_numbered { format!("{number} = {option}\n") } else { format!("- {option}\n") };
    let listed: String = (1..).zip(options).map(line).collect();
    format!("{listed}Type your answer, or {DECLINE} to give none.")
}

/// The answers that a request takes, and what allowing it for longer would cover.
fn choices(request: &ApprovalRequested) -> String {
    let covered: Vec<String> = request.grants().map(|grant| describe(grant, &request.detail)).collect();
    let before_it_runs = if request.held { "" } else { ", r TEXT = respond, e JSON = edit" };
    format!(
        "y = approve once, n [REASON] = reject{before_it_runs}\na = allow for this session, p = for this project: {}",
        covered.join("; ")
    )
}

fn describe(grant: &Grant, detail: &str) -> String {
    let commands = |kind: &str| match kind == detail && kind != headline(kind, 60) {
        true => "this exact command".to_owned(),
        false => format!("`{kind}`"),
    };
    match grant {
        Grant::Command(kind) => format!("running {}", commands(kind)),
        Grant::UnsandboxedCommand(kind) => format!("running {} outside the sandbox", commands(kind)),
        Grant::Unsandboxed => "running any command outside the sandbox".into(),
        Grant::Tool(tool) => format!("every call of {tool}"),
        Grant::File(path) => format!("changing {path}"),
        Grant::Folder(path) => format!("reading {path}"),
        Grant::Host(host) => format!("connecting to {host}"),
        Grant::Mcp(server) => format!("the tools of the MCP server {server}"),
        Grant::Network => "all of the network".into(),
    }
}

async fn ask(prompt: &Prompt) -> anyhow::Result<Decision> {
    let why = if prompt.request.ask == Some(Ask::Question) { "answer" } else { "approve this" };
    let nobody = Decision { message: format!("Nobody is there to {why}.").into(), ..Verdict::Reject.into() };
    if !can_ask() {
        return Ok(nobody);
    }
    // What was typed before the question appeared is no answer to it.
    tcflush(io::stdin(), QueueSelector::IFlush)?;
    note(&prompt.text);
    loop {
        note(&prompt.choices);
        let Some(line) = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await? else { return Ok(nobody) };
        if let Some(decision) = prompt.read(line?.trim()) {
            return Ok(decision);
        }
    }
}

fn parse_answer(line: &str, options: &[Text]) -> Option<Decision> {
    let picked = line.parse::<usize>().ok().and_then(|number| numbered(options).get(number.checked_sub(1)?));
    match line {
        "" => None,
        DECLINE => Some(Verdict::Reject.into()),
        _ => Some(Decision { message: picked.cloned().unwrap_or_else(|| line.into()), ..Verdict::Respond.into() }),
    }
}

fn parse_verdict_on_plan(line: &str) -> Option<Decision> {
    match line.split_once(' ') {
        Some(("e" | "E", plan)) => {
            Some(Decision { parameters: Some(json!({ "plan": plan }).into()), ..Verdict::Edit.into() })
        }
        _ => parse_yes_or_no(line),
    }
}

fn parse_yes_or_no(line: &str) -> Option<Decision> {
    parse(line).filter(|answer| answer.decision == Verdict::Reject || *answer == Verdict::Approve.into())
}

fn parse(line: &str) -> Option<Decision> {
    let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
    Some(match (word.to_lowercase().as_str(), rest.trim()) {
        ("y" | "yes", "") => Verdict::Approve.into(),
        ("a", "") => Decision { for_session: true, ..Verdict::Approve.into() },
        ("p", "") => Decision { for_project: true, ..Verdict::Approve.into() },
        ("n" | "no", reason) => Decision { message: reason.into(), ..Verdict::Reject.into() },
        ("r", text) if !text.is_empty() => Decision { message: text.into(), ..Verdict::Respond.into() },
        ("e", json) => Decision { parameters: Some(serde_json::from_str(json).ok()?), ..Verdict::Edit.into() },
        _ => return None,
    })
}

#[test]
fn a_number_picks_an_option_unless_the_options_are_numbers() {
    let answer = |line, options: [&str; 2]| parse_answer(line, &options.map(Text::from)).map(|it| it.message);
    assert_eq!(answer("2", ["Red", "Blue"]), Some("Blue".into()));
    assert_eq!(answer("3", ["Red", "Blue"]), Some("3".into()));
    assert_eq!(answer("2", ["2", "4"]), Some("2".into()));
    assert_eq!(answer("", ["Red", "Blue"]), None);
}
