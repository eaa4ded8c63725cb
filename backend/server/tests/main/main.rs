//! Tests of the real `braid` binary. Only the model is scripted.

mod cli;
mod config;
mod crashes;
mod fixture;
mod guards;
mod keys;
mod odd_files;
mod processes;
mod routes;
mod scratch;
mod server;
mod soak;
mod stream;
mod traces;
