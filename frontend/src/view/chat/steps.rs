//! A list of calls, each a link to its step. It mounts the latest few, and more on request.

use super::card::TaskToolCallCard;
use crate::model::format;
use crate::store::{self, Topic, navigation, resources};
use crate::view::reactive::{Local, each, live};
use crate::view::widgets::{button, group, icon, link, span};
use braid_shared::CallId;
use leptos::prelude::*;
use std::sync::Arc;

const WINDOW: usize = 20;

type Source = Arc<dyn Fn(&mut dyn FnMut(&[CallId])) + Send + Sync>;

/// The calls that `source` hands over. One that started a sub-agent shows as its card, so that cards nest.
pub fn list(source: impl Fn(&mut dyn FnMut(&[CallId])) + Send + Sync + 'static) -> AnyView {
    erased(Arc::new(source))
}

fn erased(source: Source) -> AnyView {
    let (window, hidden) = (Local::new(WINDOW), Local::new(0));
    let keys = move || {
        let mut keys = Vec::new();
        source(&mut |ids| {
            let first = ids.len().saturating_sub(window.get());
            hidden.set(first);
            keys.extend(ids[first..].iter().map(|id| u64::from(id.0)));
        });
        keys
    };
    let earlier = live(move || {
        let label = format::plural(hidden.get(), "earlier step");
        hidden.is_on().then(|| button("quiet", &label, move || window.set(window.peek() + 5 * WINDOW)))
    });
    let rows = each(keys, |key| {
        let id = CallId(key as u32);
        let nested = store::session(&[]).state.call(id)?.is_task();
        Some(if nested { view! { <TaskToolCallCard id=id /> }.into_any() } else { live(move || line(id)) })
    });
    group("steps", vec![earlier, rows])
}

/// One call on one line.
pub fn line(id: CallId) -> Option<AnyView> {
    let session = store::session(&[Topic::Call(id)]);
    let call = session.state.call(id)?;
    if call.result.is_none() {
        store::watch(&[Topic::Session]);
    }
    let mut parts =
        vec![icon(session.call_status(call)), span("tool", &call.request.tool_name), span("clip", &call.subject())];
    if let Some(code) = call.result.as_ref().and_then(|result| result.exit_code).filter(|code| *code != 0) {
        parts.push(span("", &format!("· exit {code}")));
    }
    if call.request.tool_name == "edit_file"
        && let Some(change) = call.changes.first().and_then(|at| session.state.history.get(*at)?.files.changes.first())
        && let Some(Ok(diff)) = resources::diff(change)
    {
        parts.extend([span("added", &format!("+{}", diff.added)), span("removed", &format!("-{}", diff.removed))]);
    }
    Some(link("step", navigation::link(call.agent, call.step), parts))
}
