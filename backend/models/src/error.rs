//! Why a model gave no reply.

use braid_shared::api::ProviderFault;

/// Why a model gave no reply. Each message says what to change, and none holds a key.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// The request does not fit the model's context window.
    #[error("The conversation does not fit the model's context window: {message}")]
    Overflow {
        /// The window's size in tokens, if the server named it.
        window: Option<u64>,
        /// The server's words.
        message: String,
    },
    /// The model's settings cannot work, so nothing was sent.
    #[error("{0}")]
    Config(String),
    /// The provider will not answer this request, however often it is sent.
    #[error("{0}")]
    Rejected(String),
    /// The provider refuses this conversation and accepts a short one, so a summary of it may pass.
    #[error("{0}")]
    Conversation(String),
    /// The provider withheld the reply because the model called a tool wrongly. These are its words.
    #[error("The model called a tool wrongly: {0}")]
    MalformedCall(String),
    /// The provider takes no request for this model, because of the key, the credit, the name or the address.
    #[error("{1}")]
    NoAccess(ProviderFault, String),
    /// Every attempt failed, though a later one may succeed.
    #[error("{1}")]
    Unavailable(ProviderFault, String),
}
