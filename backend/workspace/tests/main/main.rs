//! Tests of the workspace, through its public API, on real folders and real processes.

mod commands;
mod editing;
mod fixture;
mod property;
mod reading;
mod sandbox;
mod scan;
mod store;
mod undo;
mod watching;
mod worktrees;
