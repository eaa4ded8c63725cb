//! Tests of the real `braid` binary. Only the model is scripted.

mod background;
mod cli;
mod config;
mod crashes;
mod day;
mod documents;
mod exports;
mod fixture;
mod grants;
mod guards;
mod keys;
mod knowledge;
mod models;
mod odd_files;
mod ports;
mod processes;
mod questions;
mod routes;
mod sandbox;
mod scratch;
mod search;
mod server;
mod sign_in;
mod soak;
mod stream;
mod traces;
