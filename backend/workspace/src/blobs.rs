//! A session's own folder: content named by its hash, and the files that its agents may read.

use crate::disk::{remove_all, sync_filesystem};
use braid_shared::{Attachment, Hash, text};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// Beyond this many files, one sync of the file system is quicker than one for each.
const MAX_SINGLE_SYNCS: usize = 64;

/// The store in `session.files`. Only its owner can read it.
#[derive(Debug, Clone)]
pub struct Blobs {
    dir: Arc<Path>,
    durable: Arc<Mutex<HashSet<Hash>>>,
}

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    shorten(blake3::hash(bytes))
}

fn shorten(hash: blake3::Hash) -> Hash {
    Hash::from(hash.as_bytes()[..16].iter().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte)))
}

/// Makes a folder, and any above it, for its owner alone.
pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for writing without emptying it. If it is new, it and its folders are for their owner alone.
fn private_file(path: &Path) -> io::Result<File> {
    let open = || File::options().write(true).create(true).truncate(false).mode(0o600).open(path);
    match (open(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            private_folder(folder).and_then(|()| open())
        }
        (result, _) => result,
    }
}

/// Makes a new private file. An old one is unlinked rather than emptied, since a fork shares it with its source.
pub(crate) fn fresh_file(path: &Path) -> io::Result<File> {
    fs::remove_file(path).ok();
    private_file(path)
}

impl Blobs {
    /// A store in `dir`, which is made when it is first needed.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        let dir = std::path::absolute(&dir).unwrap_or_else(|_| dir.as_ref().into());
        Self { dir: dir.into(), durable: Arc::default() }
    }

    /// The folder that holds everything.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Where some content is kept.
    pub fn path(&self, hash: &Hash) -> PathBuf {
        self.dir.join(hash.as_str())
    }

    /// Keeps some content. It is on disk when this returns.
    pub fn put(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = self.put_unsynced(bytes)?;
        self.sync([&hash])?;
        Ok(hash)
    }

    /// Keeps some content as an attachment, which is an image if its first bytes say so.
    pub fn attach(&self, name: &str, bytes: &[u8]) -> io::Result<Attachment> {
        let (hash, image) = (self.put(bytes)?, crate::image_type(bytes).map(Into::into));
        Ok(Attachment { name: name.into(), hash, size: bytes.len() as u64, image })
    }

    /// Keeps content that nothing may refer to until [`Self::sync`] has returned.
    pub(crate) fn put_unsynced(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = hash(bytes);
        // Everyone who writes this name writes the same bytes, so it needs no temporary file, and what a crash
        // left unfinished is completed here before a record can refer to it.
        if !self.durable.lock().contains(&hash) {
            private_file(&self.path(&hash))?.write_all(bytes)?;
        }
        Ok(hash)
    }

    pub(crate) fn sync<'a>(&self, hashes: impl IntoIterator<Item = &'a Hash>) -> io::Result<()> {
        let (pending, first): (HashSet<&Hash>, bool) = {
            let durable = self.durable.lock();
            (hashes.into_iter().filter(|hash| !durable.contains(hash)).collect(), durable.is_empty())
        };
        if pending.is_empty() {
            return Ok(());
        }
        if pending.len() > MAX_SINGLE_SYNCS {
            sync_filesystem(&self.dir)?;
        } else {
            pending.iter().try_for_each(|hash| File::open(self.path(hash))?.sync_data())?;
            // The first time, the folder's own name may be new too.
            self.dir.ancestors().take(1 + usize::from(first)).try_for_each(|dir| File::open(dir)?.sync_all())?;
        }
        self.durable.lock().extend(pending.into_iter().cloned());
        Ok(())
    }

    /// Some content, checked against its hash.
    pub fn get(&self, wanted: &Hash) -> io::Result<Vec<u8>> {
        let bytes = fs::read(self.path(wanted))?;
        if hash(&bytes) != *wanted {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("the stored content {wanted} is damaged")));
        }
        Ok(bytes)
    }

    /// Keeps a stream, and gives its hash and length. Past `limit` bytes it fails with [`ErrorKind::FileTooLarge`].
    pub async fn put_stream(&self, reader: impl AsyncRead, limit: u64) -> io::Result<(Hash, u64)> {
        private_folder(&self.dir)?;
        let (file, temporary) = tempfile::NamedTempFile::new_in(&self.dir)?.into_parts();
        let (mut file, mut reader) = (tokio::fs::File::from_std(file), std::pin::pin!(reader));
        let (mut hasher, mut buffer) = (blake3::Hasher::new(), vec![0; 256 << 10]);
        while let length @ 1.. = reader.read(&mut buffer).await? {
            if hasher.update(&buffer[..length]).count() > limit {
                return Err(io::Error::new(ErrorKind::FileTooLarge, format!("the limit is {limit} bytes")));
            }
            file.write_all(&buffer[..length]).await?;
        }
        file.flush().await?;
        file.sync_data().await?;
        let (blobs, hash) = (self.clone(), shorten(hasher.finalize()));
        let keep = move || {
            temporary.persist(blobs.path(&hash))?;
            blobs.sync([&hash]).map(|()| hash)
        };
        Ok((tokio::task::spawn_blocking(keep).await??, hasher.count()))
    }

    /// The folder that file tools and commands may read.
    pub(crate) fn readable(&self) -> PathBuf {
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
        let readable = self.readable();
        let wanted = move |entry: &ignore::DirEntry| {
            entry.path().starts_with(&readable) || entry.file_name().to_string_lossy().parse::<Hash>().is_ok()
        };
        for entry in ignore::WalkBuilder::new(&self.dir).standard_filters(false).filter_entry(wanted).build() {
            let entry = entry.map_err(io::Error::other)?;
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                share(entry.path(), &other.dir.join(crate::layout::relative(entry.path(), &self.dir)))?;
            }
        }
        sync_filesystem(&self.dir)
    }

    /// Deletes everything, including the read-only folders that commands may have left in the session's `/tmp`.
    pub fn delete(&self) -> io::Result<()> {
        self.durable.lock().clear();
        remove_all(&self.dir)
    }
}

/// Makes a file that never changes appear at a second path, without a copy where the file system allows.
fn share(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), private_folder)?;
    match fs::hard_link(from, to) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => fs::copy(from, to).map(drop),
        _ => Ok(()),
    }
}
