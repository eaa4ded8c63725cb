//! A worker's side of the requests that carry content.

use super::{NO_TIMEOUT, Worker, reply};
use crate::local::exchange::{Listing, MAX_FILE_BYTES, Refs, Seed, place};
use crate::remote::wire::{Stream, receiving, sending};
use crate::{Environment, Error, blocking};
use braid_shared::Hash;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::io::AsyncReadExt;

fn not_placed(error: io::Error) -> Error {
    Error::Machine(format!("The files could not be put in place there: {error}."))
}

fn git_failed(error: io::Error) -> Error {
    Error::Machine(format!("Git failed there: {error}"))
}

impl Worker {
    pub(super) async fn put(
        self: Arc<Self>,
        mut stream: Stream,
        listing: Arc<Listing>,
        is_upload: bool,
    ) -> io::Result<()> {
        let this = self.clone();
        let look = move || {
            let cache = this.folder.content().map_err(not_placed)?;
            Ok((cache.missing(&listing), cache, listing))
        };
        let (missing, cache, listing) = match blocking(look).await {
            Ok(found) => found,
            Err(error) => return reply::<()>(&mut stream, Err(error)).await,
        };
        reply(&mut stream, Ok(&missing)).await?;
        let (mut stream, placed) = receiving(stream, NO_TIMEOUT, move |inlet| {
            let mut added = Ok(());
            for hash in &missing {
                let Some((mut content, _)) = inlet.next(MAX_FILE_BYTES)? else { continue };
                added = added.and_then(|()| cache.add(hash, &mut content));
                // The server hears of a full disk only after it has sent everything.
                io::copy(&mut content, &mut io::sink())?;
            }
            let root = if is_upload { self.local.blobs().readable() } else { self.local.root().into() };
            Ok(added.and_then(|()| place(&root, &listing, &cache)).and_then(|()| self.folder.tidy(&cache)))
        })
        .await?;
        reply(&mut stream, placed.map_err(not_placed)).await
    }

    pub(super) async fn plant(&self, mut stream: Stream, seed: Arc<Seed>) -> io::Result<()> {
        let (local, given) = (self.local.clone(), seed.clone());
        let missing = blocking(move || local.begin_repository(&given).map_err(git_failed)).await;
        let local = self.local.clone();
        reply(&mut stream, missing).await?;
        let (mut stream, finished) = receiving(stream, NO_TIMEOUT, move |inlet| {
            let (pack, _) = inlet.next(u64::MAX)?.ok_or(io::ErrorKind::InvalidData)?;
            Ok(local.finish_repository(&seed, pack))
        })
        .await?;
        reply(&mut stream, finished.map_err(git_failed)).await
    }

    pub(super) async fn send_kept(&self, stream: Stream, hashes: Vec<Hash>) -> io::Result<()> {
        let blobs = self.local.blobs().clone();
        sending(stream, NO_TIMEOUT, move |outlet| hashes.iter().try_for_each(|hash| outlet.put(blobs.open(hash).ok())))
            .await
            .map(drop)
    }

    pub(super) async fn send_commits(&self, mut stream: Stream, known: Refs) -> io::Result<()> {
        let local = self.local.clone();
        let (refs, pack) = match blocking(move || local.commits_since(&known).map_err(git_failed)).await {
            Ok(Some(new)) => new,
            other => return reply(&mut stream, other.map(|_| None::<Refs>)).await,
        };
        reply(&mut stream, Ok(Some(refs))).await?;
        sending(stream, NO_TIMEOUT, move |outlet| outlet.put(Some((&pack, pack.metadata()?.len())))).await.map(drop)
    }

    pub(super) async fn send_file(&self, mut stream: Stream, path: PathBuf) -> io::Result<()> {
        let local = self.local.clone();
        let (file, size) = match blocking(move || local.open_with_size(&path)).await {
            Ok(opened) => opened,
            Err(error) => return reply::<()>(&mut stream, Err(error)).await,
        };
        reply(&mut stream, Ok(size)).await?;
        tokio::io::copy(&mut tokio::fs::File::from_std(file).take(size), &mut stream).await.map(drop)
    }
}
