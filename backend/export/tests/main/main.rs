//! Exports of a recorded session, and imports of what other agents write.

mod atif;
mod import;
mod markdown;
mod session;
