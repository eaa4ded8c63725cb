//! Messages on their way. A session's go one at a time, so that they arrive in the order in which they were written.
//!
//! They outlast a reload, after which they go on. Each is also kept as a draft, in case its tab is closed.

use super::{drafts, move_draft_to, put_back_in};
use crate::model::unsent::{AttachedFile, Unsent};
use crate::net::api::{Failure, json, parse};
use crate::net::upload::Post;
use crate::net::{browser, draft_files, stream_quota, tab_storage};
use crate::store::{Topic, edit, navigation, page, report_error, sessions};
use crate::t;
use braid_shared::api::{Compact, Created, SendMessage, SessionOptions};
use braid_shared::{Attachment, SessionId, Text};
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsValue;
use web_sys::{AbortController, AbortSignal};

/// Words alone usually arrive at once, and would only flash.
const SHOW_AFTER_MILLIS: u64 = 500;

/// Something on its way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outgoing {
    /// Its session, unless that has yet to be created.
    pub session: Option<SessionId>,
    /// What was in the box.
    pub message: Unsent,
    /// What a new session gets.
    options: SessionOptions,
    /// If it asks for a compaction: what the summary is to keep.
    focus: Option<Text>,
    /// Whether the page shows it.
    #[serde(skip)]
    pub is_shown: bool,
    /// How far it has got.
    #[serde(skip)]
    pub progress: Progress,
    /// Ends its requests, once it has begun.
    #[serde(skip)]
    abort: Option<AbortController>,
}

/// How far something in the outbox has got.
#[derive(Clone, Default, PartialEq)]
pub enum Progress {
    /// An earlier one has to go first.
    #[default]
    Waiting,
    /// So many percent of this file have gone.
    Uploading(Text, u64),
    /// The server has it, so it is too late to cancel.
    Sending,
    /// The model writes a summary.
    Compacting,
}

/// Sends a message to the open session, or to a new one with these options.
pub(super) fn send(message: Unsent, options: SessionOptions) {
    add(message, options, None);
}

/// Has the open session's context compacted. What is sent meanwhile waits for that.
pub(super) fn compact(focus: &str) {
    let typed = Unsent { text: format!("/compact {focus}").trim().into(), ..Unsent::default() };
    add(typed, SessionOptions::default(), Some(focus.into()));
}

fn add(message: Unsent, options: SessionOptions, focus: Option<Text>) {
    stream_quota::claim();
    let (session, id) = (page().open.clone(), browser::unique_name());
    let message = Unsent { id: id.clone(), ..message };
    drafts::keep(session.as_ref(), &message);
    let is_shown = !message.files.is_empty() || focus.is_some();
    let outgoing = Outgoing { session, message, options, focus, is_shown, progress: Progress::Waiting, abort: None };
    edit(&[Topic::Composer]).composer.outbox.push(outgoing);
    advance();
    browser::spawn(async move {
        browser::sleep(SHOW_AFTER_MILLIS).await;
        update(&id, |outgoing| outgoing.is_shown = true);
    });
}

/// Goes on with what this tab was sending before it was reloaded.
pub(super) fn resume() {
    if page().composer.outbox.is_empty() {
        let mut kept: Vec<Outgoing> = serde_json::from_str(&tab_storage::get(&storage_key())).unwrap_or_default();
        kept.iter_mut().for_each(|outgoing| outgoing.is_shown = true);
        edit(&[Topic::Composer]).composer.outbox = kept;
        advance();
    }
}

/// Stops sending something, and puts it back in the box.
pub fn cancel(id: &str) {
    if let Some(outgoing) = take(id) {
        outgoing.abort.inspect(|abort| abort.abort());
        put_back_in(outgoing.session.as_ref(), outgoing.message);
        advance();
    }
}

fn storage_key() -> String {
    format!("outbox {}", page().api.base)
}

fn save() {
    tab_storage::set(&storage_key(), &serde_json::to_string(&page().composer.outbox).unwrap_or_default());
}

fn update(id: &str, change: impl FnOnce(&mut Outgoing)) {
    let outbox = &mut edit(&[Topic::Composer]).composer.outbox;
    outbox.iter_mut().find(|outgoing| outgoing.message.id == id).map(change);
}

fn take(id: &str) -> Option<Outgoing> {
    let outbox = &mut edit(&[Topic::Composer]).composer.outbox;
    let at = outbox.iter().position(|outgoing| outgoing.message.id == id)?;
    Some(outbox.remove(at))
}

/// Stores the outbox, and starts whatever is now the first of its session.
fn advance() {
    save();
    let outbox = &mut edit(&[]).composer.outbox;
    for at in 0..outbox.len() {
        let is_first = outbox[..at].iter().all(|earlier| earlier.session != outbox[at].session);
        if is_first
            && outbox[at].abort.is_none()
            && let Ok(abort) = AbortController::new()
        {
            browser::spawn(run(outbox[at].clone(), abort.signal()));
            outbox[at].abort = Some(abort);
        }
    }
}

async fn run(outgoing: Outgoing, abort: AbortSignal) {
    let delivered = Delivery { id: &outgoing.message.id, abort }.deliver(&outgoing).await;
    // One that was cancelled is back in the box already.
    let Some(Outgoing { session, message, focus, .. }) = take(&outgoing.message.id) else { return };
    match delivered {
        Ok(()) => {
            drafts::forget(session.as_ref(), &message.id);
            message.files.iter().for_each(|file| drafts::release_file(session.as_ref(), &file.id));
        }
        Err(reason) => {
            put_back_in(session.as_ref(), message);
            report_error(match focus {
                Some(_) => t!("The context was not compacted. {reason}", reason),
                None => t!("The message was not sent. {reason}", reason),
            });
        }
    }
    advance();
    sessions::refresh();
}

/// The requests for one thing in the outbox.
struct Delivery<'a> {
    id: &'a str,
    abort: AbortSignal,
}

impl Delivery<'_> {
    async fn deliver(&self, outgoing: &Outgoing) -> Result<(), Failure> {
        let session = match &outgoing.session {
            Some(session) => session.clone(),
            None => {
                self.report(Progress::Sending);
                let Created { id, .. } = parse(&self.post("sessions", &json(&outgoing.options), drop).await?)?;
                open_created(&id);
                id
            }
        };
        if let Some(focus) = outgoing.focus.clone() {
            self.report(Progress::Compacting);
            return self.post(&format!("sessions/{session}/compact"), &json(&Compact { focus }), drop).await.map(drop);
        }
        let mut attachments = Vec::new();
        for file in &outgoing.message.files {
            attachments.push(self.upload(&session, file).await?);
        }
        self.report(Progress::Sending);
        let message =
            SendMessage { text: outgoing.message.text.as_str().into(), attachments, ..SendMessage::default() };
        self.post(&format!("sessions/{session}/messages"), &json(&message), drop).await.map(drop)
    }

    async fn upload(&self, session: &SessionId, file: &AttachedFile) -> Result<Attachment, Failure> {
        if let Some(uploaded) = &file.uploaded {
            return Ok(uploaded.clone());
        }
        let unreadable = || {
            let name = &file.name;
            Failure::Refused(
                400,
                t!("{name} has changed or moved since you attached it. Remove it, and attach it again.", name),
            )
        };
        let (id, name, size) = (self.id.to_owned(), file.name.clone(), file.size.max(1));
        let on_progress =
            move |sent| update(&id, |it| it.progress = Progress::Uploading(name.clone(), sent * 100 / size));
        on_progress(0);
        let content = draft_files::load(&file.id).await.ok_or_else(unreadable)?;
        let path = format!("sessions/{session}/uploads?name={}", browser::encode(&file.name));
        let uploaded: Attachment = match self.post(&path, &content, on_progress).await {
            // A file that changes as it goes ends the request just as a lost connection does.
            Err(_) if draft_files::load(&file.id).await.is_none() => return Err(unreadable()),
            answer => parse(&answer?)?,
        };
        update(self.id, |outgoing| {
            let same = outgoing.message.files.iter_mut().filter(|same| same.id == file.id);
            same.for_each(|same| same.uploaded = Some(uploaded.clone()));
        });
        save();
        Ok(uploaded)
    }

    fn report(&self, progress: Progress) {
        update(self.id, |outgoing| outgoing.progress = progress);
    }

    async fn post(&self, path: &str, body: &JsValue, on_progress: impl Fn(u64) + 'static) -> Result<String, Failure> {
        let (api, key) = (page().api.clone(), format!("{} {path}", self.id));
        Post { api: &api, path, body, key: &key, abort: &self.abort }.send(on_progress).await
    }
}

/// Gives the messages that had no session the one just created, and opens that unless the user has gone elsewhere.
fn open_created(id: &SessionId) {
    for outgoing in edit(&[]).composer.outbox.iter_mut().filter(|outgoing| outgoing.session.is_none()) {
        outgoing.session = Some(id.clone());
        drafts::keep(Some(id), &outgoing.message);
        drafts::forget(None, &outgoing.message.id);
    }
    save();
    edit(&[]).options = SessionOptions::default();
    if page().open.is_none() {
        move_draft_to(id);
        navigation::go(&navigation::session_link(Some(id.clone())));
    }
}
