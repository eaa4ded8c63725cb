//! What the mentions in a person's message stand for: a file's lines, a folder's entries, or a type of sub-agent.

use super::mentions;
use braid_shared::{Attachment, Text};
use braid_workspace::environment::{Reader, Search};
use braid_workspace::{Content, Window, Workspace, is_env_file};
use tokio_util::sync::CancellationToken;

/// What stands between the `@` and the name of a type of sub-agent, as in Claude Code.
pub const AGENT_PREFIX: &str = "agent-";

/// The type of sub-agent that always exists.
pub const GENERAL_PURPOSE: &str = "general-purpose";

const MAX_MENTIONS: usize = 50;
const MAX_LINES: usize = 2_000;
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
        for mention in mentions::find(message).into_iter().take(MAX_MENTIONS) {
            let part = found.read(&mention.path, workspace, room.min(max_bytes)).await;
            if let Some(part) = part.or_else(|| delegation(&mention.path, agent_types)) {
                room = room.saturating_sub(part.len());
                found.words.push(mention.word.into());
                parts.push(part);
            }
        }
        Self { text: parts.join("\n\n"), ..found }
    }

    async fn read(&mut self, path: &str, workspace: &Workspace, max_bytes: usize) -> Option<String> {
        let real = workspace.resolve(path).await.ok()?;
        let left_to_agent = format!("The user mentions {path}. It is not shown here, so read it if you need it.");
        let window = Window { offset: 1, column: 0, limit: MAX_LINES, max_bytes: max_bytes.max(LEAST_ROOM) };
        // The workspace's own methods would search the whole tree for a hint at each word such as `@Override`.
        let environment = workspace.environment();
        let reader = Reader { secrets: workspace.secrets(), cancel: CancellationToken::new() };
        match environment.read(real.clone(), window, reader.clone()).await.map(|(content, _)| content) {
            Ok(Content::Text(lines)) if max_bytes >= LEAST_ROOM && !is_env_file(&real) => {
                Some(format!("The user mentions the file {path}. As read_file gives it:\n\n{lines}"))
            }
            Ok(Content::Image(image)) => {
                self.images.push(image);
                Some(format!("The user mentions the image {path}. It is attached to their message."))
            }
            Ok(_) => Some(left_to_agent),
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
