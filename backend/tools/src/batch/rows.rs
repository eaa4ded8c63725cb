//! A batch's rows as a file: the item or its columns, the result or its fields, and any error.

use super::json::{self, Fields};
use braid_shared::Text;
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// How rows are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// With a header, and safe to open in a spreadsheet.
    Csv,
    /// One object to a line, with the same columns and every value as it is.
    Jsonl,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of(path: &str) -> Option<Self> {
        match Path::new(path).extension()?.to_str()?.to_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            _ => None,
        }
    }
}

/// One item and what came of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// As in [`Items`](super::Items).
    pub item: Text,
    /// Its result, or why it has none.
    pub result: Result<Text, Text>,
}

/// Where a column's cells come from.
enum Source {
    Item,
    ItemField(String),
    Result,
    ResultField(String),
    /// The fields of a result that its schema does not list, as one object.
    OtherFields,
    Error,
}

/// The whole file. `schema_columns` is none if the batch has no schema, and its results are then plain text.
pub fn encode_rows(format: Format, schema_columns: Option<&[Text]>, rows: &[Row]) -> Vec<u8> {
    let listed: HashSet<&str> = schema_columns.unwrap_or_default().iter().map(|column| &**column).collect();
    let sources = sources(schema_columns.unwrap_or_default(), &listed, rows);
    let names = names(&sources);
    let cells = rows.iter().map(|row| cells(row, &sources, schema_columns.is_some(), &listed));
    match format {
        Format::Csv => to_csv(&names, cells),
        Format::Jsonl => {
            let line = |cells| json::object(names.iter().map(String::as_str).zip(cells)) + "\n";
            cells.map(line).collect::<String>().into_bytes()
        }
    }
}

fn sources(columns: &[Text], listed: &HashSet<&str>, rows: &[Row]) -> Vec<Source> {
    let (mut sources, mut seen, mut has_plain_item) = (Vec::new(), HashSet::new(), false);
    for row in rows {
        let Some(fields) = Fields::of(&row.item) else {
            has_plain_item = true;
            continue;
        };
        let new = fields.0.into_iter().map(|(name, _)| name).filter(|name| seen.insert(name.clone()));
        sources.extend(new.map(Source::ItemField));
    }
    if has_plain_item || sources.is_empty() {
        sources.insert(0, Source::Item);
    }
    sources.extend(columns.iter().map(|column| Source::ResultField(column.to_string())));
    let results = || rows.iter().filter_map(|row| row.result.as_ref().ok()).map(|result| Fields::of(result));
    if columns.is_empty() || results().any(|fields| fields.is_none()) {
        sources.push(Source::Result);
    }
    if !columns.is_empty() && results().flatten().any(|fields| fields.names().any(|name| !listed.contains(name))) {
        sources.push(Source::OtherFields);
    }
    sources.push(Source::Error);
    sources
}

/// Where names clash, Braid's own columns keep theirs, and then the result's. The others get a prefix.
fn names(sources: &[Source]) -> Vec<String> {
    let wish = |source: &Source| match source {
        Source::Item => (0, "", "item".to_owned()),
        Source::Result => (0, "", "result".to_owned()),
        Source::Error => (0, "", "error".to_owned()),
        Source::ResultField(name) => (1, "result.", name.clone()),
        Source::ItemField(name) => (2, "item.", name.clone()),
        Source::OtherFields => (3, "result.", "other".to_owned()),
    };
    let mut wishes: Vec<_> = sources.iter().map(wish).enumerate().collect();
    wishes.sort_by_key(|(_, (rank, ..))| *rank);
    let (mut names, mut taken) = (vec![String::new(); sources.len()], HashSet::new());
    for (index, (_, prefix, mut name)) in wishes {
        while !taken.insert(name.to_lowercase()) {
            name.insert_str(0, prefix);
        }
        names[index] = name;
    }
    names
}

/// The JSON of each of a row's cells.
fn cells<'a>(row: &'a Row, sources: &[Source], is_json: bool, listed: &HashSet<&str>) -> Vec<Cow<'a, str>> {
    let by_name = |fields: Fields<'a>| fields.0.into_iter().collect::<HashMap<_, _>>();
    let result = row.result.as_deref().ok();
    let item_fields = Fields::of(&row.item).map(by_name);
    let result_fields = result.filter(|_| !listed.is_empty()).and_then(Fields::of).map(by_name);
    let cell = |source: &Source| -> Option<Cow<'a, str>> {
        match source {
            Source::Item => item_fields.is_none().then(|| json::quoted(&row.item).into()),
            Source::ItemField(name) => Some((*item_fields.as_ref()?.get(name)?).into()),
            Source::Result if is_json => result.filter(|_| result_fields.is_none()).map(Cow::from),
            Source::Result => result.map(|text| json::quoted(text).into()),
            Source::ResultField(name) => Some((*result_fields.as_ref()?.get(name)?).into()),
            Source::OtherFields => {
                let mut others = Fields::of(result?)?.0;
                others.retain(|(name, _)| !listed.contains(name.as_str()));
                let fields = others.iter().map(|(name, value)| (name.as_str(), value));
                (!others.is_empty()).then(|| json::object(fields).into())
            }
            Source::Error => row.result.as_ref().err().map(|error| json::quoted(error).into()),
        }
    };
    sources.iter().map(|source| cell(source).unwrap_or("null".into())).collect()
}

fn to_csv<'a>(names: &[String], rows: impl Iterator<Item = Vec<Cow<'a, str>>>) -> Vec<u8> {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let mut csv = line(names.iter().map(|name| csv_cell(name)).collect());
    csv.extend(rows.map(|cells| line(cells.iter().map(|cell| csv_cell(&json::plain(cell))).collect())));
    let csv = csv.into_bytes();
    // Without the mark, Excel takes the file to be in the system's legacy encoding. Other programs trip over it, so
    // it is only there when it matters.
    if csv.is_ascii() { csv } else { ["\u{feff}".as_bytes(), &csv].concat() }
}

/// Import dialogs often split at `;` and tabs as well, which could make a formula of the rest of a cell. So those are
/// quoted too.
fn csv_cell(text: &str) -> String {
    let cell = inert(text);
    if cell.contains([',', ';', '\t', '"', '\r', '\n']) { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell }
}

/// Puts an apostrophe before what a spreadsheet would run as a formula.
fn inert(cell: &str) -> String {
    let is_negative_number = cell.strip_prefix('-').is_some_and(|digits| {
        digits.starts_with(|c: char| c.is_ascii_digit()) && digits.replace(',', "").parse::<f64>().is_ok()
    });
    let is_formula =
        cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula && !is_negative_number { format!("'{cell}") } else { cell.to_owned() }
}
