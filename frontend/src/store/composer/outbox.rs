//! Messages on their way. A session's go one at a time, so that they arrive in the order in which they were written.
//!
//! A change of settings waits here too, so that no later message overtakes it, or goes although it has failed.
//!
//! They outlast a reload, after which they go on. Each is also kept as a draft, in case its tab is closed.

use super::{drafts, move_draft_to, put_back_in};
use crate::model::unsent::{AttachedFile, Unsent};
use crate::net::api::{Failure, json, parse};
use crate::net::upload::Post;
use crate::net::{browser, draft_files, stream_quota, tab_storage};
use crate::store::answers::{self, Field};
use crate::store::{Topic, close_dialog, edit, navigation, options, page, report_error, sessions};
use crate::t;
use braid_shared::api::{Compact, Created, SendMessage, SessionOptions};
use braid_shared::event::{Decision, Verdict};
use braid_shared::{ApprovalId, Attachment, SessionId, Text};
use gloo_net::http::Method;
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
    purpose: Purpose,
    /// The generation of the dialog that waits for it.
    #[serde(skip)]
    dialog: Option<u32>,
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

#[derive(Clone, Serialize, Deserialize)]
enum Purpose {
    Message,
    /// It answers a question or a plan.
    Answer(ApprovalId, Verdict),
    /// It asks for a compaction, whose summary is to keep this.
    Compact(Text),
    /// It changes these settings.
    Configure(SessionOptions),
    /// It asks for attempts, with this JSON.
    Attempts(String),
}

impl Outgoing {
    fn is_change_of_settings(&self) -> bool {
        matches!(self.purpose, Purpose::Configure(_))
    }

    /// A change to a safer mode must not wait for a long upload or a compaction, only for its session to exist.
    fn waits_for(&self, earlier: &Self) -> bool {
        let may_pass = self.is_change_of_settings() && !earlier.is_change_of_settings() && self.session.is_some();
        self.session == earlier.session && !may_pass
    }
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
    add(message, options, Purpose::Message);
}

/// Answers a question or a plan with a message's text. The agent gets its files as a message, right after the answer.
pub(super) fn answer(message: Unsent, id: ApprovalId, verdict: Verdict) {
    add(message, SessionOptions::default(), Purpose::Answer(id, verdict));
}

/// Changes the settings of the open session, or of the one being created. If that fails, `typed` returns to the box.
pub(in crate::store) fn configure(options: SessionOptions, typed: &str) {
    // If the first message fails, it falls to this to create the session.
    let chosen = page().options.clone();
    add(Unsent { text: typed.into(), ..Unsent::default() }, chosen, Purpose::Configure(options));
}

/// Asks for attempts in the open session, or in a new one. If that fails, `typed` returns to the box.
pub(in crate::store) fn start_attempts(request: String, typed: String) {
    let chosen = page().options.clone();
    add(Unsent { text: typed, ..Unsent::default() }, chosen, Purpose::Attempts(request));
}

/// Whether a new session's first message is on its way.
pub(in crate::store) fn is_creating_session() -> bool {
    page().composer.outbox.iter().any(|outgoing| outgoing.session.is_none())
}

/// Has the open session's context compacted. What is sent meanwhile waits for that.
pub(super) fn compact(focus: &str) {
    let typed = Unsent { text: format!("/compact {focus}").trim().into(), ..Unsent::default() };
    add(typed, SessionOptions::default(), Purpose::Compact(focus.into()));
}

fn add(message: Unsent, options: SessionOptions, purpose: Purpose) {
    stream_quota::claim();
    let (session, id) = (page().open.clone(), browser::unique_name());
    let message = Unsent { id: id.clone(), ..message };
    drafts::keep(session.as_ref(), &message);
    let is_shown = !message.files.is_empty() || matches!(purpose, Purpose::Compact(_));
    let is_from_dialog = matches!(purpose, Purpose::Configure(_) | Purpose::Attempts(_)) && page().dialog.is_some();
    let dialog = is_from_dialog.then(|| page().dialog_generation);
    if is_from_dialog {
        let mut page = edit(&[Topic::Feedback]);
        (page.busy, page.feedback) = (true, None);
    }
    let outgoing =
        Outgoing { session, message, options, purpose, dialog, is_shown, progress: Progress::Waiting, abort: None };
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
    if let Some(abort) = give_up(id).into_iter().next().and_then(|outgoing| outgoing.abort) {
        abort.abort();
    }
    advance();
}

/// Puts something back in the box, with all that was written to follow it if it is a change of settings.
fn give_up(id: &str) -> Vec<Outgoing> {
    let from_it: Vec<Outgoing> = page().composer.outbox.iter().skip_while(|it| it.message.id != id).cloned().collect();
    let Some(first) = from_it.first() else { return Vec::new() };
    let depends_on_it = |later: &Outgoing| {
        first.is_change_of_settings() && later.session == first.session && !later.is_change_of_settings()
    };
    let ids = from_it.iter().filter(|it| it.message.id == id || depends_on_it(it)).map(|it| &it.message.id);
    let given_up: Vec<Outgoing> = ids.filter_map(|id| take(id)).collect();
    given_up.iter().rev().for_each(|outgoing| put_back_in(outgoing.session.as_ref(), outgoing.message.clone()));
    given_up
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
        let is_first = outbox[..at].iter().all(|earlier| !outbox[at].waits_for(earlier));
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
    let is_awaited = outgoing.dialog == Some(page().dialog_generation);
    if is_awaited {
        edit(&[Topic::Feedback]).busy = false;
    }
    // One that was cancelled is back in the box already, and so is no longer found.
    match delivered {
        Ok(()) => {
            let Some(Outgoing { session, message, .. }) = take(&outgoing.message.id) else { return };
            drafts::forget(session.as_ref(), &message.id);
            message.files.iter().for_each(|file| drafts::release_file(session.as_ref(), &file.id));
            if is_awaited {
                if matches!(outgoing.purpose, Purpose::Attempts(_)) {
                    answers::keep(Field::Brief, "");
                }
                close_dialog();
            }
        }
        Err(reason) => report_error(match (outgoing.purpose, give_up(&outgoing.message.id).len()) {
            (_, 0) => return,
            (Purpose::Compact(_), _) => t!("The context was not compacted. {reason}", reason),
            (Purpose::Attempts(_), _) => t!("No attempt was started. {reason}", reason),
            (Purpose::Configure(_), 1) => t!("The settings were not changed. {reason}", reason),
            (Purpose::Configure(_), _) => {
                t!("The settings were not changed, so your message was not sent. {reason}", reason)
            }
            _ => t!("The message was not sent. {reason}", reason),
        }),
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
        let text = Text::from(outgoing.message.text.as_str());
        match outgoing.purpose.clone() {
            Purpose::Message => self.send_message(&session, text, &outgoing.message.files).await,
            Purpose::Answer(id, verdict) => {
                // The files go first, so that they are there when the agent wakes.
                if !outgoing.message.files.is_empty() {
                    self.send_message(&session, Text::default(), &outgoing.message.files).await?;
                }
                self.report(Progress::Sending);
                let answer = Decision { message: text.trim().into(), ..verdict.into() };
                self.post(&format!("sessions/{session}/approvals/{id}"), &json(&answer), drop).await.map(drop)
            }
            Purpose::Compact(focus) => {
                self.report(Progress::Compacting);
                self.post(&format!("sessions/{session}/compact"), &json(&Compact { focus }), drop).await.map(drop)
            }
            Purpose::Attempts(request) => {
                self.report(Progress::Sending);
                self.post(&format!("sessions/{session}/attempts"), &request.into(), drop).await.map(drop)
            }
            Purpose::Configure(options) => {
                self.report(Progress::Sending);
                let api = page().api.clone();
                api.call(Method::PATCH, &format!("sessions/{session}"), &json(&options)).await.map(drop)
            }
        }
    }

    async fn send_message(&self, session: &SessionId, text: Text, files: &[AttachedFile]) -> Result<(), Failure> {
        let mut attachments = Vec::new();
        for file in files {
            attachments.push(self.upload(session, file).await?);
        }
        self.report(Progress::Sending);
        let message = SendMessage { text, attachments, ..SendMessage::default() };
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
    advance();
    options::forget();
    if page().open.is_none() {
        move_draft_to(id);
        navigation::go(&navigation::session_link(Some(id.clone())));
    }
}
