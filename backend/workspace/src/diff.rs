//! Comparing and merging versions of a file, line by line.

use crate::files::Plain;
use braid_shared::api::Diff;
use braid_shared::text;
use similar::{DiffTag, TextDiff, TextMerge};
use std::time::Duration;

/// After this long the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);
const MAX_CONFLICT_BYTES: usize = 8 << 10;

/// How `before` became `after`.
pub fn diff(before: &[u8], after: &[u8]) -> Diff {
    let (Some(before), Some(after)) = (Plain::new(before), Plain::new(after)) else {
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

/// `ours` with the change from `base` to `theirs`. Otherwise the lines that overlap, if the files are text.
pub(crate) fn merge(base: &[u8], ours: &[u8], theirs: &[u8], label: &str) -> Result<Vec<u8>, String> {
    let [Some(base), Some(ours), Some(theirs)] = [base, ours, theirs].map(Plain::new) else {
        return Err(String::new());
    };
    if ours.encoding != base.encoding || theirs.encoding != base.encoding {
        return Err(String::new());
    }
    let merge = TextMerge::from_lines(&*base.bytes, &*ours.bytes, &*theirs.bytes);
    if !merge.is_conflicted() {
        let mut merged = Vec::new();
        merge.to_writer(&mut merged).map_err(|error| error.to_string())?;
        return Ok(ours.encode(merged));
    }
    let side = |lines: Vec<&[u8]>| String::from_utf8_lossy(&lines.concat()).lines().flat_map(|l| [l, "\n"]).collect();
    let overlaps = merge.conflicts().map(|region| {
        let now: String = side(region.ours_range().filter_map(|line| merge.ours_line(line)).collect());
        let other: String = side(region.theirs_range().filter_map(|line| merge.theirs_line(line)).collect());
        format!("<<<<<<< workspace, line {}\n{now}=======\n{other}>>>>>>> {label}\n", region.ours_range().start + 1)
    });
    Err(text::head(&overlaps.collect::<String>(), MAX_CONFLICT_BYTES).into())
}
