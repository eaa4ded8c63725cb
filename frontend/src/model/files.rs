//! Questions about the history of files.

use crate::t;
use braid_shared::state::{Agent, Call};
use braid_shared::{Attachment, FileChange, FileVersion, Hash, MAIN, State, Text};
use std::collections::{HashMap, HashSet};

/// Stands for the latest record, where a `seq` is asked for.
pub const NOW: u64 = u64::MAX;

/// Every file that the session ever changed, as `agent` would have found it after the record `seq`.
pub fn files_at(state: &State, agent: &Agent, seq: u64) -> Vec<FileChange> {
    let (mut files, mut places) = (Vec::<FileChange>::new(), HashMap::<&str, usize>::new());
    for (at, set) in state.history.iter().enumerate() {
        if set.files.isolated && (agent.id == MAIN || agent.changes.binary_search(&at).is_err()) {
            continue;
        }
        for change in &set.files.changes {
            let place = *places.entry(&change.path).or_insert(files.len());
            if place == files.len() {
                files.push(FileChange { after: change.before.clone(), ..change.clone() });
            }
            if set.seq <= seq {
                files[place].after.clone_from(&change.after);
            }
        }
    }
    files.retain(|file| file.after.is_some());
    files
}

/// The last change that the main agent or a sub-agent had made by the record `seq`.
pub fn last_written(state: &State, seq: u64) -> Option<&FileChange> {
    let (sets, end) = (&state.main.changes, state.history.partition_point(|set| set.seq <= seq));
    state.history.get(*sets[..sets.partition_point(|at| *at < end)].last()?)?.files.changes.last()
}

/// The file that a step wrote or read, as records name it.
pub fn of_step(state: &State, call: &Call) -> Option<Text> {
    let mut written =
        call.changes.iter().filter_map(|at| state.history.get(*at)).flat_map(|entry| &entry.files.changes);
    let written = written.find(|change| change.after.is_some()).map(|change| &change.path);
    written.or_else(|| Some(&call.result.as_ref()?.seen.as_ref()?.path)).cloned()
}

/// The files that agents created or changed and that still exist, in their latest versions.
pub fn produced(state: &State) -> Vec<FileChange> {
    let entries = state.main.changes.iter().filter_map(|at| state.history.get(*at));
    let by_agents: HashSet<&Text> = entries.flat_map(|entry| &entry.files.changes).map(|change| &change.path).collect();
    let mut files = state.net_changes(0..state.history.len());
    files.retain(|file| file.after.is_some() && by_agents.contains(&file.path));
    files
}

/// Whether Braid only guessed at the writer of some change to a file, by the record `seq`.
pub fn is_guessed(state: &State, path: &str, seq: u64) -> bool {
    state.changes_to(path).any(|(entry, _)| entry.guessed && entry.seq <= seq)
}

/// The hash by which to ask who wrote a version of a file, unless it is a picture, a link or not in the history.
pub fn traceable(state: &State, path: &str, version: &FileVersion) -> Option<Hash> {
    let has_lines = bitmap_type(path).is_none() && !is_document(path);
    let is_recorded = state.changes_to(path).any(|(_, change)| change.after.as_ref() == Some(version));
    version.hash.clone().filter(|_| is_recorded && has_lines && !version.link)
}

/// Whether a file with this path is a PDF or a workbook, which only a server can preview.
pub fn is_document(path: &str) -> bool {
    matches!(&*extension(path), "pdf" | "xlsx" | "xlsm")
}

/// What a change does to its file, in a word.
pub fn verb(change: &FileChange) -> &'static str {
    match (&change.before, &change.after) {
        (None, _) => t!("created"),
        (_, None) => t!("deleted"),
        (before, after) if before == after && after.as_ref().is_some_and(|it| it.hash.is_some()) => t!("unchanged"),
        _ => t!("changed"),
    }
}

/// The last part of a path.
pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A file's extension in lower case, or its name if it has none, such as `makefile`.
pub fn extension(path: &str) -> String {
    name(path).rsplit('.').next().unwrap_or_default().to_ascii_lowercase()
}

/// The media type of an image with that path.
pub fn image_type(path: &str) -> Option<&'static str> {
    Some(match &*extension(path) {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "svg" => "image/svg+xml",
        _ => return None,
    })
}

/// The same, for an image that is not also text, as an SVG is.
pub fn bitmap_type(path: &str) -> Option<&'static str> {
    image_type(path).filter(|media_type| !media_type.contains("svg"))
}

/// An attachment as a version of a file.
pub fn version_of(attachment: &Attachment) -> FileVersion {
    FileVersion { hash: Some(attachment.hash.clone()), size: attachment.size, mode: 0, link: false }
}

/// A file's text without the byte order mark that some editors put first.
pub fn without_bom(source: Text) -> Text {
    source.strip_prefix('\u{feff}').map(Text::from).unwrap_or(source)
}
