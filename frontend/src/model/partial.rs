//! Reads a string argument from a call whose JSON is still arriving, so that a file shows while it is written.

use braid_shared::{Draft, DraftCall};

/// One string argument, as far as it has arrived.
#[derive(Default)]
pub struct PartialString {
    /// Its text so far.
    pub text: String,
    /// How many line ends that has.
    pub newlines: usize,
    read_to: Option<usize>,
}

impl PartialString {
    /// Takes the whole JSON so far, and decodes what is new of the argument `name`.
    pub fn advance(&mut self, json: &str, name: &str) -> Option<()> {
        let from = self.read_to.or_else(|| start_of(json, name))?;
        let (rest, mut end) = (json.get(from..)?, 0);
        loop {
            let length = match &rest.as_bytes()[end..] {
                [] | [b'"', ..] => break,
                // The first half of a surrogate pair only decodes together with the second.
                [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => 1,
            };
            if end + length > rest.len() {
                break;
            }
            end += length;
        }
        self.read_to = Some(from + end);
        let piece: String = serde_json::from_str(&["\"", rest.get(..end)?, "\""].concat()).ok()?;
        self.newlines += piece.matches('\n').count();
        self.text.push_str(&piece);
        Some(())
    }
}

/// Quotes inside a value are escaped, so a quoted name before a colon can only be a key.
fn start_of(json: &str, name: &str) -> Option<usize> {
    json.match_indices(&["\"", name, "\""].concat()).find_map(|(at, key)| {
        let value = json[at + key.len()..].trim_start().strip_prefix(':')?.trim_start().strip_prefix('"')?;
        Some(json.len() - value.len())
    })
}

/// A call that writes a file, while its arguments are still streaming.
pub struct FileInWriting<'a> {
    /// The call so far.
    pub call: &'a DraftCall,
    /// The argument that holds the file's text.
    pub content_argument: &'static str,
}

impl<'a> FileInWriting<'a> {
    /// The last call of a draft, if it writes a file.
    pub fn of(draft: &'a Draft) -> Option<Self> {
        let call = draft.calls.last()?;
        let content_argument = match call.tool_name.as_deref()? {
            "write_file" => "content",
            "edit_file" => "new_string",
            _ => return None,
        };
        Some(Self { call, content_argument })
    }
}
