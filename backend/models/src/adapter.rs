//! What differs from one protocol to the next.

use crate::{Instructions, Protocol, assembly::Assembly, failure::Failure, history::Entry, json::Json};
use crate::{chat, messages, responses, target::Target};

/// One protocol's way of writing requests and reading replies.
pub struct Adapter {
    /// The path below the provider's address.
    pub path: &'static str,
    /// The fields of a request that hold the conversation.
    pub request: for<'a> fn(&'a Instructions, &'a [Entry<'a>], &Target) -> Json<'a>,
    /// Adds the `data` of one server-sent event to a reply.
    pub read: fn(&str, &mut Assembly) -> Result<(), Failure>,
}

impl Protocol {
    pub(crate) fn adapter(self) -> Adapter {
        match self {
            Self::ChatCompletions => Adapter { path: "chat/completions", request: chat::request, read: chat::read },
            Self::Messages => Adapter { path: "messages", request: messages::request, read: messages::read },
            Self::Responses => Adapter { path: "responses", request: responses::request, read: responses::read },
        }
    }
}
