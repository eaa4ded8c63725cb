//! The everyday commands: send, stop, resume, rename and upload.

use super::Session;
use super::intake::{Admitted, Mentions};
use crate::blocking::blocking;
use crate::error::{Error, Result};
use crate::processes::Stop;
use crate::supervisor::Cause;
use braid_shared::api::{MAX_MESSAGE_BYTES, MAX_UPLOAD_BYTES, SendMessage};
use braid_shared::event::{Renamed, UserMessage};
use braid_shared::state::Agent;
use braid_shared::{AgentId, Attachment, CallId, Event, MAIN, State, text};
use braid_workspace::image_type;
use std::io::Read;
use tokio::io::AsyncRead;

const MAX_ATTACHMENTS: usize = 100;
const MAX_NAME_BYTES: usize = 255;

impl Session {
    /// Sends text to the main agent. See [`Session::send_message`].
    pub async fn send(&self, text: &str) -> Result<()> {
        self.send_message(SendMessage { text: text.into(), ..SendMessage::default() }).await
    }

    /// Starts a run, or leaves the message for a working agent to read at its next step.
    ///
    /// A message to the main agent, or to one that has paused, also resumes the run with all its unfinished agents.
    /// A hook can refuse it, and one that names a command is recorded as what that stands for. The main agent also
    /// gets what an `@path` or `@agent-name` in it names.
    pub async fn send_message(&self, message: SendMessage) -> Result<()> {
        let session = self.clone();
        // Like a command, it goes on even if the caller gives up.
        tokio::spawn(async move {
            let _in_order = session.0.one_message.lock().await;
            session.writable()?;
            let checked = session.checked_message(&message.text, message.attachments).await?;
            let to = message.sub_agent_task_id.into();
            let mentions = if to == MAIN { Mentions::Read } else { Mentions::Ignore };
            session.deliver(to, session.admit(checked, mentions).await?).await
        })
        .await?
    }

    async fn deliver(&self, to: AgentId, Admitted { message, news }: Admitted) -> Result<()> {
        self.command(move |session| async move {
            if session.is_at_rest() {
                session.files().renew_sandbox().await?;
            }
            session.supervisor().commit(Some(Cause::Message(to)), |commit| {
                if to != MAIN && !find_agent(commit, to)?.is_live() {
                    return Err(Error::Conflict("That sub-agent has ended. Retry it with your instruction.".into()));
                }
                if commit.group(to).is_some() {
                    return Err(Error::Conflict(
                        "That has no model to read a message. Write to one of its sub-agents.".into(),
                    ));
                }
                if let Some(typed) = message.typed.as_ref().filter(|_| commit.title.is_empty()) {
                    commit.add(MAIN, Event::Renamed(Renamed { title: text::headline(typed, MAX_NAME_BYTES).into() }));
                }
                commit.add(to, Event::UserMessage(message));
                news.into_iter().for_each(|news| commit.tell(to, news));
                Ok(())
            })
        })
        .await
    }

    /// Stops one sub-agent and its descendants, or with [`MAIN`] every agent, and the background processes
    /// that they started. Finished work is kept.
    pub async fn stop(&self, agent: impl Into<AgentId>) -> Result<()> {
        let agent = agent.into();
        self.command(move |session| async move {
            session.read(|state| find_agent(state, agent).map(drop))?;
            session.supervisor().stop(agent).await?;
            session.processes().stop_of(agent, Stop::WithNotice).await;
            if session.read(super::batch::is_paused_for_nothing) {
                session.supervisor().commit(Some(Cause::Resume), |_| Ok(()))?;
            }
            Ok(())
        })
        .await
    }

    /// Continues an interrupted, paused, failed or stopped run from each agent's last finished step.
    /// If every agent is at work or the session has its answer, this does nothing.
    pub async fn resume(&self) -> Result<()> {
        self.command(|session| async move {
            session.supervisor().commit(Some(Cause::Resume), |commit| {
                super::batch::resume_paused(commit);
                Ok(())
            })
        })
        .await
    }

    /// Gives the session a title: the first line of `title`.
    pub async fn rename(&self, title: &str) -> Result<()> {
        let title = text::headline(&self.redact(title), MAX_NAME_BYTES);
        if title.is_empty() {
            return Err(Error::Invalid("A title cannot be empty.".into()));
        }
        self.log().add(MAIN, Event::Renamed(Renamed { title: title.into() }));
        self.log().synced().await
    }

    /// Streams a file of at most [`MAX_UPLOAD_BYTES`] to disk, to be attached to a message.
    pub async fn upload(&self, name: &str, content: impl AsyncRead + Send + Unpin) -> Result<Attachment> {
        self.writable()?;
        let (hash, size) =
            self.blobs().put_stream(content, MAX_UPLOAD_BYTES).await.map_err(|error| match error.kind() {
                std::io::ErrorKind::FileTooLarge => Error::TooLarge(format!(
                    "A file may have at most {} MiB. Put a larger one in the workspace instead.",
                    MAX_UPLOAD_BYTES >> 20
                )),
                _ => Error::Storage(format!("The file could not be stored: {error}.")),
            })?;
        let mut stored = self.stored(vec![Attachment { name: name.into(), hash, size, image: None }]).await?;
        Ok(stored.remove(0))
    }

    /// Runs a command to its end even if the caller gives up, and returns once its records are durable.
    pub(super) async fn command<T, F>(&self, command: impl FnOnce(Session) -> F + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let session = self.clone();
        tokio::spawn(async move {
            let one_command = session.0.one_command.lock().await;
            session.writable()?;
            let done = command(session.clone()).await?;
            drop(one_command);
            session.log().synced().await.map(|()| done)
        })
        .await?
    }

    pub(super) fn writable(&self) -> Result<()> {
        match self.read(|state| state.imported_from.is_some()) {
            true => Err(Error::Conflict("An imported session is read-only.".into())),
            false => self.failure().map_or(Ok(()), Err),
        }
    }

    pub(super) async fn checked_message(&self, text: &str, attachments: Vec<Attachment>) -> Result<UserMessage> {
        if text.trim().is_empty() && attachments.is_empty() {
            Err(Error::Invalid("The message is empty.".into()))
        } else if text.len() > MAX_MESSAGE_BYTES {
            let limit = MAX_MESSAGE_BYTES >> 20;
            Err(Error::TooLarge(format!(
                "A message may have at most {limit} MiB of text. Attach it as a file instead."
            )))
        } else if attachments.len() > MAX_ATTACHMENTS {
            Err(Error::TooLarge(format!("A message may have at most {MAX_ATTACHMENTS} files.")))
        } else {
            self.files().find_secrets().await;
            let attachments = self.stored(attachments).await?;
            Ok(UserMessage { text: self.redact(text), attachments, ..UserMessage::default() })
        }
    }

    /// The files as they really are on disk, whatever the caller says of them, made readable to tools.
    pub(super) async fn stored(&self, files: Vec<Attachment>) -> Result<Vec<Attachment>> {
        let blobs = self.blobs().clone();
        let describe = move |file: Attachment| {
            let unknown = |_| Error::Invalid(format!("{:?} has not been uploaded to this session.", file.name));
            let content = std::fs::File::open(blobs.path(&file.hash)).map_err(unknown)?;
            let (size, mut start) = (content.metadata().map_err(unknown)?.len(), Vec::new());
            std::io::Read::take(content, 12).read_to_end(&mut start).map_err(unknown)?;
            let (name, image) = (text::head(&file.name, MAX_NAME_BYTES).into(), image_type(&start).map(Into::into));
            let stored = Attachment { name, hash: file.hash, size, image };
            blobs.publish(&stored).map_err(Error::storage(&blobs.readable_path(&stored)))?;
            Ok(stored)
        };
        if files.is_empty() { Ok(files) } else { blocking(move || files.into_iter().map(describe).collect()).await }
    }
}

fn find_agent(state: &State, id: AgentId) -> Result<&Agent> {
    state.agent(id).ok_or_else(|| Error::NotFound(format!("There is no sub-agent {id} in this session.")))
}

pub(super) fn find_ended(state: &State, task: CallId) -> Result<&Agent> {
    let agent = find_agent(state, task.into())?;
    if agent.is_live() {
        return Err(Error::Conflict("That sub-agent has not ended. Stop it first.".into()));
    }
    Ok(agent)
}
