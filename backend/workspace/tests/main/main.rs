//! Tests of the workspace, through its public API, on real folders and real processes.

mod commands;
mod editing;
mod fixture;
mod history;
mod property;
mod reading;
mod sandbox;
mod store;
mod undo;
mod worktrees;
