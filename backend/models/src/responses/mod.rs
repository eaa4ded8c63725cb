//! OpenAI's Responses, used without stored state.

mod request;
mod stream;

pub use request::request;
pub use stream::read;
