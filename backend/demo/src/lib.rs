//! The demo: a scripted model that analyses a made-up `sales.csv` with three sub-agents.
//!
//! Only the model is scripted. Each reply is a function of the request, and every figure comes from a tool's result.
#![warn(missing_docs)]

mod figures;
mod lead;
mod pace;
mod transcript;
mod workers;

use braid_models::{Message, Model, ModelError, OnProgress, Reply, Request};
use braid_shared::event::AssistantMessage;
use serde_json::{Value, json};
use std::{io, path::Path};
use transcript::{Line, Transcript};

const SUMMARY: &str = "This was the demo, on sales.csv. A script cannot summarise, nor go on from a summary.";

/// The message that starts the demo.
pub const PROMPT: &str = "Analyse sales.csv and write a report with a chart.";

/// The name of the file that the demo starts with.
pub const SAMPLE_NAME: &str = "sales.csv";

/// That file's content.
pub const SAMPLE: &str = include_str!("sales.csv");

/// Puts the sample data into a folder, unless it has a `sales.csv` already.
pub fn prepare_workspace(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let data = folder.join(SAMPLE_NAME);
    if data.try_exists()? { Ok(()) } else { std::fs::write(data, SAMPLE) }
}

/// What [`DemoModel`] replies, without the wait.
pub fn reply(request: &Request) -> Reply {
    let mut transcript = Transcript::new(&request.messages);
    if transcript.is_request_for_summary() {
        return Reply { message: AssistantMessage { text: SUMMARY.into(), ..Default::default() }, calls: Vec::new() };
    }
    let (Ok(line) | Err(line)) =
        match workers::ALL.iter().find(|worker| transcript.first_message().starts_with(worker.brief)) {
            Some(worker) => (worker.play)(&mut transcript),
            // The script finds its place by the steps in the conversation, and those are gone.
            None if transcript.is_compacted() => Ok(Line::default()),
            None => lead::play(&mut transcript),
        };
    transcript.reply(line)
}

/// The scripted model, which streams at a pace that a person can follow.
#[derive(Debug, Clone, Copy, Default)]
pub struct DemoModel;

#[async_trait::async_trait]
impl Model for DemoModel {
    fn name(&self) -> &str {
        braid_shared::api::DEMO_MODEL
    }

    fn context_window(&self) -> Option<u64> {
        None
    }

    fn request_body(&self, request: &Request) -> Value {
        let messages = request.messages.iter().map(|message| match message {
            Message::User { text, .. } => json!({"role": "user", "content": text}),
            Message::Assistant(turn) => {
                let calls = turn.calls.iter();
                let calls =
                    calls.map(|call| json!({"name": call.name, "arguments": call.arguments, "result": call.result}));
                json!({"role": "assistant", "content": turn.text, "calls": calls.collect::<Value>()})
            }
        });
        let instructions = &request.instructions;
        json!({"system": instructions.system, "tools": instructions.tools, "messages": messages.collect::<Value>()})
    }

    async fn complete(&self, request: &Request, progress: &mut OnProgress<'_>) -> Result<Reply, ModelError> {
        Ok(pace::stream(reply(request), progress).await)
    }
}
