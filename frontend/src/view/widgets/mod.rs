//! Small components that many views share.

mod buttons;
mod guarded;
mod marks;
mod notices;
mod resize;

pub use buttons::{Button, Choice, DialogButton, Expander, FileChip, Folded, Menu, SymbolButton};
pub use guarded::GuardedActions;
pub use marks::{Brand, StatusIcon, Swatch, Tags, hue_class};
pub use notices::{Banner, Empty, FeedbackBanner, NoChanges, Tone};
pub use resize::ResizeHandle;
