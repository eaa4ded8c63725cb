//! Reads what the awk programs print, and writes it as Markdown.

use crate::transcript::{Played, say};

/// One line of revenue, orders and name.
pub struct Row {
    pub revenue: f64,
    pub orders: u64,
    /// As Markdown.
    pub name: String,
}

/// The rows in a command's output. If there are none, or not all, the script gives up.
pub fn rows(output: &str) -> Played<Vec<Row>> {
    let row = |line: &str| {
        let mut cells = line.splitn(3, '\t');
        Some(Row {
            revenue: cells.next()?.parse().ok()?,
            orders: cells.next()?.parse().ok()?,
            name: escape(cells.next()?),
        })
    };
    let rows: Option<Vec<_>> = output.lines().map(row).collect();
    rows.filter(|rows| !rows.is_empty())
        .ok_or_else(|| say("The command printed no complete table, so I have no figures."))
}

pub fn table(heading: &str, rows: &[Row]) -> String {
    let lines = rows.iter().map(|row| format!("\n| {} | {} | {} |", row.name, row.orders, money(row.revenue)));
    format!("| {heading} | Orders | Revenue |\n|---|--:|--:|{}", lines.collect::<String>())
}

/// Such as `$1,234.50`.
pub fn money(amount: f64) -> String {
    let digits = format!("{:.2}", amount.abs());
    let mut written = String::from(if amount < 0.0 { "-$" } else { "$" });
    for (at, digit) in digits.char_indices() {
        let left = digits.len() - at;
        if at > 0 && left > 3 && left.is_multiple_of(3) {
            written.push(',');
        }
        written.push(digit);
    }
    written
}

/// Keeps a name from the data from being read as Markdown.
fn escape(name: &str) -> String {
    let is_markup = |c: char| "\\`*_[]<>|&~#!".contains(c);
    name.chars().flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c])).collect()
}
