//! The rows of a table as spreadsheets save it. Every error follows "because".

use super::items::gather;
use super::{column_key, json};
use braid_shared::Text;
use braid_workspace::redact;
use csv::{ReaderBuilder, StringRecord};
use std::collections::{BTreeMap, HashMap, HashSet};

pub(super) const MAX_COLUMNS: usize = 1000;
/// The separator and the header are told from this many rows.
const SAMPLE_ROWS: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// For a table of one column, whose commas a spreadsheet that separates with `;` leaves bare. No text holds it.
const NO_SEPARATOR: u8 = 0;
/// A sheet's cell that is about this long and ends in `…` was cut short by the parser.
const CUT_CELL_BYTES: usize = 2000;

/// A row that is not blank.
struct Record {
    line: u64,
    cells: Vec<String>,
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !is_blank(cell)).count()
    }

    /// How many cells it has, without the empty ones at its end.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !is_blank(cell)).map_or(0, |last| last + 1)
    }
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

/// Each row of a CSV or TSV file, as a JSON object.
pub(super) fn read(text: &str, secrets: &[String]) -> Result<Vec<Text>, String> {
    // A secret may hold the separator, so masking each cell is not enough.
    let text = redact(text, secrets);
    let first_line = text.lines().next().unwrap_or_default();
    match first_line.trim_matches('"').to_lowercase().strip_prefix("sep=").map(str::as_bytes) {
        Some(&[separator, ..]) if separator.is_ascii() => rows(records(&text[first_line.len()..], separator), secrets),
        _ => rows(records(&text, find_separator(&text)?), secrets),
    }
}

/// The same for a [sheet](braid_shared::api::DocumentPart::Sheet), which has letters on top and numbers on the left.
pub(super) fn read_sheet(sheet: &str, secrets: &[String]) -> Result<Vec<Text>, String> {
    let without_number = |record: Result<Record, String>| {
        let mut record = record?;
        let number = record.cells.remove(0);
        if record.cells.iter().any(|cell| cell.len() >= CUT_CELL_BYTES && cell.ends_with('…')) {
            return Err(format!("row {number} has a cell too long to read whole. Save the sheet as CSV"));
        }
        Ok(record)
    };
    rows(records(sheet, b',').skip(1).map(without_number), secrets)
}

fn parse(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    // With rows of any length and text that is UTF-8, the reader has no way to fail.
    let reader =
        ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().flatten().filter(|record| !record.iter().all(is_blank))
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<Record, String>> {
    parse(text, separator).map(move |record| {
        let (line, start) = record.position().map_or((1, 0), |position| (position.line(), position.byte() as usize));
        let source = text[start..].trim_start_matches('\n');
        let line = line + (text.len() - start - source.len()) as u64;
        if !record.iter().skip(MAX_COLUMNS).all(is_blank) {
            return Err(format!("line {line} has more than {MAX_COLUMNS} columns"));
        }
        // The reader lets a quote that is never closed swallow the rows below it, up to the next quote.
        let mut rest = source;
        for cell in record.iter().filter(|cell| cell.contains('\n')) {
            let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
            let Some((_, after)) = rest.split_once(&quoted) else {
                return Err(format!("a quote in line {line} is not closed"));
            };
            rest = after;
        }
        Ok(Record { line, cells: record.iter().take(MAX_COLUMNS).map(str::to_owned).collect() })
    })
}

/// The most frequent number and how often it occurs. The larger wins a tie.
fn commonest(numbers: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    numbers.for_each(|number| *counts.entry(number).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

/// The separator that splits the most rows evenly.
fn find_separator(text: &str) -> Result<u8, String> {
    let score = |separator: u8| {
        let lengths: Vec<usize> = parse(text, separator).take(SAMPLE_ROWS).map(|record| record.len()).collect();
        let titles = lengths.iter().take_while(|length| **length == 1).count();
        let (columns, rows) = commonest(lengths.iter().copied().filter(|length| *length > 1));
        // Below a first line that it does not split, it may be mere punctuation.
        let is_even = rows > 1 && rows * 2 > lengths.len() - titles;
        (rows > 0 && (titles == 0 || is_even)).then_some(((rows, columns), separator))
    };
    let mut scores: Vec<_> = SEPARATORS.into_iter().filter_map(score).collect();
    scores.sort_unstable();
    match scores[..] {
        [.., (second, other), (best, separator)] if second == best => Err(format!(
            "both {:?} and {:?} could separate its columns. Add a first line such as sep=;",
            char::from(other),
            char::from(separator)
        )),
        [.., (_, separator)] => Ok(separator),
        [] => Ok(NO_SEPARATOR),
    }
}

/// How many rows stand above the header.
fn count_titles(sample: &[Record]) -> Result<usize, String> {
    let (usual, _) = commonest(sample.iter().map(Record::filled));
    // pandas and R leave the first column of a header unnamed.
    let is_header = |record: &Record| {
        let filled = record.filled();
        (filled > 1 && filled * 2 > usual) || (usual == 2 && record.cells.len() == 2 && is_blank(&record.cells[0]))
    };
    let titles = match sample.iter().position(is_header) {
        // In a column of notes that only a few rows use, the first note does not make its row the header.
        Some(titles) if usual > 1 || titles <= 1 => titles,
        _ => 0,
    };
    let is_prose_or_number = |cell: &String| cell.starts_with(' ') || cell.parse::<u64>().is_ok();
    if titles > 0 && sample[0].cells.len() == 1 && sample[titles].cells[1..].iter().all(is_prose_or_number) {
        return Err(format!(
            "line {} could be a title, or the header of a single column. Remove the title, or quote the cells",
            sample[0].line
        ));
    }
    Ok(titles)
}

/// Kinds of value that no one names a column with.
#[derive(PartialEq)]
enum Kind {
    Number,
    Date,
    Address,
}

fn kind(cell: &str) -> Option<Kind> {
    let cell = cell.trim();
    let has_only = |marks: &str| cell.chars().all(|c| c.is_ascii_digit() || marks.contains(c));
    if cell.contains("://") || cell.split_once('@').is_some_and(|(_, host)| host.contains('.')) {
        Some(Kind::Address)
    } else if !cell.contains(|c: char| c.is_ascii_digit()) {
        None
    } else if cell.replace(',', ".").parse::<f64>().is_ok() {
        Some(Kind::Number)
    } else {
        has_only("-/.: ").then_some(Kind::Date)
    }
}

/// Whether what stands where the header should is like the row below it. Taken for names, that item would be lost.
fn is_data(header: &Record, below: &Record) -> bool {
    // Columns are sometimes years, or numbered.
    let numbers: Vec<u32> = header.cells.iter().filter_map(|cell| cell.trim().parse().ok()).collect();
    let is_counting = numbers.len() > 1 && numbers.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
    let is_label = |cell: &str| cell.trim().parse().is_ok_and(|year: u32| is_counting || (1900..2100).contains(&year));
    header
        .cells
        .iter()
        .zip(&below.cells)
        .any(|(name, cell)| kind(name).is_some_and(|of_name| Some(of_name) == kind(cell)) && !is_label(name))
}

/// A name for each column. Those that share one are all numbered, so that a prompt cannot get the wrong one.
fn column_names(header: &Record) -> Vec<String> {
    let tidy = |cell: &String| cell.split_whitespace().collect::<Vec<_>>().join(" ");
    let names: Vec<String> = header.cells.iter().map(tidy).collect();
    let mut uses: HashMap<String, usize> = HashMap::new();
    names.iter().for_each(|name| *uses.entry(name.clone()).or_default() += 1);
    let mut taken: HashSet<String> = names.iter().map(|name| column_key(name)).collect();
    let unique = |(name, position): (&String, usize)| {
        let (stem, first) = match name.as_str() {
            "" => ("column", position),
            _ if uses[name] > 1 => (name.as_str(), 1),
            _ => return name.clone(),
        };
        (first..)
            .map(|number| format!("{stem}_{number}"))
            .find(|name| taken.insert(column_key(name)))
            .unwrap_or_default()
    };
    names.iter().zip(1..).map(unique).collect()
}

fn rows(mut records: impl Iterator<Item = Result<Record, String>>, secrets: &[String]) -> Result<Vec<Text>, String> {
    let sample: Vec<Record> = records.by_ref().take(SAMPLE_ROWS).collect::<Result<_, _>>()?;
    let titles = count_titles(&sample)?;
    let mut sample = sample.into_iter().skip(titles);
    let header = sample.next().ok_or("it is empty")?;
    let mut sample = sample.peekable();
    let first = sample.peek().ok_or("it has a header and no rows")?;
    if is_data(&header, first) {
        return Err(format!("line {} looks like a row, not a header. Add a line that names the columns", header.line));
    }
    let names = column_names(&header);
    let is_spaced = header.cells.len() > 1 && header.cells[1..].iter().all(|cell| cell.starts_with(' '));
    let row = |record: Result<Record, String>| {
        let record = record?;
        if record.width() > names.len() {
            let (line, cells, columns) = (record.line, record.width(), names.len());
            return Err(format!(
                "line {line} has {cells} cells and the header {columns}. Quote any cell that holds the separator"
            ));
        }
        let fields = names.iter().enumerate().filter_map(|(index, name)| {
            let cell = record.cells.get(index).map_or("", |cell| if is_spaced { cell.trim_start() } else { cell });
            let is_padding = is_blank(&header.cells[index]) && is_blank(cell);
            (!is_padding).then(|| (name.as_str(), json::quoted(&redact(cell, secrets))))
        });
        Ok(json::object(fields))
    };
    gather(sample.map(Ok).chain(records).map(row))
}
