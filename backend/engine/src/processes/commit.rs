//! The one git commit that the user may have running in a session.

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(Default)]
pub struct CommitSlot(Mutex<Option<Tokens>>);

#[derive(Clone)]
struct Tokens {
    cancel: CancellationToken,
    ended: CancellationToken,
}

/// The commit counts as running until this is dropped.
pub struct RunningCommit {
    pub cancel: CancellationToken,
    _ended: DropGuard,
}

impl CommitSlot {
    /// Takes the slot for a commit that `halt` cancels too, unless another is running.
    pub fn begin(&self, halt: &CancellationToken) -> Option<RunningCommit> {
        let mut slot = self.0.lock();
        if slot.as_ref().is_some_and(|running| !running.ended.is_cancelled()) {
            return None;
        }
        let Tokens { cancel, ended } =
            slot.insert(Tokens { cancel: halt.child_token(), ended: CancellationToken::new() }).clone();
        Some(RunningCommit { cancel, _ended: ended.drop_guard() })
    }

    pub fn is_running(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|running| !running.ended.is_cancelled())
    }

    /// Kills the commit, if one is running, and waits until it has been taken back.
    pub async fn stop(&self) {
        let Some(Tokens { cancel, ended }) = self.0.lock().clone() else { return };
        cancel.cancel();
        ended.cancelled().await;
    }
}
