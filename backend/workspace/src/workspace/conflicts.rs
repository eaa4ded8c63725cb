//! Setting what a merge left out against the files as they are now.

use super::Workspace;
use crate::changes::{is_binary, is_kept, with_markers};
use crate::environment::FileState;
use crate::names::to_path;
use crate::store::hash;
use crate::{Blobs, Error, blocking, redact};
use braid_shared::api::{ConflictFile, ConflictKind, MAX_MARKED_BYTES};
use braid_shared::{FileChange, FileVersion, Text};

/// The most text that one list of conflicts offers. Later files get theirs as earlier ones are resolved.
const MAX_LISTED_BYTES: usize = 16 * MAX_MARKED_BYTES;

/// A file that a merge left as it was.
pub struct Unmerged {
    /// Relative to the workspace.
    pub path: Text,
    /// What the sub-agent did to it, if that is on record.
    pub change: Option<FileChange>,
    /// Whether its text is wanted.
    pub is_open: bool,
}

impl Workspace {
    /// How each of these files stands. The content of the workspace's versions goes to the store.
    pub async fn conflicts(&self, unmerged: Vec<Unmerged>) -> Result<Vec<ConflictFile>, Error> {
        let paths = unmerged.iter().map(|file| file.path.clone()).collect();
        let mut found = self.environment().inspect(paths, Vec::new()).await?.files;
        let mut protected = Vec::new();
        for file in &unmerged {
            protected.push(self.locate(to_path(&file.path)).await.is_ok_and(|located| located.protected));
        }
        self.environment().find_secrets().await?;
        let (blobs, secrets) = (self.blobs().clone(), self.secrets());
        blocking(move || {
            let (mut files, mut offered) = (Vec::new(), 0);
            for (Unmerged { path, change, is_open }, protected) in unmerged.into_iter().zip(protected) {
                let state = found.remove(&path).unwrap_or(FileState::Absent);
                let mut file = ConflictFile { protected, ..describe(path, change.as_ref(), state) };
                if let Some(change) = change.filter(|_| is_open && offered < MAX_LISTED_BYTES) {
                    file.marked = marked(&change, &file.workspace, &blobs, &secrets);
                    offered += file.marked.as_deref().map_or(0, str::len);
                }
                files.push(file);
            }
            Ok(files)
        })
        .await
    }
}

fn describe(path: Text, change: Option<&FileChange>, state: FileState) -> ConflictFile {
    let (workspace, is_free, revision) = match state {
        FileState::File { version, fingerprint } => {
            let content = version.hash.clone().unwrap_or(fingerprint);
            let revision = format!("{content} {} {}", version.mode, version.link);
            (Some(version), true, revision)
        }
        FileState::Absent => (None, true, "absent".into()),
        _ => (None, false, "blocked".into()),
    };
    let usable = change.filter(|change| is_free && is_kept(&workspace) && is_kept(&change.after));
    let kind = match usable.map(|change| (&change.before, &workspace, &change.after)) {
        None => ConflictKind::Blocked,
        Some((base, ours, _)) if base == ours => ConflictKind::Withheld,
        Some((_, _, None)) => ConflictKind::DeletedBySubAgent,
        Some((_, None, _)) => ConflictKind::DeletedInWorkspace,
        Some((None, ..)) => ConflictKind::BothAdded,
        Some(_) => ConflictKind::BothChanged,
    };
    let (revision, sub_agent) = (hash(revision.as_bytes()), change.and_then(|change| change.after.clone()));
    ConflictFile { path, kind, revision, workspace, sub_agent, protected: false, marked: None, resolved: None }
}

/// A text with a secret is not offered: it would come back with the mask in the secret's place.
fn marked(change: &FileChange, ours: &Option<FileVersion>, blobs: &Blobs, secrets: &[String]) -> Option<Text> {
    let text = |version: &Option<FileVersion>| {
        let version = version.as_ref().filter(|it| !it.link && it.size <= MAX_MARKED_BYTES as u64)?;
        let content = blobs.get(version.hash.as_ref()?).ok().filter(|content| !is_binary(content))?;
        String::from_utf8(content).ok()
    };
    let marked = with_markers(&text(&change.before).unwrap_or_default(), &text(ours)?, &text(&change.after)?);
    let is_secret = crate::is_env_file(&to_path(&change.path)) || redact(&marked, secrets) != marked;
    (!is_secret).then(|| marked.into())
}
