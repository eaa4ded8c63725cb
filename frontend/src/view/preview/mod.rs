//! Previews: one made for each tool, and one for each kind of file.

pub mod blame;
pub mod changed;
mod command;
mod document;
mod excerpt;
pub mod file;
pub mod gaps;
pub mod linked;
pub mod listing;
pub mod moment;
pub mod prose;
pub mod tool;
mod web_page;
pub mod whole_call;
pub mod writing;
