//! OpenAI's Chat Completions, and the ways in which compatible servers depart from it.

mod request;
mod stream;

pub use request::request;
pub use stream::read;
