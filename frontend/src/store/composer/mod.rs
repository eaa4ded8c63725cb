//! The message being written: its text, its attachments, and sending it. What fails to go comes back to the box.

pub mod answer;
mod built_in;
mod drafts;
mod migration;
pub mod outbox;
pub mod sent;
pub mod suggestions;

use super::{Dialog, Topic, dismiss_feedback, edit, open_dialog, options, page, report_error, settings};
use crate::model::format;
use crate::model::unsent::{AttachedFile, Unsent};
use crate::net::{browser, draft_files};
use crate::t;
use braid_shared::SessionId;
use braid_shared::api::{DEMO_MODEL, MAX_MESSAGE_BYTES, MAX_UPLOAD_BYTES, SessionOptions};
use web_sys::FileList;

/// The message being written, and those on their way.
#[derive(Default)]
pub struct Composer {
    /// What the box holds.
    pub draft: Unsent,
    /// How many more drafts the session has, from other tabs.
    pub other_drafts: usize,
    /// What is on its way, oldest first.
    pub outbox: Vec<outbox::Outgoing>,
    /// What the word at the caret may be meant to be.
    pub suggestions: suggestions::Suggestions,
    /// The session that the draft is for.
    session: Option<SessionId>,
    origin: Origin,
    /// Which earlier message the box shows unchanged, counted from the newest.
    recalled: Option<usize>,
    /// Where the box is to put its caret when it next takes the text.
    caret: Option<usize>,
}

/// Whose the draft in the box is. Tabs never write over each other's, because each changes one under an id of its own.
#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    /// Another tab wrote it.
    #[default]
    Borrowed,
    /// This tab wrote it earlier. Another may have borrowed it since.
    Restored,
    /// This tab has changed it since it opened the session.
    Edited,
}

/// Takes up the draft of the session that was just opened: this tab's own, or else the latest.
pub(super) fn restore() {
    keep_draft();
    outbox::resume();
    options::restore();
    let session = page().open.clone();
    browser::spawn(migration::adopt_draft(session.clone()));
    let mut kept = drafts::waiting(session.as_ref());
    let own_id = drafts::own_id(session.as_ref());
    let (draft, origin) = match kept.iter().position(|draft| draft.id == own_id) {
        Some(at) => (kept.remove(at), Origin::Restored),
        None => (kept.pop().unwrap_or_default(), Origin::Borrowed),
    };
    let composer = &mut edit(&[Topic::Composer]).composer;
    let outbox = std::mem::take(&mut composer.outbox);
    *composer = Composer { draft, other_drafts: kept.len(), outbox, session, origin, ..Composer::default() };
}

/// Stores this tab's draft once more as the user leaves it, since another tab may have taken it over.
pub(super) fn keep_draft() {
    let composer = &page().composer;
    if composer.origin != Origin::Borrowed {
        drafts::keep(composer.session.as_ref(), &composer.draft);
    }
}

/// Forgets the drafts of a session that is gone.
pub(super) fn discard(session: Option<&SessionId>) {
    drafts::forget_all(session);
}

fn change_draft<T>(topics: &[Topic], change: impl FnOnce(&mut Unsent) -> T) -> T {
    let Composer { draft, session, origin, recalled, .. } = &mut edit(topics).composer;
    let result = change(draft);
    if std::mem::replace(origin, Origin::Edited) != Origin::Edited {
        drafts::forget(session.as_ref(), &std::mem::replace(&mut draft.id, browser::unique_name()));
        drafts::set_own_id(session.as_ref(), &draft.id);
    }
    drafts::keep(session.as_ref(), draft);
    *recalled = None;
    result
}

/// Keeps what the user typed, with the caret where it is. The box has it already, so it is not redrawn.
pub fn type_text(text: String, caret: usize) {
    // Whether a draft is an answer depends on whether it has words, and on whether those are a command.
    let kind = |text: &str| (text.trim().is_empty(), built_in::is_any_command(text));
    let is_same_kind = kind(&page().composer.draft.text) == kind(&text);
    set_text(if is_same_kind { &[] } else { &[Topic::Composer] }, text);
    suggestions::look_at(caret);
}

fn set_text(topics: &[Topic], text: String) {
    let answerable = answer::answerable().map(|(id, _)| id);
    change_draft(topics, |draft| {
        if draft.text.trim().is_empty() {
            draft.answers = answerable;
        }
        draft.text = text;
    });
}

fn replace_text(text: String) {
    suggestions::dismiss();
    set_text(&[Topic::Composer], text);
}

/// Where the caret belongs in the text that the store has just changed, if not at its end.
pub fn take_caret() -> Option<usize> {
    edit(&[]).composer.caret.take()
}

/// Puts a message into the box, before whatever is there.
pub(super) fn put_back(message: Unsent) {
    let session = page().open.clone();
    put_back_in(session.as_ref(), message);
}

/// The same for a session that the user may have left.
fn put_back_in(session: Option<&SessionId>, message: Unsent) {
    let id = message.id.clone();
    if page().composer.session.as_ref() == session {
        suggestions::dismiss();
        change_draft(&[Topic::Composer], |draft| draft.prepend(message));
        drafts::forget(session, &id);
        return;
    }
    let own_id = drafts::own_id(session);
    let own = drafts::waiting(session).into_iter().find(|draft| draft.id == own_id);
    let mut draft = own.unwrap_or_else(|| Unsent { id: browser::unique_name(), ..Unsent::default() });
    draft.prepend(message);
    drafts::keep(session, &draft);
    drafts::set_own_id(session, &draft.id);
    drafts::forget(session, &id);
}

/// Brings the drafts that other tabs left for this session into the box.
pub fn gather_drafts() {
    let (session, shown) = (page().open.clone(), page().composer.draft.id.clone());
    drafts::waiting(session.as_ref()).into_iter().rev().filter(|draft| draft.id != shown).for_each(put_back);
    edit(&[Topic::Composer]).composer.other_drafts = 0;
}

/// Attaches files, and refuses any that is too large or cannot be read.
pub fn attach(files: &FileList) {
    for file in (0..files.length()).filter_map(|at| files.get(at)) {
        let (id, name, size) = (browser::unique_name(), file.name(), file.size() as u64);
        if size > MAX_UPLOAD_BYTES {
            let limit = MAX_UPLOAD_BYTES >> 20;
            report_error(t!("{name} is over the limit of {limit} MiB. Put it in the workspace instead.", name, limit));
            continue;
        }
        draft_files::save(&id, file);
        let attached = AttachedFile { id: id.clone(), name: name.as_str().into(), size, uploaded: None };
        change_draft(&[Topic::Composer], |draft| draft.files.push(attached));
        browser::spawn(async move {
            if draft_files::load(&id).await.is_none() && page().composer.draft.files.iter().any(|file| file.id == id) {
                detach(&id);
                report_error(t!("{name} is a folder, or cannot be read. Attach the files themselves.", name));
            }
        });
    }
}

/// Removes an attachment.
pub fn detach(id: &str) {
    change_draft(&[Topic::Composer], |draft| draft.files.retain(|file| file.id != id));
    drafts::release_file(page().open.as_ref(), id);
}

/// Sends the message, creating its session if need be, or carries out the built-in command that it names.
pub fn send() {
    let draft = page().composer.draft.clone();
    if draft.text.trim().is_empty() && draft.files.is_empty() {
        return;
    }
    dismiss_feedback();
    if draft.text.len() > MAX_MESSAGE_BYTES {
        let size = format::bytes(MAX_MESSAGE_BYTES as u64);
        report_error(t!("A message can have {size} of text. Attach this one as a file.", size));
    } else if let Some((command, rest)) = built_in::named_in(&draft.text) {
        drafts::announce_sent(&draft);
        replace_text(String::new());
        command.run(rest);
    } else {
        send_draft();
    }
}

fn send_draft() {
    if page().open.is_none() && settings().model.is_empty() {
        return open_dialog(Dialog::Provider);
    }
    let draft = page().composer.draft.clone();
    drafts::announce_sent(&draft);
    clear();
    if let Some((id, verdict)) = answer::answered_by(&draft) {
        outbox::answer(draft, id, verdict);
        answer::rescue_fields(id);
    } else {
        let options = page().options.clone();
        outbox::send(draft, options);
    }
}

fn clear() {
    replace_text(String::new());
    change_draft(&[Topic::Composer], |draft| draft.files.clear());
}

/// Empties the box whenever another tab sends just what it holds.
pub fn listen() {
    browser::listen(&browser::window(), "storage", |event| {
        if drafts::sent_in(&event).is_some_and(|sent| sent == page().composer.draft) {
            clear();
        }
    });
}

/// Opens a new session, and takes the draft along.
pub(super) fn move_to_new_session() {
    let draft = Unsent { answers: None, ..page().composer.draft.clone() };
    clear();
    super::navigation::go(&super::navigation::session_link(None));
    put_back(draft);
}

/// Starts the scripted demo in a session of its own.
pub fn run_demo() {
    let text = page().setup.as_ref().map(|setup| setup.demo_prompt.to_string()).unwrap_or_default();
    let options = SessionOptions { model: Some(DEMO_MODEL.into()), ..SessionOptions::default() };
    if !outbox::is_creating_session() {
        outbox::send(Unsent { text, ..Unsent::default() }, options);
    }
}

/// Takes whatever the user has written since into a session that was just created.
fn move_draft_to(id: &SessionId) {
    let Composer { draft, session, origin, .. } = &mut edit(&[]).composer;
    if *origin != Origin::Borrowed {
        drafts::forget(None, &draft.id);
        drafts::set_own_id(Some(id), &draft.id);
        *session = Some(id.clone());
    }
}
