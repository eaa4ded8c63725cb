//! The warning that an experimental option is in use.

use parking_lot::Mutex;
use std::fmt;

static EMITTED: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());
static HANDLER: Mutex<fn(ExperimentalWarning)> = Mutex::new(|warning| eprintln!("{warning}"));

/// Says that an experimental option is in use. It is written to stderr once for each option in a process.
///
/// `BRAID_EXPERIMENTAL_WARNINGS=0` or [`ExperimentalWarning::silence`] turns it off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ExperimentalWarning {
    /// The option.
    pub option: &'static str,
}

impl ExperimentalWarning {
    /// Emitted by [`JsonFileSessionJournal`](crate::experimental::JsonFileSessionJournal).
    pub const JOURNAL: Self = Self { option: "JsonFileSessionJournal" };
    /// Emitted when sub-agents may start sub-agents.
    pub const MAX_DEPTH: Self = Self { option: "max_depth" };

    /// Turns the warnings off for this process.
    pub fn silence() {
        Self::handle_with(|_| {});
    }

    /// Sends the warnings to `handler` instead of stderr.
    pub fn handle_with(handler: fn(Self)) {
        *HANDLER.lock() = handler;
    }

    pub(crate) fn emit(self) {
        let mut emitted = EMITTED.lock();
        if emitted.contains(&self.option) || std::env::var_os("BRAID_EXPERIMENTAL_WARNINGS").is_some_and(|v| v == "0") {
            return;
        }
        emitted.push(self.option);
        drop(emitted);
        let handler = *HANDLER.lock();
        handler(self);
    }
}

impl fmt::Display for ExperimentalWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = "Set BRAID_EXPERIMENTAL_WARNINGS=0 to silence this.";
        write!(f, "ExperimentalWarning: {} may change in a minor release. {advice}", self.option)
    }
}
