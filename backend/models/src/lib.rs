//! Streaming clients for the model providers that Braid speaks to.
