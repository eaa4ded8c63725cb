//! Keeping a worktree's command from changing the files that it shares with other worktrees.

use super::attempt::Attempt;
use super::seccomp::Answer;
use super::stand_in;
use crate::local::worktree::Links;
use libc::{O_RDWR, O_TRUNC, O_WRONLY};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Breaks the links that an attempt could write through, and then has `pass` answer it.
pub(super) fn with_links_broken(
    links: Option<&Links>,
    root: &Path,
    attempt: &Attempt,
    pass: impl FnOnce() -> io::Result<Answer>,
) -> io::Result<Answer> {
    let Some(links) = links else { return pass() };
    let break_at = |absolute: &Path| absolute.strip_prefix(root).map_or(Ok(false), |path| links.break_at(path));
    match attempt {
        Attempt::Open { path, flags, .. } if flags & (O_WRONLY | O_RDWR | O_TRUNC) != 0 => _ = break_at(path)?,
        Attempt::HardLink { from, .. } => _ = break_at(from)?,
        // Outside the worktree, nothing would break them later.
        Attempt::Rename { from, to, .. } if !to.starts_with(root) => {
            from.strip_prefix(root).map_or(Ok(()), |path| links.break_below(path))?;
        }
        Attempt::SetMode { path, mode } => {
            let changes_it = path.symlink_metadata().is_ok_and(|found| found.mode() & 0o7777 != *mode);
            if changes_it && break_at(path)? {
                // The call may name the file by a descriptor, which still leads to the shared one.
                return match pass()? {
                    Answer::GoOn => stand_in::perform(attempt),
                    answer => Ok(answer),
                };
            }
        }
        _ => {}
    }
    pass()
}
