//! Carrying one change over to a file that has moved on.

use super::diff::{line_ops, lines};
use super::splice::Plain;
use super::{Contents, MAX_TEXT_BYTES, Version, is_kept};
use braid_shared::{FileVersion, text};
use similar::DiffTag;
use std::io;
use std::ops::Range;

const MAX_CONFLICT_BYTES: usize = 8 << 10;

/// Why a change cannot be carried over.
pub(super) enum Obstacle {
    /// One of the versions has no content.
    NotKept,
    /// Someone else's change is in the way. `detail` has the overlapping lines, if there are any.
    Conflict { reason: String, detail: String },
    /// The store cannot take the result.
    Store(io::Error),
}

pub(super) fn conflict(reason: impl Into<String>) -> Obstacle {
    Obstacle::Conflict { reason: reason.into(), detail: String::new() }
}

/// `ours` with the change from `base` to `theirs`. `label` names their side in conflict markers.
pub(super) fn merge_versions(
    [base, ours, theirs]: [Version; 3],
    label: &str,
    contents: &dyn Contents,
) -> Result<Version, Obstacle> {
    if is_kept(&theirs) && (ours == theirs || base == theirs) {
        return Ok(ours);
    } else if ![&base, &ours, &theirs].into_iter().all(is_kept) {
        return Err(Obstacle::NotKept);
    } else if ours == base {
        return Ok(theirs);
    }
    let (base, ours, theirs) = match (base, ours, theirs) {
        (Some(base), Some(ours), Some(theirs)) => (base, ours, theirs),
        (None, ..) => return Err(conflict("Someone else has since made a file of that name.")),
        (_, None, _) => return Err(conflict("Someone else has since deleted it.")),
        (.., None) => return Err(conflict("It would be deleted, but someone else has since changed it.")),
    };
    if base.link || ours.link || theirs.link {
        return Err(conflict("Someone else has since changed it, and links cannot be merged."));
    }
    let changed_bits = base.mode ^ theirs.mode;
    let mode = ours.mode & !changed_bits | theirs.mode & changed_bits;
    if base.hash == theirs.hash || ours.hash == theirs.hash {
        return Ok(Some(FileVersion { mode, ..ours }));
    } else if base.hash == ours.hash {
        return Ok(Some(FileVersion { mode, ..theirs }));
    }
    let content = |version: &FileVersion| match &version.hash {
        Some(hash) if version.size <= MAX_TEXT_BYTES => {
            contents.get(hash).map_err(|error| conflict(format!("Its stored content cannot be read: {error}.")))
        }
        _ => Err(conflict("Someone else has since changed it, and it is too large to merge.")),
    };
    let merged = merge_text(&content(&base)?, &content(&ours)?, &content(&theirs)?, label)?;
    let hash = Some(contents.keep(&merged).map_err(Obstacle::Store)?);
    Ok(Some(FileVersion { hash, size: merged.len() as u64, mode, link: false }))
}

/// Lines of the base that one side replaced with others.
#[derive(PartialEq)]
pub(super) struct Edit<'a> {
    pub replaced: Range<usize>,
    pub lines: &'a [&'a [u8]],
}

impl Edit<'_> {
    /// Edits of neighbouring lines do not overlap. Two insertions at one place do, since their order is unknown.
    pub fn overlaps_lines(&self, lines: &Range<usize>) -> bool {
        let (a, b) = (&self.replaced, lines);
        a == b || a.start < b.end && b.start < a.end
    }
}

pub(super) fn edits<'a>(base: &[&[u8]], side: &'a [&'a [u8]]) -> Vec<Edit<'a>> {
    let changed = line_ops(base, side).into_iter().filter(|op| op.tag() != DiffTag::Equal);
    let mut edits = Vec::new();
    for op in changed {
        let (replaced, lines) = (op.old_range(), &side[op.new_range()]);
        if replaced.len() == lines.len() {
            // Line by line, so that one which both sides changed alike is no conflict.
            edits.extend(replaced.zip(lines.chunks(1)).map(|(at, lines)| Edit { replaced: at..at + 1, lines }));
        } else {
            edits.push(Edit { replaced, lines });
        }
    }
    edits
}

/// A three-way merge by line. Git's and the diff library's own would refuse edits of neighbouring lines.
fn merge_text(base: &[u8], ours: &[u8], theirs: &[u8], label: &str) -> Result<Vec<u8>, Obstacle> {
    let not_text = || conflict("Someone else has since changed it, and it cannot be merged as text.");
    let [Some(base), Some(ours), Some(theirs)] = [base, ours, theirs].map(Plain::new) else { return Err(not_text()) };
    if ours.encoding != base.encoding || theirs.encoding != base.encoding {
        return Err(not_text());
    }
    let [base_lines, our_lines, their_lines] = [&base, &ours, &theirs].map(|text| lines(&text.bytes));
    let (our_edits, their_edits) = (edits(&base_lines, &our_lines), edits(&base_lines, &their_lines));
    let detail = overlaps(&our_edits, &their_edits, label);
    if !detail.is_empty() {
        return Err(Obstacle::Conflict { reason: "Someone else has since changed the same lines.".into(), detail });
    }

    let mut all: Vec<&Edit> = our_edits.iter().chain(&their_edits).collect();
    all.sort_by_key(|edit| (edit.replaced.start, edit.replaced.end));
    all.dedup();
    let (mut merged, mut done) = (Vec::new(), 0);
    for edit in all {
        merged.extend(&base_lines[done..edit.replaced.start]);
        merged.extend(edit.lines);
        done = edit.replaced.end;
    }
    merged.extend(&base_lines[done..]);
    if merged.iter().rev().skip(1).any(|line: &&[u8]| !line.ends_with(b"\n")) {
        return Err(conflict("Someone else has since added lines after its last one, which had no line ending."));
    }
    Ok(ours.encode(merged.concat()))
}

/// The edits that overlap, between conflict markers. Both lists are in the order of the base.
fn overlaps(ours: &[Edit], theirs: &[Edit], label: &str) -> String {
    let side = |edit: &Edit| -> String {
        String::from_utf8_lossy(&edit.lines.concat()).lines().flat_map(|line| [line, "\n"]).collect()
    };
    let (mut detail, mut added, mut removed) = (String::new(), 0, 0);
    for our in ours {
        let first_near = theirs.partition_point(|their| their.replaced.end < our.replaced.start);
        let near = theirs[first_near..].iter().take_while(|their| their.replaced.start <= our.replaced.end);
        let others: Vec<&Edit> = near.filter(|their| our.overlaps_lines(&their.replaced) && our != *their).collect();
        if !others.is_empty() && detail.len() < MAX_CONFLICT_BYTES {
            let (line, other) = (our.replaced.start + added - removed + 1, others.into_iter().map(side));
            let other: String = other.collect();
            detail += &format!("<<<<<<< workspace, line {line}\n{}=======\n{other}>>>>>>> {label}\n", side(our));
        }
        added += our.lines.len();
        removed += our.replaced.len();
    }
    text::head(&detail, MAX_CONFLICT_BYTES).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edits_of_the_same_lines_conflict() {
        for (base, ours, theirs, wanted) in [
            ("a\nb\n", "a\nB\n", "A\nb\n", Some("A\nB\n")),
            ("x\nA\n", "x\nA\nB\n", "x\n", Some("x\nB\n")),
            ("x\nA\n", "x\nB\nA\n", "x\n", Some("x\nB\n")),
            ("a\nb\nc\n", "A\nB\nc\n", "A\nb\nC\n", Some("A\nB\nC\n")),
            ("a\r\nb\r\n", "a\r\nb\r\nc\r\n", "a\r\n", Some("a\r\nc\r\n")),
            ("a\nb\n", "a\nours\n", "a\ntheirs\n", None),
            ("a\n", "a\nours\n", "a\ntheirs\n", None),
            ("a\nb\n", "a\nours\nb\n", "", None),
            ("a\nb\n", "a\nb\nc\n", "a\nb", None),
        ] {
            let merged = merge_text(base.as_bytes(), ours.as_bytes(), theirs.as_bytes(), "theirs").ok();
            assert_eq!(merged.as_deref(), wanted.map(str::as_bytes), "{base:?} {ours:?} {theirs:?}");
        }
    }
}
