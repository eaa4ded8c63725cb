//! A batch: its card in the chat, the question before a large one, and its table.

mod card;
mod question;
mod row;
mod tab;
mod table;
mod viewport;

pub use card::BatchCard;
pub use question::BatchQuestion;
pub use tab::BatchTab;
