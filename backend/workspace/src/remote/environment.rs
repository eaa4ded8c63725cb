//! Which calls of a [`Remote`] go to its worker, and which to its worktree.

use super::Remote;
use super::command::Run;
use super::link::{Link, MAX_STALL};
use super::mirror::{Caller, Rights};
use super::protocol::Request;
use super::wire::{Exactly, Timed};
use crate::environment::{FileState, Inspection, OnChange, Reader, Search, WorktreeChanges};
use crate::local::Running;
use crate::names::{to_path, to_text};
use crate::{
    Command, Connection, Content, Environment, Error, Local, Located, Note, Process, Secrets, Window, blocking,
    image_type, joined,
};
use async_trait::async_trait;
use braid_shared::api::FileFacts;
use braid_shared::event::FilesChanged;
use braid_shared::{Attachment, CallId, ChangeSet, FileVersion, Hash, Text};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// Which machine has what is at a path.
enum Side {
    /// It is an upload, or lies in a folder that the user has opened.
    Here(PathBuf),
    There(Text),
}

impl Remote {
    /// A brief may name a file by its place in the user's workspace, which only this machine knows.
    async fn side_of(&self, given: &Path) -> Result<Side, Error> {
        let here = match given.is_absolute() || given.starts_with("~") {
            true => self.home.resolve(given).await.ok(),
            false => None,
        };
        let Some(here) = here else { return Ok(Side::There(to_text(given))) };
        let home = self.home.clone();
        blocking(move || Ok(if home.is_only_here(&here) { Side::Here(here) } else { Side::There(to_text(&here)) }))
            .await
    }

    /// Keeps an image that the worker has read. What it is follows from its bytes.
    async fn take_image(&self, image: Attachment) -> Result<Attachment, Error> {
        self.link().await?.fetch([image.hash.clone()].into()).await?;
        let blobs = self.home.blobs().clone();
        blocking(move || {
            let bytes = blobs.get(&image.hash).map_err(Error::Storage)?;
            image_type(&bytes).ok_or_else(|| Error::Machine(format!("{} is not an image.", image.name)))?;
            blobs.attach(&image.name, &bytes).map_err(Error::Storage)
        })
        .await
    }
}

impl Link {
    async fn write(&self, call: CallId, path: Text, before: Option<FileVersion>, bytes: Vec<u8>) -> Result<(), Error> {
        let (mirror, stays_home) = (self.mirror.lock().await, Error::StaysHome(to_path(&path)));
        if mirror.private.contains(&path) {
            return Err(stays_home);
        }
        let blobs = self.home.blobs().clone();
        let (hash, bytes) = blocking(move || Ok((blobs.keep(&bytes).map_err(Error::Storage)?, bytes))).await?;

        self.callers.0.lock().insert(call, Caller::new(Rights::File(path.clone(), hash), None));
        let written = async {
            let mut stream = self.open(&Request::Write { call, path, before, size: bytes.len() as u64 }).await?;
            Timed::new(&mut stream, MAX_STALL).write_all(&bytes).await.map_err(|error| self.lost(error))?;
            self.reply_from::<()>(&mut stream).await?;
            self.take_changes(&mirror).await
        };
        let written = written.await;
        let caller = self.callers.0.lock().remove(&call);
        if caller.is_some_and(|caller| !caller.left_there.is_empty()) { Err(stays_home) } else { written }
    }
}

#[async_trait]
impl Environment for Remote {
    fn root(&self) -> &Path {
        self.home.root()
    }

    fn sandbox_problem(&self) -> Option<&str> {
        self.shared.sandbox_problem.get()?.as_deref()
    }

    fn secrets(&self) -> Secrets {
        self.home.secrets()
    }

    async fn find_secrets(&self) -> Result<Secrets, Error> {
        self.home.find_secrets().await
    }

    fn showing(&self, opened: Vec<PathBuf>) -> Arc<dyn Environment> {
        Arc::new(Self { home: self.home.opening(opened), shared: self.shared.clone() })
    }

    fn as_worktree(&self) -> Option<&Local> {
        None
    }

    async fn folder_to_open(&self, _: &Path) -> Result<Option<PathBuf>, Error> {
        Ok(None)
    }

    async fn resolve(&self, given: &Path) -> Result<PathBuf, Error> {
        match self.side_of(given).await? {
            Side::Here(path) => Ok(path),
            Side::There(given) => Ok(to_path(&self.link().await?.call::<Text>(Request::Resolve(given)).await?)),
        }
    }

    async fn locate(&self, given: &Path) -> Result<Located, Error> {
        let (path, home) = (self.resolve(given).await?, self.home.clone());
        blocking(move || Ok(Located { protected: path.is_relative() && home.protection()(&path), path })).await
    }

    async fn read(&self, path: PathBuf, window: Window, reader: Reader) -> Result<(Content, Hash), Error> {
        let Side::There(there) = self.side_of(&path).await? else { return self.home.read(path, window, reader).await };
        let link = self.link().await?;
        let read = reader.cancel.run_until_cancelled(link.call(Request::Read(there, window))).await;
        match read.ok_or(Error::Cancelled)?? {
            (Content::Image(image), hash) => Ok((Content::Image(self.take_image(image).await?), hash)),
            other => Ok(other),
        }
    }

    async fn open(&self, path: PathBuf) -> Result<Box<dyn AsyncRead + Send + Unpin>, Error> {
        let Side::There(there) = self.side_of(&path).await? else { return self.home.open(path).await };
        let (size, stream) = self.link().await?.ask(&Request::Open(there)).await?;
        Ok(Box::new(Exactly(Timed::new(stream, MAX_STALL).take(size))))
    }

    async fn describe(&self, given: Vec<Text>) -> Result<Vec<Option<FileFacts>>, Error> {
        self.link().await?.call(Request::Describe(given)).await
    }

    async fn search(&self, mut search: Search, max_bytes: usize, reader: Reader) -> Result<String, Error> {
        let (Search::List(path) | Search::Glob { path, .. } | Search::Grep(crate::Grep { path, .. })) = &mut search;
        match self.side_of(path.as_ref()).await? {
            Side::Here(_) => return self.home.search(search, max_bytes, reader).await,
            Side::There(there) => *path = there.to_string(),
        }
        let link = self.link().await?;
        let found = reader.cancel.run_until_cancelled(link.call(Request::Search { search, max_bytes })).await;
        found.ok_or(Error::Cancelled)?
    }

    async fn find_paths(&self, typed: String, limit: usize) -> Result<Vec<String>, Error> {
        self.home.find_paths(typed, limit).await
    }

    async fn inspect(&self, files: Vec<Text>, folders: Vec<Text>) -> Result<Inspection, Error> {
        let (link, home) = (self.link().await?, self.home.clone());
        let found: Inspection = link.call(Request::Inspect { files: files.clone(), folders }).await?;
        let hash_of =
            |state: &FileState| if let FileState::File { version, .. } = state { version.hash.clone() } else { None };
        let hashes = files.iter().filter_map(|path| hash_of(found.files.get(path)?)).collect();
        // The worktree has most of these versions, which then need not travel.
        blocking(move || files.iter().filter(|it| home.accepts(it)).try_for_each(|it| home.keep_version(it).map(drop)))
            .await?;
        link.fetch(hashes).await.map(|()| found)
    }

    async fn write(&self, call: CallId, path: Text, before: Option<FileVersion>, bytes: Vec<u8>) -> Result<(), Error> {
        let link = self.link().await?;
        // As a task of its own, it leaves the two folders alike even if the caller gives up.
        joined(tokio::spawn(async move { link.write(call, path, before, bytes).await }).await)
    }

    async fn apply(&self, set: ChangeSet) -> Result<(), Error> {
        self.home.apply(set).await
    }

    async fn reverse(&self, set: ChangeSet) -> Result<(), Error> {
        self.home.reverse(set).await
    }

    async fn spawn(&self, call: CallId, command: Command, _: Secrets) -> Result<Box<dyn Process>, Error> {
        let (link, machine) = (self.link().await?, self.machine().into());
        Ok(Box::new(Running::start(|stop| Run { link, machine, call, command, stop }.run())))
    }

    async fn connect(&self, call: CallId, port: u16) -> Result<Box<dyn Connection>, Error> {
        let ((), stream) = self.link().await?.ask(&Request::Connect { call, port }).await?;
        Ok(Box::new(stream))
    }

    async fn take_back_git(&self) -> Result<Vec<(CallId, Note)>, Error> {
        self.home.take_back_git().await
    }

    async fn recover(&self) -> Result<Vec<FilesChanged>, Error> {
        self.home.recover().await
    }

    async fn checkpoint(&self) -> Result<(), Error> {
        self.home.checkpoint().await
    }

    async fn isolate(
        &self,
        task: CallId,
        secrets: Secrets,
        on_change: OnChange,
    ) -> Result<Arc<dyn Environment>, Error> {
        self.home.isolate(task, secrets, on_change).await
    }

    async fn worktree_changes(&self, task: CallId, written: Vec<Text>) -> Result<WorktreeChanges, Error> {
        self.home.worktree_changes(task, written).await
    }

    async fn expect_unwatched_writes(&self) -> Result<(), Error> {
        self.home.expect_unwatched_writes().await
    }

    async fn import_commits(&self, bundle: Text) -> Result<Vec<Text>, Error> {
        self.home.import_commits(bundle).await
    }

    async fn set_aside(&self, task: CallId, paths: Vec<Text>) -> Result<Option<PathBuf>, Error> {
        self.home.set_aside(task, paths).await
    }

    async fn discard_worktrees(&self, tasks: Vec<CallId>) -> Result<(), Error> {
        self.home.discard_worktrees(tasks).await
    }
}
