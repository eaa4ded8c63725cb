//! Anthropic's Messages.

mod request;
mod stream;

pub use request::request;
pub use stream::read;
