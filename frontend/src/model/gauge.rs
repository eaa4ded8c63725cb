//! How full the main agent's context is, as far as its last reply tells.

use super::format;
use crate::t;
use braid_shared::State;
use braid_shared::state::{Entry, latest_in_force};

/// What the last reply says of the context.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Fullness {
    tokens: u64,
    window: Option<u64>,
    is_estimate: bool,
}

impl Fullness {
    /// Nothing is known before the first reply, nor between a compaction and the next reply.
    pub fn of(state: &State) -> Option<Self> {
        let reply = latest_in_force(&state.main.entries).find_map(|(_, entry)| match entry {
            Entry::Reply(reply) if reply.message.usage.tokens() > 0 => Some(Some(reply)),
            Entry::Compacted(_) => Some(None),
            _ => None,
        })??;
        // The next request goes to the chosen model, whose window may differ from that of the one that replied.
        let is_same_model = state.settings.model.is_empty() || state.settings.model == reply.model;
        let window = reply.message.context_window.filter(|_| is_same_model);
        Some(Self { tokens: reply.message.usage.tokens(), window, is_estimate: reply.message.usage_estimated })
    }

    /// The share of the window, if that is known.
    pub fn percent(self) -> Option<u64> {
        Some(self.tokens.saturating_mul(100).checked_div(self.window?)?.min(100))
    }

    /// Such as "31%", or without a known window "48.2k tokens".
    pub fn label(self) -> String {
        let figure = self.percent().map_or_else(|| format::tokens(self.tokens), |percent| format!("{percent}%"));
        if self.is_estimate { format!("≈{figure}") } else { figure }
    }

    /// The same in a sentence.
    pub fn describe(self) -> String {
        let used = format::mark_estimate(format::tokens(self.tokens), self.is_estimate);
        match self.percent().zip(self.window.map(format::tokens)) {
            Some((percent, window)) => {
                t!("At the last reply the context was {percent}% full: {used} of {window}.", percent, used, window)
            }
            None => t!("At the last reply the context held {used}. The model's window is not known.", used),
        }
    }
}

#[test]
fn the_gauge_says_only_what_is_known() {
    use braid_shared::event::{AssistantMessage, Compacted};
    use braid_shared::{Event, MAIN, Record, Settings, Usage};

    let reply = |input, context_window| {
        let usage = Usage { input, ..Usage::default() };
        Event::AssistantMessage(AssistantMessage { usage, context_window, ..AssistantMessage::default() })
    };
    let events = [
        Event::RunStarted,
        reply(310, None),
        reply(310, Some(1000)),
        reply(0, None),
        Event::SettingsChanged(Settings { model: "another/model".into(), ..Settings::default() }),
        Event::Compacted(Compacted { summary: "".into(), kept_from: 0, usage: Usage::default() }),
    ];
    let mut state = State::default();
    let labels = events.map(|event| {
        state.apply(&Record { seq: state.seq + 1, at: 0, agent: MAIN, more: false, event });
        Fullness::of(&state).map(Fullness::label).unwrap_or_default()
    });
    assert_eq!(labels, ["", "310 tokens", "31%", "31%", "310 tokens", ""]);
}
