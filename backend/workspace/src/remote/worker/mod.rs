//! `braid worker`: serves a [`Local`] folder to a server, and removes it when that has gone.

mod command;
mod files;
mod folder;
mod probe;

use super::protocol::{Beginning, Facts, Fault, Reply, Request};
use super::wire::{Channel, Exactly, Stream, receive, send};
use crate::environment::Reader;
use crate::names::{to_path, to_text};
use crate::{Connection, Environment, Error, Local, blocking, timeout_awake, watcher_problem};
use braid_shared::event::FilesChanged;
use folder::Folder;
use parking_lot::Mutex;
use serde::Serialize;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A server that is alive sends a ping far more often. A broken network does not always end the input.
const MAX_SILENCE: Duration = Duration::from_secs(120);

/// The server keeps the time, since only it knows for how long a question or a transfer waits for its turn.
const NO_TIMEOUT: Duration = Duration::from_secs(u32::MAX as u64);

struct Worker {
    local: Local,
    folder: Folder,
    channel: Channel,
    /// What the server has yet to take.
    changes: Arc<Mutex<Vec<FilesChanged>>>,
    commands: TaskTracker,
}

/// Serves one server until the stream ends, and then ends its commands. All its files are kept below `folder`.
pub async fn serve(stream: impl Connection + 'static, folder: PathBuf) -> io::Result<()> {
    let (opened, mut streams) = mpsc::unbounded_channel();
    let channel = Channel::new(stream, yamux::Mode::Server, move |stream| drop(opened.send(stream)));
    let mut next = async || timeout_awake(MAX_SILENCE, streams.recv()).await.flatten();

    let Some(mut first) = next().await else { return Ok(()) };
    let Request::Begin(beginning) = receive(&mut first).await? else { return Err(io::ErrorKind::InvalidData.into()) };
    let given = channel.clone();
    let worker = match blocking(move || Worker::begin(folder, beginning, given)).await {
        Ok((worker, facts)) => reply(&mut first, Ok(facts)).await.map(|()| Arc::new(worker))?,
        Err(error) => {
            reply::<Facts>(&mut first, Err(error)).await?;
            next().await;
            return Ok(());
        }
    };
    while let Some(stream) = next().await {
        let (worker, closed) = (worker.clone(), channel.closed.clone());
        tokio::spawn(closed.run_until_cancelled_owned(async move { worker.answer(stream).await }));
    }
    channel.closed.cancel();
    worker.commands.close();
    worker.commands.wait().await;
    tokio::task::spawn_blocking(move || worker.folder.remove()).await?
}

async fn reply<T: Serialize>(stream: &mut Stream, result: Result<T, Error>) -> io::Result<()> {
    let reply: Reply<T> = result.map_err(Fault::from);
    send(stream, &reply).await
}

/// Does a read or a search, until the server closes the stream because it no longer wants it.
async fn reply_while_wanted<T: Serialize, F: Future<Output = Result<T, Error>>>(
    stream: &mut Stream,
    work: impl FnOnce(Reader) -> F,
) -> io::Result<()> {
    let cancel = CancellationToken::new();
    let _stop_working = cancel.clone().drop_guard();
    tokio::select! {
        result = work(Reader { secrets: Default::default(), cancel }) => reply(stream, result).await,
        _ = stream.read_u8() => Ok(()),
    }
}

impl Worker {
    fn begin(top: PathBuf, beginning: Beginning, channel: Channel) -> Result<(Self, Facts), Error> {
        let folder = Folder::new(&top, &beginning).map_err(|source| Error::Io { path: top, source })?;
        let changes: Arc<Mutex<Vec<FilesChanged>>> = Arc::default();
        let kept = changes.clone();
        let local = Local::open(folder.options(&beginning, Arc::new(move |files| kept.lock().push(files))))?;
        let facts = Facts {
            root: to_text(local.root()),
            readable: to_text(&local.blobs().readable()),
            sandbox_problem: local.sandbox_problem().map(Into::into),
            watcher_problem: watcher_problem().map(Into::into),
            has_git: local.has_git(),
        };
        Ok((Self { local, folder, channel, changes, commands: TaskTracker::new() }, facts))
    }

    async fn answer(self: Arc<Self>, mut stream: Stream) -> io::Result<()> {
        let (local, to) = (&self.local, &mut stream);
        match receive(to).await? {
            Request::Begin(_) => Err(io::ErrorKind::InvalidData.into()),
            Request::Ping => reply(to, Ok(())).await,
            Request::Probe(addresses) => reply(to, Ok(probe::reaches_any(addresses).await)).await,
            Request::Put { listing, is_upload } => self.put(stream, listing, is_upload).await,
            Request::Plant(seed) => self.plant(stream, seed).await,
            Request::Changes => {
                let changes = std::mem::take(&mut *self.changes.lock());
                reply(to, Ok(changes)).await
            }
            Request::Fetch(hashes) => self.send_kept(stream, hashes).await,
            Request::Commits(known) => self.send_commits(stream, known).await,
            Request::Resolve(given) => reply(to, local.resolve(&to_path(&given)).await.map(|it| to_text(&it))).await,
            Request::Read(path, window) => reply_while_wanted(to, |it| local.read(to_path(&path), window, it)).await,
            Request::Search { search, max_bytes } => {
                reply_while_wanted(to, |reader| local.search(search, max_bytes, reader)).await
            }
            Request::Describe(given) => reply(to, local.describe(given).await).await,
            Request::Inspect { files, folders } => reply(to, local.inspect(files, folders).await).await,
            Request::Open(path) => self.send_file(stream, to_path(&path)).await,
            Request::Write { call, path, before, size } => {
                let mut bytes = Vec::new();
                Exactly(to.take(size)).read_to_end(&mut bytes).await?;
                reply(to, local.write(call, path, before, bytes).await).await
            }
            Request::Spawn(spawning) => {
                // As a task of its own, it is waited for when the stream has ended.
                self.commands.spawn(self.clone().run(stream, spawning));
                Ok(())
            }
            Request::Connect { call, port } => match local.connect(call, port).await {
                Ok(mut server) => {
                    reply(to, Ok(())).await?;
                    copy_bidirectional(to, &mut server).await?;
                    to.shutdown().await
                }
                Err(error) => reply::<()>(to, Err(error)).await,
            },
        }
    }
}
