//! What git knows of some files, read from the output of `status.sh`.

use super::folders_above;
use crate::Blobs;
use crate::changes::FileHistory;
use crate::names::to_path;
use braid_shared::FileVersion;
use sha2::Digest;
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;

const SHA1_DIGITS: usize = 40;

/// What git knows of the files that it was asked about.
#[derive(Default)]
pub struct GitStatus {
    base: String,
    /// Whether git could compare the files with the last commit.
    is_compared: bool,
    /// By the path as git quotes it.
    paths: HashMap<String, Facts>,
}

#[derive(Default)]
struct Facts {
    /// Its mode, id and stage in the index, if git tracks it.
    index_entry: Option<String>,
    matches_ignore_rule: bool,
    is_repository: bool,
    /// The differences between the last commit and the index, the index and the disk, and the commit and the disk.
    staged: Option<Difference>,
    unstaged: Option<Difference>,
    uncommitted: Option<Difference>,
    /// The id of its content in the last commit, which is all zeros if it is not in there. Only a changed file has one.
    committed_id: Option<String>,
}

#[derive(Clone, Copy)]
enum Difference {
    /// So many lines are added or removed.
    Lines(u64),
    Binary,
}

impl Difference {
    fn new(added: &str, removed: &str) -> Self {
        match (added.parse::<u64>(), removed.parse::<u64>()) {
            (Ok(added), Ok(removed)) => Self::Lines(added + removed),
            _ => Self::Binary,
        }
    }
}

impl GitStatus {
    /// From the output of [`Workspace::git_status`](crate::Workspace::git_status).
    pub fn new(output: &str) -> Self {
        let mut status = Self::default();
        for line in output.lines() {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["base", id] => status.base = id.into(),
                ["compared"] => status.is_compared = true,
                [kind, ref values @ .., path] => status.paths.entry(path.into()).or_default().add(kind, values),
                _ => {}
            }
        }
        status
    }

    /// The id of the last commit, or of the empty tree if there is none.
    pub fn base(&self) -> &str {
        &self.base
    }

    /// Whether git ignores a file.
    pub fn is_ignored(&self, path: &str) -> bool {
        self.of(path).is_some_and(|facts| facts.matches_ignore_rule && facts.index_entry.is_none())
    }

    /// Whether a file lies in a submodule or another repository.
    pub fn is_nested(&self, path: &str) -> bool {
        folders_above(path).any(|folder| self.of(folder).is_some_and(|facts| facts.is_repository))
    }

    /// Whether the last commit has a file as it is on disk, or lacks one that is gone.
    pub fn is_committed(&self, path: &str, is_present: bool) -> bool {
        let is_same = match self.of(path) {
            Some(facts) => facts.uncommitted.is_none() && (facts.index_entry.is_some() || !is_present),
            None => !is_present,
        };
        self.is_compared && is_same && !self.is_nested(path)
    }

    /// Whether the file on disk lacks some of what is staged for it.
    pub fn loses_staged(&self, path: &str) -> bool {
        use Difference::Lines;
        self.of(path).is_some_and(|facts| match (facts.staged, facts.unstaged, facts.uncommitted) {
            (None, ..) => false,
            _ if !self.is_compared => true,
            (_, None, _) => false,
            // The counts add up unless the later changes touch the lines of the staged ones.
            (Some(Lines(staged)), Some(Lines(unstaged)), Some(Lines(both))) => staged + unstaged != both,
            _ => true,
        })
    }

    /// Whether the last commit has none of the versions that a file had from its first chosen step on. This blocks.
    pub fn has_earlier_changes(&self, file: &FileHistory, blobs: &Blobs) -> bool {
        let mut paths = std::iter::once(&file.path).chain(&file.renamed_from);
        let committed = paths.find_map(|path| self.of(path)?.committed_id.as_ref().filter(|id| !is_null(id)));
        let is_committed = |version: &Option<FileVersion>| match (version, committed) {
            (Some(version), Some(id)) => has_id(version, id, blobs),
            (version, id) => version.is_none() && id.is_none(),
        };
        let is_offered = !self.is_nested(&file.path) && !self.is_ignored(&file.path);
        self.is_compared && is_offered && !file.versions_since_chosen().any(is_committed)
    }

    /// Whether the index differs from the last commit in a file.
    pub(super) fn is_staged(&self, path: &str) -> bool {
        self.of(path).is_some_and(|facts| facts.staged.is_some())
    }

    pub(super) fn index_entry(&self, path: &str) -> Option<&str> {
        self.of(path)?.index_entry.as_deref()
    }

    fn of(&self, path: &str) -> Option<&Facts> {
        self.paths.get(&quoted(path))
    }
}

impl Facts {
    fn add(&mut self, kind: &str, values: &[&str]) {
        match (kind, values) {
            ("indexed", [entry]) => self.index_entry = Some((*entry).into()),
            ("matched", _) => self.matches_ignore_rule = true,
            ("repository", _) => self.is_repository = true,
            ("staged", [added, removed]) => self.staged = Some(Difference::new(added, removed)),
            ("unstaged", [added, removed]) => self.unstaged = Some(Difference::new(added, removed)),
            ("uncommitted", [added, removed]) => self.uncommitted = Some(Difference::new(added, removed)),
            // The two modes come first.
            ("raw", [fields]) => self.committed_id = fields.split(' ').nth(2).map(Into::into),
            _ => {}
        }
    }
}

fn is_null(id: &str) -> bool {
    id.bytes().all(|digit| digit == b'0')
}

/// Whether git would give a version's content this id.
fn has_id(version: &FileVersion, id: &str, blobs: &Blobs) -> bool {
    let kept = version.hash.as_ref().filter(|_| version.size <= crate::changes::MAX_TEXT_BYTES);
    let Some(content) = kept.and_then(|hash| blobs.get(hash).ok()) else { return false };
    let header = format!("blob {}\0", content.len());
    id == match id.len() {
        SHA1_DIGITS => format!("{:x}", sha1::Sha1::new_with_prefix(header).chain_update(content).finalize()),
        _ => format!("{:x}", sha2::Sha256::new_with_prefix(header).chain_update(content).finalize()),
    }
}

/// A path as git prints it with `core.quotePath`, which is one line of ASCII.
pub(super) fn quoted(path: &str) -> String {
    let escaped = |byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", *byte as char),
        7..=13 => format!("\\{}", b"abtnvfr"[usize::from(byte - 7)] as char),
        b' '..=b'~' => (*byte as char).into(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = to_path(path).as_os_str().as_bytes().iter().map(escaped).collect();
    if name.contains('\\') { format!("\"{name}\"") } else { name }
}
