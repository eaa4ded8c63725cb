//! A command's output as HTML, with its colours. Every other escape sequence is dropped.

use super::escape;
use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

#[derive(Default)]
struct Screen {
    html: String,
    line_start: usize,
    run: String,
    colour: Option<u16>,
    bold: bool,
    returned: bool,
}

/// Renders output. A carriage return starts its line again, as progress bars expect.
pub fn html(output: &str) -> String {
    let (mut parser, mut screen) = (Parser::<DefaultCharAccumulator>::new(), Screen::default());
    output.bytes().for_each(|byte| parser.advance(&mut screen, byte));
    screen.flush();
    screen.html
}

impl Screen {
    fn flush(&mut self) {
        let styled = !self.run.is_empty() && (self.bold || self.colour.is_some());
        if styled {
            let colour = self.colour.map(|colour| format!("ansi-{colour}")).unwrap_or_default();
            self.html.extend(["<span class=\"", &colour, if self.bold { " bold" } else { "" }, "\">"]);
        }
        escape(&mut self.html, &self.run);
        self.html.push_str(if styled { "</span>" } else { "" });
        self.run.clear();
    }
}

/// The nearest of the eight basic colours, whose numbers have a bit each for red, green and blue.
fn nearest(channels: [u16; 3]) -> u16 {
    let brightest = channels.into_iter().max().unwrap_or(0);
    channels.into_iter().zip([1, 2, 4]).map(|(channel, bit)| if channel > brightest / 2 { bit } else { 0 }).sum()
}

/// Reads what follows code 38 or 48: an index into the palette of 256, or red, green and blue.
fn extended(codes: &mut dyn Iterator<Item = u16>) -> Option<u16> {
    Some(match (codes.next()?, codes.next()?) {
        (5, index @ 0..16) => index % 8,
        (5, index @ 16..232) => nearest([(index - 16) / 36, (index - 16) / 6 % 6, (index - 16) % 6]),
        (5, _) => 0,
        (_, red) => nearest([red, codes.next()?, codes.next()?]),
    })
}

impl Perform for Screen {
    fn print(&mut self, character: char) {
        if std::mem::take(&mut self.returned) {
            self.run.clear();
            self.html.truncate(self.line_start);
        }
        self.run.push(character);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.print('\t'),
            b'\r' => self.returned = true,
            b'\n' => {
                self.flush();
                self.html.push('\n');
                (self.line_start, self.returned) = (self.html.len(), false);
            }
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _intermediates: &[u8], _ignore: bool, action: u8) {
        if action != b'm' {
            return;
        }
        self.flush();
        let mut codes = params.iter().flatten().copied();
        while let Some(code) = codes.next() {
            match code {
                0 => (self.colour, self.bold) = (None, false),
                1 | 22 => self.bold = code == 1,
                30..=37 | 90..=97 => self.colour = Some(code % 10),
                38 => self.colour = extended(&mut codes),
                39 => self.colour = None,
                48 => _ = extended(&mut codes),
                _ => {}
            }
        }
    }
}
