//! What the mentions in a person's message stand for: a file's lines, a folder's entries, or a type of sub-agent.

use super::mentions::{self, Mention};
use braid_shared::{Attachment, Text};
use braid_workspace::environment::{Reader, Search};
use braid_workspace::{Content, Window, Workspace, is_env_file};
use std::collections::HashSet;
use tokio_util::sync::CancellationToken;

/// What stands between the `@` and the name of a type of sub-agent, as in Claude Code.
pub const AGENT_PREFIX: &str = "agent-";

/// The type of sub-agent that always exists.
pub const GENERAL_PURPOSE: &str = "general-purpose";

const MAX_MENTIONS: usize = 50;
const MAX_LINES: usize = 2_000;
/// How much is shown before a single line that is mentioned.
const LINES_BEFORE: u64 = 20;
/// With less room than this left, a file is only named.
const LEAST_ROOM: usize = 1_000;

/// What a message mentions. A word that names nothing that agents may read is left as it is.
#[derive(Debug, Default)]
pub struct Mentioned {
    /// The words that name something.
    pub words: Vec<Text>,
    /// What the agent is told of them.
    pub text: String,
    /// The images among them.
    pub images: Vec<Attachment>,
}

impl Mentioned {
    /// Each file gets up to `max_bytes`, and all of them together about twice that.
    pub async fn in_message(message: &str, workspace: &Workspace, agent_types: &[String], max_bytes: usize) -> Self {
        let mut found = Self::default();
        let mut parts = Vec::new();
        let mut room = 2 * max_bytes;
        let mut shown = HashSet::new();
        for mention in mentions::find(message).into_iter().take(MAX_MENTIONS) {
            for reading in mention.readings() {
                let key = (reading.path.clone(), reading.lines.clone());
                if !shown.contains(&key) {
                    let part = found.read(&reading, workspace, room.min(max_bytes)).await;
                    let Some(part) = part.or_else(|| delegation(&reading.path, agent_types)) else { continue };
                    room = room.saturating_sub(part.len());
                    parts.push(part);
                    shown.insert(key);
                }
                found.words.push(reading.word.into());
                break;
            }
        }
        Self { text: parts.join("\n\n"), ..found }
    }

    async fn read(&mut self, mention: &Mention<'_>, workspace: &Workspace, max_bytes: usize) -> Option<String> {
        let path = mention.path.as_str();
        let real = workspace.resolve(path).await.ok()?;
        let left_to_agent = format!("The user mentions {path}. It is not shown here, so read it if you need it.");
        let (offset, limit, place) = match mention.lines.clone().map(|lines| lines.into_inner()) {
            None => (1, MAX_LINES, String::new()),
            Some((line, last)) if line == last => {
                (line.saturating_sub(LINES_BEFORE).max(1), MAX_LINES, format!("line {line} of "))
            }
            Some((first, last)) => {
                (first, (last - first + 1).min(MAX_LINES as u64) as usize, format!("lines {first} to {last} of "))
            }
        };
        let window = Window { offset, column: 0, limit, max_bytes: max_bytes.max(LEAST_ROOM) };
        // The workspace's own methods would search the whole tree for a hint at each word such as `@Override`.
        let environment = workspace.environment();
        let reader = Reader { secrets: workspace.secrets(), cancel: CancellationToken::new() };
        match environment.read(real.clone(), window, reader.clone()).await.map(|(content, _)| content) {
            Ok(Content::Text(lines)) if max_bytes >= LEAST_ROOM && !is_env_file(&real) => {
                Some(format!("The user mentions {place}the file {path}. As read_file gives it:\n\n{lines}"))
            }
            Ok(Content::Image(image)) => {
                if !self.images.contains(&image) {
                    self.images.push(image);
                }
                Some(format!("The user mentions the image {path}. It is attached to their message."))
            }
            Ok(_) => Some(left_to_agent),
            Err(too_short @ braid_workspace::Error::PastEnd { .. }) => {
                Some(format!("The user mentions {place}the file {path}. As read_file says: {too_short}"))
            }
            Err(_) => {
                let entries = environment.search(Search::List(path.into()), window.max_bytes, reader).await.ok()?;
                Some(format!("The user mentions {path}. As ls gives it:\n\n{entries}"))
            }
        }
    }
}

fn delegation(word: &str, agent_types: &[String]) -> Option<String> {
    let mut names = agent_types.iter().map(String::as_str).chain([GENERAL_PURPOSE]);
    let name = names.find(|name| word == *name || word.strip_prefix(AGENT_PREFIX) == Some(name))?;
    Some(format!(
        "The user asks for the sub-agent {name}. Call task with that subagent_type, and tell it all it needs."
    ))
}
