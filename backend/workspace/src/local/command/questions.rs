//! One command's questions, and what its agent is to be told of how they went.

use crate::{Asker, Note, Question};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

/// A command that tries host after host must not bury the user in requests.
const MAX_QUESTIONS: usize = 1000;

pub(crate) struct Questions {
    ask: Asker,
    runtime: Handle,
    asked: Mutex<HashMap<Question, Arc<Asked>>>,
    notes: Mutex<Vec<Note>>,
    /// Fires when the command has ended. Every open question, and any later one, is then answered with no.
    pub ended: CancellationToken,
}

struct Asked {
    at: Instant,
    answer: OnceCell<bool>,
}

impl Questions {
    pub fn new(ask: Asker) -> Arc<Self> {
        let (asked, notes, ended) = Default::default();
        Arc::new(Self { ask, runtime: Handle::current(), asked, notes, ended })
    }

    /// Those who have the same question share one answer.
    pub async fn ask(&self, question: Question) -> bool {
        let asked = {
            let mut all = self.asked.lock();
            if all.len() >= MAX_QUESTIONS && !all.contains_key(&question) {
                return false;
            }
            let new = || Arc::new(Asked { at: Instant::now(), answer: OnceCell::new() });
            all.entry(question.clone()).or_insert_with(new).clone()
        };
        let answer = asked.answer.get_or_init(|| (self.ask)(question));
        self.ended.run_until_cancelled(answer).await.is_some_and(|answer| *answer)
    }

    /// The same, on a thread that is not the runtime's.
    pub fn ask_blocking(&self, question: Question) -> bool {
        self.runtime.block_on(self.ask(question))
    }

    /// When the oldest of the open questions that `counts` was asked.
    pub fn waiting_since(&self, counts: impl Fn(&Question) -> bool) -> Option<Instant> {
        let all = self.asked.lock();
        let open = all.iter().filter(|(question, asked)| !asked.answer.initialized() && counts(question));
        open.map(|(_, asked)| asked.at).min()
    }

    pub fn note(&self, note: Note) {
        let mut notes = self.notes.lock();
        if notes.len() < MAX_QUESTIONS && !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn take_notes(&self) -> Vec<Note> {
        std::mem::take(&mut self.notes.lock())
    }
}
