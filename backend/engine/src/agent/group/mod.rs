//! What a group does in place of a model's loop: it starts members, and waits for them.

pub mod attempts;
pub mod batch;

use super::Exit;
use crate::config::AgentConfig;
use crate::handle::Handle;
use braid_shared::event::GroupKind;
use braid_shared::group::Group;
use braid_shared::{Reason, State};

/// Does what the group can do now.
pub async fn work(handle: &Handle, config: &AgentConfig, kind: GroupKind) -> Result<(), Exit> {
    match kind {
        GroupKind::Batch => batch::work(handle, config).await,

        GroupKind::Attempts => attempts::work(handle, config).await,
    }
}

/// Whether the group can do nothing until a member has ended.
pub fn is_waiting(state: &State, group: &Group) -> bool {
    match group.kind {
        GroupKind::Batch => batch::is_held_up(state, group),
        GroupKind::Attempts => !group.live.is_empty(),
    }
}
