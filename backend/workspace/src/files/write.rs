//! Writing and editing files, without overwriting what the writer has not seen.

use super::{Seen, splice::splice};
use crate::blobs::hash;
use crate::disk::{Disk, MAX_FILE_BYTES, Snapshot};
use crate::history::OUTSIDER;
use crate::secrets::{REDACTED, redact};
use crate::{Actor, Error, Located, Workspace, blocking, diff};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// How often a change is tried on a file that something else keeps writing.
const ATTEMPTS: usize = 4;

/// What to do to a file.
#[derive(Debug, Clone)]
pub enum Change {
    /// Create it with exactly this content, or replace a version that the agent has read.
    Write(String),
    /// Replace some text in it.
    Edit {
        /// The text that is there.
        old: String,
        /// What takes its place.
        new: String,
        /// Whether to replace every occurrence. Otherwise there must be exactly one.
        all: bool,
    },
}

/// What a [`Change`] did.
#[derive(Debug, PartialEq)]
pub struct Written {
    /// The file, relative to the workspace.
    pub path: PathBuf,
    /// Whether it is new.
    pub created: bool,
    /// Its length in bytes.
    pub size: usize,
    /// How many occurrences an edit replaced.
    pub replaced: usize,
}

struct Plan {
    before: Option<Snapshot>,
    bytes: Vec<u8>,
    replaced: usize,
    /// Whether the agent knows all of the result. After an edit of a file that it has not read, it does not.
    known: bool,
}

impl Workspace {
    /// Where a call means to write. A protected path can only be written by a call that announced it here, so that
    /// a link which changes after the user was or was not asked cannot lead the write there.
    pub fn announce(&self, actor: &Actor, path: &str) -> Result<Located, Error> {
        let located = self.writable(path)?;
        if located.protected {
            self.0.agents.lock().announced.insert(actor.call, located.path.clone());
        }
        Ok(located)
    }

    /// What a change would do, as a unified diff.
    pub async fn preview(&self, actor: &Actor, path: &str, change: Change) -> Result<String, Error> {
        let (this, actor, path) = (self.clone(), actor.clone(), self.writable(path)?.path);
        blocking(move || {
            let plan = this.plan(&mut Disk::new(this.root()), &actor, &path, &change)?;
            let name = path.to_string_lossy().replace(char::is_control, "\u{fffd}");
            let before = plan.before.and_then(|before| before.bytes).unwrap_or_default();
            let diff = diff(&before, &plan.bytes);
            let body = if diff.binary { "Binary content changes.\n" } else { &diff.unified };
            Ok(format!("--- {name}\n+++ {name}\n{body}"))
        })
        .await
    }

    /// Changes a file atomically, keeping its mode and making any missing folders.
    pub async fn change(&self, actor: &Actor, path: &str, change: Change) -> Result<Written, Error> {
        let Located { path, protected } = self.writable(path)?;
        if protected && self.0.agents.lock().announced.remove(&actor.call).as_ref() != Some(&path) {
            return Err(Error::Unapproved(path));
        }
        let (this, actor, turn) = (self.clone(), actor.clone(), self.turn(&path).await);
        blocking(move || {
            let _turn = turn;
            let mut attempts = (0..ATTEMPTS).map(|_| this.attempt(&actor, &path, protected, &change));
            let written = attempts.find_map(Result::transpose);
            written.unwrap_or_else(|| Err(Error::Stale { path: path.clone(), writer: "a running program".into() }))
        })
        .await
    }

    fn writable(&self, given: &str) -> Result<Located, Error> {
        let located = self.locate(given)?;
        if located.path.is_absolute() {
            Err(Error::ReadOnly(located.path))
        } else if given.ends_with('/') || located.path.file_name().is_none() {
            Err(Error::Folder(if given.is_empty() { "." } else { given }.into()))
        } else {
            Ok(located)
        }
    }

    /// Does the slow work without holding up other files, and gives nothing if this one changed meanwhile.
    fn attempt(&self, actor: &Actor, path: &Path, protected: bool, change: &Change) -> Result<Option<Written>, Error> {
        let mut disk = Disk::new(self.root());
        let Plan { before, bytes, replaced, known } = self.plan(&mut disk, actor, path, change)?;
        let (old, stamp) = (before.as_ref().and_then(|old| old.bytes.as_ref()), before.as_ref().map(|old| old.stamp));
        let blobs = self.blobs();
        let hash = blobs.put_unsynced(&bytes).map_err(Error::Storage)?;
        let old_hash = old.map(|old| blobs.put_unsynced(old)).transpose().map_err(Error::Storage)?;
        if old != Some(&bytes) {
            let staged = disk.stage(path, &bytes, stamp.map(|stamp| stamp.mode)).map_err(Error::at(path))?;
            blobs.sync(old_hash.iter().chain([&hash])).map_err(Error::Storage)?;

            let mut history = self.0.history.lock();
            let mut disk = Disk::new(self.root());
            let now = disk.snapshot(path).map_err(Error::at(path))?;
            if !staged.is_for(&mut disk, path)
                || now.as_ref().map(|now| (now.stamp, now.bytes.as_ref())) != stamp.map(|stamp| (stamp, old))
            {
                return Ok(None);
            }
            let before = history.observe(path, now);
            let agents = protected.then(|| self.0.agents.lock());
            let stamp = staged.commit().map_err(Error::at(path))?;
            if let Some(mut agents) = agents {
                agents.approved.insert(path.into(), hash.clone());
            }
            let change = history.wrote(path, before, Some((stamp, hash.clone())), &actor.name);
            history.report(Some(actor.call), Vec::new(), vec![change]);
        }
        if known {
            self.0.agents.lock().saw(actor.agent, path, Seen::Content(hash));
        }
        Ok(Some(Written { path: path.into(), created: stamp.is_none(), size: bytes.len(), replaced }))
    }

    fn plan(&self, disk: &mut Disk, actor: &Actor, path: &Path, change: &Change) -> Result<Plan, Error> {
        let before = match disk.open(path) {
            Ok((_, stamp)) if stamp.mode & 0o222 == 0 => return Err(Error::ReadOnly(path.into())),
            Ok((_, stamp)) => disk.load(path, stamp),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(Error::at(path)(error)),
        };
        let old = before.as_ref().and_then(|before| before.bytes.as_deref());
        let seen = self.0.agents.lock().seen.get(&actor.agent).and_then(|files| files.get(path)).cloned();
        let current = match (&before, &seen) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(_), Some(Seen::Content(seen))) => old.is_some_and(|old| hash(old) == *seen),
            (Some(before), Some(Seen::Stamp(seen))) => before.stamp == *seen,
        };
        let (bytes, replaced) = match change {
            Change::Write(content) if !current && old != Some(content.as_bytes()) => {
                let (writer, path) = (self.0.history.lock().writer(path, before), path.into());
                return Err(match seen {
                    Some(_) => Error::Stale { path, writer: writer.unwrap_or_else(|| OUTSIDER.into()) },
                    None => Error::NotRead { path, writer },
                });
            }
            Change::Write(content) => {
                let old = String::from_utf8_lossy(old.filter(|_| content.contains(REDACTED)).unwrap_or_default());
                if redact(&old, &self.secrets()) != old {
                    return Err(Error::Redacted(path.into()));
                }
                (content.clone().into_bytes(), 0)
            }
            Change::Edit { .. } if before.is_none() => return Err(Error::NotFound(path.into())),
            Change::Edit { old: from, new: to, all } => {
                let file = old.ok_or_else(|| Error::TooLarge(path.into()))?;
                splice(file, from, to, *all).map_err(|problem| Error::Edit { path: path.into(), problem })?
            }
        };
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Error::TooLarge(path.into()));
        }
        Ok(Plan { before, bytes, replaced, known: current || replaced == 0 })
    }
}
