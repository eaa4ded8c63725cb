//! Taking a version of a file into the store.

use super::disk::{Disk, Stamp};
use crate::Blobs;
use crate::store::{KeepError, digest, hash};
use braid_shared::{FileVersion, Hash};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The largest file whose content history keeps.
pub(super) const MAX_KEPT_BYTES: u64 = 1 << 30;

/// A file from this size on is not read again while its stamp is the same, nor begun without room for all of it.
pub(super) const LARGE_BYTES: u64 = 1 << 20;

/// A file or link at one moment.
#[derive(Clone)]
pub(super) struct Kept {
    pub version: FileVersion,
    pub stamp: Stamp,
}

impl Kept {
    pub fn stored_bytes(&self) -> u64 {
        if self.version.hash.is_some() { self.version.size } else { 0 }
    }
}

/// Whether two looks at a path found the same. Without content to compare, the stamps decide.
pub(super) fn is_same(a: &Option<Kept>, b: &Option<Kept>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) if a.version.hash.is_some() && b.version.hash.is_some() => a.version == b.version,
        (Some(a), Some(b)) => a.stamp.resembles(&b.stamp),
        (a, b) => a.is_none() && b.is_none(),
    }
}

pub(super) fn version(kept: &Option<Kept>) -> Option<FileVersion> {
    kept.as_ref().map(|kept| kept.version.clone())
}

pub(super) struct Keeper {
    pub blobs: Blobs,
    large: Mutex<HashMap<Stamp, Hash>>,
}

impl Keeper {
    pub fn new(blobs: Blobs) -> Self {
        Self { blobs, large: Mutex::default() }
    }

    /// The file or link at `path`, if there is one. It has no hash if it is unreadable or has over `max_bytes`.
    /// This fails only if the store does.
    pub fn keep(&self, disk: &mut Disk, path: &Path, max_bytes: u64) -> io::Result<Option<Kept>> {
        let Some(stamp) = disk.stamp(path).ok().flatten() else { return Ok(None) };
        let not_kept = Some(Kept { version: stamp.version(None), stamp });
        if stamp.link {
            let Ok(target) = disk.link_target(path) else { return Ok(not_kept) };
            return self.keep_link(&target).map(|link| Some(Kept { stamp, ..link }));
        }
        let Ok((file, stamp)) = disk.open(path) else { return Ok(not_kept) };
        let is_worth_remembering = stamp.size >= LARGE_BYTES && stamp.is_settled();
        if let Some(hash) = self.large.lock().get(&stamp) {
            return Ok(Some(Kept { version: stamp.version(Some(hash.clone())), stamp }));
        } else if stamp.size > max_bytes.min(MAX_KEPT_BYTES) {
            return Ok(not_kept);
        } else if stamp.size >= LARGE_BYTES {
            self.blobs.check_room(stamp.size)?;
        }
        match self.blobs.keep_from(file, stamp.size) {
            Ok((hash, size)) => {
                if is_worth_remembering && size == stamp.size {
                    self.large.lock().insert(stamp, hash.clone());
                }
                Ok(Some(Kept { version: FileVersion { size, ..stamp.version(Some(hash)) }, stamp }))
            }
            Err(KeepError::Source) => Ok(not_kept),
            Err(KeepError::Store(error)) => Err(error),
        }
    }

    /// A link that need not exist yet. Its stamp resembles no file's.
    pub fn keep_link(&self, target: &Path) -> io::Result<Kept> {
        let target = target.as_os_str().as_bytes();
        let hash = Some(self.blobs.keep(target)?);
        Ok(Kept {
            version: FileVersion { hash, size: target.len() as u64, mode: 0o777, link: true },
            stamp: Stamp::default(),
        })
    }

    /// The same for a version that has been written already. If the store is full, its hash still lets an undo
    /// recognise it, and that keeps the content then.
    pub fn keep_or_identify(&self, disk: &mut Disk, path: &Path, max_bytes: u64) -> Option<Kept> {
        self.keep(disk, path, max_bytes).unwrap_or_else(|_| identify(disk, path))
    }
}

/// The file or link at `path`, with its hash, though its content is not kept.
pub(super) fn identify(disk: &mut Disk, path: &Path) -> Option<Kept> {
    let stamp = disk.stamp(path).ok()??;
    let hash = if stamp.link {
        disk.link_target(path).map(|target| hash(target.as_os_str().as_bytes()))
    } else {
        let mut hasher = blake3::Hasher::new();
        let file = disk.open(path).map(|(file, _)| file.take(stamp.size));
        file.and_then(|file| Ok(digest(hasher.update_reader(file)?.finalize()).into()))
    };
    Some(Kept { version: stamp.version(hash.ok()), stamp })
}
