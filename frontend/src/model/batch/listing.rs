//! Which rows a batch's table lists, and in what order.
//!
//! It keeps up with its batch by reading only the members that are new or had not ended.

use super::{Batch, Content, Layout, Row};
use braid_shared::state::AgentStatus;
use braid_shared::{AgentId, Outcome, text};
use std::cmp::Ordering;

/// How much of a cell counts for its order and its column's width.
pub(super) const KEY_BYTES: usize = 120;

/// Numbers inside a text are compared as numbers up to this many digits.
const MAX_DIGITS: usize = 20;

/// Which rows are listed, by where they stand.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum Shown {
    /// Every item.
    #[default]
    All,
    /// Those that could not be given a result.
    Failed,
    /// Those that have begun and not ended.
    Running,
}

/// A column of the table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Column {
    /// The item.
    Item,
    /// One of the result's, by its position.
    Result(usize),
    /// The time at work.
    Time,
    /// The cost.
    Cost,
}

/// An order other than that of the items.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Sort {
    /// By what.
    pub column: Column,
    /// Whether the greatest comes first.
    pub descending: bool,
}

/// What the user asks to see.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Query {
    /// By status.
    pub shown: Shown,
    /// What the item, a cell or the error must hold, in any letter case.
    pub text: String,
    /// The order.
    pub sort: Option<Sort>,
}

impl Query {
    /// Follows a click on a column's heading: upward, then downward, then in the items' own order again.
    pub fn cycle_sort(&mut self, column: Column) {
        self.sort = match self.sort.filter(|sort| sort.column == column) {
            None => Some(Sort { column, descending: false }),
            Some(Sort { descending: false, .. }) => Some(Sort { column, descending: true }),
            Some(_) => None,
        };
    }
}

/// What a row is sorted by. Numbers come before texts.
#[derive(Clone, PartialEq, PartialOrd, Debug)]
enum Key {
    Number(f64),
    Text(String),
}

impl Key {
    fn of(value: &str) -> Option<Self> {
        let as_text = || Self::Text(with_padded_numbers(&text::head(value, KEY_BYTES).to_lowercase()));
        (!value.is_empty()).then(|| number(value).map_or_else(as_text, Self::Number))
    }
}

pub(super) fn number(value: &str) -> Option<f64> {
    value.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// So that "t2" comes before "t10".
fn with_padded_numbers(text: &str) -> String {
    let (mut padded, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(|letter: char| letter.is_ascii_digit()) {
        let after = rest[start..].trim_start_matches(|letter: char| letter.is_ascii_digit());
        let digits = &rest[start..rest.len() - after.len()];
        padded.extend([&rest[..start], &"0".repeat(MAX_DIGITS.saturating_sub(digits.len())), digits]);
        rest = after;
    }
    padded + rest
}

/// The rows that answer a query.
#[derive(Default, PartialEq, Debug)]
pub struct Listing {
    /// Their items' indexes, in order.
    pub order: Vec<usize>,
    /// The widths that all the batch's rows need, listed or not.
    pub layout: Layout,
    query: Query,
    /// The run that it has read, and how many of that one's members.
    run: Option<AgentId>,
    members_read: usize,
    /// The items whose member was live when it was last read.
    unfinished: Vec<usize>,
    /// For each item, what it is sorted by.
    keys: Vec<Option<Key>>,
}

impl Listing {
    /// Brings it up to date. Only another query or a further run has it read every row again.
    pub fn catch_up(&mut self, batch: &Batch, query: &Query) {
        let query = Query { text: query.text.trim().to_lowercase(), ..query.clone() };
        if self.run != Some(batch.run.id) || self.query != query {
            return self.read_all(batch, query);
        }
        let state = &batch.session.state;
        let new = batch.run.steps[self.members_read..].iter().filter_map(|member| state.agent(*member)?.member);
        let mut changed = std::mem::take(&mut self.unfinished);
        changed.extend(new);
        changed.sort_unstable();
        changed.dedup();
        self.members_read = batch.run.steps.len();
        for index in changed {
            self.read_again(batch, index);
        }
    }

    /// Where an item's row is listed, if it is.
    pub fn position_of(&self, index: usize) -> Option<usize> {
        self.keys.get(index).and_then(|_| self.search(index).ok())
    }

    fn search(&self, index: usize) -> Result<usize, usize> {
        self.order.binary_search_by(|other| self.compare(*other, index))
    }

    fn read_all(&mut self, batch: &Batch, query: Query) {
        let count = batch.started.items.len();
        *self = Self {
            query,
            run: Some(batch.run.id),
            members_read: batch.run.steps.len(),
            keys: vec![None; count],
            layout: Layout::new(batch.started),
            ..Self::default()
        };
        let mut order: Vec<usize> = (0..count).filter(|index| self.read(batch, *index)).collect();
        order.sort_unstable_by(|a, b| self.compare(*a, *b));
        self.order = order;
    }

    fn read_again(&mut self, batch: &Batch, index: usize) {
        let old_place = self.position_of(index);
        let old_key = self.keys[index].clone();
        let is_listed = self.read(batch, index);
        if is_listed == old_place.is_some() && self.keys[index] == old_key {
            return;
        }
        if let Some(place) = old_place {
            self.order.remove(place);
        }
        if is_listed && let Err(place) = self.search(index) {
            self.order.insert(place, index);
        }
    }

    /// Takes note of an item's row, and says whether it is to be listed.
    fn read(&mut self, batch: &Batch, index: usize) -> bool {
        let (item, member) = (&batch.started.items[index], batch.member(index));
        if member.is_some_and(|member| member.is_live()) {
            self.unfinished.push(index);
        }
        // A row at work keeps its place, instead of moving with every tick of the clock.
        let row = member.filter(|member| !member.is_live()).map(|member| batch.row(member, 0));
        if let Some(Row { content: Content::Cells(cells), .. }) = &row {
            self.layout.fit(cells);
        }
        self.keys[index] = self.query.sort.and_then(|sort| key(sort.column, item, row.as_ref()));

        let is_shown = match self.query.shown {
            Shown::All => true,
            Shown::Failed => batch.ending(index) == Some(Outcome::Failed),
            Shown::Running => member.is_some_and(|member| member.status == AgentStatus::Running),
        };
        is_shown && (self.query.text.is_empty() || holds(&self.query.text, item, row.as_ref()))
    }

    /// Rows without a value come last in either direction, and equal ones stay in the items' order.
    fn compare(&self, a: usize, b: usize) -> Ordering {
        let by_key = match (&self.keys[a], &self.keys[b]) {
            (Some(a), Some(b)) if self.query.sort.is_some_and(|sort| sort.descending) => b.partial_cmp(a),
            (Some(a), Some(b)) => a.partial_cmp(b),
            (a, b) => Some(a.is_none().cmp(&b.is_none())),
        };
        by_key.unwrap_or(Ordering::Equal).then(a.cmp(&b))
    }
}

fn key(column: Column, item: &str, row: Option<&Row>) -> Option<Key> {
    match column {
        Column::Item => Key::of(item),
        Column::Result(position) => match &row?.content {
            Content::Cells(cells) => Key::of(cells.get(position)?),
            _ => None,
        },
        Column::Time => row?.millis.map(|millis| Key::Number(millis as f64)),
        Column::Cost => row.map(|row| Key::Number(row.usage.micro_usd.unwrap_or(row.usage.tokens()) as f64)),
    }
}

fn holds(wanted: &str, item: &str, row: Option<&Row>) -> bool {
    let has = |text: &str| text.to_lowercase().contains(wanted);
    has(item)
        || row.is_some_and(|row| match &row.content {
            Content::Cells(cells) => cells.iter().any(|cell| has(cell)),
            Content::Error(error) => has(error),
            Content::Activity(_) | Content::Nothing => false,
        })
}
