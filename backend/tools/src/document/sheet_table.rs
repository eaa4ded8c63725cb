//! One sheet of a workbook as CSV, to be shown as a table. This runs in the `child` process.

use super::office::Archive;
use super::sheet_marks::{Position, is_uncalculated};
use super::{Error, xlsx};
use braid_shared::api::DocumentPart;
use braid_shared::text;
use calamine::SheetVisible;
use std::collections::BTreeMap;

const MAX_ROWS: usize = 10_000;
/// The page's tables have 100 columns, of which the rows' numbers take one.
const MAX_COLUMNS: u32 = 99;
const MAX_CELL_BYTES: usize = 2000;
const MAX_BYTES: usize = 4 << 20;

/// The sheet at `index`, from 0.
pub(super) fn read(archive: &mut Archive, bytes: &[u8], index: usize) -> Result<DocumentPart, Error> {
    let (mut workbook, sheets) = xlsx::open(bytes)?;
    let sheet = sheets.get(index).ok_or_else(|| Error::no_part_at(index, sheets.len()))?;
    let mut table = Table::default();
    for cell in xlsx::cells(&mut workbook, &sheet.name, is_uncalculated(archive))? {
        let (position, value) = cell?;
        if table.is_full_before(position) {
            table.is_cut = true;
            break;
        }
        table.add(position, &value);
    }
    let hidden = (1..=sheets.len()).filter(|number| sheets[number - 1].visible != SheetVisible::Visible).collect();
    let sheets = sheets.iter().map(|sheet| sheet.name.as_str().into()).collect();
    Ok(DocumentPart::Sheet { sheets, hidden, csv: table.csv().into(), is_cut: table.is_cut })
}

/// The cells that have a value, by row and column.
#[derive(Default)]
struct Table {
    rows: BTreeMap<u32, BTreeMap<u32, String>>,
    width: u32,
    bytes: usize,
    is_cut: bool,
}

impl Table {
    fn is_full_before(&self, (row, _): Position) -> bool {
        !self.rows.contains_key(&row) && (self.rows.len() == MAX_ROWS || self.bytes > MAX_BYTES)
    }

    fn add(&mut self, (row, column): Position, value: &str) {
        if column >= MAX_COLUMNS {
            self.is_cut = true;
            return;
        }
        let shown = text::head(value, MAX_CELL_BYTES);
        let ellipsis = if shown.len() < value.len() { "…" } else { "" };
        self.rows.entry(row).or_default().insert(column, format!("\"{}{ellipsis}\"", shown.replace('"', "\"\"")));
        self.width = self.width.max(column + 1);
        self.bytes += shown.len();
    }

    fn csv(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let letters: Vec<String> = (0..self.width).map(column_name).collect();
        let mut csv = format!("#,{}\n", letters.join(","));
        for (row, cells) in &self.rows {
            let values: Vec<&str> =
                (0..self.width).map(|column| cells.get(&column).map_or("", String::as_str)).collect();
            csv += &format!("{},{}\n", u64::from(*row) + 1, values.join(","));
        }
        csv
    }
}

/// A, B, … Z, AA and so on.
fn column_name(column: u32) -> String {
    let before = (column / 26).checked_sub(1).map(column_name).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
