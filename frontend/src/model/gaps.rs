//! What Braid cannot restore, in words.

use crate::t;
use braid_shared::{Gap, GapKind};

/// Gaps of one kind.
#[derive(PartialEq, Debug)]
pub struct GapGroup<'a> {
    /// Why they cannot be restored.
    pub reason: &'static str,
    /// Their paths or names, in order and each once.
    pub subjects: Vec<&'a str>,
}

/// Sorts gaps by kind.
pub fn grouped<'a>(gaps: impl IntoIterator<Item = &'a Gap>) -> Vec<GapGroup<'a>> {
    let mut gaps: Vec<&Gap> = gaps.into_iter().collect();
    gaps.sort_unstable();
    gaps.dedup();
    let group = |same: &[&'a Gap]| GapGroup {
        reason: reason(same[0].kind),
        subjects: same.iter().map(|gap| &*gap.subject).collect(),
    };
    gaps.chunk_by(|a, b| a.kind == b.kind).map(group).collect()
}

fn reason(kind: GapKind) -> &'static str {
    match kind {
        GapKind::NotKept => t!("Files whose content was too large to keep, or unreadable"),
        GapKind::Rebuildable => {
            t!("Folders that Braid takes for caches or virtual environments, and keeps no history of")
        }
        GapKind::Repository => t!("Changes inside these .git folders stay as they are"),
        GapKind::Outside => t!("Paths outside the workspace"),
        GapKind::Unwatched => t!("Programs or folders that could not be watched"),
        GapKind::Tool => t!("Tools, such as an MCP server's, whose changes are not covered"),
    }
}
