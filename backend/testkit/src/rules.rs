//! The rules about conversations that every real server enforces, whatever its protocol.

use crate::{Role, Seen};
use std::collections::HashSet;

/// Returns early with a refusal unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}
pub(crate) use require;

pub fn check(seen: &Seen) -> Result<(), String> {
    require!(!seen.model.is_empty(), "model: field required");
    require!(seen.body["stream"] == true, "stream: this server only streams");
    require!(seen.body["tools"].as_array().is_none_or(|tools| !tools.is_empty()), "tools: must not be empty");
    let mut names = HashSet::new();
    for name in &seen.tools {
        require!(is_name(name), "tools: `{name}` must match [a-zA-Z0-9_-]{{1,64}}");
        require!(names.insert(name), "tools: names must be unique, and `{name}` is not");
    }
    let (first, last) = seen.messages.first().zip(seen.messages.last()).ok_or("messages: must not be empty")?;
    require!(first.role == Role::User, "messages: the first must be the user's");
    require!(last.role != Role::Assistant, "messages: the last must not be the assistant's");

    let (mut ids, mut open) = (HashSet::new(), HashSet::new());
    for (at, message) in seen.messages.iter().enumerate() {
        if message.role == Role::Tool {
            let id = &message.call_id;
            require!(open.remove(id), "messages.{at}: the result for `{id}` does not follow an unanswered call");
            continue;
        }
        require!(open.is_empty(), "messages.{at}: calls without results directly after them: {open:?}");
        let is_empty = message.text.trim().is_empty() && message.calls.is_empty() && message.images == 0;
        require!(!is_empty, "messages.{at}: must not be empty");
        for call in &message.calls {
            require!(is_name(&call.id), "messages.{at}: `{}` is not a valid call id", call.id);
            require!(ids.insert(&call.id), "messages.{at}: call ids must be unique, and `{}` is not", call.id);
            require!(is_name(&call.name), "messages.{at}: `{}` is not a valid tool name", call.name);
            require!(call.arguments.is_object(), "messages.{at}: arguments must be a JSON object");
            open.insert(&call.id);
        }
    }
    require!(open.is_empty(), "messages: calls without results: {open:?}");
    Ok(())
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
