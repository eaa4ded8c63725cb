//! The engine through its public API, with real tools and files and a scripted model.

mod approvals;
mod briefing;
mod catalog;
mod consultation;
mod context;
mod delegation;
mod experimental;
mod fallback;
mod files;
mod fixture;
mod formats;
mod grants;
mod hooks;
mod images;
mod layers;
mod pauses;
mod processes;
mod recovery;
mod retry;
mod rewind;
mod shuffle;
mod steering;
mod storage;
mod stream;
mod undo;
mod worktrees;
