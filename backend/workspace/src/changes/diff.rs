//! Comparing versions of a file, line by line.

use super::splice::Plain;
use crate::guess_encoding;
use braid_shared::api::Diff;
use encoding_rs::UTF_8;
use similar::{DiffOp, DiffTag, TextDiff};
use std::borrow::Cow;
use std::time::Duration;

/// After this long the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

/// How `before` became `after`.
pub fn diff(before: &[u8], after: &[u8]) -> Diff {
    let (before, after) = (readable(before), readable(after));
    let (Some(before), Some(after)) = (Plain::new(&before), Plain::new(&after)) else {
        return Diff { unified: "".into(), added: 0, removed: 0, binary: true };
    };
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&*before.bytes, &*after.bytes);
    let changed = || diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
    Diff {
        unified: diff.unified_diff().to_string().into(),
        added: changed().map(|op| op.new_range().len()).sum(),
        removed: changed().map(|op| op.old_range().len()).sum(),
        binary: false,
    }
}

/// A file's text as its diffs have it, with any byte order mark. There is none if the file is not text.
pub fn decode_text(file: &[u8]) -> Option<Cow<'_, str>> {
    Plain::new(file).map(|_| guess_encoding(file).decode_without_bom_handling(file).0)
}

/// A file in UTF-8, if it is in an older encoding. [`Plain`] handles the others.
fn readable(file: &[u8]) -> Cow<'_, [u8]> {
    match guess_encoding(file) {
        encoding if encoding.output_encoding() == UTF_8 => file.into(),
        encoding => encoding.decode(file).0.into_owned().into_bytes().into(),
    }
}

/// Each line with its line ending.
pub(super) fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// The runs of lines that stay, go and come between two texts.
pub(super) fn line_ops(before: &[&[u8]], after: &[&[u8]]) -> Vec<DiffOp> {
    TextDiff::configure().timeout(PATIENCE).diff_slices(before, after).ops().to_vec()
}

#[test]
fn a_file_in_an_older_encoding_is_compared_as_text() {
    let [before, after] =
        ["城市,人口\n北京,很多\n", "城市,人口\n上海,很多\n"].map(|text| encoding_rs::GBK.encode(text).0);
    assert!(diff(&before, &after).unified.contains("-北京,很多\n+上海,很多\n"));
}
