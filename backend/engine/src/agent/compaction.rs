//! Summarising older entries so that the context fits. Only the model's view changes, and it must shrink or stop.

pub(super) mod requested;

use super::context::{last_clearing, last_compaction, plain};
use super::estimate::{self, BYTES_PER_TOKEN};
use super::{Exit, Worker, unless_stopped};
use braid_models::{Instructions, Message, ModelError, Request};
use braid_shared::event::{Compacted, TodoStatus};
use braid_shared::state::{Entry, in_force, latest_in_force};
use braid_shared::{ContextProblem, Event, MAIN, Reason, Text, Usage, text};
use std::fmt::Write;
use std::sync::Arc;

/// Compaction begins at this share of the window, and keeps whole what fits in the second.
const FULL_PERCENT: u64 = 80;
const KEPT_PERCENT: u64 = 25;

/// How often the window may fill again within one reply before the agent stops.
const REFILLS_ALLOWED: usize = 3;

const SMALLEST_PIECE_BYTES: usize = 1_000;

/// What a compaction is to do.
struct Cut {
    kept_from: usize,
    /// The entries that go, as text.
    transcript: String,
    earlier_summary: Text,
}

impl Worker<'_> {
    pub(super) async fn compact_if_full(&mut self) -> Result<(), Exit> {
        unless_stopped(self.handle, self.model.look_up_limits()).await?;
        self.handle.windows().configure(self.model.name(), self.model.context_window());
        let Some(window) = self.window() else { return Ok(()) };
        if self.tokens() * 100 >= window.saturating_mul(FULL_PERCENT) {
            // With nothing to drop, the model is asked anyway: the estimate may be too high.
            self.make_room(window).await?;
        }
        Ok(())
    }

    /// The provider's word beats the estimate, so the window is remembered as smaller than this request.
    pub(super) async fn compact_after_overflow(&mut self, window: Option<u64>) -> Result<(), Exit> {
        let window = window.unwrap_or(u64::MAX).min(self.window().unwrap_or(u64::MAX)).min(self.tokens());
        let model = self.model.clone();
        if !self.make_room(window).await? {
            return Err(self.stuck(ContextProblem::TaskTooLarge));
        }
        self.handle.windows().learn(model.name(), window);
        Ok(())
    }

    /// For a conversation that the provider refuses without naming its size, so that nothing is learned of the window.
    /// Says whether there was anything left to try.
    pub(super) async fn compact_after_refusal(&mut self) -> Result<bool, Exit> {
        Ok(self.refills() < REFILLS_ALLOWED && self.make_room(self.tokens()).await?)
    }

    /// Drops old results or, where that is not enough, summarises. Says whether there was anything to drop.
    async fn make_room(&mut self, window: u64) -> Result<bool, Exit> {
        let Some(cut) = self.cut(window) else { return Ok(false) };
        if !self.clear_results(cut.kept_from, self.tokens(), window) {
            self.compact(cut, window).await?;
        }
        Ok(true)
    }

    fn refills(&self) -> usize {
        self.handle.read(|_, agent| refills(&agent.entries[self.first_entry..]))
    }

    fn window(&self) -> Option<u64> {
        self.handle.windows().of(self.model.name())
    }

    /// The size of the next request: the provider's count of the last one plus what came since, or else an estimate.
    fn tokens(&self) -> u64 {
        self.handle.read(|state, agent| {
            let messages = self.view(state).messages(&agent.entries);
            let cleared_at = last_clearing(&agent.entries).map_or(0, |(at, _)| at);
            let mut entries = latest_in_force(&agent.entries).take_while(|(at, _)| *at >= cleared_at);
            let last = entries.find(|(_, entry)| matches!(entry, Entry::Reply(_) | Entry::Compacted(_)));
            let counted = if let Some((_, Entry::Reply(reply))) = last { reply.message.usage.input } else { 0 };
            let since = messages.iter().rposition(|message| matches!(message, Message::Assistant(_))).unwrap_or(0);
            (self.profile.tokens + estimate::messages(&messages)).max(counted + estimate::messages(&messages[since..]))
        })
    }

    /// An entry is a reply with all its calls and results, so a group of parallel calls stays or goes whole.
    fn cut(&self, window: u64) -> Option<Cut> {
        self.handle.read(|state, agent| {
            let (view, entries) = (self.view(state), &agent.entries);
            let omissions = view.omissions(entries);
            let (earlier_summary, start) = last_compaction(entries)
                .map(|(_, summary, kept_from)| (summary.clone(), kept_from))
                .unwrap_or_default();
            let since_start = in_force(entries).into_iter().skip_while(|(at, _)| *at < start);
            let (places, messages): (Vec<usize>, Vec<Option<Message>>) =
                since_start.map(|(at, entry)| (at, view.message(at, entry, omissions))).unzip();
            let (mut kept, room) = (0, window.saturating_mul(KEPT_PERCENT) / 100);
            let fits = |message: &&Option<Message>| {
                kept += estimate::messages(message.as_slice());
                kept <= room
            };
            let dropped = &messages[..messages.len() - messages.iter().rev().take_while(fits).count()];
            let kept_from = places.get(dropped.len()).copied().unwrap_or(entries.len());
            let stays = estimate::messages(&view.preface(entries, kept_from, "", omissions))
                .saturating_sub(estimate::messages(&view.preface(entries, start, "", omissions)));
            let dropped: Vec<Message> = dropped.iter().flatten().cloned().collect();
            (estimate::messages(&dropped) > stays).then(|| Cut {
                kept_from,
                transcript: transcript(&dropped),
                earlier_summary,
            })
        })
    }

    async fn compact(&mut self, cut: Cut, window: u64) -> Result<(), Exit> {
        if self.refills() >= REFILLS_ALLOWED {
            return Err(self.stuck(ContextProblem::Refills));
        }
        let (mut summary, usage) = self.summarize(&cut, window).await?;
        if summary.len() >= cut.transcript.len() + cut.earlier_summary.len() {
            return Err(self.stuck(ContextProblem::SummaryTooLong));
        }
        self.handle.record_all(|state| {
            if self.handle.id == MAIN {
                for todo in state.todos.iter().filter(|todo| todo.status != TodoStatus::Completed) {
                    summary.extend(["\nStill in the plan: ", &todo.content]);
                }
            }
            vec![Event::Compacted(Compacted { summary: summary.into(), kept_from: cut.kept_from, usage })]
        });
        Ok(())
    }

    /// Folds the transcript into the summary one piece at a time, since it need not fit the window either.
    async fn summarize(&mut self, cut: &Cut, window: u64) -> Result<(String, Usage), Exit> {
        let instructions =
            Arc::new(Instructions { system: include_str!("prompts/summary.md").into(), tools: Vec::new() });
        let (mut summary, mut usage, mut rest) = (cut.earlier_summary.to_string(), Usage::default(), &*cut.transcript);
        let mut piece_bytes = (window.saturating_mul(BYTES_PER_TOKEN) as usize / 5 * 3).max(SMALLEST_PIECE_BYTES);
        while !rest.is_empty() {
            let piece = text::head(rest, piece_bytes);
            let notes = if summary.is_empty() { String::new() } else { format!("Earlier notes:\n{summary}\n\n") };
            let messages = vec![plain(format!("{notes}Transcript:\n{piece}\n\nWrite the summary now."))];
            match self.complete(&Request { instructions: instructions.clone(), messages }, false).await? {
                Ok(reply) if reply.message.text.trim().is_empty() => {
                    return Err(self.stuck(ContextProblem::SummaryEmpty));
                }
                Ok(reply) => {
                    usage += reply.message.usage;
                    (summary, rest) = (reply.message.text.trim().to_owned(), &rest[piece.len()..]);
                }
                Err(ModelError::Overflow { .. } | ModelError::Conversation(_))
                    if piece.len() >= 2 * SMALLEST_PIECE_BYTES =>
                {
                    piece_bytes = piece.len() / 2;
                }
                Err(ModelError::Overflow { .. }) => return Err(self.stuck(ContextProblem::WindowTooSmall)),
                Err(error) => self.fall_back_or_exit(&error)?,
            }
        }
        Ok((summary, usage))
    }

    /// The main agent pauses for the user. A sub-agent fails, so that its parent and siblings go on.
    fn stuck(&self, problem: ContextProblem) -> Exit {
        let reason = Reason::Context { problem };
        if self.handle.id == MAIN { Exit::Paused(reason) } else { Exit::Failed(reason) }
    }
}

/// How many of the latest compactions were each followed by at most one reply.
fn refills(entries: &[Entry]) -> usize {
    let mut after_each = entries.rsplit(|entry| matches!(entry, Entry::Compacted(_)));
    after_each.next_back();
    after_each.take_while(|after| after.iter().filter(|entry| matches!(entry, Entry::Reply(_))).count() <= 1).count()
}

fn transcript(messages: &[Message]) -> String {
    let mut lines = String::new();
    for message in messages {
        let _ = match message {
            Message::User { text, .. } => writeln!(lines, "User: {text}"),
            Message::Assistant(turn) => writeln!(lines, "Agent: {}", turn.text).and_then(|()| {
                turn.calls.iter().try_for_each(|call| {
                    writeln!(lines, "Call: {} {}\nResult: {}", call.name, call.arguments, call.result)
                })
            }),
        };
    }
    lines
}
