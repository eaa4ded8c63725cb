//! Lets a script be written as straight code that runs afresh for each request.
//!
//! A step that the conversation already holds returns its result. The first that it lacks is the reply, and
//! leaves the script through `?`.

use crate::PROMPT;
use braid_models::{AnsweredCall, Message, Reply, ReplyCall, Turn};
use braid_shared::{event::AssistantMessage, text};
use serde_json::{Value, json};

const DISCLAIMER: &str = "I am a script, not a language model, so I cannot act on what you write: I only play this \
    demo. To work with a real model, connect a provider and start a new session.";

/// How Braid words the result of a call that a stop or a crash cut short.
const INTERRUPTED: [&str; 2] = ["outcome is unknown", "Cancelled before it ran"];

/// How Braid begins and ends a request for a summary, and begins what then stands for the conversation.
const SUMMARY_STARTS: [&str; 2] = ["Transcript:", "Earlier notes:"];
const SUMMARY_END: &str = "Write the summary now.";
const COMPACTED: &str = "[Braid] A summary stands here";

/// What the script says next.
#[derive(Default)]
pub struct Line {
    text: String,
    calls: Vec<ReplyCall>,
}

/// Either what has happened, or the line that is to be said now.
pub type Played<T> = Result<T, Line>;

pub fn say(text: impl Into<String>) -> Line {
    Line { text: text.into(), calls: Vec::new() }
}

impl Line {
    pub fn call(mut self, name: &str, arguments: Value) -> Self {
        self.calls.push(ReplyCall { provider_id: Default::default(), name: name.into(), arguments });
        self
    }

    pub fn write(self, file_path: &str, content: &str) -> Self {
        self.call("write_file", json!({"file_path": file_path, "content": content}))
    }

    pub fn read(self, file_path: &str, limit: Option<u32>) -> Self {
        let arguments = limit.map_or(json!({"file_path": file_path}), |n| json!({"file_path": file_path, "limit": n}));
        self.call("read_file", arguments)
    }

    pub fn bash(self, command: &str) -> Self {
        self.call("bash", json!({"command": command}))
    }

    /// In the C locale, where every awk reads bytes and writes a decimal point.
    pub fn awk(self, program_and_rest: &str) -> Self {
        self.bash(&format!("LC_ALL=C awk -f {program_and_rest}"))
    }
}

pub struct Transcript<'a> {
    all: &'a [Message],
    /// The messages after the last step that has been played.
    rest: &'a [Message],
}

impl<'a> Transcript<'a> {
    pub fn new(messages: &'a [Message]) -> Self {
        Self { all: messages, rest: messages }
    }

    pub fn first_message(&self) -> &'a str {
        user_messages(self.all).next().unwrap_or_default()
    }

    pub fn is_request_for_summary(&self) -> bool {
        let asked = self.first_message();
        SUMMARY_STARTS.iter().any(|start| asked.starts_with(start)) && asked.ends_with(SUMMARY_END)
    }

    pub fn is_compacted(&self) -> bool {
        user_messages(self.all).any(|said| said.starts_with(COMPACTED))
    }

    /// What the agent has been told since the last step that has been played.
    pub fn new_messages(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        user_messages(self.rest)
    }

    /// Every message and successful result, in order.
    pub fn messages_and_results(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.all.iter().flat_map(|message| match message {
            Message::User { text, .. } => vec![&**text],
            Message::Assistant(turn) => {
                turn.calls.iter().filter(|call| !call.is_error).map(|call| &*call.result).collect()
            }
        })
    }

    /// Whether the agent has said anything since the last step that has been played.
    pub fn has_answered(&self) -> bool {
        self.rest.iter().any(|message| matches!(message, Message::Assistant(_)))
    }

    /// Whether the conversation holds a step that has not been played.
    pub fn has_more(&self) -> bool {
        self.next_step().is_some()
    }

    fn next_step(&self) -> Option<(usize, &'a Turn)> {
        self.rest.iter().enumerate().find_map(|(at, message)| match message {
            Message::Assistant(turn) if !turn.calls.is_empty() => Some((at, turn)),
            _ => None,
        })
    }

    /// Plays a line, again if it was interrupted, and returns its last call.
    pub fn attempt(&mut self, line: Line) -> Played<&'a AnsweredCall> {
        while let Some((at, turn)) = self.next_step() {
            self.rest = &self.rest[at + 1..];
            let interrupted = |call: &AnsweredCall| {
                call.is_error
                    && call.name != braid_shared::TASK
                    && INTERRUPTED.iter().any(|sign| call.result.contains(sign))
            };
            if let Some(last) = turn.calls.last().filter(|_| !turn.calls.iter().any(interrupted)) {
                return Ok(last);
            }
        }
        Err(line)
    }

    /// Plays a line and returns its last result. If that is an error, the script gives up.
    pub fn step(&mut self, line: Line) -> Played<&'a str> {
        succeeded(self.attempt(line)?)
    }

    /// Turns a line into a reply, which starts with the disclaimer if a person has just written.
    pub fn reply(&self, Line { text, calls }: Line) -> Reply {
        let mut latest = user_messages(
            self.all.rsplit(|message| matches!(message, Message::Assistant(_))).next().unwrap_or_default(),
        );
        let is_scripted =
            |said: &str| said.trim() == PROMPT || crate::workers::ALL.iter().any(|worker| said == worker.brief);
        let was_addressed = latest.any(|said| !said.starts_with("[Braid]") && !is_scripted(said));
        let text = match text {
            text if text.is_empty() && calls.is_empty() => DISCLAIMER.into(),
            text if was_addressed => format!("{DISCLAIMER}\n\n{text}"),
            text => text,
        };
        Reply { message: AssistantMessage { text: text.into(), ..AssistantMessage::default() }, calls }
    }
}

pub fn succeeded(call: &AnsweredCall) -> Played<&str> {
    if !call.is_error {
        return Ok(&call.result);
    }
    let quoted: String = text::head(&call.result, 1000).lines().map(|line| format!("\n    {line}")).collect();
    Err(say(format!("`{}` failed, and a script cannot work around that, so I have stopped:\n{quoted}", call.name)))
}

fn user_messages(messages: &[Message]) -> impl Iterator<Item = &str> {
    messages.iter().filter_map(|message| match message {
        Message::User { text, .. } => Some(&**text),
        Message::Assistant(_) => None,
    })
}
