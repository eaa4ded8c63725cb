//! Writes text from models and files so that it cannot command a terminal.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const ERASE_LINE: &str = "\r\x1b[K";

/// Whether the terminal's last line holds a status.
static HAS_STATUS: AtomicBool = AtomicBool::new(false);

/// Spells out control characters, and the marks that reorder text. Line breaks and tabs stay.
pub fn escape_controls(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if braid_shared::text::is_control(character) {
            inert.extend(character.escape_default());
        } else {
            inert.push(character);
        }
    }
    inert
}

/// Writes a line on stderr. A run does not end just because nobody reads that.
pub fn note(line: &str) {
    show_status("");
    let _ = io::stderr().write_all((escape_controls(line) + "\n").as_bytes());
}

/// Replaces the line at the foot of the terminal, which the next [`note`] erases. An empty one only erases it.
pub fn show_status(line: &str) {
    let had_status = HAS_STATUS.swap(!line.is_empty(), Relaxed);
    if had_status || !line.is_empty() {
        // A line that wraps could not be erased.
        let columns = rustix::termios::tcgetwinsize(io::stderr()).ok().map(|size| usize::from(size.ws_col));
        let room = columns.filter(|columns| *columns > 0).unwrap_or(80) - 1;
        let line: String = escape_controls(line).chars().take(room).collect();
        let _ = io::stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
    }
}

/// Writes a line for people on stdout.
pub fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_controls(line))
}
