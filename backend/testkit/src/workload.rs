//! The benchmark's run: N sub-agents, each taking K steps of T chunks and one call.

use crate::{Seen, Step, say};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

const FILE_BYTES: usize = 256;
const WORD: &str = "lorem ";
/// Stands for the time of sending, and has its length.
const STAMP: &str = "@_____________ ";
const BRIEF: &str = "You are bench worker #";

/// The main agent starts the sub-agents in one reply. Each writes a file and reads it, in turn, then answers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workload {
    /// N.
    pub agents: usize,
    /// K.
    pub steps: usize,
    /// T. An answer has as many.
    pub chunks: usize,
    /// Milliseconds before each chunk.
    pub delay_ms: u64,
    /// Whose tools to call.
    pub product: Product,
    /// What to put before each file's name.
    pub folder: String,
    /// Whether each chunk is `@`, the milliseconds since the Unix epoch at which it was sent, and a space.
    pub stamped: bool,
}

/// The products whose tools a [`Workload`] can call.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    /// Braid.
    #[default]
    Braid,
    /// DeepSeek's harness.
    Dsh,
    /// LangChain's deepagents.
    Deepagents,
}

/// What the model has seen of a workload.
#[derive(Default, Serialize)]
pub struct Tally {
    calls: usize,
    /// Calls that no earlier one had the agent and turn of.
    distinct_calls: usize,
    /// Characters of system prompt and tool schemas.
    main_prompt: usize,
    sub_agent_prompt: usize,
    #[serde(skip)]
    turns: HashSet<(Option<usize>, usize)>,
}

impl Workload {
    /// The reply, unless the request shows that some earlier work was not really done.
    pub(crate) fn step(&self, seen: &Seen, tally: &mut Tally) -> Result<Step, String> {
        let mut briefs = seen.messages.iter().take_while(|message| message.calls.is_empty());
        let worker: Option<usize> =
            briefs.find_map(|message| message.text.split_once(BRIEF)?.1.split_once('.')?.0.parse().ok());
        tally.calls += 1;
        tally.turns.insert((worker, seen.turn));
        tally.distinct_calls = tally.turns.len();
        if seen.turn == 0 {
            let size = if worker.is_some() { &mut tally.sub_agent_prompt } else { &mut tally.main_prompt };
            *size = seen.system.chars().count() + seen.schemas().chars().count();
        }
        let step = match worker {
            Some(worker) => self.work(worker, seen)?,
            None if seen.turn == 0 => self.delegate(),
            None => {
                let results = seen.results();
                let answered = |worker: usize| results.get(worker).is_some_and(|result| result.contains(&done(worker)));
                if let Some(worker) = (0..self.agents).find(|&worker| !answered(worker)) {
                    return Err(format!("worker {worker} answered {:?}", results.get(worker)));
                }
                say(self.words() + "All done.")
            }
        };
        // The N calls that start the workers are not paced, so that all start at once.
        let delay_ms = if step.text.is_empty() { 0 } else { self.delay_ms };
        Ok(Step { whole_arguments: true, ..step.paced(self.word().len(), delay_ms) })
    }

    fn delegate(&self) -> Step {
        (0..self.agents).fold(Step::default(), |step, worker| {
            let (label, brief) = (format!("Worker {worker}"), format!("{BRIEF}{worker}."));
            match self.product {
                Product::Braid => step.task(&label, &brief),
                Product::Dsh => {
                    step.call("subagent", json!({"description": label, "prompt": brief, "run_in_background": false}))
                }
                Product::Deepagents => {
                    step.call("task", json!({"description": brief, "subagent_type": "general-purpose"}))
                }
            }
        })
    }

    fn work(&self, worker: usize, seen: &Seen) -> Result<Step, String> {
        let turn = seen.turn;
        let line = |file| format!("file {file} of worker {worker}.");
        let has_just_read = turn > 0 && turn.is_multiple_of(2);
        if has_just_read && !seen.results().iter().any(|result| result.contains(&line(turn / 2 - 1))) {
            return Err(format!("worker {worker} did not read back what it wrote: {:?}", seen.results()));
        }
        if turn >= self.steps {
            return Ok(say(self.words() + &done(worker)));
        }
        let (write, read) =
            if let Product::Dsh = self.product { ("write", "read") } else { ("write_file", "read_file") };
        let path = format!("{}w{worker}-{}.txt", self.folder, turn / 2);
        let content = format!("{:x<1$}\n", line(turn / 2), FILE_BYTES - 1);
        Ok(match turn % 2 {
            0 => say(self.words()).call(write, json!({"file_path": path, "content": content})),
            _ => say(self.words()).call(read, json!({"file_path": path})),
        })
    }

    fn word(&self) -> &str {
        if self.stamped { STAMP } else { WORD }
    }

    fn words(&self) -> String {
        self.word().repeat(self.chunks)
    }
}

fn done(worker: usize) -> String {
    format!("ok {worker}.")
}

/// Puts the present time into an event of a stamped workload.
pub fn stamp(event: &str) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    event.replacen(STAMP, &format!("@{now:013} "), 1)
}
