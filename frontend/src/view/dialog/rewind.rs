//! Undoing and redoing a sub-agent's changes, and rewinding the main agent, each after a preview.

use super::review::{ChangePreview, OncePreviewed, ProcessWarning};
use crate::model::words;
use crate::store::review::{self, Proposal};
use crate::store::{commands, use_store};
use crate::t;
use crate::view::form::Form;
use crate::view::reactive::{Keyed, Show, local_signal};
use crate::view::widgets::{Banner, Button, Choice, Tone};
use braid_shared::api::Rewind;
use braid_shared::state::RewindEntry;
use braid_shared::{CallId, Mode};
use leptos::prelude::*;
use std::sync::Arc;

/// What "Rewind to here" takes back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    Both,
    Conversation,
    Files,
}

#[component]
pub fn UndoForm(task: CallId) -> impl IntoView {
    let explanation = t!("This takes back what the sub-agent did to files. Edits by you or by other agents stay.");
    view! { <ProposalForm proposal=Proposal::Undo(task) explanation submit_label=t!("Undo") /> }
}

#[component]
pub fn RedoForm(task: CallId) -> impl IntoView {
    let explanation = t!("This brings back what the undo took away. Edits by you or by other agents stay.");
    view! { <ProposalForm proposal=Proposal::Redo(task) explanation submit_label=t!("Redo") /> }
}

/// Going back to just before one of the user's messages.
#[component]
pub fn RewindForm(before_seq: u64) -> impl IntoView {
    let scope = local_signal(Scope::Both);
    let choice = move |label: &'static str, value: Scope| {
        view! { <Choice pressed=move || scope.get() == value on_click=move || scope.set(value)>{label}</Choice> }
    };
    let form = move |scope: Scope| {
        let rewind = Rewind {
            conversation: scope != Scope::Files,
            files: scope != Scope::Conversation,
            ..Rewind::new(before_seq)
        };
        let explanation = explain(&rewind);
        view! { <ProposalForm proposal=Proposal::Rewind(rewind, None) explanation submit_label=t!("Rewind") /> }
    };
    view! {
        <OnceStopped>
            <div class="segments scopes">
                {choice(t!("Conversation and files"), Scope::Both)}
                {choice(t!("Conversation only"), Scope::Conversation)}
                {choice(t!("Files only"), Scope::Files)}
            </div>
            <Keyed key=move || scope.get() children=form />
        </OnceStopped>
    }
}

fn explain(rewind: &Rewind) -> String {
    let conversation = if rewind.conversation {
        t!(
            "This message and all after it leave the main agent's context, and it returns to the message box with its attachments."
        )
    } else {
        t!("The conversation stays.")
    };
    let files = if rewind.files {
        t!("What agents, undos and rewinds have done to files since is taken back. Your own edits stay.")
    } else {
        t!("The files stay as they are.")
    };
    t!("{conversation} {files} Nothing is erased, and you can take the rewind back.", conversation, files)
}

/// Taking back what the turn that began with one message did to files.
#[component]
pub fn UndoTurnForm(before_seq: u64) -> impl IntoView {
    let rewind = Rewind { conversation: false, files: true, turn_only: true, ..Rewind::new(before_seq) };
    let proposal = Proposal::Rewind(rewind, None);
    let explanation = t!(
        "This takes back what this turn did to files. The conversation, other turns' changes and your own edits stay."
    );
    view! {
        <OnceStopped>
            <ProposalForm proposal=proposal.clone() explanation submit_label=t!("Undo") />
        </OnceStopped>
    }
}

/// Taking back an earlier rewind.
#[component]
pub fn TakeBackForm(earlier: Arc<RewindEntry>) -> impl IntoView {
    let conversation = earlier.back_to.is_some();
    let files = earlier.changes.is_some();
    let rewind = Rewind { conversation, files, turn_only: !conversation, ..Rewind::new(earlier.seq) };
    let proposal = Proposal::Rewind(rewind, None);
    let explanation = match (conversation, files) {
        (true, true) => {
            t!("The conversation and the files return to where they were before that rewind. \
             What was said, and what agents did to files, since then is taken back. Your own edits stay.")
        }
        (true, false) => {
            t!(
                "The conversation returns to where it was before that rewind, and what was said since then is taken back. \
             The files stay as they are."
            )
        }
        (false, _) => t!("This takes back what that rewind did to files. The conversation and later edits stay."),
    };
    view! {
        <OnceStopped>
            <ProposalForm proposal=proposal.clone() explanation submit_label=t!("Take it back") />
        </OnceStopped>
    }
}

/// Its children while no agent has unfinished work. Until then the server refuses a rewind, so this offers Stop.
#[component]
pub fn OnceStopped(children: ChildrenFn) -> impl IntoView {
    let store = use_store();
    let offer_stop = || {
        view! {
            <Banner tone=Tone::Warning message=t!("Agents have unfinished work. Stop them first.")>
                <Button class="primary" on_click=commands::stop_all_from_dialog>{t!("Stop all")}</Button>
            </Banner>
        }
    };
    view! { <Show when=move || !store.has_unfinished_work() fallback=offer_stop>{children()}</Show> }
}

/// Says so if taking the conversation back to before a message or a rewind changes the mode.
#[component]
pub fn ModeNote(before_seq: u64) -> impl IntoView {
    let store = use_store();
    let note = |mode: Mode| match mode {
        Mode::Plan => t!("This takes back your approval of a plan, so the mode returns to Plan.").into(),
        mode => t!("The mode returns to {mode}.", mode = words::mode_name(mode)),
    };
    move || store.mode_after_rewind(before_seq).map(|mode| view! { <p>{note(mode)}</p> })
}

/// What a proposal does, its preview, and the button that applies it.
#[component]
fn ProposalForm(proposal: Proposal, #[prop(into)] explanation: String, submit_label: &'static str) -> impl IntoView {
    let store = use_store();
    let (conversation_from, takes_files) = match &proposal {
        Proposal::Rewind(rewind, _) => (rewind.conversation.then_some(rewind.before_seq), rewind.files),
        _ => (None, true),
    };
    let takes_conversation = conversation_from.is_some();
    let is_redo = matches!(proposal, Proposal::Redo(_));
    let previewed = proposal.clone();
    Effect::new(move || review::preview(previewed.clone()));
    // Taking back the conversation is worth doing even if no file would change.
    let ready = move || if takes_conversation { store.review().is_clear() } else { store.review().has_effect() };
    view! {
        <Form submit_label ready on_submit=move || review::apply(proposal.clone())>
            <p class="muted">{explanation}</p>
            {conversation_from.map(|before_seq| view! { <ModeNote before_seq /> })}
            {(!is_redo).then(ProcessWarning)}
            <OncePreviewed>{takes_files.then(ChangePreview)}</OncePreviewed>
        </Form>
    }
}
