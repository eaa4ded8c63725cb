//! Going back to before one of the user's messages. It is one more record, and so can itself be taken back.

use super::Session;
use crate::error::{Error, Result};
use crate::files::recorder::add_outside_changes;
use crate::files::selection::{Selection, accepted, with_descendants};
use crate::log::Commit;
use braid_shared::api::{Rewind, UndoPlan};
use braid_shared::event::Rewound;
use braid_shared::state::{Entry, Source, in_force};
use braid_shared::{CallId, ChangeSet, Event, FileList, MAIN, Mode, News, Settings, State};

impl Session {
    /// Takes back the main agent's conversation, the changes to files, or both. With a conflict, nothing is changed.
    ///
    /// If the conversation loses the approval of a plan, the session returns to the mode `plan`.
    pub async fn rewind(&self, rewind: Rewind) -> Result<UndoPlan> {
        if !rewind.conversation && !rewind.files {
            return Err(Error::Invalid("Choose the `conversation`, the `files` or both.".into()));
        } else if rewind.conversation && rewind.turn_only {
            return Err(Error::Invalid("`turn_only` takes back files alone. Set `conversation` to false.".into()));
        }
        self.command(move |session| async move {
            let changer = session.files().changer().await?;
            if !rewind.preview {
                session.stop_processes_of(session.read(|state| select(state, &rewind))?.calls).await;
                let mode = session.read(|state| new_mode(state, &rewind));
                if mode.is_some_and(Mode::only_reads) {
                    session.stop_writers().await;
                }
            }
            let TakenBack { from_seq, selection, .. } = session.read(|state| select(state, &rewind))?;
            let takes_back = selection.records.clone();
            let plan = session.files().plan(selection, &rewind.review).await?;
            if !rewind.preview {
                let set = accepted(&plan, &rewind.review)?;
                // A second click finds the files as it wants them, and leaves no second record.
                if rewind.conversation || !set.is_empty() {
                    changer.change(MAIN, set, |commit, set| record(commit, &rewind, from_seq, set, takes_back)).await?;
                }
            }
            Ok(plan)
        })
        .await
    }
}

fn new_mode(state: &State, rewind: &Rewind) -> Option<Mode> {
    state.mode_after_rewind(rewind.before_seq).filter(|_| rewind.conversation)
}

/// What lies after the chosen point.
struct TakenBack {
    /// The record from which on changes to files do.
    from_seq: u64,
    /// The main agent's calls whose work is taken back.
    calls: Vec<CallId>,
    selection: Selection,
}

fn select(state: &State, rewind: &Rewind) -> Result<TakenBack> {
    let seq = rewind.before_seq;
    if !state.can_rewind_to(seq) {
        return Err(Error::NotFound(format!(
            "Record {seq} is neither a message to the main agent nor a rewind, or has been taken back."
        )));
    } else if state.has_unfinished_work() {
        return Err(Error::Conflict("Agents have unfinished work. Stop them first, or let them finish.".into()));
    }
    let entries: Vec<&Entry> = in_force(&state.main.entries).into_iter().map(|(_, entry)| entry).collect();
    let point = entries.iter().position(|entry| entry.is_rewind_point(seq)).unwrap_or(entries.len());
    let (earlier, later) = entries.split_at(point);

    // A message that was sent in mid-run is read after the calls that were running, and those stay.
    let awaited = earlier.iter().flat_map(|entry| entry.calls()).filter_map(|call| state.call(*call));
    let ends = awaited.filter(|call| !call.request.background).filter_map(|call| call.ended_seq);
    let from_seq = ends.fold(seq, u64::max);

    let is_message = |entry: &Entry| matches!(entry, Entry::Input(input) if input.source == Source::User);
    let answers = later.iter().skip_while(|entry| matches!(entry, Entry::Input(_)));
    let calls: Vec<CallId> = match later.first() {
        Some(Entry::Rewound(_)) if rewind.turn_only => Vec::new(),
        _ => {
            let taken_back = answers.take_while(|entry| !(rewind.turn_only && is_message(entry)));
            taken_back.flat_map(|entry| entry.calls()).copied().collect()
        }
    };
    let selection = match later.first() {
        _ if !rewind.files => Selection::default(),
        Some(Entry::Rewound(_)) if rewind.turn_only => Selection::of_record(state, seq),
        _ if rewind.turn_only => Selection::of_turn(state, calls.iter().copied()),
        _ => {
            let mut calls = with_descendants(state, state.main.steps.iter().copied());
            calls.retain(|call| state.call(*call).is_some_and(|call| call.ended_seq > Some(from_seq)));
            Selection::new(state, &calls, |entry| entry.seq >= from_seq && !entry.is_outside())
        }
    };
    Ok(TakenBack { from_seq, calls, selection })
}

/// Records a rewind, and tells the main agent wherever the files and its conversation now disagree.
fn record(commit: &mut Commit<'_>, rewind: &Rewind, from_seq: u64, set: ChangeSet, takes_back: Vec<u64>) {
    let Rewind { before_seq, conversation, turn_only, .. } = *rewind;
    let taken_back = FileList::of(&set.changes);
    add_outside_changes(commit, &set.changes);
    let files = rewind.files.then_some(set);
    let settings = new_mode(commit, rewind).map(|mode| Settings { mode, ..commit.settings.clone() });
    commit.add(MAIN, Event::Rewound(Rewound { before_seq, conversation, turn_only, files, takes_back }));
    if let Some(settings) = settings {
        commit.add(MAIN, Event::SettingsChanged(settings));
    }

    let news = if conversation {
        let is_later = |place: &usize| commit.history[*place].seq >= from_seq && !commit.history[*place].is_outside();
        let left = commit.net_changes((0..commit.history.len()).filter(is_later));
        FileList::of(&left).map(|files| News::FilesLeft { files })
    } else {
        taken_back.map(|files| News::FilesTakenBack { files })
    };
    if let Some(news) = news {
        commit.tell(MAIN, news);
    }
}
