//! The preview of a command: a terminal, and the files that it changed.

use super::gaps::GapList;
use super::listing::TerminalOutput;
use crate::model::{Status, terminal};
use crate::store::use_store;
use crate::view::widgets::{FileChip, StatusIcon};
use braid_shared::state::Call;
use braid_shared::{AgentId, CallId, FileChange, text};
use leptos::prelude::*;

/// How much of the end of a running command's output is drawn.
const LIVE_OUTPUT_BYTES: usize = 6 * 1024;

const MAX_FILES: usize = 24;

#[component]
pub fn CommandPreview(call: Call) -> impl IntoView {
    let id = call.id();
    let status = use_store().call_status(id);
    let output = match &call.result {
        Some(result) => view! { <TerminalOutput output=result.result.clone() /> }.into_any(),
        None => view! { <LiveOutput id agent=call.agent /> }.into_any(),
    };
    let ending = match call.result.as_ref().and_then(|result| result.exit_code) {
        Some(code) => format!("exit {code}"),
        None => status.label().to_owned(),
    };
    view! {
        <div class="contents">
            <div class=if status == Status::Running { "terminal growing" } else { "terminal" }>
                <p class="prompt" dir="auto">{call.argument("command").unwrap_or_default().to_owned()}</p>
                {output}
                <div class="label exit">
                    <StatusIcon status />
                    <span>{ending}</span>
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

/// The files that a command wrote, the guesses apart, and where else it wrote.
#[component]
fn ChangedFiles(id: CallId) -> impl IntoView {
    let entries = use_store().changes_of(id);
    let chips = |guessed: bool| -> Vec<AnyView> {
        let changes = entries.iter().filter(|entry| entry.guessed == guessed).flat_map(|entry| &entry.files.changes);
        changes.take(MAX_FILES).map(chip).collect()
    };
    let guesses = chips(true);
    let doubt = "A guess: these changed while the command ran, and someone else may have written them.";
    let gaps = entries.iter().flat_map(|entry| entry.files.gaps.clone()).collect();
    view! {
        <div class="wrote">
            <div class="chips">{chips(false)}</div>
            {(!guesses.is_empty()).then(|| view! { <p class="meta">{doubt}</p> })}
            <div class="chips">{guesses}</div>
            <GapList title="An undo would not restore:" gaps />
        </div>
    }
}

fn chip(change: &FileChange) -> AnyView {
    match change.after.clone() {
        Some(version) => view! { <FileChip name=change.path.clone() version /> }.into_any(),
        None => view! { <span class="meta" dir="auto">{format!("{} deleted", change.path)}</span> }.into_any(),
    }
}
