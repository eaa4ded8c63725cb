//! The sheets of a workbook, a row to a line with tabs between the cells.

use super::office::Archive;
use super::sheet_marks::{Marks, Position, is_uncalculated};
use super::{Error, Message, Sink};
use calamine::{Data, DataRef, ExcelDateTime, Reader, Sheet, SheetType, SheetVisible, Xlsx, XlsxCellFormula};
use std::io::Cursor;

/// The most that Excel has.
const MAX_COLUMNS: u32 = 16_384;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// A workbook, and those of its sheets that have cells.
pub(super) fn open(bytes: &[u8]) -> Result<(Workbook<'_>, Vec<Sheet>), Error> {
    let workbook = Workbook::new(Cursor::new(bytes)).map_err(Error::damaged)?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    Ok((workbook, sheets))
}

/// The text of each cell that has any. A whole range would need memory for every empty cell between two distant ones.
pub(super) fn cells(
    workbook: &mut Workbook,
    sheet: &str,
    is_uncalculated: bool,
) -> Result<impl Iterator<Item = Result<(Position, String), Error>>, Error> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(Error::damaged)?;
    let read = move |mut cell: XlsxCellFormula| {
        if is_uncalculated && cell.formula.is_some() && is_placeholder(&cell.value) {
            cell.value = DataRef::Empty;
        }
        (cell.pos, cell_text(cell))
    };
    let all = std::iter::from_fn(move || cells.next_cell_with_formula().map_err(Error::damaged).transpose());
    Ok(all.map(move |cell| cell.map(read)).filter(|cell| !cell.as_ref().is_ok_and(|(_, text)| text.is_empty())))
}

pub(super) fn parse(archive: &mut Archive, bytes: &[u8], part: Option<&str>, send: Sink) -> Result<(), Error> {
    let (mut workbook, sheets) = open(bytes)?;
    let title = |index: usize| {
        let hidden = if sheets[index].visible == SheetVisible::Visible { "" } else { " (hidden)" };
        format!("{} \"{}\"{hidden}", index + 1, sheets[index].name)
    };
    let outline =
        format!("It is a workbook with these sheets: {}", (0..sheets.len()).map(title).collect::<Vec<_>>().join(", "));
    let first = match part {
        None => 0,
        // A number comes first, since the notes that say how to go on use numbers.
        Some(wanted) => (wanted.parse::<usize>().ok().and_then(|number| number.checked_sub(1)))
            .filter(|index| *index < sheets.len())
            .or_else(|| sheets.iter().position(|sheet| sheet.name.trim().to_lowercase() == wanted.to_lowercase()))
            .ok_or_else(|| Error::NoSuchPart { wanted: wanted.into(), has: outline.clone() })?,
    };
    send(Message::Outline(outline + "."));
    let is_uncalculated = is_uncalculated(archive);
    for (index, sheet) in sheets.iter().enumerate().skip(first) {
        send(Message::Part { number: index + 1, heading: format!("Sheet {}", title(index)) });
        send_rows(&mut workbook, &sheet.name, Marks::read(archive, &sheet.name), is_uncalculated, send)?;
    }
    Ok(())
}

fn send_rows(
    workbook: &mut Workbook,
    sheet: &str,
    mut marks: Marks,
    is_uncalculated: bool,
    send: Sink,
) -> Result<(), Error> {
    let mut comments = std::mem::take(&mut marks.comments).into_iter().peekable();
    let mut row = Row::default();
    for cell in cells(workbook, sheet, is_uncalculated)? {
        let (position, mut text) = cell?;
        while let Some((earlier, comment)) = comments.next_if(|(it, _)| *it < position) {
            row.add(earlier, &comment, send)?;
        }
        marks.add_to(&mut text, position);
        if let Some((_, comment)) = comments.next_if(|(it, _)| *it == position) {
            text += &format!(" {comment}");
        }
        row.add(position, &text, send)?;
    }
    for (position, comment) in comments {
        row.add(position, &comment, send)?;
    }
    if row.text.is_empty() {
        row.text = "[This sheet is empty.]".into();
    }
    row.send(send);
    Ok(())
}

/// The row that is being put together, and where its last cell is.
#[derive(Default)]
struct Row {
    text: String,
    index: u32,
    column: u32,
}

impl Row {
    /// A cell of another row sends this one first.
    fn add(&mut self, (index, column): Position, text: &str, send: Sink) -> Result<(), Error> {
        if column >= MAX_COLUMNS {
            return Err(Error::damaged("a cell is past the last column"));
        }
        if index != self.index && !self.text.is_empty() {
            std::mem::take(self).send(send);
        }
        self.text += &"\t".repeat(column.saturating_sub(self.column) as usize);
        self.text += &text.replace("\r\n", "\\n").replace(['\r', '\n'], "\\n").replace('\t', "\\t");
        (self.index, self.column) = (index, column);
        Ok(())
    }

    fn send(self, send: Sink) {
        send(Message::Line { number: u64::from(self.index) + 1, text: self.text });
    }
}

/// What a program that cannot calculate saves as the result of a formula.
fn is_placeholder(value: &DataRef) -> bool {
    match value {
        DataRef::Float(number) => *number == 0.0,
        DataRef::DateTime(time) => time.as_f64() == 0.0,
        DataRef::String(text) => text.is_empty(),
        _ => false,
    }
}

fn cell_text(cell: XlsxCellFormula) -> String {
    match (cell.value, cell.formula) {
        // A file that a script wrote has formulas without their results.
        (DataRef::Empty, Some(formula)) => format!("={formula}"),
        (DataRef::DateTime(time), _) => time_text(time),
        // Excel shows 15 digits, so 0.1 + 0.2 is 0.3.
        (DataRef::Float(number), _) if number.fract() != 0.0 => {
            format!("{number:.14e}").parse().unwrap_or(number).to_string()
        }
        (value, _) => Data::from(value).to_string(),
    }
}

fn time_text(time: ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match time.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
