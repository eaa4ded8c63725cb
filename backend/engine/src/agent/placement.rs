//! Keeping a sub-agent's worker on another machine ready, and saying where that is.

use super::{Exit, Worker, unless_stopped};
use braid_shared::event::{Placement, Wait};
use braid_shared::{Event, News, Reason, text};

const MAX_DETAIL_BYTES: usize = 500;

impl Worker<'_> {
    /// Starts its worker, or another if that was lost. One that cannot start pauses the agent, whose work is kept.
    pub(super) async fn reach_machine(&self) -> Result<(), Exit> {
        let Some(remote) = &self.remote else { return Ok(()) };
        let (handle, machine) = (self.handle, remote.machine());
        let record = |wait: Option<Wait>, detail: &str| {
            let detail = handle.redact(text::head(detail, MAX_DETAIL_BYTES));
            let placement = Placement { machine: machine.into(), wait, detail };
            // A cluster's words change with every count in them, and one record for each kind of wait is enough.
            let is_known = |known: &Placement| wait.is_some() && (&*known.machine, known.wait) == (machine, wait);
            if !handle.read(|_, agent| agent.placement.as_deref().is_some_and(is_known)) {
                handle.record(Event::Placed(placement.into()));
            }
        };
        let connected = unless_stopped(handle, remote.connect(&|wait, detail| record(Some(wait), detail))).await?;
        let failed = |error| Reason::other(handle.redact(&format!("The machine {machine} cannot be used. {error}")));
        if let Some(place) = connected.map_err(|error| Exit::Paused(failed(error)))? {
            record(None, &place);
            // The model would reply to the notice, and that reply would take the place of its report.
            if handle.read(|_, agent| !agent.steps.is_empty()) && !self.has_answered() {
                handle.tell(News::WorkerReplaced);
            }
        }
        Ok(())
    }
}
