//! Streaming clients for the model providers that Braid speaks to.
#![warn(missing_docs)]

mod config;
mod error;
mod model;
mod presets;

pub use config::{ModelConfig, Patience, Prices, Protocol};
pub use error::ModelError;
pub use model::{
    AnsweredCall, Image, Instructions, Message, Model, OnProgress, Progress, Reply, ReplyCall, Request, ToolSpec, Turn,
};
pub use presets::{Preset, preset, presets};
