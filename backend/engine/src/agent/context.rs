//! The one function that turns an agent's entries into what its model is sent.
//!
//! It depends on nothing but the records, and an entry always gives the same message. So a request's prefix stays
//! byte for byte the same between compactions, across restarts too, and any past request can be built again.

use super::Worker;
use crate::handle::Handle;
use braid_models::{AnsweredCall, Image, Message, Turn};
use braid_shared::api::MAX_IMAGE_BYTES;
use braid_shared::state::{Call, Entry, Input, Reply, Source, in_force, latest_in_force};
use braid_shared::{Attachment, CallId, FileList, Hash, Outcome, State, Text, text};
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

/// How much of a conversation's opening message outlasts compaction once the user has written again.
const OPENING_BYTES: usize = 2_000;

/// What the model is told of a tool that had started when its process ended.
pub const UNKNOWN_OUTCOME: &str = "Braid was interrupted while this call ran, so its outcome is unknown. \
    It has not been run again. Check what it did before you repeat it.";

pub struct View<'a> {
    pub state: &'a State,
    pub handle: &'a Handle,
    /// The instructions that the request has.
    pub instructions: &'a Hash,
    pub images: &'a Images,
}

/// The content of an agent's images, which is sent again with every request. One that cannot be read has none.
#[derive(Default)]
pub struct Images(HashMap<Hash, Option<Arc<[u8]>>>);

impl Images {
    /// Reads those that a request from the agent's first `count` entries can show. The state is not locked meanwhile.
    pub async fn load(&mut self, handle: &Handle, count: usize) {
        let missing: Vec<Hash> = handle.read(|state, agent| {
            let entries = &agent.entries[..count];
            let kept_from = last_compaction(entries).map_or(0, |(_, _, kept_from)| kept_from);
            let inputs =
                entries.iter().filter_map(|entry| if let Entry::Input(input) = entry { Some(input) } else { None });
            let results =
                entries[kept_from..].iter().flat_map(Entry::calls).filter_map(|id| state.call(*id)?.result.as_ref());
            let files = inputs.flat_map(|input| &input.attachments).chain(results.flat_map(|result| &result.images));
            let is_shown = |file: &&Attachment| file.image.is_some() && file.size <= MAX_IMAGE_BYTES;
            files.filter(is_shown).map(|file| file.hash.clone()).filter(|hash| !self.0.contains_key(hash)).collect()
        });
        for hash in missing {
            let content = handle.load(hash.clone()).await.ok();
            self.0.insert(hash, content.map(Into::into));
        }
    }
}

impl Worker<'_> {
    pub(super) fn view<'a>(&'a self, state: &'a State) -> View<'a> {
        View { state, handle: self.handle, instructions: &self.profile.hash, images: &self.images }
    }
}

/// The last line of a sub-agent's report: how to continue it, and what it changed.
pub fn footer(state: &State, task: CallId) -> String {
    let places = state.agent(task).into_iter().flat_map(|agent| agent.changes.iter().copied());
    let (guessed, known): (Vec<usize>, Vec<usize>) =
        places.partition(|place| state.history[*place].files.guessed == Some(true));
    let mut footer = format!("[task_id: {task}");
    for (label, places) in [("files changed", known), ("files that it may have changed", guessed)] {
        if let Some(files) = FileList::of(&state.net_changes(places)) {
            let _ = write!(footer, "; {label}: {files}");
        }
    }
    footer + "]"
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
                        let _ = write!(list, "\n- {} ({} bytes)", self.handle.path_of(file).display(), file.size);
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
        let (call, name) = (self.state.call(task)?, self.state.agent(task)?.name());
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
        let Some(result) = &call.result else { return (UNKNOWN_OUTCOME.into(), true) };
        let mut text = result.result.clone();
        if let Some(edited) = &call.edited {
            text = format!("[The user changed the arguments to {edited}]\n{text}").into();
        }
        if result.outcome == Some(Outcome::Completed) {
            text = format!("{text}\n\n{}", footer(self.state, call.id())).into();
        }
        (text, result.is_error)
    }

    fn images(&self, files: &[Attachment]) -> Vec<Image> {
        let image = |file: &Attachment| {
            Some(Image { media_type: file.image.clone()?, data: self.images.0.get(&file.hash)?.clone()? })
        };
        files.iter().filter_map(image).collect()
    }
}

pub fn plain(text: impl Into<Text>) -> Message {
    Message::User { text: text.into(), images: Vec::new() }
}
