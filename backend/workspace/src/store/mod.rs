//! A session's own folder: content named by its hash, and the files that its agents may read.
//!
//! Uploads, images and prompts are each one file. Versions of workspace files, which are many, go into packs.

mod dotenv;
mod folders;
mod history;
mod pack;
mod secrets;

pub use dotenv::{env_secrets, is_env_file};
pub(crate) use folders::{
    absent_as_none, fresh_file, private_file, private_folder, remove_all, share, sync_filesystem, unlock,
};
pub(crate) use history::KeepError;
pub(crate) use secrets::{MIN_SECRET_BYTES, names_secret, unfinished};
pub use secrets::{REDACTED, Secrets, holds_secret, redact, safe_environment};

use braid_shared::{Attachment, Hash, text};
use pack::Packs;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::task::spawn_blocking;

const PACKS: &str = "history";
/// How the name of an upload starts until all of it has arrived.
const INCOMING_PREFIX: &str = ".tmp";

/// The store in `session.files`. Only its owner can read it. Clones share everything.
#[derive(Clone)]
pub struct Blobs {
    dir: Arc<Path>,
    /// The single files that this process has synced.
    durable: Arc<Mutex<HashSet<Hash>>>,
    packs: Arc<Mutex<Packs>>,
    syncing: Arc<Mutex<()>>,
}

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    digest(blake3::hash(bytes)).into()
}

/// The part of a hash that names content.
pub(crate) fn digest(hash: blake3::Hash) -> u128 {
    hash.as_bytes()[..16].iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

/// The media type of a PNG, JPEG, GIF or WebP image, from at least its first twelve bytes.
pub fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

impl Blobs {
    /// A store in `dir`, which is made when it is first needed.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        let dir = std::path::absolute(&dir).unwrap_or_else(|_| dir.as_ref().into());
        let packs = Arc::new(Mutex::new(Packs::new(dir.join(PACKS))));
        Self { dir: dir.into(), durable: Arc::default(), packs, syncing: Arc::default() }
    }

    /// The folder that holds everything.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where content that was [put](Self::put) here is.
    pub fn path(&self, hash: &Hash) -> PathBuf {
        self.dir.join(hash.as_str())
    }

    /// Keeps some content as a file of its own. It is on disk when this returns.
    pub fn put(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = hash(bytes);
        // Everyone who writes this name writes the same bytes, so it needs no temporary file, and what a crash
        // left unfinished is completed here before a record can refer to it.
        if !self.durable.lock().contains(&hash) {
            let mut file = private_file(&self.path(&hash))?;
            file.write_all(bytes)?;
            file.sync_data()?;
            self.sync_name(&hash)?;
        }
        Ok(hash)
    }

    /// Keeps some content as an attachment, which is an image if its first bytes say so. This waits for the disk, so
    /// async code calls it in [`spawn_blocking`].
    pub fn attach(&self, name: &str, bytes: &[u8]) -> io::Result<Attachment> {
        let (hash, image) = (self.put(bytes)?, image_type(bytes).map(Into::into));
        Ok(Attachment { name: name.into(), hash, size: bytes.len() as u64, image })
    }

    fn sync_name(&self, hash: &Hash) -> io::Result<()> {
        // The first time, the folder's own name may be new too.
        let folders = if self.durable.lock().is_empty() { 2 } else { 1 };
        self.dir.ancestors().take(folders).try_for_each(|dir| File::open(dir)?.sync_all())?;
        self.durable.lock().insert(hash.clone());
        Ok(())
    }

    /// Deletes the uploads that a crash cut short. Nothing may be uploading.
    pub fn remove_leftovers(&self) {
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(INCOMING_PREFIX.as_bytes()) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }

    /// Keeps a stream, and gives its hash and length. Past `limit` bytes it fails with [`ErrorKind::FileTooLarge`].
    pub async fn put_stream(&self, reader: impl AsyncRead, limit: u64) -> io::Result<(Hash, u64)> {
        let dir = self.dir.clone();
        let create = move || private_folder(&dir).and_then(|()| NamedTempFile::with_prefix_in(INCOMING_PREFIX, &dir));
        let (file, temporary) = spawn_blocking(create).await??.into_parts();
        let received = receive(reader, file.into(), limit).await;
        // After a failure, dropping `temporary` deletes the file, which waits for the disk too.
        let blobs = self.clone();
        let keep = move || {
            let (hash, length) = received?;
            temporary.persist(blobs.path(&hash))?;
            blobs.sync_name(&hash)?;
            Ok((hash, length))
        };
        spawn_blocking(keep).await?
    }

    /// The folder that file tools and commands may read.
    pub fn readable(&self) -> PathBuf {
        self.dir.join("readable")
    }

    /// Where agents find an attachment once it is published. Its name there is safe in a shell.
    pub fn readable_path(&self, attachment: &Attachment) -> PathBuf {
        let name = attachment.name.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default();
        let name = text::tail(name, 200).replace(|c: char| !c.is_alphanumeric() && !".-".contains(c), "_");
        let name = if name.trim_matches('.').is_empty() { "file" } else { &name };
        self.readable().join(text::head(attachment.hash.as_str(), 12)).join(name)
    }

    /// Makes an attachment, whose content is already kept, exist at its [`Self::readable_path`].
    pub fn publish(&self, attachment: &Attachment) -> io::Result<PathBuf> {
        let path = self.readable_path(attachment);
        share(&self.path(&attachment.hash), &path)?;
        Ok(path)
    }

    /// Gives another store all the content and readable files of this one.
    pub fn copy_to(&self, other: &Blobs) -> io::Result<()> {
        if !self.dir.exists() {
            return Ok(());
        }
        // What this session keeps from now on must not turn up in the other.
        self.packs.lock().seal();
        let folders = [self.readable(), self.dir.join(PACKS)];
        let wanted = move |entry: &ignore::DirEntry| {
            folders.iter().any(|folder| entry.path().starts_with(folder))
                || entry.file_name().to_string_lossy().parse::<Hash>().is_ok()
        };
        for entry in ignore::WalkBuilder::new(&self.dir).standard_filters(false).filter_entry(wanted).build() {
            let entry = entry.map_err(io::Error::other)?;
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                share(entry.path(), &other.dir.join(entry.path().strip_prefix(&self.dir).map_err(io::Error::other)?))?;
            }
        }
        sync_filesystem(&self.dir)
    }

    /// Deletes everything, including the read-only folders that commands may have left in the session's `/tmp`.
    pub fn delete(&self) -> io::Result<()> {
        self.durable.lock().clear();
        *self.packs.lock() = Packs::new(self.dir.join(PACKS));
        remove_all(&self.dir)
    }
}

/// Copies a stream to a file and syncs that. Gives the content's hash and length.
async fn receive(reader: impl AsyncRead, mut file: tokio::fs::File, limit: u64) -> io::Result<(Hash, u64)> {
    let mut reader = std::pin::pin!(reader);
    let mut hasher = blake3::Hasher::new();
    let mut buffer = vec![0; 256 << 10];
    while let length @ 1.. = reader.read(&mut buffer).await? {
        if hasher.update(&buffer[..length]).count() > limit {
            return Err(io::Error::new(ErrorKind::FileTooLarge, format!("the limit is {limit} bytes")));
        }
        file.write_all(&buffer[..length]).await?;
    }
    file.flush().await?;
    file.sync_data().await?;
    Ok((digest(hasher.finalize()).into(), hasher.count()))
}

impl std::fmt::Debug for Blobs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Blobs").field(&self.dir).finish()
    }
}
