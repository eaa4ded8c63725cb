//! The clients against the strict scripted model, in every protocol.

mod failures;
mod harness;
mod live;
mod requests;
mod streams;
mod vendors;
