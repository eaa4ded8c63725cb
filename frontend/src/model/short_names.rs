//! Names for tabs and lanes, which have room for only a few words.

use braid_shared::text;
use std::collections::HashMap;

/// Names that agree in this much would look alike once they are clipped.
const ALIKE_BYTES: usize = 10;

/// What the names of the sub-agents so far have in common.
#[derive(Default, PartialEq, Debug)]
pub struct ShortNames {
    /// By their first [`ALIKE_BYTES`].
    families: HashMap<String, Family>,
}

/// Names that begin alike.
#[derive(PartialEq, Debug)]
struct Family {
    first: String,
    /// How many bytes of whole words they all share, once any two differ.
    shared: Option<usize>,
}

impl ShortNames {
    /// Adds a name, and says whether that changes how earlier ones are shortened.
    pub fn add(&mut self, name: &str) -> bool {
        let family = self.families.entry(text::head(name, ALIKE_BYTES).into());
        let family = family.or_insert_with(|| Family { first: name.into(), shared: None });
        if family.first == name {
            return false;
        }
        let shared = shared_words(&family.first, name).min(family.shared.unwrap_or(usize::MAX));
        family.shared.replace(shared) != Some(shared)
    }

    /// A name without the beginning that it shares with others: "…auth" for "Migrate module auth".
    pub fn of(&self, name: &str) -> String {
        let family = self.families.get(text::head(name, ALIKE_BYTES));
        match family.and_then(|family| name.strip_prefix(&family.first[..family.shared?])) {
            Some(rest) if !rest.is_empty() && rest.len() < name.len() => format!("…{}", rest.trim_start()),
            _ => name.into(),
        }
    }
}

/// The length of the beginning that two names share, less a word or number that is cut in two.
fn shared_words(one: &str, other: &str) -> usize {
    let same = one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
    // Chinese has no spaces, so it may be cut after any character.
    let is_in_word = |letter: char| letter.is_ascii_digit() || letter.is_lowercase() || letter.is_uppercase();
    one[..same].trim_end_matches(is_in_word).len()
}
