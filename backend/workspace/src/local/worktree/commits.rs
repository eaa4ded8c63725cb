//! Saving the commits that were made in a worktree as a bundle, and adding those to the user's repository.

use super::repository::{START_REFS, output_of};
use super::{TREE, entries};
use crate::local::Local;
use crate::local::git::{Repository, git};
use crate::store::{absent_as_none, fresh_file};
use braid_shared::event::Commits;
use braid_shared::{CallId, Text};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;

/// Git finds `refs/braid/x` as `braid/x`, but lists it as no branch and pushes it with none.
const REFS: &str = "refs/braid/";

/// How much of a commit's id its ref is named by.
const NAME_LENGTH: usize = 12;

/// The length of a SHA-1 in hexadecimal. A longer id needs the newer format of bundle.
const SHA1_LENGTH: usize = 40;

/// A file for a command to read these lines from.
pub(super) fn input(lines: impl Iterator<Item = String>) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(lines.map(|line| line + "\n").collect::<String>().as_bytes())?;
    file.rewind().map(|()| file)
}

/// Whether a repository has no objects but those that it borrows.
fn has_no_objects(git_folder: &Path) -> io::Result<bool> {
    let objects = git_folder.join("objects");
    let has_loose = entries(&objects)?.iter().any(|entry| entry.file_name() != "info" && entry.file_name() != "pack");
    Ok(!has_loose && entries(&objects.join("pack"))?.is_empty())
}

impl Local {
    /// Bundles what a worktree's refs reach and the user's did not at its start. Git only reads the worktree.
    pub(super) fn bundle_commits(&self, task: CallId) -> io::Result<Option<Commits>> {
        let folder = self.worktree_folder(task);
        let git_folder = folder.join(TREE).join(".git");
        let Some(found) = absent_as_none(git_folder.symlink_metadata())? else { return Ok(None) };
        if !found.is_dir() || git_folder.join("commondir").exists() {
            return Err(io::Error::other("its .git leads to another repository"));
        } else if has_no_objects(&git_folder)? {
            return Ok(None);
        }
        let own_git = || -> io::Result<Command> {
            let mut git = git(&self.layout.root, &[])?;
            git.current_dir(&folder).env("GIT_DIR", &git_folder);
            Ok(git)
        };
        let start = absent_as_none(fs::read(folder.join(START_REFS)))?.unwrap_or_default();
        let start = String::from_utf8_lossy(&start);
        let old = start.lines().filter_map(|line| line.split(' ').next()).map(|id| format!("^{id}"));
        let list = ["rev-list", "--parents", "--ignore-missing", "--stdin", "--all", "--not", "--remotes"];
        let listed = output_of(own_git()?.args(list).stdin(input(old)?))?;
        let listed = String::from_utf8_lossy(&listed);
        let commits: BTreeSet<&str> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
        let parents: BTreeSet<&str> = listed.lines().flat_map(|line| line.split(' ').skip(1)).collect();
        let Some(first) = commits.first() else { return Ok(None) };
        let (tips, needed) = (commits.difference(&parents), parents.difference(&commits));

        // `git bundle create` would need these refs to be in the worktree. See gitformat-bundle(5).
        let path = self.layout.readable.join(format!("commits-{task}.bundle"));
        let mut bundle = fresh_file(&path)?;
        let version = if first.len() == SHA1_LENGTH { "v2 git bundle" } else { "v3 git bundle\n@object-format=sha256" };
        writeln!(bundle, "# {version}")?;
        needed.clone().try_for_each(|id| writeln!(bundle, "-{id}"))?;
        tips.clone().try_for_each(|id| writeln!(bundle, "{id} {REFS}{id:.NAME_LENGTH$}"))?;
        writeln!(bundle)?;
        let range = input(tips.map(|id| id.to_string()).chain(needed.map(|id| format!("^{id}"))))?;
        output_of(
            own_git()?.args(["pack-objects", "--revs", "--stdout", "-q"]).stdin(range).stdout(bundle.try_clone()?),
        )?;
        bundle.sync_all()?;
        Ok(Some(Commits { count: commits.len(), bundle: path.display().to_string().into(), refs: Vec::new() }))
    }

    /// Adds a bundle's objects and refs to this folder's repository, and nothing else. Gives the refs' short names.
    pub(in crate::local) fn unbundle(&self, bundle: &str) -> io::Result<Vec<Text>> {
        let Some(repository) = Repository::of(&self.layout) else { return Ok(Vec::new()) };
        // A fork has the same file in a folder of its own.
        let bundle = self.layout.readable.join(Path::new(bundle).file_name().unwrap_or_default());
        let users_git = || -> io::Result<Command> {
            let mut git = git(&self.layout.root, &[])?;
            git.current_dir(&repository.top).args(["-c", "core.fsync=all"]);
            Ok(git)
        };
        let listed = output_of(users_git()?.args(["bundle", "unbundle"]).arg(bundle))?;
        let listed = String::from_utf8_lossy(&listed);
        let refs = listed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| name.starts_with(REFS));
        let updates = input(refs.clone().map(|(id, name)| format!("update {name} {id}")))?;
        output_of(users_git()?.args(["update-ref", "--no-deref", "--stdin"]).stdin(updates))?;
        Ok(refs.map(|(_, name)| name.trim_start_matches("refs/").into()).collect())
    }
}
