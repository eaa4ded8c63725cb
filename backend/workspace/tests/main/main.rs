//! Tests of the workspace, through its public API, on real folders and real processes.

mod commands;
mod editing;
mod env_files;
mod file_diff;
mod fixture;
mod git;
mod git_cut_short;
mod home;
mod network;
mod property;
mod reading;
mod remote;
mod sandbox;
mod scan;
mod store;
mod undo;
mod watching;
mod worktree_copies;
mod worktrees;
