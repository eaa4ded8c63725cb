//! The files that a reply or a document refers to: where a link leads, and what was there at some step.

use super::files::{self, NOW};
use braid_shared::api::FileFacts;
use braid_shared::state::HistoryEntry;
use braid_shared::{CallId, FileVersion, MAIN, State, Text};

/// Longer text is not taken for a path.
const MAX_PATH_BYTES: usize = 1024;

/// The first and the last of some lines, from 1.
pub type Lines = (usize, usize);

/// When a document is looked at.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum Moment {
    /// The present.
    #[default]
    Now,
    /// When this call ended, and for its agent.
    After(CallId),
}

/// A link that has been followed.
#[derive(Clone)]
pub struct FileLink {
    /// Relative to the workspace.
    pub path: Text,
    /// The lines that it names.
    pub lines: Option<Lines>,
    /// That of the document which has the link.
    pub moment: Moment,
}

/// Where a file's content at some moment can be had.
#[derive(Clone, PartialEq, Debug)]
pub enum Source {
    /// The session has kept it.
    Stored(FileVersion),
    /// In the workspace, where it has not changed since.
    Workspace(FileFacts),
    /// Nowhere. The workspace has a later version, and nobody recorded the change.
    ChangedSince(FileFacts),
}

/// A link's path and the lines that it names, as in `a.js:15`, `a.js:15:3`, `a.js:15-20` and `a.js#L15-L20`.
pub fn split_lines(link: &str) -> (&str, Option<Lines>) {
    let (rest, fragment) = link.split_once('#').unwrap_or((link, ""));
    let path = rest.split('?').next().unwrap_or_default();
    let name_start = path.len() - files::name(path).len();
    if let Some((name, position)) = path[name_start..].split_once(':')
        && let Some(lines) = parse_lines(position.split(':').next().unwrap_or_default())
    {
        return (&path[..name_start + name.len()], Some(lines));
    }
    (path, parse_lines(fragment).filter(|_| fragment.starts_with('L')))
}

/// Reads `15`, `15-20` or `L15-L20`.
pub fn parse_lines(text: &str) -> Option<Lines> {
    let number = |text: &str| text.trim_start_matches('L').parse().ok().filter(|line| *line > 0);
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = number(first)?;
    Some((first, number(last)?.max(first)))
}

/// Whether a word is worth looking for among the files: it has a folder, an extension or a line.
pub fn looks_like_path(word: &str) -> bool {
    let (path, lines) = split_lines(word);
    let has_extension = path.rsplit_once('.').is_some_and(|(_, extension)| {
        extension.contains(|it: char| it.is_ascii_alphabetic())
            && extension.chars().all(|it| it.is_ascii_alphanumeric())
    });
    let is_named = path.contains(char::is_alphabetic) && !path.ends_with('/');
    is_named && (has_extension || (!path.contains(' ') && (path.contains('/') || lines.is_some())))
}

/// Whether a name is that of a file which by custom has no extension, such as `Makefile`.
pub fn is_customary_name(name: &str) -> bool {
    const NAMES: [&str; 8] = ["AUTHORS", "BUILD", "CHANGELOG", "CODEOWNERS", "COPYING", "LICENSE", "NOTICE", "README"];
    NAMES.contains(&name)
        || (name.ends_with("file") && name != "file" && name.chars().all(|it| it.is_ascii_alphabetic()))
}

/// The workspace paths that a link in the file `document` may mean, the likeliest first. A reply is no file.
pub fn candidates(workspace: &str, document: &str, link: &str) -> Vec<Text> {
    let link = link.strip_prefix("file://").unwrap_or(link);
    if link.is_empty() || link.len() > MAX_PATH_BYTES || link.contains("://") || link.starts_with("//") {
        return Vec::new();
    }
    let in_workspace = |path| str::strip_prefix(path, workspace)?.strip_prefix('/');
    if let Some(path) = in_workspace(link) {
        return Vec::from_iter(join("", path));
    }
    let document = in_workspace(document).unwrap_or(document);
    if document.starts_with('/') || (document.is_empty() && link.starts_with('/')) {
        return Vec::new();
    }
    let folders = document.rmatch_indices('/').map(|(at, _)| &document[..at]).chain([""]);
    // A site's root may be any folder above its page.
    folders.take(if link.starts_with('/') { usize::MAX } else { 1 }).filter_map(|folder| join(folder, link)).collect()
}

fn join(folder: &str, link: &str) -> Option<Text> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(link.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/").into())
}

/// What the history has at a path at some moment: a version or no file. It gives nothing if it does not know.
pub fn recorded(state: &State, path: &str, moment: Moment) -> Option<Option<FileVersion>> {
    let call = match moment {
        Moment::Now => None,
        Moment::After(call) => state.call(call),
    };
    let seq = call.and_then(|call| call.ended_seq).unwrap_or(NOW);
    let sub_agent = call.filter(|call| call.agent != MAIN).and_then(|call| state.agent(call.agent));
    // Only a sub-agent sees what was done in its worktree.
    let is_own = |entry: &HistoryEntry| {
        sub_agent
            .is_some_and(|agent| agent.changes.binary_search_by_key(&entry.seq, |at| state.history[*at].seq).is_ok())
    };
    let seen = || state.changes_to(path).filter(|(entry, _)| !entry.files.isolated || is_own(entry));
    let version = match seen().rfind(|(entry, _)| entry.seq <= seq) {
        Some((_, earlier)) => &earlier.after,
        None => &seen().next()?.1.before,
    };
    match version {
        Some(version) if version.hash.is_none() || version.link => None,
        known => Some(known.clone()),
    }
}

/// Where to get a file as it was at some moment, given what the workspace has there now.
pub fn source(state: &State, path: &str, moment: Moment, facts: Option<FileFacts>) -> Option<Source> {
    if let Some(version) = recorded(state, path, moment) {
        return version.map(Source::Stored);
    }
    let facts = facts?;
    let has_changed = matches!(moment, Moment::After(call) if has_changed_after(state, call, facts));
    Some(if has_changed { Source::ChangedSince(facts) } else { Source::Workspace(facts) })
}

/// The same for the present, in which someone may have edited a file after the session's last change to it.
pub fn present_source(state: &State, path: &str, facts: FileFacts) -> Source {
    let last_writer = state.changes_to(path).rfind(|(entry, _)| !entry.files.isolated);
    let is_untouched = last_writer
        .and_then(|(entry, _)| entry.files.tool_call_id)
        .is_some_and(|call| !has_changed_after(state, call, facts));
    match recorded(state, path, Moment::Now).flatten() {
        Some(version) if is_untouched && version.size == facts.size => Source::Stored(version),
        _ => Source::Workspace(facts),
    }
}

fn has_changed_after(state: &State, call: CallId, facts: FileFacts) -> bool {
    state.call(call).and_then(|call| call.ended_at).is_some_and(|ended_at| facts.changed_at > ended_at)
}

/// The moment that a version of a file belongs to: that of the step which wrote it, unless it still stands.
pub fn moment_of(state: &State, path: &str, version: &FileVersion) -> Moment {
    let mut newest_first = state.changes_to(path).rev().enumerate();
    match newest_first.find(|(_, (_, change))| change.after.as_ref() == Some(version)) {
        Some((1.., (entry, _))) => entry.files.tool_call_id.map_or(Moment::Now, Moment::After),
        _ => Moment::Now,
    }
}

/// The media type of a file that a document may have inside it: an image, a style sheet or a font.
pub fn embedded_type(path: &str) -> Option<&'static str> {
    files::image_type(path).or(match &*files::extension(path) {
        "avif" => Some("image/avif"),
        "ico" => Some("image/x-icon"),
        "css" => Some("text/css"),
        "woff" => Some("font/woff"),
        "woff2" => Some("font/woff2"),
        "ttf" => Some("font/ttf"),
        "otf" => Some("font/otf"),
        _ => None,
    })
}
