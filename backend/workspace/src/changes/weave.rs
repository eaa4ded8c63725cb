//! The lines that a file has had, in order, each with the step that added it and the one that removed it.
//!
//! From that follows what the file would be without any choice of steps.

use super::diff::{line_ops, lines};
use similar::DiffTag;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// One line, with its ending. Steps are named by any numbers that grow with time, and 0 is the start.
pub(super) struct Line {
    pub text: Arc<[u8]>,
    /// The step that put it in the weave, and its index in that step's version.
    pub id: (usize, usize),
    pub added_by: usize,
    pub removed_by: Option<usize>,
}

#[derive(Default)]
pub(super) struct Weave {
    pub lines: Vec<Line>,
}

impl Weave {
    /// Follows the file to its next version. If that step is an undo or the like, `reverted` are those it takes back.
    pub fn follow(&mut self, step: usize, text: &[u8], reverted: &BTreeSet<usize>) {
        let new = lines(text);
        let present: Vec<usize> = (0..self.lines.len()).filter(|at| self.lines[*at].removed_by.is_none()).collect();
        let old: Vec<&[u8]> = present.iter().map(|at| &*self.lines[*at].text).collect();
        let ops = line_ops(&old, &new);
        let authors = self.authors_of_lines_removed_by(reverted);

        let mut inserted: Vec<(usize, Line)> = Vec::new();
        for op in ops.iter().filter(|op| op.tag() != DiffTag::Equal) {
            let (gone, come) = (op.old_range(), op.new_range());
            let after_line = |count: usize| count.checked_sub(1).map_or(0, |last| present[last] + 1);
            let between = after_line(gone.start)..present.get(gone.end).copied().unwrap_or(self.lines.len());
            let restored = self.restore(between, &new[come.clone()], reverted);

            // A diff may take one line for another that reads the same. What an undo then seems to do to other lines
            // counts as the work of a step that it takes back, so that the two cancel out.
            let writers = present[gone.clone()].iter().map(|at| self.lines[*at].added_by);
            let credited =
                writers.filter(|it| reverted.contains(it)).max().or(reverted.last().copied()).unwrap_or(step);
            for line in &present[gone.clone()] {
                let line = &mut self.lines[*line];
                line.removed_by = Some(if reverted.contains(&line.added_by) { step } else { credited });
            }

            // New lines go after those that they replace, unless that would put them behind a restored one.
            let mut place = after_line(if restored.is_empty() { gone.end } else { gone.start });
            for (offset, index) in come.enumerate() {
                if let Some(at) = restored.get(&offset) {
                    place = at + 1;
                } else {
                    let added_by = authors.get(new[index]).copied().unwrap_or(credited);
                    inserted
                        .push((place, Line { text: new[index].into(), id: (step, index), added_by, removed_by: None }));
                }
            }
        }
        self.insert(inserted);
    }

    /// Who wrote the lines that a redo may bring back, by their text.
    fn authors_of_lines_removed_by(&self, reverted: &BTreeSet<usize>) -> HashMap<Arc<[u8]>, usize> {
        let is_wanted = |line: &&Line| line.was_removed_by(reverted) && reverted.contains(&line.added_by);
        self.lines.iter().filter(is_wanted).map(|line| (line.text.clone(), line.added_by)).collect()
    }

    /// Brings back those of `wanted` that the reverted steps had removed in a range. Gives each one's place.
    fn restore(
        &mut self,
        range: std::ops::Range<usize>,
        wanted: &[&[u8]],
        reverted: &BTreeSet<usize>,
    ) -> HashMap<usize, usize> {
        let candidates: Vec<usize> = range.filter(|at| self.lines[*at].was_removed_by(reverted)).collect();
        let mut places = HashMap::new();
        if candidates.is_empty() {
            return places;
        }
        let texts: Vec<&[u8]> = candidates.iter().map(|at| &*self.lines[*at].text).collect();
        for op in line_ops(&texts, wanted).iter().filter(|op| op.tag() == DiffTag::Equal) {
            places.extend(op.new_range().zip(candidates[op.old_range()].iter().copied()));
        }
        for at in places.values() {
            self.lines[*at].removed_by = None;
        }
        places
    }

    /// Puts each line before the one that is now at its place. The places are in order.
    fn insert(&mut self, inserted: Vec<(usize, Line)>) {
        let mut inserted = inserted.into_iter().peekable();
        for (at, line) in std::mem::take(&mut self.lines).into_iter().enumerate() {
            while let Some((_, new)) = inserted.next_if(|(place, _)| *place <= at) {
                self.lines.push(new);
            }
            self.lines.push(line);
        }
        self.lines.extend(inserted.map(|(_, new)| new));
    }
}

impl Line {
    fn was_removed_by(&self, steps: &BTreeSet<usize>) -> bool {
        self.removed_by.is_some_and(|step| steps.contains(&step))
    }
}
