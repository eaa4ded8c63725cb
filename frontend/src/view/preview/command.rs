//! The preview of a command: a terminal, and the files that it changed.

use super::changed::ChangeList;
use super::gaps::GapList;
use super::listing::TerminalOutput;
use crate::model::changes::StepChange;
use crate::model::{Status, terminal};
use crate::store::{navigation, processes, use_store};
use crate::view::widgets::StatusIcon;
use crate::{plural, t};
use braid_shared::state::Call;
use braid_shared::{AgentId, CallId, Text, text};
use leptos::prelude::*;
use std::collections::HashSet;

/// How much of the end of a running command's output is drawn.
const LIVE_OUTPUT_BYTES: usize = 6 * 1024;

#[component]
pub fn CommandPreview(call: Call) -> impl IntoView {
    let id = call.id();
    let store = use_store();
    let status = store.call_status(id);
    let output = match (&call.process_ended, &call.result) {
        (Some(ended), _) => view! { <TerminalOutput output=ended.output.clone() /> }.into_any(),
        _ if store.ports(id).is_some() => view! { <ProcessLog id /> }.into_any(),
        (None, Some(result)) => view! { <TerminalOutput output=result.result.text() /> }.into_any(),
        (None, None) => view! { <LiveOutput id agent=call.agent /> }.into_any(),
    };
    view! {
        <div class="contents">
            <div class=if matches!(status, Status::Running | Status::Waiting) { "terminal growing" } else { "terminal" }>
                <p class="prompt" dir="auto">{call.argument("command").unwrap_or_default().to_owned()}</p>
                {output}
                <div class="label exit">
                    <StatusIcon status />
                    <span>{store.command_ending(id)}</span>
                </div>
            </div>
            <ChangedFiles id />
        </div>
    }
}

#[component]
fn LiveOutput(id: CallId, agent: AgentId) -> impl IntoView {
    let store = use_store();
    let html = move || {
        let draft = store.draft(agent)?;
        let (_, output) = draft.outputs.iter().find(|(call, _)| *call == id)?;
        Some(terminal::html(text::tail(output, LIVE_OUTPUT_BYTES)))
    };
    view! { <div class="output" inner_html=move || html().unwrap_or_default()></div> }
}

/// The end of what a background process has printed so far.
#[component]
fn ProcessLog(id: CallId) -> impl IntoView {
    let store = use_store();
    if store.is_read_only() {
        return view! { <p class="muted">{t!("It was still running, and its log was not exported.")}</p> }.into_any();
    }
    processes::read_log();
    let html = move || store.process_log(id).map(|log| terminal::html(&log)).unwrap_or_default();
    view! { <div class="output" inner_html=html></div> }.into_any()
}

/// What `bash_output` or `bash_stop` told its agent of a background process.
#[component]
pub fn ProcessReading(process: CallId, output: Text) -> impl IntoView {
    let started = use_store().call(process)?;
    Some(view! {
        <div class="contents">
            <div class="terminal">
                <p class="prompt" dir="auto">{started.argument("command").unwrap_or_default().to_owned()}</p>
                <TerminalOutput output />
            </div>
            <div class="wrote">
                <a class="view" href=navigation::link(started.agent, started.step)>{t!("Open the step that started it →")}</a>
            </div>
        </div>
    })
}

/// The files that a command wrote, the guesses apart, and where else it wrote.
#[component]
fn ChangedFiles(id: CallId) -> impl IntoView {
    let entries = use_store().changes_of(id);
    let changes = |guessed: bool| -> Vec<StepChange> {
        let changes = entries.iter().filter(|entry| entry.guessed == guessed).flat_map(|entry| &entry.files.changes);
        changes.map(|change| StepChange { change: change.clone(), call: None }).collect()
    };
    let (known, guesses) = (changes(false), changes(true));
    let count = known.iter().chain(&guesses).map(|step| &step.change.path).collect::<HashSet<_>>().len();
    let doubt = t!("A guess: these changed while the command ran, and someone else may have written them.");
    let gaps = entries.iter().flat_map(|entry| entry.files.gaps.clone()).collect();
    view! {
        <div class="wrote">
            {(count > 0).then(|| view! { <p class="name">{plural!(count, "{count} file changed", "{count} files changed")}</p> })}
            <div class="step-changes"><ChangeList changes=known /></div>
            {(!guesses.is_empty()).then(|| view! { <p class="meta">{doubt}</p> })}
            <div class="step-changes"><ChangeList changes=guesses /></div>
            <GapList title=t!("An undo would not restore:") gaps />
        </div>
    }
}
