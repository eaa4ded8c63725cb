//! What `web_fetch` and MCP both need from an HTTP client.

use std::error::Error;

/// Chooses the TLS implementation, unless the program has chosen one.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far quicker to build than aws-lc")]
pub fn prepare_tls() {
    rustls::crypto::ring::default_provider().install_default().ok();
}

/// The innermost cause, since the outer ones say only that a request failed.
pub(crate) fn explain(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
