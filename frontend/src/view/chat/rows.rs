//! Each kind of row in the transcript.

use super::{fan_out, rewind, steps};
use crate::model::{Status, chat::Content, format};
use crate::store::{self, Dialog, Topic, commands};
use crate::view::preview::prose;
use crate::view::reactive::{live, when};
use crate::view::widgets::{
    self, banner, button, expander, file_chip, folded, group, icon, maybe, opener, paragraph, span,
};
use braid_shared::event::TodoStatus;
use braid_shared::state::{Entry, Input, SessionStatus, Source};
use braid_shared::{CallId, Outcome, Text};
use leptos::prelude::*;

/// The headings that the user folded or unfolded against their default.
pub type Toggled = ArcRwSignal<Vec<usize>>;

/// One row.
pub fn row(at: usize, toggled: &Toggled) -> Option<AnyView> {
    let session = store::session(&[]);
    let (row, toggled) = (session.chat.rows.get(at)?, toggled.clone());
    let under = row.group;
    match &row.content {
        Content::Heading(_) => Some(heading(at, toggled)),
        Content::Entry(index) => entry(at, *index, toggled),
        Content::Tasks(_) => Some(fan_out::cards(at)),
        Content::Calls(_) => Some(when(
            move || under.is_none_or(|heading| is_open(heading, &toggled)),
            move || steps::list(move |read| calls_of(at, read)),
        )),
    }
}

/// Hands `read` the calls in a row.
pub fn calls_of(at: usize, read: &mut dyn FnMut(&[CallId])) {
    if let Some(Content::Calls(ids) | Content::Tasks(ids)) =
        store::session(&[Topic::Row(at)]).chat.rows.get(at).map(|row| &row.content)
    {
        read(ids);
    }
}

/// A finished todo folds its steps away. Words and cards always show.
fn is_open(heading: usize, toggled: &Toggled) -> bool {
    let session = store::session(&[Topic::Row(heading)]);
    session.chat.group(heading).is_some_and(|it| it.todo.status == TodoStatus::Completed)
        == toggled.read().contains(&heading)
}

/// The status that stands for a todo's, in a session that may or may not be at work on it.
pub fn todo_status(todo: TodoStatus, at_work: bool) -> Status {
    match todo {
        TodoStatus::Completed => Status::Done,
        TodoStatus::InProgress if at_work => Status::Running,
        TodoStatus::InProgress => Status::Paused,
        TodoStatus::Pending => Status::Queued,
    }
}

fn heading(at: usize, toggled: Toggled) -> AnyView {
    let label = live(move || {
        let session = store::session(&[Topic::Row(at), Topic::Session]);
        let it = session.chat.group(at)?;
        let at_work = session.chat.current == Some(at) && session.state.status() == SessionStatus::Running;
        let count = |count, noun| if count > 0 { format::plural(count, noun) } else { String::new() };
        let counts = format::join(&[count(it.steps, "step"), count(it.sub_agents, "sub-agent")]);
        let status = todo_status(it.todo.status, at_work);
        Some(vec![icon(status), span("name", &it.todo.content), span("meta", &counts)].into_any())
    });
    let changed = toggled.clone();
    let toggle = move || {
        let mut rows = changed.write();
        match rows.iter().position(|row| *row == at) {
            Some(place) => _ = rows.swap_remove(place),
            None => rows.push(at),
        }
    };
    expander("todo-head", vec![label], move || is_open(at, &toggled), toggle)
}

/// Text behind a label.
pub fn aside(label: &str, text: &Text) -> AnyView {
    let text = text.clone();
    folded(label, move || prose::markdown(text.clone(), Text::default()))
}

/// The main agent's entry `index`, in the row `at`.
fn entry(at: usize, index: usize, toggled: Toggled) -> Option<AnyView> {
    let session = store::session(&[]);
    Some(match session.state.main.entries.get(index)? {
        Entry::Input(input) => match input.source {
            Source::User => user_message(input, Some(index)),
            Source::Report(id) => paragraph(
                "marker",
                &format!("Received the report of {}", widgets::agent_name(braid_shared::AgentId::Task(id))),
            ),
            Source::Notice | Source::Brief => aside("Note to the agent", &input.text),
        },
        Entry::Reply(reply) => {
            let message = &reply.message;
            let parts = vec![
                maybe((!message.reasoning.is_empty()).then(|| aside("Reasoning", &message.reasoning))),
                prose::markdown(message.text.clone(), Text::default()),
                maybe(message.incomplete.then(|| span("meta", "Cut short"))),
            ];
            group("reply", parts)
        }
        Entry::Compacted(compacted) => group(
            "marker",
            vec![aside("Context compacted: the model sees a summary of what is above", &compacted.summary)],
        ),
        Entry::Halted(Outcome::Failed, reason) => {
            banner("banner error", &reason.as_ref().map(crate::model::words::reason).unwrap_or_default(), Vec::new())
        }
        Entry::Halted(Outcome::Paused, reason) => {
            banner("banner warning", &crate::model::words::paused(reason.as_ref()?), Vec::new())
        }
        Entry::Halted(..) => paragraph("marker", "Stopped"),
        Entry::Rewound(rewind) => rewind::marker(at, rewind, toggled),
        Entry::Retry(_) => return None,
    })
}

/// Something that the user wrote. It has an `entry` once the agent has read it, and is queued until then.
pub fn user_message(input: &Input, entry: Option<usize>) -> AnyView {
    let chips = input.attachments.iter().map(|file| file_chip(&file.name, widgets::version_of(file))).collect();
    let bubble = group("bubble", vec![paragraph("plain", &input.text), group("chips", chips)]);
    let (seq, text) = (input.seq, input.text.clone());
    let actions = live(move || Some(group("actions", message_actions(seq, &text, entry))));
    group("user", vec![bubble, actions])
}

fn message_actions(seq: u64, text: &Text, entry: Option<usize>) -> Vec<AnyView> {
    let mut actions = Vec::new();
    if entry.is_none() {
        actions.push(span("meta", "Queued"));
    }
    if store::read_only() {
        return actions;
    }
    if entry.is_some() {
        let text = text.clone();
        actions.push(button("quiet", "Fork from here", move || commands::fork(seq, text.clone())));
    }
    // This agrees with `State::can_rewind_to`, which would go through the session for every message.
    if entry.is_none_or(|entry| store::session(&[Topic::Rewinds]).chat.is_in_force(entry)) {
        actions.extend(entry.map(|_| opener("quiet", "Undo this turn", Dialog::UndoTurn(seq))));
        actions.push(opener("quiet", "Rewind to here", Dialog::Rewind(seq, text.clone())));
    }
    actions
}
