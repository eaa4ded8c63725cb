//! Giving the user's comments on lines to the agents that wrote them. One commit has them all, so none is sent alone.

use super::Session;
use super::intake::{Admitted, Mentions};
use super::retry::another_attempt;
use crate::error::{Error, Result};
use crate::log::Commit;
use crate::supervisor::Cause;
use braid_shared::api::{Comment, Retry};
use braid_shared::event::CommentsSent;
use braid_shared::state::Agent;
use braid_shared::{AgentId, Event, MAIN, State, Text};
use std::collections::{BTreeMap, HashSet};

const MAX_COMMENTS: usize = 1000;
const MAX_ID_BYTES: usize = 64;

impl Session {
    /// Sends each comment to the agent that wrote its line. A sub-agent that has ended goes on as another attempt.
    pub async fn send_comments(&self, comments: Vec<Comment>) -> Result<()> {
        check(&comments)?;
        let session = self.clone();
        // Like a message, it goes on even if the caller gives up.
        tokio::spawn(async move {
            let _in_order = session.0.one_message.lock().await;
            session.writable()?;
            let mut ids = HashSet::new();
            let mut messages = Vec::new();
            for (writer, comments) in session.read(|state| by_writer(state, comments))? {
                ids.extend(comments.iter().map(|comment| comment.id.clone()).filter(|id| !id.is_empty()));
                let message = session.checked_message(&words(&comments), Vec::new()).await?;
                messages.push((writer, session.admit(message, Mentions::Ignore).await?));
            }
            session.deliver_comments(messages, ids.into_iter().collect()).await
        })
        .await?
    }

    async fn deliver_comments(&self, messages: Vec<(AgentId, Admitted)>, ids: Vec<Text>) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        self.command(move |session| async move {
            if session.is_at_rest() {
                session.files().renew_sandbox().await?;
            }
            let mut readers = Vec::new();
            let cause = if messages.iter().any(|(to, _)| *to == MAIN) { Cause::Message(MAIN) } else { Cause::Retry };
            session.supervisor().commit(Some(cause), |commit| {
                for (writer, Admitted { message, news }) in messages {
                    let reader = reader_for(commit, writer);
                    commit.add(reader, Event::UserMessage(message));
                    news.into_iter().for_each(|news| commit.tell(reader, news));
                    readers.extend(reader.task());
                }
                commit.add(MAIN, Event::CommentsSent(CommentsSent { ids }));
                Ok(())
            })?;
            // As any message does, a comment resumes a sub-agent that has paused.
            let resume = |task| session.supervisor().commit(Some(Cause::Message(AgentId::Task(task))), |_| Ok(()));
            readers.into_iter().try_for_each(resume)
        })
        .await
    }
}

fn check(comments: &[Comment]) -> Result<()> {
    if comments.len() > MAX_COMMENTS {
        Err(Error::TooLarge(format!("At most {MAX_COMMENTS} comments can be sent at once.")))
    } else if comments.is_empty() || comments.iter().any(|comment| comment.text.trim().is_empty()) {
        Err(Error::Invalid("Give at least one comment, and some text in each.".into()))
    } else if comments.iter().any(|comment| comment.id.len() > MAX_ID_BYTES) {
        Err(Error::Invalid(format!("A comment's id may have at most {MAX_ID_BYTES} bytes.")))
    } else {
        Ok(())
    }
}

/// The comments that have not been sent yet, by the first attempt of the task that wrote their lines.
fn by_writer(state: &State, comments: Vec<Comment>) -> Result<BTreeMap<AgentId, Vec<Comment>>> {
    let mut groups: BTreeMap<AgentId, Vec<Comment>> = BTreeMap::new();
    for comment in comments.into_iter().filter(|comment| !state.sent_comments.contains(&comment.id)) {
        let writer = match comment.tool_call_id {
            Some(id) => state.call(id).ok_or_else(|| Error::NotFound(format!("There is no step {id}.")))?.writer(),
            None => MAIN,
        };
        // A batch's rows are written by no model.
        let first =
            state.agent(writer).filter(|agent| agent.group.is_none()).map_or(MAIN, |agent| first_attempt(state, agent));
        groups.entry(first).or_default().push(comment);
    }
    Ok(groups)
}

fn first_attempt(state: &State, agent: &Agent) -> AgentId {
    state.attempts(agent).last().map_or(agent.id, |first| first.id)
}

/// The agent that is to read a message for a task: its latest attempt, or a new one if that has ended.
fn reader_for(commit: &mut Commit<'_>, first: AgentId) -> AgentId {
    let mut sub_agents = commit.sub_agents.iter().filter_map(|task| Some((*task, commit.agent(*task)?)));
    let Some((task, latest)) = sub_agents.rfind(|(_, agent)| first_attempt(commit, agent) == first) else {
        return MAIN;
    };
    if latest.is_live() {
        return latest.id;
    }
    let model = commit.call(task).and_then(|call| call.request.model.clone());
    let call = another_attempt(commit, &Retry { model, ..Retry::new(task) }, latest.entries.len());
    let id = call.tool_call_id;
    commit.add(MAIN, Event::ToolCall(call));
    id.into()
}

fn words(comments: &[Comment]) -> String {
    let mut words = String::from("I have reviewed the changes. Please address these comments.");
    for Comment { path, line, code, text, .. } in comments {
        let place = line.map_or_else(|| format!("{path}, on a line that was removed"), |line| format!("{path}:{line}"));
        let quoted: String = code.lines().flat_map(|line| ["> ", line, "\n"]).collect();
        words += &format!("\n\n{place}\n{quoted}\n{}", text.trim());
    }
    words
}
