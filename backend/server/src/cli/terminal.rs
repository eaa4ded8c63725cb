//! Writes text from models and files so that it cannot command a terminal.

use std::io::{self, Write};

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
    let _ = io::stderr().write_all((escape_controls(line) + "\n").as_bytes());
}

/// Writes a line for people on stdout.
pub fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_controls(line))
}
