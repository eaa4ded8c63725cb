//! Previews: one made for each tool, and one for each kind of file.

pub mod blame;
pub mod changed;
mod command;
pub mod file;
pub mod gaps;
pub mod listing;
pub mod prose;
pub mod tool;
pub mod writing;
