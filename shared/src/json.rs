//! Reading the JSON of a record, which nests a little deeper than what it holds.

use serde::Deserialize;

/// serde_json reads 127 levels, and so does whatever a record gets its arguments from. This leaves room for the rest.
const MAX_DEPTH: usize = 140;

pub(crate) fn from_str<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|error| {
        if depth(json) > MAX_DEPTH {
            return Err(error);
        }
        let mut reader = serde_json::Deserializer::from_str(json);
        reader.disable_recursion_limit();
        T::deserialize(&mut reader)
    })
}

fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string, mut bytes) = (0usize, 0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
