//! Streaming clients for the model providers that Braid speaks to.
//!
//! [`connect`] turns a [`ModelConfig`] into a [`Model`]. Each protocol has a folder with one file that writes
//! requests and one that reads streams; retries, limits and error messages are common to all.
#![warn(missing_docs)]

mod adapter;
mod adjustments;
mod assembly;
mod catalog;
mod chat;
mod client;
mod config;
mod effort;
mod endpoint;
mod error;
mod failure;
mod fields;
mod history;
mod http;
mod json;
mod learned;
mod listing;
mod messages;
mod model;
mod presets;
mod replay;
mod responses;
mod scaling;
mod stagger;
mod surrogates;
mod target;
mod throttle;
mod trace;
pub mod trial;
mod usage;

pub use braid_shared::Effort;
pub use client::connect;
pub use config::{ModelConfig, Patience, Prices, Protocol};
pub use error::ModelError;
pub use listing::list_models;
pub use model::{
    AnsweredCall, Image, Instructions, Message, Model, OnProgress, Progress, Reply, ReplyCall, Request, ToolSpec, Turn,
};
pub use presets::{Preset, preset, presets};
