//! The one function that turns an agent's entries into what its model is sent.
//!
//! It depends on nothing but the records, and an entry gives the same message until room has to be made. So a request's
//! prefix stays byte for byte the same until then, across restarts too, and any past request can be built again.

pub use super::images::Images;

use super::Worker;
use super::clearing::{CLEARED, can_be_cleared};
use super::images::Place;
use crate::handle::Handle;
use braid_models::{AnsweredCall, Image, Message, Turn};
use braid_shared::state::{Call, Entry, Input, Reply, Source, in_force, latest_in_force};
use braid_shared::{Attachment, CallId, FileList, Hash, News, Outcome, State, Text, text};
use std::fmt::Write;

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

/// What a request leaves out of the entries that it has.
#[derive(Clone, Copy)]
pub struct Omissions {
    /// Entries before this one lack the results that can be had again.
    results_before: usize,
    images_before: Place,
    /// Replies before this entry were written in a context that has since been changed.
    changed_at: usize,
}

impl Worker<'_> {
    pub(super) fn view<'a>(&'a self, state: &'a State) -> View<'a> {
        View { state, handle: self.handle, instructions: &self.profile.hash, images: &self.images }
    }
}

/// The last line of a sub-agent's report: how to continue it, and what it changed.
pub fn footer(state: &State, task: CallId) -> String {
    let places = state.agent(task).into_iter().flat_map(|agent| agent.changes.iter().copied());
    // An attempt is kept after its end, and a report must stay as the model first read it.
    let end = state.call(task).and_then(|call| call.ended_seq).unwrap_or(u64::MAX);
    let places = places.filter(|place| state.history[*place].seq < end);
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

/// Where the latest clearing of results stands among the entries, and the first entry that it left whole.
pub fn last_clearing(entries: &[Entry]) -> Option<(usize, usize)> {
    latest_in_force(entries).find_map(|(at, entry)| match entry {
        Entry::Input(input) => match input.news.as_deref() {
            Some(News::ResultsCleared { before }) => Some((at, *before)),
            _ => None,
        },
        _ => None,
    })
}

/// The calls whose results neither a summary nor a clearing has taken away, each with the index of its entry.
pub fn calls_in_context<'a>(state: &'a State, entries: &[Entry]) -> Vec<(usize, &'a Call)> {
    let kept_from = last_compaction(entries).map_or(0, |(_, _, kept_from)| kept_from);
    let cleared_before = last_clearing(entries).map_or(0, |(_, before)| before);
    let kept = in_force(entries).into_iter().filter(|(at, _)| *at >= kept_from);
    let calls = kept.flat_map(|(at, entry)| entry.calls().iter().filter_map(move |id| Some((at, state.call(*id)?))));
    calls.filter(|(at, call)| *at >= cleared_before || !can_be_cleared(state, call)).collect()
}

impl View<'_> {
    pub fn messages(&self, entries: &[Entry]) -> Vec<Message> {
        let (compaction, omissions) = (last_compaction(entries), self.omissions(entries));
        let kept_from = compaction.map_or(0, |(_, _, kept_from)| kept_from);
        let mut messages =
            compaction.map(|(_, summary, _)| self.preface(entries, kept_from, summary, omissions)).unwrap_or_default();
        let kept = in_force(entries).into_iter().skip_while(|(at, _)| *at < kept_from);
        messages.extend(kept.filter_map(|(at, entry)| self.message(at, entry, omissions)));
        messages
    }

    pub fn omissions(&self, entries: &[Entry]) -> Omissions {
        let compacted_at = last_compaction(entries).map_or(0, |(at, ..)| at);
        let (cleared_at, results_before) = last_clearing(entries).unwrap_or_default();
        let dropped = self.images.dropped(self.state, entries);
        let changed_at = compacted_at.max(cleared_at).max(dropped.by_entry.map_or(0, |at| at + 1));
        Omissions { results_before, images_before: dropped.before, changed_at }
    }

    /// What stands for the entries before `kept_from`: the task in its own words, and the summary.
    pub fn preface(&self, entries: &[Entry], kept_from: usize, summary: &str, omissions: Omissions) -> Vec<Message> {
        let asked = in_force(entries).into_iter().filter_map(|(at, entry)| match entry {
            Entry::Input(input) if matches!(input.source, Source::User | Source::Brief) => Some((at, input)),
            _ => None,
        });
        let latest = asked.clone().next_back().map(|(at, _)| at);
        let task = asked.take_while(|(at, _)| *at < kept_from).enumerate().filter_map(|(nth, (at, input))| {
            if input.source == Source::Brief || Some(at) == latest {
                Some(self.input(at, input, omissions))
            } else {
                (nth == 0).then(|| plain(text::head(&input.text, OPENING_BYTES)))
            }
        });
        task.chain([plain(format!(
            "[Braid] A summary stands here for the earlier part of this conversation:\n\n{summary}"
        ))])
        .collect()
    }

    /// The message for the entry at index `at`.
    pub fn message(&self, at: usize, entry: &Entry, omissions: Omissions) -> Option<Message> {
        match entry {
            Entry::Input(input) => Some(self.input(at, input, omissions)),
            Entry::Reply(reply) => Some(Message::Assistant(self.turn(at, reply, omissions))),
            Entry::Compacted(_) | Entry::UserTask(_) | Entry::Halted(..) | Entry::Rewound(_) => None,
        }
    }

    fn input(&self, at: usize, input: &Input, omissions: Omissions) -> Message {
        let mut text = match input.source {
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
        let images = self.images(&input.attachments, &mut (at, 0), omissions, &mut text);
        Message::User { text, images }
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

    fn turn(&self, at: usize, reply: &Reply, omissions: Omissions) -> Turn {
        let mut place = (at, 0);
        let answered = |call: &Call| {
            let is_cleared = at < omissions.results_before && can_be_cleared(self.state, call);
            let (mut result, is_error) = match call.request.background {
                _ if is_cleared => (CLEARED.into(), false),
                true => (
                    format!("Started in the background as {}. Its result will come as a message.", call.id()).into(),
                    false,
                ),
                false => self.result(call),
            };
            let files = call.result.as_ref().filter(|_| !is_cleared).map_or(&[][..], |result| &result.images);
            let images = self.images(files, &mut place, omissions, &mut result);
            AnsweredCall {
                id: call.id(),
                provider_id: call.request.provider_id.clone(),
                name: call.request.tool_name.clone(),
                arguments: call.request.parameters.clone(),
                result,
                is_error,
                images,
            }
        };
        Turn {
            model: reply.model.clone(),
            text: reply.message.text.clone(),
            reasoning: reply.message.reasoning.clone(),
            replay: reply.message.replay.clone(),
            prefix_changed: at < omissions.changed_at || reply.instructions.as_ref() != Some(self.instructions),
            calls: reply.calls.iter().filter_map(|call| self.state.call(*call)).map(answered).collect(),
        }
    }

    /// Every call is answered, even one that has no result on record: providers refuse a request otherwise.
    fn result(&self, call: &Call) -> (Text, bool) {
        let Some(result) = &call.result else { return (UNKNOWN_OUTCOME.into(), true) };
        let mut text = result.result.text();
        if let Some(edited) = &call.edited {
            text = format!("[The user changed the arguments to {edited}]\n{text}").into();
        }
        // A group cannot be continued, and its own report tells of the files.
        if result.outcome == Some(Outcome::Completed) && call.request.group.is_none() {
            text = format!("{text}\n\n{}", footer(self.state, call.id())).into();
        }
        (text, result.is_error)
    }

    /// The images among these files, the first of which is at `place`. `text` gets a note for each that is left out.
    fn images(&self, files: &[Attachment], place: &mut Place, omissions: Omissions, text: &mut Text) -> Vec<Image> {
        let mut images = Vec::new();
        for file in files.iter().filter(|file| file.image.is_some()) {
            let is_dropped = *place < omissions.images_before;
            match if is_dropped { Err("newer images have taken its place") } else { self.images.get(file) } {
                Ok(image) => images.push(image.clone()),
                Err(why) => *text = format!("{text}\n\n[The image {} was left out: {why}.]", file.name).into(),
            }
            place.1 += 1;
        }
        images
    }
}

pub fn plain(text: impl Into<Text>) -> Message {
    Message::User { text: text.into(), images: Vec::new() }
}
