//! The commands that the page carries out itself. One of the project's with the same name takes their place.

use super::{outbox, put_back, send_draft};
use crate::model::unsent::Unsent;
use crate::store::{Dialog, attempts, navigation, open_dialog, options, page, report_error};
use crate::t;
use braid_shared::Mode;
use braid_shared::api::{Completion, CompletionKind, SessionOptions};

/// A command of the page's own.
pub struct BuiltIn {
    name: &'static str,
    description: fn() -> &'static str,
    action: Action,
}

enum Action {
    /// It takes the rest of the message.
    WithText(fn(&str)),
    /// It takes none, so the rest stays in the box.
    Plain(fn()),
}

const ALL: &[BuiltIn] = &[
    BuiltIn {
        name: "attempts",
        description: || t!("Run one brief several times, and keep the best"),
        action: Action::WithText(attempts::ask),
    },
    BuiltIn {
        name: "compact",
        description: || t!("Summarise the conversation to make room. Add what to keep."),
        action: Action::WithText(compact),
    },
    BuiltIn {
        name: "model",
        description: || t!("Choose the model, the effort and the budget"),
        action: Action::Plain(|| open_dialog(Dialog::Options)),
    },
    BuiltIn { name: "new", description: || t!("Start a new session"), action: Action::Plain(new_session) },
    BuiltIn { name: "clear", description: || t!("Start a new session"), action: Action::Plain(new_session) },
    BuiltIn { name: "plan", description: || t!("Plan before changing anything"), action: Action::WithText(plan) },
];

fn new_session() {
    navigation::go(&navigation::session_link(None));
}

fn plan(message: &str) {
    options::change(SessionOptions { mode: Some(Mode::Plan), ..SessionOptions::default() }, "/plan");
    if !message.is_empty() {
        put_back(Unsent { text: message.into(), ..Unsent::default() });
        send_draft();
    }
}

fn compact(focus: &str) {
    if page().open.is_some() {
        return outbox::compact(focus);
    }
    put_back(Unsent { text: focus.into(), ..Unsent::default() });
    report_error(t!("There is no conversation to compact yet."));
}

impl BuiltIn {
    /// Carries it out, with what followed its name.
    pub fn run(&self, rest: &str) {
        match self.action {
            Action::WithText(act) => act(rest),
            Action::Plain(act) => {
                act();
                if !rest.is_empty() {
                    put_back(Unsent { text: rest.into(), ..Unsent::default() });
                }
            }
        }
    }
}

fn is_projects(name: &str) -> bool {
    let page = page();
    let mut projects = page.setup.iter().flat_map(|setup| setup.commands.iter().chain(&setup.skills));
    projects.any(|found| found.error.is_none() && found.name == name)
}

fn available() -> impl Iterator<Item = &'static BuiltIn> {
    ALL.iter().filter(|command| !is_projects(command.name))
}

fn name_and_rest(message: &str) -> Option<(&str, &str)> {
    let typed = message.trim().strip_prefix('/')?;
    Some(typed.split_once(char::is_whitespace).unwrap_or((typed, "")))
}

/// The command that a message names, and the rest of that message.
pub fn named_in(message: &str) -> Option<(&'static BuiltIn, &str)> {
    let (name, rest) = name_and_rest(message)?;
    Some((available().find(|command| command.name == name)?, rest.trim()))
}

/// Whether a message names one of these commands, or one of the project's.
pub fn is_any_command(message: &str) -> bool {
    named_in(message).is_some() || name_and_rest(message).is_some_and(|(name, _)| is_projects(name))
}

/// Those that a word such as `/co` may be meant to be.
pub fn completions(word: &str) -> Vec<Completion> {
    let completion = |command: &BuiltIn| Completion {
        kind: CompletionKind::Command,
        name: command.name.into(),
        text: format!("/{}", command.name).into(),
        description: (command.description)().into(),
    };
    available().map(completion).filter(|completion| completion.text.starts_with(word)).collect()
}
