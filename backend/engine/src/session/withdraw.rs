//! Taking back a message before the main agent reads it.

use super::Session;
use crate::error::{Error, Result};
use braid_shared::event::MessageWithdrawn;
use braid_shared::state::{Entry, Input, Source};
use braid_shared::{Event, MAIN, Record, State};
use std::sync::Arc;

impl Session {
    /// Takes a queued message out of the main agent's inbox. Either the agent never sees it, or this fails.
    pub async fn withdraw(&self, message_seq: u64) -> Result<()> {
        self.command(move |session| async move {
            let seqs = session.log().feed.records(|records| with_its_notices(records, message_seq))?;
            session.log().commit(|commit| {
                check_unread(commit, message_seq)?;
                commit.add(MAIN, Event::MessageWithdrawn(MessageWithdrawn { seqs }));
                Ok(())
            })
        })
        .await
    }
}

/// The message's record, and those of the notices in its commit: what hooks said of it, and what it mentions.
fn with_its_notices(records: &[Arc<Record>], message_seq: u64) -> Result<Vec<u64>> {
    let rest = &records[records.partition_point(|record| record.seq < message_seq)..];
    let is_the_message =
        |it: &Arc<Record>| it.seq == message_seq && it.agent == MAIN && matches!(it.event, Event::UserMessage(_));
    if !rest.first().is_some_and(is_the_message) {
        return Err(Error::NotFound(format!("Record {message_seq} is not a message to the main agent.")));
    }
    let notices = rest.windows(2).take_while(|pair| pair[0].more && matches!(pair[1].event, Event::Notice(_)));
    Ok([message_seq].into_iter().chain(notices.map(|pair| pair[1].seq)).collect())
}

fn check_unread(state: &State, message_seq: u64) -> Result<()> {
    let main = &state.main;
    let queued: Vec<&Input> = main.inbox.iter().filter(|input| input.source == Source::User).collect();
    // Without the message, such an agent would call its model with nothing to answer, or take up work that was stopped.
    let runs_for_it_alone = main.is_live()
        && queued.len() == 1
        && (main.answer().is_some()
            || matches!(main.entries.last(), None | Some(Entry::Halted(..) | Entry::Rewound(_))));
    let problem = match queued.iter().any(|input| input.seq == message_seq) {
        true if runs_for_it_alone => "The agent is about to read this message. Stop it first.",
        true => return Ok(()),
        false if main.entries.iter().any(|entry| entry.is_rewind_point(message_seq)) => {
            "The agent has read this message already. Rewind to take it back."
        }
        false => "This message has been withdrawn already.",
    };
    Err(Error::Conflict(problem.into()))
}
