//! The message being written: its draft, its attachments, and sending it. What fails to go comes back to the box.

use super::{Dialog, Topic, edit, navigation, open_dialog, page, report_error, sessions, settings};
use crate::model::format;
use crate::net::api::{Failure, json, parse};
use crate::net::{browser, draft_files, stream_quota};
use braid_shared::SessionId;
use braid_shared::api::{Created, DEMO_MODEL, MAX_MESSAGE_BYTES, MAX_UPLOAD_BYTES, SendMessage, SessionOptions};
use gloo_net::http::Method;
use std::collections::VecDeque;
use web_sys::{File, FileList};

/// The message being written, and those on their way.
#[derive(Default)]
pub struct Composer {
    /// Its text.
    pub text: String,
    /// Its files, which are uploaded when it is sent.
    pub files: Vec<File>,
    /// The name of the file being uploaded.
    pub uploading: Option<String>,
    outbox: VecDeque<Outgoing>,
}

#[derive(Clone)]
struct Outgoing {
    session: Option<SessionId>,
    options: SessionOptions,
    text: String,
    files: Vec<File>,
}

fn draft_key(session: Option<&SessionId>) -> String {
    format!("draft {}", session.map_or("", SessionId::as_str))
}

/// Takes up the draft of the session that was just opened.
pub(super) fn restore() {
    let key = draft_key(page().open.as_ref());
    let generation = page().session_generation;
    let composer = &mut edit(&[Topic::Composer]).composer;
    composer.text = browser::stored(&key);
    composer.files.clear();
    browser::spawn(async move {
        let kept = draft_files::load(&key).await;
        if !kept.is_empty() && page().session_generation == generation {
            change_files(|files| files.extend(kept));
        }
    });
}

/// Forgets the draft of a session that is gone, or of the new one.
pub(super) fn discard(session: Option<&SessionId>) {
    browser::store(&draft_key(session), "");
    draft_files::save(&draft_key(session), &[]);
}

/// Changes the draft's attachments, and keeps them for after a reload.
fn change_files<T>(change: impl FnOnce(&mut Vec<File>) -> T) -> T {
    let mut page = edit(&[Topic::Composer]);
    let result = change(&mut page.composer.files);
    draft_files::save(&draft_key(page.open.as_ref()), &page.composer.files);
    result
}

/// Keeps what the user typed. The box has it already, so nothing is redrawn.
pub fn set_text(text: String) {
    browser::store(&draft_key(page().open.as_ref()), &text);
    edit(&[]).composer.text = text;
}

/// Puts text into the box, before whatever is there.
pub(super) fn prepend(text: &str) {
    let rest = std::mem::take(&mut edit(&[Topic::Composer]).composer.text);
    set_text(if rest.is_empty() { text.into() } else { format!("{text}\n{rest}") });
}

/// Attaches files, and refuses any that is too large.
pub fn attach(files: &FileList) {
    for file in (0..files.length()).filter_map(|at| files.get(at)) {
        if file.size() as u64 > MAX_UPLOAD_BYTES {
            let limit = MAX_UPLOAD_BYTES >> 20;
            report_error(format!("{} is over the limit of {limit} MiB. Put it in the workspace instead.", file.name()));
        } else {
            change_files(|files| files.push(file));
        }
    }
}

/// Removes an attachment.
pub fn detach(file: &File) {
    change_files(|files| files.retain(|attached| attached != file));
}

/// Sends the message, creating its session if need be.
pub fn send() {
    let text = page().composer.text.clone();
    if text.len() > MAX_MESSAGE_BYTES {
        let size = format::bytes(MAX_MESSAGE_BYTES as u64);
        return report_error(format!("A message can have {size} of text. Attach this one as a file."));
    }
    if text.trim().is_empty() && page().composer.files.is_empty() {
        return;
    }
    if page().open.is_none() && settings().model.is_empty() {
        return open_dialog(Dialog::Provider);
    }
    let files = change_files(std::mem::take);
    let message = Outgoing { session: page().open.clone(), options: page().options.clone(), text, files };
    set_text(String::new());
    enqueue(message);
}

/// Starts the scripted demo in a session of its own.
pub fn run_demo() {
    let text = page().setup.as_ref().map(|setup| setup.demo_prompt.to_string()).unwrap_or_default();
    let options = SessionOptions { model: Some(DEMO_MODEL.into()), ..SessionOptions::default() };
    if page().composer.outbox.is_empty() {
        enqueue(Outgoing { session: None, options, text, files: Vec::new() });
    }
}

/// Messages go one at a time, so that they arrive in the order in which they were written.
fn enqueue(message: Outgoing) {
    stream_quota::claim();
    edit(&[]).composer.outbox.push_back(message);
    if page().composer.outbox.len() > 1 {
        return;
    }
    browser::spawn(async {
        let first = || page().composer.outbox.front().cloned();
        while let Some(mut message) = first() {
            let sent = deliver(&mut message).await;
            edit(&[Topic::Composer]).composer.uploading = None;
            edit(&[]).composer.outbox.pop_front();
            if let Err(failure) = sent {
                return_to_draft(message);
                report_error(format!("The message was not sent. {failure}"));
            }
            sessions::refresh();
        }
    });
}

/// Keeps the words of messages whose files are still uploading as the page closes.
pub(super) fn abandon_uploads() {
    let uploading: Vec<_> =
        page().composer.outbox.iter().filter(|message| !message.files.is_empty()).cloned().collect();
    uploading.into_iter().for_each(return_to_draft);
}

fn return_to_draft(message: Outgoing) {
    if message.session == page().open {
        prepend(&message.text);
        change_files(|files| files.extend(message.files));
    } else {
        let key = draft_key(message.session.as_ref());
        browser::store(&key, [message.text, browser::stored(&key)].join("\n").trim_end());
        browser::spawn(
            async move { draft_files::save(&key, &[message.files, draft_files::load(&key).await].concat()) },
        );
    }
}

async fn deliver(message: &mut Outgoing) -> Result<(), Failure> {
    let api = page().api.clone();
    let id = match &message.session {
        Some(id) => id.clone(),
        None => {
            let Created { id, .. } = parse(&api.call(Method::POST, "sessions", &json(&message.options)).await?)?;
            message.session = Some(id.clone());
            open_created(&id);
            id
        }
    };
    let mut attachments = Vec::new();
    for file in &message.files {
        edit(&[Topic::Composer]).composer.uploading = Some(file.name());
        let path = format!("sessions/{id}/uploads?name={}", browser::encode(&file.name()));
        attachments.push(parse(&api.call(Method::POST, &path, file).await?)?);
    }
    let body = json(&SendMessage { text: message.text.as_str().into(), sub_agent_task_id: None, attachments });
    api.call(Method::POST, &format!("sessions/{id}/messages"), &body).await.map(drop)
}

/// Moves into a session that was just created, along with whatever the user has written since.
fn open_created(id: &SessionId) {
    let mut page = edit(&[]);
    for message in &mut page.composer.outbox {
        message.session.get_or_insert_with(|| id.clone());
    }
    page.options = SessionOptions::default();
    if page.open.is_none() {
        let files = std::mem::take(&mut page.composer.files);
        browser::store(&draft_key(Some(id)), &page.composer.text);
        discard(None);
        drop(page);
        navigation::go(&navigation::session_link(Some(id.clone())));
        change_files(|attached| *attached = files);
    }
}
