//! What a folder on this machine gives to a worker, and takes from one.

mod placing;
mod repository;

pub(crate) use placing::{ContentCache, place};
pub(crate) use repository::{Refs, Seed};

use super::Local;
use super::apply::OnMismatch;
use super::keeper::{MAX_KEPT_BYTES, identify, version};
use super::protected::Protection;
use super::worktree::relative_target;
use crate::names::{to_path, to_text};
use crate::store::hash;
use crate::{Blobs, Error, SandboxOptions, holds_secret, is_env_file};
use braid_shared::{ChangeSet, FileChange, FileVersion, FolderChange, Hash, Text};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{self, Cursor, Read, Seek};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

pub(crate) use super::command::Questions;
pub(crate) use super::disk::Disk;

/// The largest file that travels.
pub(crate) const MAX_FILE_BYTES: u64 = MAX_KEPT_BYTES;

/// No system allows a longer path, or a longer target for a link.
const MAX_PATH_BYTES: usize = 4096;

/// Files as they are to be. One without a version is not to exist.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub files: Vec<(Text, Option<FileVersion>)>,
    pub folders: Vec<Text>,
}

/// The target that a link below `root` needs on another machine.
fn target_to_send(root: &Path, disk: &mut Disk, path: &Path) -> io::Result<Vec<u8>> {
    let target = disk.link_target(path)?;
    Ok(relative_target(root, path, &target).unwrap_or(target).into_os_string().into_vec())
}

/// The version of what [`content_to_send`] gives.
pub(super) fn version_to_send(root: &Path, disk: &mut Disk, path: &Path) -> Option<FileVersion> {
    let found = version(&identify(disk, path))?;
    if !found.link {
        return Some(found);
    }
    let target = target_to_send(root, disk, path).ok()?;
    Some(FileVersion { hash: Some(hash(&target)), size: target.len() as u64, ..found })
}

/// The content of a file or a link and its length, unless it holds one of `secrets`.
pub(crate) fn content_to_send(
    root: &Path,
    disk: &mut Disk,
    path: &Path,
    version: &FileVersion,
    secrets: &[String],
) -> io::Result<Option<(Box<dyn Read>, u64)>> {
    if version.link {
        return Ok(Some((Box::new(Cursor::new(target_to_send(root, disk, path)?)), version.size)));
    }
    let (mut file, _) = disk.open(path)?;
    if holds_secret(&mut file, secrets)? {
        return Ok(None);
    }
    file.rewind()?;
    Ok(Some((Box::new(file), version.size)))
}

/// The versions that these paths have now, without those that cannot travel.
pub(crate) fn versions_in(root: &Path, paths: impl IntoIterator<Item = Text>) -> Listing {
    let mut disk = Disk::new(root);
    let files = paths.into_iter().map(|path| (version_to_send(root, &mut disk, &to_path(&path)), path));
    let files = files.filter(|(version, _)| version.as_ref().is_none_or(can_travel));
    Listing { files: files.map(|(version, path)| (path, version)).collect(), folders: Vec::new() }
}

pub(super) fn can_travel(version: &FileVersion) -> bool {
    version.hash.is_some() && version.size <= MAX_FILE_BYTES
}

impl Local {
    pub(crate) fn blobs(&self) -> &Blobs {
        &self.blobs
    }

    /// A name for the folder that the user chose, which does not give its path away.
    pub(crate) fn project_name(&self) -> Hash {
        hash(self.layout.project().as_os_str().as_bytes())
    }

    /// The options that it was opened with, and those of the extra protected paths that are inside it.
    pub(crate) fn rules(&self) -> (&SandboxOptions, Vec<Text>) {
        let inside = self.layout.protected.iter().filter(|path| path.is_relative());
        (&self.layout.sandbox, inside.map(|path| to_text(path)).collect())
    }

    /// Whether a file never leaves this machine, whatever it holds.
    pub(crate) fn stays_home(&self, path: &Path) -> bool {
        is_env_file(path) || self.layout.is_hidden(path)
    }

    /// Whether a worker may name this as a file that it has changed: a plain path inside, and none of git's own.
    pub(crate) fn accepts(&self, name: &str) -> bool {
        let path = to_path(name);
        let is_plain = |part: Component| matches!(part, Component::Normal(it) if !it.eq_ignore_ascii_case(".git"));
        // One file must have one name, or a rule about it could be passed by spelling it differently.
        let is_as_recorded = *to_text(&path.components().collect::<PathBuf>()) == *name;
        (1..=MAX_PATH_BYTES).contains(&path.as_os_str().len())
            && !name.contains('\0')
            && is_as_recorded
            && path.components().all(is_plain)
            && !self.layout.is_hidden(&path)
    }

    /// Tells which paths are protected. It blocks.
    pub(crate) fn protection(&self) -> impl Fn(&Path) -> bool + use<> {
        let protection = Protection::of(&self.layout);
        move |path| protection.covers(path)
    }

    /// The version of a file, whose content is then in the store. It blocks.
    pub(crate) fn keep_version(&self, path: &str) -> Result<Option<FileVersion>, Error> {
        let kept = self.tracker.keeper.keep(&mut self.tracker.disk(), &to_path(path), MAX_KEPT_BYTES);
        Ok(version(&kept.map_err(Error::Storage)?))
    }

    /// A worker's version of a file, whose content is in the store, as it is to be here. It blocks.
    fn version_to_take(&self, path: &Path, claimed: FileVersion, root_there: &Path) -> io::Result<FileVersion> {
        let (mut content, size) = self.blobs.open(claimed.hash.as_ref().ok_or(io::ErrorKind::NotFound)?)?;
        if !claimed.link {
            return Ok(FileVersion { size, ..claimed });
        } else if size > MAX_PATH_BYTES as u64 {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let mut target = Vec::new();
        content.read_to_end(&mut target)?;
        let target = Path::new(OsStr::from_bytes(&target));
        let lasting = relative_target(root_there, path, target).unwrap_or_else(|| target.into());
        Ok(self.tracker.keeper.keep_link(&lasting)?.version)
    }

    /// Takes out of a set, and gives, the files for which there is no place here. A worker that has removed a folder
    /// cannot know that this still holds a private file, nor that one has the name of a folder that it has made.
    fn take_obstructed(&self, set: &mut ChangeSet) -> Vec<Text> {
        let removed = set.changes.iter().filter(|change| change.after.is_none());
        let removed: HashSet<PathBuf> = removed.map(|change| to_path(&change.path)).collect();
        let mut disk = self.tracker.disk();
        let mut is_obstructed = |path: &Path| match disk.obstacle(path) {
            Some(above) => !removed.contains(above),
            None => disk.folder_mode(path).is_some() && disk.leaves(path).iter().any(|leaf| !removed.contains(leaf)),
        };
        let obstructed = set.changes.extract_if(.., |it| it.after.is_some() && is_obstructed(&to_path(&it.path)));
        let obstructed = obstructed.map(|change| change.path).collect();
        set.folders.retain(|folder| {
            let is_file_that_stays = |it: &Path| !removed.contains(it) && disk.stamp(it).is_ok_and(|it| it.is_some());
            folder.after.is_none() || !to_path(&folder.path).ancestors().any(is_file_that_stays)
        });
        obstructed
    }

    /// Gives files and folders the `after` of each change of a worker whose folder is `root_there`. Says what that
    /// changed here, and which files had no place. It blocks.
    pub(crate) fn adopt(&self, mut set: ChangeSet, root_there: &Path) -> Result<(ChangeSet, Vec<Text>), Error> {
        let obstructed = self.take_obstructed(&mut set);
        for FileChange { path, before, after } in &mut set.changes {
            *before = self.keep_version(path)?;
            let taken = after.take().map(|claimed| self.version_to_take(&to_path(path), claimed, root_there));
            *after = taken.transpose().map_err(Error::Storage)?;
        }
        for FolderChange { path, before, .. } in &mut set.folders {
            *before = self.tracker.disk().folder_mode(&to_path(path));
        }
        set.changes.retain(|change| change.before != change.after);
        set.folders.retain(|folder| folder.before != folder.after);
        self.apply_set(&set, OnMismatch::Fail).map(|()| (set, obstructed))
    }

    /// Starts to note the files that change other than by [`Local::adopt`], and gives those noted so far.
    pub(crate) fn take_touched(&self) -> Vec<Text> {
        self.touched.lock().replace(Default::default()).into_iter().flatten().collect()
    }

    pub(crate) fn is_touched(&self) -> bool {
        self.touched.lock().as_ref().is_some_and(|touched| !touched.is_empty())
    }

    /// The same folder, where commands have these variables too.
    pub(crate) fn with_variables(&self, variables: Vec<(String, String)>) -> Self {
        Self { variables: variables.into(), ..self.clone() }
    }

    /// A regular file that agents may read, and its length. It blocks.
    pub(crate) fn open_with_size(&self, path: &Path) -> Result<(std::fs::File, u64), Error> {
        self.open_file(path).map(|(file, stamp)| (file, stamp.size))
    }

    /// Whether a located path is an upload, saved output or in an opened folder, all of which only this machine has.
    pub(crate) fn is_only_here(&self, path: &Path) -> bool {
        path.is_absolute() && self.layout.locate(path).is_ok_and(|real| real == path && !self.layout.is_scratch(path))
    }

    /// Serves one connection to the sandbox's proxy, for a command that runs elsewhere.
    pub(crate) async fn serve_proxy(&self, client: impl crate::Connection, questions: &Questions) -> io::Result<()> {
        self.enclosure.serve_proxy(client, self.layout.clone(), questions).await
    }
}
