//! Making a worker's changes in the worktree on this machine, which is what is recorded and merged.
//!
//! Nothing that a worker says is trusted. A change counts only for a call that is running, only at a plain path inside
//! the worktree, and only with content that has the hash that it claims. Its "before" is what the worktree had.

use super::link::{Link, MAX_STALL};
use super::protocol::Request;
use super::wire::receiving;
use crate::local::exchange::{MAX_FILE_BYTES, Questions, Refs, versions_in};
use crate::names::to_path;
use crate::store::KeepError;
use crate::{Environment, Error, Local, blocking};
use braid_shared::event::FilesChanged;
use braid_shared::{CallId, ChangeSet, FileChange, FileVersion, GapKind, Hash, Text};
use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

/// No file from elsewhere is set-user-id or the like.
const PERMISSIONS: u32 = 0o777;
const MAX_GAPS: usize = 100;
/// A worker is given up once a call has changed more files than this that cannot be taken over.
const MAX_NOT_TAKEN: usize = 100_000;
const MAX_PACK_BYTES: u64 = 4 << 30;

/// What is known of how the worker's folder differs from the worktree. Whoever changes either holds its lock.
#[derive(Default)]
pub(super) struct Mirror {
    /// The worktree's files that the worker was not given. It can neither change them nor get them later.
    pub private: Arc<HashSet<Text>>,
    pub refs: Refs,
}

/// What a call may change.
pub(super) enum Rights {
    Nothing,
    /// Only this file, to this content.
    File(Text, Hash),
    /// Anything that is not protected, and what lies in these paths that the user has allowed.
    Workspace(Vec<Text>),
}

/// A running call, and those of its changes that were not taken over.
pub(super) struct Caller {
    pub rights: Rights,
    /// Those of a command's connections.
    pub questions: Option<Arc<Questions>>,
    /// The latest version of each file that it has changed without the right.
    pub held: BTreeMap<Text, Option<FileVersion>>,
    /// The files that cannot come here.
    pub left_there: BTreeSet<Text>,
    pub has_used_git: bool,
}

impl Caller {
    pub fn new(rights: Rights, questions: Option<Arc<Questions>>) -> Self {
        Self { rights, questions, held: BTreeMap::new(), left_there: BTreeSet::new(), has_used_git: false }
    }

    fn may_change(&self, change: &FileChange, is_protected: bool) -> bool {
        match &self.rights {
            Rights::Nothing => false,
            Rights::File(path, hash) => {
                let is_as_written = |after: &FileVersion| after.hash.as_ref() == Some(hash) && !after.link;
                *path == change.path && change.after.as_ref().is_some_and(is_as_written)
            }
            Rights::Workspace(allowed) => {
                !is_protected || allowed.iter().any(|above| Path::new(&*change.path).starts_with(&**above))
            }
        }
    }

    fn may_change_folder(&self, folder: &str, is_protected: bool) -> bool {
        match &self.rights {
            Rights::Nothing => false,
            Rights::File(path, _) => Path::new(&**path).starts_with(folder),
            Rights::Workspace(_) => !is_protected,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Callers(pub Arc<Mutex<HashMap<CallId, Caller>>>);

impl Callers {
    pub fn questions_of(&self, call: CallId) -> Option<Arc<Questions>> {
        self.0.lock().get(&call)?.questions.clone()
    }
}

/// Leaves in a report only what its caller may do, and notes the rest there. It blocks.
fn screen(report: &mut FilesChanged, caller: &mut Caller, private: &HashSet<Text>, home: &Local) {
    let is_protected = home.protection();
    let mut seen = HashSet::new();
    report.changes.retain(|change| home.accepts(&change.path) && seen.insert(change.path.clone()));
    report.changes.retain_mut(|change| {
        let path = to_path(&change.path);
        if let Some(after) = &mut change.after {
            after.mode = if after.link { PERMISSIONS } else { after.mode & PERMISSIONS };
        }
        let is_too_large = change.after.as_ref().is_some_and(|it| it.hash.is_none() || it.size > MAX_FILE_BYTES);
        if private.contains(&change.path) || is_too_large {
            caller.left_there.insert(change.path.clone());
            return false;
        }
        let is_allowed = caller.may_change(change, is_protected(&path));
        if is_allowed {
            caller.held.remove(&change.path);
        } else {
            caller.held.insert(change.path.clone(), change.after.clone());
        }
        is_allowed
    });
    report.folders.retain_mut(|folder| {
        folder.after = folder.after.map(|mode| mode & PERMISSIONS);
        home.accepts(&folder.path) && caller.may_change_folder(&folder.path, is_protected(&to_path(&folder.path)))
    });
    caller.has_used_git |= report.gaps.iter().any(|gap| gap.kind == GapKind::Repository);
    // What lies outside the workspace there goes with the worker.
    report.gaps.retain(|gap| gap.kind != GapKind::Outside);
    report.gaps.truncate(MAX_GAPS);
}

impl Link {
    /// Takes over and reports what running calls have changed. The future must not be dropped. After a failure the two
    /// folders may differ, so the worker is given up.
    pub async fn take_changes(&self, mirror: &Mirror) -> Result<(), Error> {
        let taken = async {
            for report in self.call::<Vec<FilesChanged>>(Request::Changes).await? {
                self.take_report(report, mirror).await?;
            }
            Ok(())
        };
        taken.await.inspect_err(|error: &Error| drop(self.lost(io::Error::other(error.to_string()))))
    }

    async fn take_report(&self, mut report: FilesChanged, mirror: &Mirror) -> Result<(), Error> {
        let Some(call) = report.tool_call_id else { return Ok(()) };
        let (home, callers, private) = (self.home.clone(), self.callers.clone(), mirror.private.clone());
        let screened = blocking(move || {
            let mut callers = callers.0.lock();
            let Some(caller) = callers.get_mut(&call) else { return Ok(None) };
            screen(&mut report, caller, &private, &home);
            if caller.held.len() + caller.left_there.len() > MAX_NOT_TAKEN {
                Err(Error::Lost)
            } else {
                Ok(Some(report))
            }
        });
        let Some(FilesChanged { guessed, changes, folders, gaps, .. }) = screened.await? else { return Ok(()) };
        let (ChangeSet { changes, folders }, obstructed) = self.adopt(ChangeSet { changes, folders }).await?;
        if let Some(caller) = self.callers.0.lock().get_mut(&call) {
            caller.left_there.extend(obstructed);
        }
        (self.on_change)(FilesChanged {
            tool_call_id: Some(call),
            guessed,
            changes,
            folders,
            gaps,
            ..Default::default()
        });
        Ok(())
    }

    /// Makes screened changes in the worktree. Gives them as they were made, and the files that have no place there.
    pub async fn adopt(&self, set: ChangeSet) -> Result<(ChangeSet, Vec<Text>), Error> {
        self.fetch(set.changes.iter().filter_map(|change| change.after.as_ref()?.hash.clone()).collect()).await?;
        let (home, root_there) = (self.home.clone(), to_path(&self.facts.root));
        blocking(move || home.adopt(set, &root_there)).await
    }

    /// Brings into the store whatever it lacks of this content.
    pub async fn fetch(&self, hashes: BTreeSet<Hash>) -> Result<(), Error> {
        let blobs = self.home.blobs().clone();
        let missing: Vec<Hash> =
            blocking(move || Ok(hashes.into_iter().filter(|hash| blobs.open(hash).is_err()).collect())).await?;
        if missing.is_empty() {
            return Ok(());
        }
        let (stream, blobs) = (self.open(&Request::Fetch(missing.clone())).await?, self.home.blobs().clone());
        let kept = receiving(stream, MAX_STALL, move |inlet| {
            for wanted in missing {
                let (content, size) = inlet.next(MAX_FILE_BYTES)?.ok_or(ErrorKind::NotFound)?;
                match blobs.check_room(size).map_err(KeepError::Store).and_then(|()| blobs.keep_from(content, size)) {
                    Ok((hash, _)) if hash == wanted => {}
                    Err(KeepError::Store(error)) => return Ok(Err(Error::Storage(error))),
                    _ => return Err(ErrorKind::InvalidData.into()),
                }
            }
            Ok(Ok(()))
        });
        kept.await.map_err(|error| self.lost(error))?.1
    }

    /// Adds the commits that were made there to the worktree's repository.
    pub async fn take_commits(&self, mirror: &mut Mirror) -> Result<(), Error> {
        let (Some(refs), stream) = self.ask::<Option<Refs>>(&Request::Commits(mirror.refs.clone())).await? else {
            return Ok(());
        };
        let home = self.home.clone();
        let taken = receiving(stream, MAX_STALL, move |inlet| {
            let (pack, _) = inlet.next(MAX_PACK_BYTES)?.ok_or(ErrorKind::NotFound)?;
            home.take_commits(&refs, pack).map(|()| refs)
        });
        mirror.refs = taken.await.map_err(|error| Error::Machine(error.to_string()))?.1;
        Ok(())
    }

    /// Gives the worker these files as the worktree has them, except for those that must stay here.
    pub async fn restore(&self, mut paths: Vec<Text>, mirror: &mut Mirror) -> Result<(), Error> {
        paths.retain(|path| self.home.accepts(path) && !mirror.private.contains(path));
        if paths.is_empty() {
            return Ok(());
        }
        let home = self.home.clone();
        let (listing, mut withheld) = blocking(move || {
            let (mut listing, mut is_package) = (versions_in(home.root(), paths), home.packages());
            let mut stays = |path: &Path| home.stays_home(path) || is_package(path);
            let staying = listing.files.extract_if(.., |(path, version)| version.is_some() && stays(&to_path(path)));
            let staying: Vec<Text> = staying.map(|(path, _)| path).collect();
            Ok((listing, staying))
        })
        .await?;
        withheld.extend(self.put(listing, false).await?);
        Arc::make_mut(&mut mirror.private).extend(withheld);
        Ok(())
    }
}
