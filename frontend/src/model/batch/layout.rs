//! How wide the columns of a batch's table are. Rows are mounted a few at a time, so the browser cannot tell.

use super::listing::{KEY_BYTES, number};
use super::{Column, item_label};
use braid_shared::event::BatchStarted;
use braid_shared::text;

/// The width of a digit, and what a cell needs beside its text, in pixels.
const DIGIT: usize = 8;
const PADDING: usize = 16;
const ICON_AND_PADDING: usize = 47;

/// A column is never squeezed below its text, up to this many digits. Room that is left goes to longer ones.
const FIRM_DIGITS: usize = 20;
const LEAST_DIGITS: usize = 4;

/// What each column has held so far.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Layout {
    item_digits: usize,
    results: Vec<Values>,
}

#[derive(Clone, Copy, Default, PartialEq, Debug)]
struct Values {
    digits: usize,
    has_number: bool,
    has_text: bool,
}

impl Layout {
    /// Before there is any result.
    pub(super) fn new(batch: &BatchStarted) -> Self {
        // A heading has an arrow beside it while it sorts.
        let heading = |name: &str| Values { digits: digits(name) + 1, ..Values::default() };
        let mut results: Vec<Values> = batch.columns.iter().map(|name| heading(name)).collect();
        if results.is_empty() {
            results.push(heading("Result"));
        }
        Self {
            item_digits: batch.items.iter().map(|item| digits(&item_label(item))).max().unwrap_or_default(),
            results,
        }
    }

    pub(super) fn fit(&mut self, cells: &[String]) {
        for (values, cell) in self.results.iter_mut().zip(cells).filter(|(_, cell)| !cell.is_empty()) {
            values.digits = values.digits.max(digits(cell));
            values.has_number |= number(cell).is_some();
            values.has_text |= number(cell).is_none();
        }
    }

    /// How many columns a result has.
    pub fn result_columns(&self) -> usize {
        self.results.len()
    }

    /// Whether a column holds only numbers, which stand to the right.
    pub fn is_numeric(&self, column: Column) -> bool {
        match column {
            Column::Item => false,
            Column::Result(position) => self.results.get(position).is_some_and(|it| it.has_number && !it.has_text),
            Column::Time | Column::Cost => true,
        }
    }

    /// The columns of the item and its result, as the tracks of a CSS grid.
    pub fn tracks(&self) -> String {
        let track = |digits: usize, padding: usize| {
            let digits = digits.max(LEAST_DIGITS);
            format!("minmax({}px, {digits}fr) ", digits.min(FIRM_DIGITS) * DIGIT + padding)
        };
        let results: String = self.results.iter().map(|values| track(values.digits, PADDING)).collect();
        track(self.item_digits, ICON_AND_PADDING) + &results
    }
}

/// How wide a text is, in digits. Chinese characters take two.
fn digits(text: &str) -> usize {
    text::head(text, KEY_BYTES).chars().map(|letter| 1 + usize::from(letter >= '\u{2e80}')).sum()
}
