//! The benchmark's run: N sub-agents, each taking K steps of T chunks and one call.

mod product;

pub use product::Product;

use crate::{Role, Seen, Step, say};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

const FILE_BYTES: usize = 256;
const WORD: &str = "lorem ";
/// Stands for the time of sending, and has its length.
const STAMP: &str = "@_____________ ";
const BRIEF: &str = "You are bench worker #";
const SESSION: &str = "This is session #";

/// The main agent starts the sub-agents in one reply. Each writes a file and reads it, in turn, then answers.
///
/// Several sessions can share a workspace, if each prompt has `This is session #S.` with a number of its own.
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
    /// Whether to write and read with commands, even where the product has tools for that.
    pub commands: bool,
    /// What to put before each file's name.
    pub folder: String,
    /// Whether each chunk is `@`, the milliseconds since the Unix epoch at which it was sent, and a space.
    pub stamped: bool,
}

/// Whose request this is. Workers are numbered across sessions, so that no two write the same file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Caller {
    Main { session: usize },
    Worker(usize),
}

impl Caller {
    fn of(seen: &Seen) -> Self {
        let number_after = |mark: &str| {
            let mut opening = seen.messages.iter().take_while(|message| message.calls.is_empty());
            opening.find_map(|message| message.text.split_once(mark)?.1.split_once('.')?.0.parse().ok())
        };
        match number_after(BRIEF) {
            Some(worker) => Self::Worker(worker),
            None => Self::Main { session: number_after(SESSION).unwrap_or(0) },
        }
    }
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
    /// Milliseconds from each request of a worker to its next. This clock is the same for every product.
    step_ms: Vec<f64>,
    #[serde(skip)]
    turns: HashSet<(Caller, usize)>,
    #[serde(skip)]
    latest_request: HashMap<usize, Instant>,
}

impl Tally {
    fn count(&mut self, caller: Caller, seen: &Seen) {
        self.calls += 1;
        self.turns.insert((caller, seen.turn));
        self.distinct_calls = self.turns.len();
        if seen.turn == 0 {
            let size = match caller {
                Caller::Main { .. } => &mut self.main_prompt,
                Caller::Worker(_) => &mut self.sub_agent_prompt,
            };
            *size = seen.system.chars().count() + seen.schemas().chars().count();
        }
        if let Caller::Worker(worker) = caller {
            let previous = self.latest_request.insert(worker, Instant::now());
            self.step_ms.extend(previous.map(|time| time.elapsed().as_secs_f64() * 1000.0));
        }
    }
}

impl Workload {
    /// The reply, unless the request shows that some earlier work was not really done.
    pub(crate) fn step(&self, seen: &Seen, tally: &mut Tally) -> Result<Step, String> {
        let caller = Caller::of(seen);
        tally.count(caller, seen);
        let step = match caller {
            Caller::Main { session } => self.lead(session * self.agents..(session + 1) * self.agents, seen)?,
            Caller::Worker(worker) => self.work(worker, seen)?,
        };
        // The N calls that start the workers are not paced, so that all start at once.
        let delay_ms = if step.text.is_empty() { 0 } else { self.delay_ms };
        Ok(Step { whole_arguments: true, ..step.paced(self.word().len(), delay_ms) })
    }

    fn lead(&self, workers: Range<usize>, seen: &Seen) -> Result<Step, String> {
        if seen.turn == 0 {
            let delegate = |worker| self.product.delegate(&format!("Worker {worker}"), &format!("{BRIEF}{worker}."));
            return Ok(workers.map(delegate).fold(Step::default(), Step::and));
        }
        let results = last_results(seen, self.agents);
        if self.product == Product::Codex && seen.turn == 1 {
            return product::wait_for_codex_agents(&results);
        }
        for (index, worker) in workers.enumerate() {
            if !results.get(index).is_some_and(|result| result.contains(&done(worker))) {
                return Err(format!("worker {worker} answered {:?}", results.get(index)));
            }
        }
        Ok(say(self.words() + "All done."))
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
        let path = format!("{}w{worker}-{}.txt", self.folder, turn / 2);
        let call = if turn.is_multiple_of(2) {
            self.write(&path, &format!("{:x<1$}", line(turn / 2), FILE_BYTES - 1))
        } else {
            self.read(&path)
        };
        Ok(say(self.words()).and(call))
    }

    fn write(&self, path: &str, line: &str) -> Step {
        let tool = self.product.write(path, &format!("{line}\n")).filter(|_| !self.commands);
        tool.unwrap_or_else(|| self.product.run(&format!("echo '{line}' > {path}")))
    }

    fn read(&self, path: &str) -> Step {
        let tool = self.product.read(path).filter(|_| !self.commands);
        tool.unwrap_or_else(|| self.product.run(&format!("cat {path}")))
    }

    fn word(&self) -> &str {
        if self.stamped { STAMP } else { WORD }
    }

    fn words(&self) -> String {
        self.word().repeat(self.chunks)
    }
}

/// Unlike [`Seen::results`], this looks past the latest reply, since goose sends each call back as a reply of its own.
fn last_results(seen: &Seen, count: usize) -> Vec<&str> {
    let results = seen.messages.iter().filter(|message| message.role == Role::Tool);
    let mut results: Vec<_> = results.map(|message| &*message.text).collect();
    results.split_off(results.len().saturating_sub(count))
}

fn done(worker: usize) -> String {
    format!("ok {worker}.")
}

/// Puts the present time into an event of a stamped workload.
pub fn stamp(event: &str) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    event.replacen(STAMP, &format!("@{now:013} "), 1)
}
