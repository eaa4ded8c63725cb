//! Compacting the main agent's context when the user asks.

use super::Session;
use crate::agent::compact_on_request;
use crate::error::{Error, Result};
use crate::handle::Handle;
use braid_shared::{MAIN, State};

impl Session {
    /// Has the model summarise the main agent's conversation, and goes on from that summary. `focus` may say what it
    /// is to keep above all.
    ///
    /// This is no run. Nothing changes if the caller gives up, or if the conversation goes on meanwhile.
    pub async fn compact(&self, focus: &str) -> Result<()> {
        self.writable()?;
        let is_at_work = |state: &State| state.main.is_live() || state.open_calls(&state.main).next().is_some();
        let Some(entries) = self.read(|state| (!is_at_work(state)).then_some(state.main.entries.len())) else {
            return Err(Error::Conflict("The main agent has unfinished work. Wait for it, or stop it first.".into()));
        };
        let has_gone_on = |state: &State| (is_at_work(state) || state.main.entries.len() != entries).then_some(());
        let handle = Handle::new(self.0.services.clone(), MAIN, self.log().halt.child_token(), || {});
        tokio::select! {
            biased;
            gone_on = self.log().until(has_gone_on) => {
                gone_on?;
                Err(Error::Conflict("The conversation went on meanwhile, so it was not compacted.".into()))
            }
            compacted = compact_on_request(&handle, self.id().as_str(), focus) => {
                compacted?;
                self.log().synced().await
            }
        }
    }
}
