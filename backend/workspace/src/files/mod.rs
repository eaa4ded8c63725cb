//! What the file tools do, and what each agent has seen of each file.

mod read;
mod search;
mod splice;
mod write;

pub use read::{Content, Window, image_type};
pub use search::Grep;
pub(crate) use splice::Plain;
pub use write::{Change, Written};

use crate::Workspace;
use crate::disk::Stamp;
use braid_shared::{AgentId, CallId, Hash};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The version of a file that an agent knows.
#[derive(Clone)]
enum Seen {
    Content(Hash),
    /// For a file too large to hash at every read.
    Stamp(Stamp),
}

#[derive(Default)]
pub(crate) struct Agents {
    seen: HashMap<AgentId, HashMap<PathBuf, Seen>>,
    /// The protected path that each call said it would write, and so was asked about.
    announced: HashMap<CallId, PathBuf>,
    /// What approved calls wrote to protected paths.
    pub approved: HashMap<PathBuf, Hash>,
}

impl Agents {
    fn saw(&mut self, agent: AgentId, path: &Path, seen: Seen) {
        self.seen.entry(agent).or_default().insert(path.into(), seen);
    }
}

impl Workspace {
    /// Notes that an agent knows this version of a file, as it does after writing it. `path` is as history gives it.
    pub fn remember(&self, agent: AgentId, path: impl AsRef<Path>, hash: Hash) {
        self.0.agents.lock().saw(agent, path.as_ref(), Seen::Content(hash));
    }

    /// Frees what is kept for an agent that has ended.
    pub fn forget(&self, agent: AgentId) {
        self.0.agents.lock().seen.remove(&agent);
    }
}
