//! Call ids and signatures. They carry what the server needs to know later, so it need not remember it.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Nine letters and digits that hold the turn, followed by the signature of any reasoning that must come back.
pub fn call_id(turn: usize, index: usize, reasoning: &str) -> String {
    let id = format!("s{turn:05}{index:03x}");
    if reasoning.is_empty() { id } else { format!("{id}_{}", sign(reasoning)) }
}

/// The turn that made this call, unless the id is someone else's.
pub fn turn_of(id: &str) -> Option<usize> {
    id.strip_prefix('s')?.get(..5)?.parse().ok()
}

/// The signature of the reasoning that led to this call.
pub fn reasoning_of(id: &str) -> Option<&str> {
    turn_of(id).and(id.split_once('_')).map(|(_, signature)| signature)
}

pub fn sign(content: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    format!("{:08x}", hasher.finish() as u32)
}
