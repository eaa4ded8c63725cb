//! What became of a sub-agent's worktree: its conflicts and commits in words, and the text in which a merge is edited.

use super::Session;
use crate::{plural, t};
use braid_shared::api::{ConflictFile, ConflictKind};
use braid_shared::event::{Choice, Commits};
use braid_shared::{CallId, Text};
use std::collections::HashSet;
use std::ops::Range;

const OPENING_MARKER: &str = "<<<<<<< workspace";
const CLOSING_MARKER: &str = ">>>>>>> sub-agent";

/// A note names this many files. The dialog has them all.
const NAMED_FILES: usize = 5;

impl Session {
    /// What a merge left undone and where its commits are, one fact a line.
    pub fn merge_facts(&self, task: CallId) -> Vec<String> {
        let Some(merge) = self.state.merge_of(task) else { return Vec::new() };
        let open: Vec<Text> = self.state.open_conflicts(task).cloned().collect();
        let mut lines = Vec::new();
        if let Some(error) = &merge.error {
            lines.push(t!("Its worktree was not merged: {error}", error));
        }
        if !open.is_empty() {
            lines.push(t!("These files conflict, and stay as the workspace had them: {files}", files = name(&open)));
        } else if !merge.conflicts.is_empty() {
            let count = merge.conflicts.len();
            lines.push(plural!(count, "You resolved {count} conflict.", "You resolved {count} conflicts."));
        }
        if let Some(folder) = &merge.kept_in {
            lines.push(t!("What was not merged is kept in {folder}", folder));
        }
        lines.extend(describe_not_copied(&merge.not_copied));
        lines.extend(merge.commits.as_ref().map(describe_commits));
        lines
    }

    /// What became of an attempt's commits. They are only counted until it is kept.
    pub fn attempt_commits(&self, task: CallId) -> Option<String> {
        let commits = self.state.attempt_work(task)?.commits.as_ref()?;
        let is_kept = self.state.group(self.state.attempts_group(task)?)?.kept == Some(task);
        Some(match is_kept || !commits.refs.is_empty() {
            true => describe_commits(commits),
            false => plural!(commits.count, "It made {count} commit.", "It made {count} commits."),
        })
    }
}

/// The first few of some paths, and how many more there are.
pub fn name(paths: &[Text]) -> String {
    let files = paths[..paths.len().min(NAMED_FILES)].join(", ");
    match paths.len().saturating_sub(NAMED_FILES) {
        0 => files,
        more => t!("{files} and {more} more", files, more),
    }
}

/// What was too large for a worktree, if anything was.
pub fn describe_not_copied(paths: &[Text]) -> Option<String> {
    (!paths.is_empty()).then(|| t!("Too large for its copy of the workspace: {files}", files = name(paths)))
}

/// What keeping an attempt does not bring, if there is such a file.
pub fn describe_left_out(paths: &[Text]) -> Option<String> {
    (!paths.is_empty()).then(|| t!("Keeping it leaves out {files}", files = name(paths)))
}

/// Where the commits that were made in a worktree are.
pub fn describe_commits(Commits { count, bundle, refs }: &Commits) -> String {
    if refs.is_empty() {
        return plural!(
            *count,
            "Its commit is in the git bundle {bundle}",
            "Its {count} commits are in the git bundle {bundle}",
            bundle
        );
    }
    let names = refs.join(", ");
    plural!(
        *count,
        "Its commit is in your repository as {names}",
        "Its {count} commits are in your repository as {names}",
        names
    )
}

/// What keeps a file's two sides apart, or how that was settled.
pub fn describe(file: &ConflictFile) -> &'static str {
    match (file.resolved, file.kind) {
        (Some(Choice::Workspace), _) => t!("kept the workspace's"),
        (Some(Choice::SubAgent), _) => t!("took the sub-agent's"),
        (Some(Choice::Merged), _) => t!("merged by you"),
        (None, ConflictKind::BothChanged) => t!("both changed it"),
        (None, ConflictKind::BothAdded) => t!("both created it"),
        (None, ConflictKind::DeletedInWorkspace) => t!("deleted in the workspace"),
        (None, ConflictKind::DeletedBySubAgent) => t!("deleted by the sub-agent"),
        (None, ConflictKind::Withheld) => t!("held back from the merge"),
        (None, ConflictKind::Blocked) => t!("cannot be written here"),
    }
}

/// A marked text as a browser's text area holds it, with LF for every line ending. A lone CR could not be put back.
pub fn for_editing(marked: &str) -> Option<String> {
    Some(marked.replace("\r\n", "\n")).filter(|text| !text.contains('\r'))
}

/// An edited text with the line endings of the marked one. A new line gets the ending that most have.
pub fn with_line_endings(edited: &str, marked: &str) -> String {
    let is_marker = |line: &&str| [OPENING_MARKER, "=======", CLOSING_MARKER].contains(&line.trim_end());
    let lines = || marked.split_inclusive('\n').filter(|line| !is_marker(line));
    let with_crlf: Vec<&str> = lines().filter_map(|line| line.strip_suffix("\r\n")).collect();
    let with_lf: Vec<&str> =
        lines().filter_map(|line| line.strip_suffix('\n')).filter(|it| !it.ends_with('\r')).collect();
    let is_crlf_usual = with_crlf.len() > with_lf.len();
    let (with_crlf, with_lf) = (HashSet::<&str>::from_iter(with_crlf), HashSet::<&str>::from_iter(with_lf));

    let mut text = String::new();
    for line in edited.split_inclusive('\n') {
        let Some(content) = line.strip_suffix('\n') else { return text + line };
        let has_crlf = match (with_crlf.contains(content), with_lf.contains(content)) {
            (true, false) => true,
            (false, true) => false,
            _ => is_crlf_usual,
        };
        text.extend([content, if has_crlf { "\r\n" } else { "\n" }]);
    }
    text
}

/// The overlaps that still have a marker, in UTF-16 units, which is how a text area counts.
pub fn overlaps(text: &str) -> Vec<Range<u32>> {
    let (mut found, mut is_inside, mut start) = (Vec::<Range<u32>>::new(), false, 0);
    for line in text.split('\n') {
        let end = start + line.encode_utf16().count() as u32;
        match (line, found.last_mut()) {
            (CLOSING_MARKER, Some(overlap)) if is_inside => (overlap.end, is_inside) = (end, false),
            (OPENING_MARKER | CLOSING_MARKER, _) => {
                found.push(start..end);
                is_inside = line == OPENING_MARKER;
            }
            _ => {}
        }
        start = end + 1;
    }
    found
}
