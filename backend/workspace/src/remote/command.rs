//! The server's side of one command on a worker: its time, its questions, and what comes of its changes.

use super::link::{Link, Network};
use super::mirror::{Caller, Rights};
use super::protocol::{Ended, Order, Progress, Request, Spawning};
use super::wire::{Stream, receive_at_most, send};
use crate::local::exchange::{Questions, versions_in};
use crate::names::{to_path, to_text, words};
use crate::timeout::sleep_awake;
use crate::{Asker, Command, Error, Finished, Note, Question, Termination, blocking, timeout_awake};
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, ChangeSet, FileChange, FileVersion, Text};
use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// How long a worker has to end a command and to report its changes.
const KILL_TIMEOUT: Duration = Duration::from_secs(60);

/// How often the changes of a command in the background are taken over.
const TAKE_EVERY: Duration = Duration::from_secs(1);

/// After so many refusals, the other protected files that a command has changed are put back unasked.
const MAX_REFUSALS: usize = 20;

/// These bound what a worker can make the server hold for one command. A question beyond them is answered with no.
const MAX_PROGRESS_BYTES: u32 = 16 << 20;
const MAX_OPEN_QUESTIONS: usize = 256;
const MAX_QUESTION_BYTES: usize = 128 << 10;

/// One command on a worker.
pub(super) struct Run {
    pub link: Arc<Link>,
    pub machine: Text,
    pub call: CallId,
    pub command: Command,
    pub stop: CancellationToken,
}

impl Run {
    /// A worker that holds up a stop, at whatever stage, is given up.
    pub async fn run(self) -> Result<Finished, Error> {
        let overdue = async {
            self.stop.cancelled().await;
            sleep_awake(KILL_TIMEOUT, || true).await;
        };
        let mut running = pin!(self.run_to_end());
        tokio::select! {
            finished = &mut running => return finished,
            () = overdue => drop(self.link.lost(io::ErrorKind::TimedOut.into())),
        }
        running.await
    }

    async fn run_to_end(&self) -> Result<Finished, Error> {
        let Self { link, call, command, .. } = self;
        let has_network = command.sandbox.is_none_or(|sandbox| sandbox.network);
        if link.network == Network::Open && !has_network {
            let answer = (command.ask)(Question::OpenNetwork(self.machine.clone()));
            if !self.stop.run_until_cancelled(answer).await.ok_or(Error::Cancelled)? {
                return Err(Error::OpenNetwork(self.machine.clone()));
            }
        }
        let script = self.script_with_uploads().await?;
        let ask = command.ask.clone();
        let ask: Asker = Arc::new(move |question| match question {
            Question::Host(_) if has_network => Box::pin(async { true }),
            question => ask(question),
        });
        let questions = Questions::new(ask);
        let _withdraw_questions = questions.ended.clone().drop_guard();
        let may_write = command.sandbox.is_none_or(|sandbox| sandbox.writable);
        let rights = if may_write { Rights::Workspace(Vec::new()) } else { Rights::Nothing };
        link.callers.0.lock().insert(*call, Caller::new(rights, Some(questions.clone())));

        let ended = self.follow(script, &questions).await;
        questions.ended.cancel();
        let mut mirror = link.mirror.lock().await;
        let taken = match &ended {
            Ok(Ended { has_changes: true, .. }) => link.take_changes(&mirror).await,
            _ => Ok(()),
        };
        let caller = link.callers.0.lock().remove(call).ok_or(Error::Lost)?;
        let unknown = |error| if matches!(error, Error::Lost) { Error::UnknownOutcome } else { error };
        let Ended { finished, was_watched, .. } = taken.and(ended).map_err(unknown)?;
        let mut finished = finished?;
        if (caller.has_used_git || !was_watched)
            && may_write
            && let Err(error) = link.take_commits(&mut mirror).await
        {
            let why = if link.is_lost() { "the connection was lost".into() } else { error.to_string() };
            finished.notes.push(Note::CommitsLeft(why));
        }
        drop(mirror);
        finished.notes.extend(questions.take_notes());
        finished.notes.extend(self.settle(caller).await.map_err(unknown)?);
        Ok(finished)
    }

    /// Sends the uploads that the script names, and has it name them there.
    async fn script_with_uploads(&self) -> Result<String, Error> {
        let (script, folder) = (&self.command.script, self.link.home.blobs().readable());
        let named = words(script).filter_map(|word| Path::new(word).strip_prefix(&folder).ok());
        let named: Vec<Text> = named.map(to_text).collect();
        if named.is_empty() {
            return Ok(script.clone());
        }
        let script = script.replace(&*folder.to_string_lossy(), &self.link.facts.readable);
        let mut listing = blocking(move || Ok(versions_in(&folder, named))).await?;
        listing.files.retain(|(_, version)| version.is_some());
        self.link.put(listing, true).await.map(|_| script)
    }

    /// Runs it to its end, and gives what the worker says of that.
    async fn follow(&self, script: String, questions: &Arc<Questions>) -> Result<Ended, Error> {
        let Self { link, command, .. } = self;
        let spawning = Spawning {
            call: self.call,
            script,
            sandbox: command.sandbox.filter(|_| link.network == Network::Sandboxed),
            max_bytes: command.max_bytes,
            in_background: command.background.is_some(),
            through_server: link.network == Network::Closed,
        };
        let stream: Stream = link.open(&Request::Spawn(spawning)).await?;
        let (from_worker, to_worker) = tokio::io::split(stream);
        let (orders, queue) = mpsc::channel(1);
        let mut helpers = JoinSet::new();
        helpers.spawn(pass_on(queue, to_worker));
        if command.background.is_some() {
            tokio::spawn(take_changes_meanwhile(link.clone(), questions.ended.clone()));
        }

        let mut listening = pin!(self.listen(from_worker, questions, &orders));
        let cause = tokio::select! {
            ended = &mut listening => return ended.map_err(|error| link.lost(error)),
            () = self.stop.cancelled() => Termination::Cancelled,
            () = sleep_awake(command.timeout, || questions.waiting_since(|_| true).is_none()) => Termination::TimedOut,
        };
        let killed = async {
            orders.send(Order::Kill).await.ok();
            listening.await
        };
        let ended = timeout_awake(KILL_TIMEOUT, killed).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        let mut ended = ended.map_err(|error| link.lost(error))?;
        if let Ok(Finished { ending: ending @ Termination::Cancelled, .. }) = &mut ended.finished {
            *ending = cause;
        }
        Ok(ended)
    }

    async fn listen(
        &self,
        mut from_worker: impl AsyncRead + Unpin,
        questions: &Arc<Questions>,
        orders: &mpsc::Sender<Order>,
    ) -> io::Result<Ended> {
        let mut answering = JoinSet::new();
        loop {
            match receive_at_most(MAX_PROGRESS_BYTES, &mut from_worker).await? {
                Progress::Output(text) => (self.command.live)(&text),
                Progress::Ports(ports) => self.command.background.iter().for_each(|on_ports| on_ports(ports.clone())),
                Progress::Asks(question) if answering.len() >= MAX_OPEN_QUESTIONS || is_too_long(&question) => {
                    orders.send(Order::Answer(question, false)).await.ok();
                }
                Progress::Asks(question) => {
                    _ = answering.spawn(self.answer(question, questions.clone(), orders.clone()))
                }
                Progress::Ended(ended) => return Ok(ended),
            }
            while answering.try_join_next().is_some() {}
        }
    }

    fn answer(
        &self,
        question: Question,
        questions: Arc<Questions>,
        orders: mpsc::Sender<Order>,
    ) -> impl Future<Output = ()> + use<> {
        let (callers, call) = (self.link.callers.clone(), self.call);
        async move {
            let is_allowed = questions.ask(question.clone()).await;
            // A yes to a diff covers only that diff, and the worker could send anything.
            if let (true, Question::Write { path, diff: None }) = (is_allowed, &question)
                && let Some(Caller { rights: Rights::Workspace(allowed), .. }) = callers.0.lock().get_mut(&call)
            {
                allowed.extend(Some(path.clone()).filter(|path| !path.is_empty()));
            }
            orders.send(Order::Answer(question, is_allowed)).await.ok();
        }
    }

    /// Sorts the protected files that the command has changed unasked, as it can in a container, into those that the
    /// user allows and the rest. The files of one protected folder share a question.
    async fn ask_about(&self, held: BTreeMap<Text, Option<FileVersion>>) -> Result<(ChangeSet, Vec<Text>), Error> {
        let home = self.link.home.clone();
        let by_folder = blocking(move || {
            let (is_protected, mut by_folder) = (home.protection(), BTreeMap::<Text, Vec<FileChange>>::new());
            for (path, after) in held {
                let top = to_path(&path).ancestors().filter(|above| is_protected(above)).last().map(to_text);
                let files = by_folder.entry(top.unwrap_or_else(|| path.clone())).or_default();
                files.push(FileChange { path, before: None, after });
            }
            Ok(by_folder)
        });
        let (mut allowed, mut refused, mut refusals) = (ChangeSet::default(), Vec::new(), 0);
        for (folder, files) in by_folder.await? {
            let path = if let [only] = &files[..] { only.path.clone() } else { folder };
            let answer = async { (self.command.ask)(Question::Write { path, diff: None }).await };
            if refusals < MAX_REFUSALS && self.stop.run_until_cancelled(answer).await == Some(true) {
                allowed.changes.extend(files);
            } else {
                refusals += 1;
                refused.extend(files.into_iter().map(|file| file.path));
            }
        }
        Ok((allowed, refused))
    }

    /// Takes over the held changes that the user allows. The others, and all of a command without the right to write,
    /// are put back there.
    async fn settle(&self, caller: Caller) -> Result<Vec<Note>, Error> {
        let (link, Caller { rights, held, mut left_there, .. }) = (&self.link, caller);
        let mut notes = Vec::new();
        if !held.is_empty() {
            let (allowed, refused) = match rights {
                Rights::Workspace(_) => self.ask_about(held).await?,
                _ => (ChangeSet::default(), held.into_keys().collect()),
            };
            let mut mirror = link.mirror.lock().await;
            let (made, obstructed) = link.adopt(allowed).await?;
            (link.on_change)(FilesChanged { tool_call_id: Some(self.call), guessed: Some(false), ..made.into() });
            left_there.extend(obstructed);
            if !refused.is_empty() {
                link.restore(refused.clone(), &mut mirror).await?;
                notes.push(Note::PutBack(refused));
            }
        }
        if !left_there.is_empty() {
            notes.push(Note::LeftThere(left_there.into_iter().collect()));
        }
        Ok(notes)
    }
}

fn is_too_long(question: &Question) -> bool {
    let bytes = match question {
        Question::Host(name) | Question::OpenNetwork(name) => name.len(),
        Question::Write { path, diff } => path.len() + diff.as_ref().map_or(0, |diff| diff.len()),
    };
    bytes > MAX_QUESTION_BYTES
}

async fn pass_on(mut orders: mpsc::Receiver<Order>, mut to_worker: impl AsyncWrite + Unpin) {
    while let Some(order) = orders.recv().await {
        send(&mut to_worker, &order).await.ok();
    }
}

async fn take_changes_meanwhile(link: Arc<Link>, ended: CancellationToken) {
    while ended.run_until_cancelled(tokio::time::sleep(TAKE_EVERY)).await.is_some() {
        // A failure gives the worker up, which the command then finds.
        link.take_changes(&*link.mirror.lock().await).await.ok();
    }
}
