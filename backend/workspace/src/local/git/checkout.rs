//! What a repository has checked out. It is read from `HEAD`, so git does not run and no config is obeyed.

use super::Repository;
use crate::local::disk::read_small;
use crate::local::ignored::is_ignored;
use braid_shared::api::Checkout;
use std::path::Path;

/// Longer than any path that git could keep a branch under.
const MAX_HEAD_BYTES: usize = 4096;

/// What `HEAD` names in a repository that keeps its references in a reftable.
const REFTABLE_STAND_IN: &str = ".invalid";

/// What is checked out in the repository that `folder` is part of. One that ignores the folder does not count.
pub fn checkout(folder: &Path) -> Option<Checkout> {
    let repository = folder.ancestors().find_map(Repository::at).filter(|found| !is_ignored(&found.top, folder))?;
    let head = read_small(&repository.git.join("HEAD")).filter(|head| head.len() <= MAX_HEAD_BYTES)?;
    let head = String::from_utf8_lossy(&head);
    let head = head.trim_end();
    if let Some(branch) = head.strip_prefix("ref: refs/heads/") {
        let is_named = branch != REFTABLE_STAND_IN && !branch.contains(char::is_control);
        return is_named.then(|| Checkout { branch: Some(branch.into()), commit: None });
    }
    // An id is SHA-1 or SHA-256.
    let is_commit = matches!(head.len(), 40 | 64) && head.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_commit.then(|| Checkout { branch: None, commit: Some(head.into()) })
}
