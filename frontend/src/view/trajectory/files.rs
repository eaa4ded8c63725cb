//! The Files view: the files as they were at the step on show, or everything that the agent changed.

use crate::model::{files, format};
use crate::store::{self, Topic, commands, fingerprint};
use crate::view::preview::blame;
use crate::view::reactive::{Local, live, switch};
use crate::view::widgets::{button, choice, empty, group, maybe, paragraph, span};
use braid_shared::{AgentId, FileChange, api::blob_path};
use leptos::prelude::*;

const WINDOW: usize = 100;

fn listed(tab: AgentId, total: bool) -> Vec<FileChange> {
    let session = store::session(&[Topic::Files, Topic::Selection]);
    let Some(agent) = session.state.agent(tab) else { return Vec::new() };
    if total {
        return session.state.net_changes(agent.changes.iter().copied());
    }
    files::files_at(&session.state, agent, shown_seq(tab))
}

/// The record after which the files are shown.
fn shown_seq(tab: AgentId) -> u64 {
    let session = store::session(&[]);
    // The main agent's latest step stands for the present, which an undo may have changed since.
    let present = tab.task().is_none() && !session.trajectories.selection().step_picked;
    session.shown_call().and_then(|call| call.ended_seq).filter(|_| !present).unwrap_or(u64::MAX)
}

fn key(file: &FileChange) -> usize {
    fingerprint(&file.path) as usize
}

/// The view. The file that the user chose stays chosen as the slider moves.
pub fn files(tab: AgentId) -> AnyView {
    let (total, chosen, window) = (Local::new(0), Local::new(0), Local::new(WINDOW));
    let current =
        move |files: &[FileChange]| files.iter().find(|file| key(file) == chosen.get()).or(files.last()).cloned();
    let list = live(move || {
        let (all, session) = (listed(tab, total.is_on()), store::session(&[]));
        let Some(shown) = current(&all) else {
            return Some(empty(if total.is_on() {
                "This agent has changed no file."
            } else {
                "No file had been changed yet."
            }));
        };
        let seq = if total.is_on() { u64::MAX } else { shown_seq(tab) };
        let is_guessed = |file: &FileChange| files::is_guessed(&session.state, &file.path, seq);
        let rows = all.iter().take(window.get()).map(|file| {
            let size = file.after.as_ref().map(|version| format::bytes(version.size)).unwrap_or_default();
            let doubt = is_guessed(file).then(|| span("tag", "guess"));
            let note = span("meta", &format::join(&[files::verb(file).into(), size]));
            let (own, pressed) = (key(file), file.path == shown.path);
            choice(
                group("label", vec![span("mono clip", &file.path), maybe(doubt), note]),
                move || pressed,
                move || chosen.set(own),
            )
        });
        let more = (all.len() > window.get())
            .then(|| button("quiet", "Show more files", move || window.set(window.peek() * 4)));
        let warning = "Braid can only guess who made a change to this file. It may have been you or another agent.";
        let warning = is_guessed(&shown).then(|| paragraph("note", warning));
        Some(group("contents", vec![group("file-list", rows.chain(more).collect()), maybe(warning)]))
    });
    let shown = move || current(&listed(tab, total.is_on()));
    let version = move || {
        let file = shown()?;
        Some((total.is_on(), file.path, file.after.map(|version| version.hash)))
    };
    let content = switch(version, move |(total, ..)| {
        let it = shown()?;
        let (hash, name) =
            (it.after.as_ref().and_then(|version| version.hash.clone()), files::name(&it.path).to_owned());
        let download =
            hash.map(|hash| button("", "Download", move || commands::download(&blob_path(&hash), name.clone())));
        let body = if total { blame::change(&it) } else { blame::version(&it.path, it.after.as_ref()?) };
        Some(group("contents", vec![group("file-head", vec![span("mono name clip", &it.path), maybe(download)]), body]))
    });
    let scope = |label, own| choice(span("", label), move || total.get() == own, move || total.set(own));
    group("files", vec![group("segments", vec![scope("At this step", 0), scope("Total diff", 1)]), list, content])
}
