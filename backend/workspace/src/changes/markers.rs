//! Both sides of a conflict in one text, for a person to edit.

use super::diff::lines;
use super::merge::{Edit, edits};
use std::ops::Range;

const OURS: &str = "<<<<<<< workspace";
const BETWEEN: &str = "=======";
const THEIRS: &str = ">>>>>>> sub-agent";

/// Edits that overlap, and the lines of the base that they cover.
struct Cluster<'a> {
    covered: Range<usize>,
    ours: Vec<&'a Edit<'a>>,
    theirs: Vec<&'a Edit<'a>>,
}

/// The merge of two texts, with markers around the lines on which they disagree.
pub fn with_markers(base: &str, ours: &str, theirs: &str) -> String {
    let ending = if uses_crlf(ours) { "\r\n" } else { "\n" };
    let [base, our_lines, their_lines] = [base, ours, theirs].map(|text| lines(text.as_bytes()));
    let (our_edits, their_edits) = (edits(&base, &our_lines), edits(&base, &their_lines));
    let markers = [OURS, BETWEEN, THEIRS].map(|marker| [marker, ending].concat());
    let [open, between, close] = markers.each_ref().map(|marker| marker.as_bytes());

    let (mut merged, mut done): (Vec<&[u8]>, _) = (Vec::new(), 0);
    for Cluster { covered, ours, theirs } in clusters(&our_edits, &their_edits) {
        merged.extend(&base[done..covered.start]);
        done = covered.end;
        let [our_side, their_side] = [&ours, &theirs].map(|edits| edited(&base, covered.clone(), edits));
        if ours.is_empty() || theirs.is_empty() || our_side == their_side {
            merged.extend(if ours.is_empty() { their_side } else { our_side });
            continue;
        }
        let start = our_side.iter().zip(&their_side).take_while(|(a, b)| a == b).count();
        let (ours, theirs) = (&our_side[start..], &their_side[start..]);
        let end = ours.iter().rev().zip(theirs.iter().rev()).take_while(|(a, b)| a == b).count();
        let ((ours, common_end), theirs) = (ours.split_at(ours.len() - end), &theirs[..theirs.len() - end]);
        merged.extend([&our_side[..start], &[open], ours, &[between], theirs, &[close], common_end].concat());
    }
    merged.extend(&base[done..]);

    let mut text = String::new();
    for line in merged {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push_str(ending);
        }
        text.push_str(&String::from_utf8_lossy(line));
    }
    text
}

/// Whether a text still has one of the lines that [`with_markers`] puts around a conflict.
pub fn has_markers(text: &str) -> bool {
    text.lines().any(|line| line == OURS || line == THEIRS)
}

/// Whether a text has lines, and all of them end as on Windows.
pub fn uses_crlf(text: &str) -> bool {
    text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count()
}

fn clusters<'a>(ours: &'a [Edit<'a>], theirs: &'a [Edit<'a>]) -> Vec<Cluster<'a>> {
    let mut all: Vec<(&Edit, bool)> =
        ours.iter().map(|it| (it, true)).chain(theirs.iter().map(|it| (it, false))).collect();
    all.sort_by_key(|(edit, _)| (edit.replaced.start, edit.replaced.end));
    let mut clusters: Vec<Cluster> = Vec::new();
    for (edit, is_ours) in all {
        let overlapping = clusters.pop_if(|last| edit.overlaps_lines(&last.covered));
        let alone = || Cluster { covered: edit.replaced.clone(), ours: Vec::new(), theirs: Vec::new() };
        let mut cluster = overlapping.unwrap_or_else(alone);
        cluster.covered.end = cluster.covered.end.max(edit.replaced.end);
        if is_ours { &mut cluster.ours } else { &mut cluster.theirs }.push(edit);
        clusters.push(cluster);
    }
    clusters
}

/// Some lines of the base, with one side's edits of them.
fn edited<'a>(base: &[&'a [u8]], range: Range<usize>, edits: &[&Edit<'a>]) -> Vec<&'a [u8]> {
    let (mut lines, mut done) = (Vec::new(), range.start);
    for edit in edits {
        lines.extend(base[done..edit.replaced.start].iter().chain(edit.lines));
        done = edit.replaced.end;
    }
    lines.extend(&base[done..range.end]);
    lines
}

#[test]
fn only_the_lines_in_dispute_are_marked() {
    for (base, ours, theirs, wanted) in [
        ("a\nb\nc\n", "A\nours\nc\n", "a\ntheirs\nC\n", "A\n<\nours\n=\ntheirs\n>\nC\n"),
        ("a\nb\nc\n", "a\nB\nc\n", "", "<\na\nB\nc\n=\n>\n"),
        ("", "same\nours\nend\n", "same\ntheirs\nend\n", "same\n<\nours\n=\ntheirs\n>\nend\n"),
        ("a", "ours", "theirs", "<\nours\n=\ntheirs\n>\n"),
        ("a\r\n", "b\r\n", "c\r\n", "<\r\nb\r\n=\r\nc\r\n>\r\n"),
        ("a\nb\n", "A\nb\n", "A\nB\n", "A\nB\n"),
    ] {
        let marked = with_markers(base, ours, theirs).replace(OURS, "<").replace(BETWEEN, "=").replace(THEIRS, ">");
        assert_eq!(marked, wanted);
    }
}
