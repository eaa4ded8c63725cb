//! The server's connection to one worker, from giving it a worktree's files until it is lost or let go.

use super::machine::{Container, Lease, Started};
use super::mirror::{Callers, Mirror};
use super::protocol::{Beginning, Facts, Reply, Request};
use super::wire::{Channel, Stream, receive, receive_at_most, sending};
use crate::environment::OnChange;
use crate::local::exchange::{Disk, Listing, Refs, content_to_send};
use crate::names::to_path;
use crate::{Environment, Error, Local, SandboxOptions, Secrets, blocking, timeout_awake};
use braid_shared::{CallId, Hash, Text};
use serde::de::DeserializeOwned;
use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

const PING_EVERY: Duration = Duration::from_secs(5);

/// A worker that takes longer to answer a ping counts as lost. A node that dies closes no connection.
const MAX_PING_TIME: Duration = Duration::from_secs(30);

/// One that answers pings, but leaves a request unanswered or a transfer standing for this long, counts as lost too.
const MAX_REPLY_TIME: Duration = Duration::from_secs(600);
pub(super) const MAX_STALL: Duration = Duration::from_secs(60);

/// A worker can open hundreds of streams, each of which starts with a call's id.
const MAX_CALL_ID_BYTES: u32 = 64;

/// Gives the secrets that are known by now.
pub(super) type KnownSecrets = Box<dyn Fn() -> Secrets + Send + Sync>;

/// How commands there reach the network.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Network {
    /// As they would here, through the sandbox on that machine.
    Sandboxed,
    /// Only through this server's proxy.
    Closed,
    /// Without anything to hold them back.
    Open,
}

pub(super) struct Link {
    /// The worktree on this machine, which has every recorded file.
    pub home: Local,
    pub on_change: OnChange,
    secrets: KnownSecrets,
    pub facts: Facts,
    pub network: Network,
    pub callers: Callers,
    pub mirror: tokio::sync::Mutex<Mirror>,
    channel: Channel,
    lease: parking_lot::Mutex<Option<Box<dyn Lease>>>,
}

/// Only the words of the other end explain a failure. Whatever else goes wrong means that it can no longer be used.
fn lost(channel: &Channel, error: io::Error) -> Error {
    if !channel.closed.is_cancelled() {
        tracing::debug!(%error, "a worker is given up");
        channel.closed.cancel();
    }
    Error::Lost
}

async fn reply_from<T: DeserializeOwned>(channel: &Channel, stream: &mut Stream) -> Result<T, Error> {
    let reply = timeout_awake(MAX_REPLY_TIME, receive::<Reply<T>>(stream)).await;
    Ok(reply.unwrap_or(Err(io::ErrorKind::TimedOut.into())).map_err(|error| lost(channel, error))??)
}

async fn ask<T: DeserializeOwned>(channel: &Channel, request: &Request) -> Result<(T, Stream), Error> {
    let mut stream = channel.open(request).await.map_err(|error| lost(channel, error))?;
    Ok((reply_from(channel, &mut stream).await?, stream))
}

async fn keep_alive(channel: Channel) {
    while channel.closed.run_until_cancelled(tokio::time::sleep(PING_EVERY)).await.is_some() {
        if !matches!(timeout_awake(MAX_PING_TIME, ask::<()>(&channel, &Request::Ping)).await, Some(Ok(_))) {
            channel.closed.cancel();
        }
    }
}

/// Serves a connection that a command in a container makes through its proxy.
async fn serve_tunnel(mut stream: Stream, home: Local, callers: Callers) -> io::Result<()> {
    let call: CallId = receive_at_most(MAX_CALL_ID_BYTES, &mut stream).await?;
    let Some(questions) = callers.questions_of(call) else { return Ok(()) };
    questions.ended.run_until_cancelled(home.serve_proxy(stream, &questions)).await.unwrap_or(Ok(()))
}

impl Link {
    /// Greets a worker. It has no files yet.
    pub async fn begin(
        started: Started,
        home: Local,
        secrets: KnownSecrets,
        on_change: OnChange,
    ) -> Result<Self, Error> {
        let Started { stream, container, lease, .. } = started;
        let (is_container, callers) = (container.is_some(), Callers::default());
        let (tunnel_home, tunnel_callers) = (home.clone(), callers.clone());
        let channel = Channel::new(stream, yamux::Mode::Client, move |stream| {
            if is_container {
                tokio::spawn(serve_tunnel(stream, tunnel_home.clone(), tunnel_callers.clone()));
            }
        });
        let close_on_failure = channel.closed.clone().drop_guard();
        tokio::spawn(keep_alive(channel.clone()));

        let (&SandboxOptions { allow_private, memory_mib, processes, scratch_mib, .. }, protected) = home.rules();
        let project = home.project_name();
        let beginning =
            Beginning { project, is_container, protected, allow_private, memory_mib, processes, scratch_mib };
        let (facts, _) = ask(&channel, &Request::Begin(beginning)).await?;
        // No command has run there yet, so this answer is as trustworthy as the user's image.
        let network = match container {
            None => Network::Sandboxed,
            Some(Container { has_policy: false, .. }) => Network::Open,
            Some(Container { probes, .. }) => match ask(&channel, &Request::Probe(probes)).await? {
                (true, _) => Network::Open,
                (false, _) => Network::Closed,
            },
        };
        close_on_failure.disarm();
        let (mirror, lease) = (Default::default(), Some(lease).into());
        Ok(Self { home, on_change, secrets, facts, network, callers, mirror, channel, lease })
    }

    /// Gives the worker the worktree's files, and its repository if it has git.
    pub async fn fill(&self) -> Result<(), Error> {
        let home = self.home.clone();
        home.take_touched();
        let (listing, mut private) = blocking(move || home.listing().map_err(Error::at(home.root()))).await?;
        let mut given: HashSet<Text> = listing.files.iter().map(|(path, _)| path.clone()).collect();
        for withheld in self.put(listing, false).await? {
            given.remove(&withheld);
            private.insert(withheld);
        }
        let refs = if self.facts.has_git { self.plant(given).await? } else { Refs::default() };
        *self.mirror.lock().await = Mirror { private: private.into(), refs };
        Ok(())
    }

    /// Gives a repository to a worker that has the `given` files, and says what its refs are.
    async fn plant(&self, given: HashSet<Text>) -> Result<Refs, Error> {
        let git_failed = |error| Error::Machine(format!("The repository could not be sent: {error}"));
        let home = self.home.clone();
        let seed = Arc::new(blocking(move || home.seed(|path| given.contains(path)).map_err(git_failed)).await?);
        let (asked, stream) = self.ask(&Request::Plant(seed.clone())).await?;
        let (home, secrets, refs) = (self.home.clone(), (self.secrets)(), seed.refs.clone());
        let pack = blocking(move || home.pack_for(&seed, asked, &secrets).map_err(git_failed)).await?;
        let sent = sending(stream, MAX_STALL, move |outlet| outlet.put(Some((&pack, pack.metadata()?.len())))).await;
        let (mut stream, ()) = sent.map_err(|error| self.lost(error))?;
        self.reply_from::<()>(&mut stream).await.map(|()| refs)
    }

    /// Makes the worker's files, or its uploads, as listed. It is sent only content that the listing names and that it
    /// lacks. Gives the files that were withheld, since they hold a secret.
    pub async fn put(&self, listing: Listing, is_upload: bool) -> Result<Vec<Text>, Error> {
        let listing = Arc::new(listing);
        let (missing, stream) = self.ask::<Vec<Hash>>(&Request::Put { listing: listing.clone(), is_upload }).await?;
        let root = if is_upload { self.home.blobs().readable() } else { self.home.root().into() };
        let secrets = (self.secrets)();
        let sent = sending(stream, MAX_STALL, move |outlet| {
            let files = || listing.files.iter().filter_map(|(path, version)| Some((path, version.as_ref()?)));
            let mut by_hash: HashMap<_, _> = files().map(|file| (file.1.hash.as_ref(), file)).collect();
            let (mut disk, mut withheld) = (Disk::new(&root), HashSet::new());
            for hash in &missing {
                let (path, version) = by_hash.remove(&Some(hash)).ok_or(io::ErrorKind::InvalidData)?;
                let content = content_to_send(&root, &mut disk, &to_path(path), version, &secrets)?;
                if content.is_none() {
                    withheld.insert(Some(hash));
                }
                outlet.put(content)?;
            }
            let withheld = files().filter(|(_, version)| withheld.contains(&version.hash.as_ref()));
            Ok(withheld.map(|(path, _)| path.clone()).collect())
        });
        let (mut stream, withheld) = sent.await.map_err(|error| self.lost(error))?;
        self.reply_from::<()>(&mut stream).await.map(|()| withheld)
    }

    /// Sends a request, and gives the first reply and the stream.
    pub async fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<(T, Stream), Error> {
        ask(&self.channel, request).await
    }

    /// Sends a request that has only a reply.
    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        Ok(self.ask(&request).await?.0)
    }

    /// Sends a request, and waits for nothing.
    pub async fn open(&self, request: &Request) -> Result<Stream, Error> {
        self.channel.open(request).await.map_err(|error| self.lost(error))
    }

    pub async fn reply_from<T: DeserializeOwned>(&self, stream: &mut Stream) -> Result<T, Error> {
        reply_from(&self.channel, stream).await
    }

    /// Gives the worker up, after an exchange with it has gone wrong.
    pub fn lost(&self, error: io::Error) -> Error {
        lost(&self.channel, error)
    }

    pub fn is_lost(&self) -> bool {
        self.channel.closed.is_cancelled()
    }

    /// Ends the worker and frees its place.
    pub async fn close(self: Arc<Self>) {
        self.channel.closed.cancel();
        let lease = self.lease.lock().take();
        if let Some(lease) = lease {
            lease.end().await;
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.channel.closed.cancel();
    }
}
