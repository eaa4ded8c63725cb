//! A worker's side of being given files: content is kept by its hash, and copied from there into the folder.

use super::Listing;
use crate::local::disk::{Disk, Temporary};
use crate::names::to_path;
use crate::store::{absent_as_none, digest, private_file, private_folder};
use braid_shared::{FileVersion, Hash};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Content that no worker has used for this long is deleted.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const INCOMING: &str = "incoming";

/// The content that a machine has been sent for one project. Only one worker holds it at a time, so that those which
/// start together do not each ask for everything. All of its calls block.
pub(crate) struct ContentCache {
    folder: PathBuf,
    _lock: File,
}

impl ContentCache {
    pub fn lock(folder: PathBuf) -> io::Result<Self> {
        private_folder(&folder)?;
        let lock = File::open(&folder)?;
        lock.lock().map(|()| Self { folder, _lock: lock })
    }

    /// What it lacks of a listing. A file of the wrong length is one that a power cut has emptied.
    pub fn missing(&self, listing: &Listing) -> Vec<Hash> {
        let versions = listing.files.iter().filter_map(|(_, version)| version.as_ref());
        let is_whole = |hash: &Hash, size| self.path(hash).metadata().is_ok_and(|found| found.len() == size);
        let missing = versions.filter_map(|it| it.hash.clone().filter(|hash| !is_whole(hash, it.size)));
        missing.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn add(&self, hash: &Hash, mut content: impl Read) -> io::Result<()> {
        let incoming = self.folder.join(INCOMING);
        absent_as_none(fs::remove_file(&incoming))?;
        io::copy(&mut content, &mut private_file(&incoming)?)?;
        if Hash::from(digest(blake3::Hasher::new().update_reader(File::open(&incoming)?)?.finalize())) != *hash {
            return Err(io::Error::new(ErrorKind::InvalidData, "a file changed while it was being sent"));
        }
        fs::rename(incoming, self.path(hash))
    }

    pub fn remove_unused(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn path(&self, hash: &Hash) -> PathBuf {
        self.folder.join(hash.as_str())
    }

    fn open(&self, version: &FileVersion) -> io::Result<Option<File>> {
        let Some(hash) = &version.hash else { return Ok(None) };
        let file = absent_as_none(File::open(self.path(hash)))?;
        file.iter().try_for_each(|file| file.set_modified(SystemTime::now()))?;
        Ok(file)
    }
}

/// Makes the files below `root` as listed. One whose content was not given is left as it is.
pub(crate) fn place(root: &Path, listing: &Listing, cache: &ContentCache) -> io::Result<()> {
    let mut disk = Disk::new(root);
    for (path, _) in listing.files.iter().filter(|(_, version)| version.is_none()) {
        // A folder may have its name, or a file that of a folder above it.
        if disk.stamp(&to_path(path)).is_ok_and(|stamp| stamp.is_some()) {
            disk.remove(&to_path(path))?;
        }
    }
    listing.folders.iter().try_for_each(|folder| disk.folder(&to_path(folder), true).map(drop))?;
    for (path, version) in listing.files.iter().filter_map(|(path, it)| Some((to_path(path), it.as_ref()?))) {
        let Some(mut content) = cache.open(version)? else { continue };
        if disk.folder_mode(&path).is_some() {
            disk.remove_empty_folders(&path);
        }
        let temporary = Temporary::new(root, &path);
        let staged = if version.link {
            let mut target = Vec::new();
            content.read_to_end(&mut target)?;
            disk.stage_link(&path, temporary, &target)?
        } else {
            disk.stage(&path, temporary, Some(version.mode), |file| io::copy(&mut content, file).map(drop))?
        };
        staged.commit()?;
    }
    Ok(())
}
