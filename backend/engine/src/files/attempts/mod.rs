//! The files of attempts: what their copies start with, what they leave, and keeping one.
//!
//! A group has a worktree in which nobody works. Its members copy that one, so all start from the same files. An ended
//! attempt has no worktree: its work is in the store, and reaches the workspace only when it is kept.

mod blame;
mod copy;
mod keep;
mod rivals;
mod sets;

pub use blame::in_order_of_arrival;
pub use copy::has_left_its_copy;
pub use keep::{Keeper, Kept};
pub use rivals::{REPEATS, original};
