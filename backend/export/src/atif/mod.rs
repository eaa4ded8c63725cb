//! ATIF v1.8, in both directions.

mod export;
mod format;
mod import;
mod lifecycle;
mod pairing;
mod size;

pub use export::write_atif;
pub use import::{Error, MAX_IMPORT_BYTES, import_atif};
