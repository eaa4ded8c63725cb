//! The one function that turns an agent's entries into what its model is sent.
//!
//! It depends on nothing but the records, and an entry always gives the same message. So a request's prefix stays
//! byte for byte the same between compactions, across restarts too, and any past request can be built again.

use super::{Worker, closing};
use braid_models::{AnsweredCall, Image, Message, Turn};
use braid_shared::api::MAX_IMAGE_BYTES;
use braid_shared::state::{Call, Entry, Input, Reply, Source, in_force, latest_in_force};
use braid_shared::{Attachment, CallId, Hash, Outcome, State, Text, text};
use braid_workspace::Blobs;
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

/// How much of a conversation's opening message outlasts compaction once the user has written again.
const OPENING_BYTES: usize = 2_000;

pub struct View<'a> {
    pub state: &'a State,
    pub blobs: &'a Blobs,
    /// The instructions that the request has.
    pub instructions: &'a Hash,
    pub images: &'a LoadedImages,
}

/// The images that an agent has read from disk, since each is sent again with every request.
pub type LoadedImages = parking_lot::Mutex<HashMap<Hash, Option<Arc<[u8]>>>>;

impl Worker<'_> {
    pub(super) fn view<'a>(&'a self, state: &'a State) -> View<'a> {
        View { state, blobs: self.session.blobs(), instructions: &self.profile.hash, images: &self.images }
    }
}

/// Where the latest compaction stands among the entries, what it says, and the first entry that it kept.
pub fn last_compaction(entries: &[Entry]) -> Option<(usize, &Text, usize)> {
    latest_in_force(entries).find_map(|(at, entry)| match entry {
        Entry::Compacted(compacted) => Some((at, &compacted.summary, compacted.kept_from.min(at))),
        _ => None,
    })
}

impl View<'_> {
    pub fn messages(&self, entries: &[Entry]) -> Vec<Message> {
        let compaction = last_compaction(entries);
        let (compacted_at, kept_from) = compaction.map_or((0, 0), |(at, _, kept_from)| (at, kept_from));
        let mut messages =
            compaction.map(|(_, summary, _)| self.preface(entries, kept_from, summary)).unwrap_or_default();
        let kept = in_force(entries).into_iter().skip_while(|(at, _)| *at < kept_from);
        messages.extend(kept.filter_map(|(at, entry)| self.message(entry, at < compacted_at)));
        messages
    }

    /// What stands for the entries before `kept_from`: the task in its own words, and the summary.
    pub fn preface(&self, entries: &[Entry], kept_from: usize, summary: &str) -> Vec<Message> {
        let asked = in_force(entries).into_iter().filter_map(|(at, entry)| match entry {
            Entry::Input(input) if matches!(input.source, Source::User | Source::Brief) => Some((at, input)),
            _ => None,
        });
        let latest = asked.clone().next_back().map(|(at, _)| at);
        let task = asked.take_while(|(at, _)| *at < kept_from).enumerate().filter_map(|(nth, (at, input))| {
            if input.source == Source::Brief || Some(at) == latest {
                Some(self.input(input))
            } else {
                (nth == 0).then(|| plain(text::head(&input.text, OPENING_BYTES)))
            }
        });
        task.chain([plain(format!(
            "[Braid] A summary stands here for the earlier part of this conversation:\n\n{summary}"
        ))])
        .collect()
    }

    pub fn message(&self, entry: &Entry, before_compaction: bool) -> Option<Message> {
        match entry {
            Entry::Input(input) => Some(self.input(input)),
            Entry::Reply(reply) => Some(Message::Assistant(self.turn(reply, before_compaction))),
            Entry::Compacted(_) | Entry::Retry(_) | Entry::Halted(..) | Entry::Rewound(_) => None,
        }
    }

    fn input(&self, input: &Input) -> Message {
        let text = match input.source {
            Source::User | Source::Brief if input.attachments.is_empty() => input.text.clone(),
            Source::User | Source::Brief => {
                let list =
                    input.attachments.iter().fold(format!("{}\n\nAttached files:", input.text), |mut list, file| {
                        let _ = write!(list, "\n- {} ({} bytes)", self.blobs.readable_path(file).display(), file.size);
                        list
                    });
                list.trim_start().into()
            }
            Source::Notice => format!("[Braid] {}", input.text).into(),
            Source::Report(task) => self.report(task).unwrap_or_default().into(),
        };
        Message::User { text, images: self.images(&input.attachments) }
    }

    fn report(&self, task: CallId) -> Option<String> {
        let (call, name) = (self.state.call(task)?, self.state.agent(Some(task))?.name());
        let news = match call.request.origin.filter(|origin| origin.retry) {
            Some(origin) => {
                format!("The user retried the sub-agent \"{name}\". This replaces the result of {}", origin.task_id)
            }
            None => format!("The background sub-agent \"{name}\" has ended. Its result"),
        };
        Some(format!("[Braid] {news}:\n\n{}", self.result(call).0))
    }

    fn turn(&self, reply: &Reply, before_compaction: bool) -> Turn {
        let answered = |call: &Call| {
            let (result, is_error) = match call.request.background {
                true => (
                    format!("Started in the background as {}. Its result will come as a message.", call.id()).into(),
                    false,
                ),
                false => self.result(call),
            };
            AnsweredCall {
                id: call.id(),
                provider_id: call.request.provider_id.clone(),
                name: call.request.tool_name.clone(),
                arguments: call.request.parameters.clone(),
                result,
                is_error,
                images: call.result.as_ref().map(|result| self.images(&result.images)).unwrap_or_default(),
            }
        };
        Turn {
            model: reply.model.clone(),
            text: reply.message.text.clone(),
            reasoning: reply.message.reasoning.clone(),
            replay: reply.message.replay.clone(),
            prefix_changed: before_compaction || reply.instructions.as_ref() != Some(self.instructions),
            calls: reply.calls.iter().filter_map(|call| self.state.call(*call)).map(answered).collect(),
        }
    }

    /// Every call is answered, even one that has no result on record: providers refuse a request otherwise.
    fn result(&self, call: &Call) -> (Text, bool) {
        let Some(result) = &call.result else { return (closing::UNKNOWN_OUTCOME.into(), true) };
        let mut text = result.result.clone();
        if let Some(edited) = &call.edited {
            text = format!("[The user changed the arguments to {edited}]\n{text}").into();
        }
        if result.outcome == Some(Outcome::Completed) {
            text = format!("{text}\n\n{}", closing::footer(self.state, call.id())).into();
        }
        (text, result.is_error)
    }

    fn images(&self, files: &[Attachment]) -> Vec<Image> {
        let shown = files.iter().filter(|file| file.size <= MAX_IMAGE_BYTES);
        let image = |file: &Attachment| {
            let (media_type, load) = (file.image.clone()?, || self.blobs.get(&file.hash).ok().map(Into::into));
            Some(Image { media_type, data: self.images.lock().entry(file.hash.clone()).or_insert_with(load).clone()? })
        };
        shown.filter_map(image).collect()
    }
}

pub fn plain(text: impl Into<Text>) -> Message {
    Message::User { text: text.into(), images: Vec::new() }
}
