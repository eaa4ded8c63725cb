//! The first rows of a CSV or TSV file as an HTML table.

use super::escape;
use csv_core::{ReadFieldResult, ReaderBuilder};

const MAX_COLUMNS: usize = 100;
const MAX_CELL_BYTES: usize = 2048;

/// Renders up to `rows` rows below the header, and says whether anything was left out.
pub fn html(text: &str, delimiter: u8, rows: usize) -> (String, bool) {
    let (mut reader, mut input) = (ReaderBuilder::new().delimiter(delimiter).build(), text.as_bytes());
    let (mut html, mut cell, mut buffer) = (String::from("<table>"), Vec::new(), [0; 512]);
    let (mut row, mut column, mut cut) = (0, 0, false);
    while row <= rows {
        let (result, read, written) = reader.read_field(input, &mut buffer);
        input = &input[read..];
        cell.extend_from_slice(&buffer[..written]);
        let record_end = match result {
            ReadFieldResult::Field { record_end } => record_end,
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => continue,
            ReadFieldResult::End => break,
        };
        cut |= column >= MAX_COLUMNS || cell.len() > MAX_CELL_BYTES;
        if column < MAX_COLUMNS {
            let (tag, value) = (if row == 0 { "th" } else { "td" }, String::from_utf8_lossy(&cell));
            html.extend([if column == 0 { "<tr><" } else { "<" }, tag, ">"]);
            escape(&mut html, braid_shared::text::head(&value, MAX_CELL_BYTES));
            html.extend(["</", tag, ">"]);
        }
        cell.clear();
        (row, column) = if record_end { (row + 1, 0) } else { (row, column + 1) };
    }
    (html + "</table>", cut || !input.trim_ascii().is_empty())
}
