//! Undoing and redoing a sub-agent's changes, and rewinding the main agent, each after a preview.

use super::form::guarded_form;
use super::review::{ChangePreview, has_effect, is_clear, once_previewed};
use crate::store::review::{self, Proposal};
use crate::store::{self, Topic, commands};
use crate::view::reactive::{Local, Render, effect, switch};
use crate::view::widgets::{banner, button, choice, group, paragraph, span};
use braid_shared::api::Rewind;
use braid_shared::state::RewindEntry;
use braid_shared::{CallId, Text};
use leptos::prelude::*;

const OTHERS_STAY: &str = "Edits by you or by other agents stay.";

/// What "Rewind to here" can take back: its name, and whether that includes the conversation and the files.
const SCOPES: [(&str, bool, bool); 3] =
    [("Conversation and files", true, true), ("Conversation only", true, false), ("Files only", false, true)];

/// Undoing a sub-agent's changes.
pub fn undo(id: CallId) -> Vec<AnyView> {
    let explanation = ["This takes back what the sub-agent did to files. ", OTHERS_STAY].concat();
    vec![proposal_form(Proposal::Undo(id), &explanation, "Undo")]
}

/// Bringing them back.
pub fn redo(id: CallId) -> Vec<AnyView> {
    let explanation = ["This brings back what the undo took away. ", OTHERS_STAY].concat();
    vec![proposal_form(Proposal::Redo(id), &explanation, "Redo")]
}

/// Going back to just before one of the user's messages, which says `text`.
pub fn rewind(before_seq: u64, text: Text) -> Vec<AnyView> {
    vec![once_at_rest(move || {
        let (scope, text) = (Local::new(0), text.clone());
        let choices = SCOPES.iter().enumerate().map(|(index, (label, ..))| {
            choice(span("", label), move || scope.get() == index, move || scope.set(index))
        });
        let form = switch(
            move || Some(SCOPES[scope.get()]),
            move |(_, conversation, files)| {
                let rewind = Rewind { conversation, files, ..Rewind::new(before_seq) };
                let explanation = explain(&rewind);
                Some(proposal_form(Proposal::Rewind(rewind, text.clone()), &explanation, "Rewind"))
            },
        );
        group("contents", vec![group("segments scopes", choices.collect()), form])
    })]
}

fn explain(rewind: &Rewind) -> String {
    let conversation = if rewind.conversation {
        "This message and all after it leave the main agent's context, and its text returns to the message box."
    } else {
        "The conversation stays."
    };
    let files = if rewind.files {
        "What agents, undos and rewinds have done to files since is taken back. Your own edits stay."
    } else {
        "The files stay as they are."
    };
    format!("{conversation} {files} Nothing is erased, and you can take the rewind back.")
}

/// Taking back what the turn that began with one message did to files.
pub fn undo_turn(before_seq: u64) -> Vec<AnyView> {
    let rewind = Rewind { conversation: false, files: true, turn_only: true, ..Rewind::new(before_seq) };
    let explanation =
        "This takes back what this turn did to files. The conversation, other turns' changes and your own edits stay.";
    vec![once_at_rest(move || proposal_form(Proposal::Rewind(rewind.clone(), Text::default()), explanation, "Undo"))]
}

/// Taking back an earlier rewind.
pub fn take_back(earlier: &RewindEntry) -> Vec<AnyView> {
    let (conversation, files) = (earlier.back_to.is_some(), earlier.changes.is_some());
    let rewind = Rewind { conversation, files, turn_only: !conversation, ..Rewind::new(earlier.seq) };
    let explanation = match (conversation, files) {
        (true, true) => {
            "The conversation and the files return to where they were before that rewind. \
             What was said, and what agents did to files, since then is taken back. Your own edits stay."
        }
        (true, false) => {
            "The conversation returns to where it was before that rewind, and what was said since then is taken back. \
             The files stay as they are."
        }
        (false, _) => "This takes back what that rewind did to files. The conversation and later edits stay.",
    };
    let form = move || proposal_form(Proposal::Rewind(rewind.clone(), Text::default()), explanation, "Take it back");
    vec![once_at_rest(form)]
}

/// `content` while no agent has unfinished work. Until then the server refuses a rewind, so this offers Stop.
fn once_at_rest(content: impl Render<AnyView>) -> AnyView {
    let is_busy = || Some(store::session(&[Topic::Session, Topic::Roster]).state.has_unfinished_work());
    switch(is_busy, move |is_busy| {
        if !is_busy {
            return Some(content());
        }
        let stop = button("primary", "Stop all", commands::stop_and_stay);
        Some(banner("banner warning", "Agents have unfinished work. Stop them first.", vec![stop]))
    })
}

/// What a proposal does, its preview, and the button that applies it.
fn proposal_form(proposal: Proposal, explanation: &str, label: &'static str) -> AnyView {
    let (conversation, files) = match &proposal {
        Proposal::Rewind(rewind, _) => (rewind.conversation, rewind.files),
        _ => (false, true),
    };
    let asked = proposal.clone();
    effect(move || review::preview(asked.clone()));
    let preview = once_previewed(move || files.then(|| view! { <ChangePreview /> }).into_any());
    let can_apply = if conversation { is_clear } else { has_effect };
    guarded_form(vec![paragraph("muted", explanation), preview], label, can_apply, move || {
        review::apply(proposal.clone());
    })
}
