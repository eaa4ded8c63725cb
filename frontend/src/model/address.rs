//! Addresses of servers, as people type them.

use std::net::Ipv4Addr;

/// An address with the scheme that was left out of it. One that is relative to the page stays as it is.
///
/// A key or a token will be sent there, so only this machine and its own network get plain HTTP.
pub fn with_scheme(typed: &str) -> String {
    let authority = typed.split(['/', '#', '?']).next().unwrap_or_default().to_ascii_lowercase();
    let names_host = authority == "localhost" || (authority.contains([':', '.']) && !authority.starts_with('.'));
    if !names_host || authority.ends_with(':') {
        return typed.into();
    }
    let server = authority.rsplit('@').next().unwrap_or_default();
    let host = server.split(':').next().unwrap_or_default();
    let is_near = host == "localhost"
        || server.starts_with("[::1]")
        || host.parse::<Ipv4Addr>().is_ok_and(|address| address.is_loopback() || address.is_private());
    [if is_near { "http://" } else { "https://" }, typed].concat()
}

#[test]
fn only_a_near_host_gets_plain_http() {
    for near in ["localhost:7420", "LocalHost", "127.0.0.1:80/v1", "192.168.1.5:11434", "[::1]:7420"] {
        assert_eq!(with_scheme(near), format!("http://{near}"));
    }
    for far in ["api.example.com/v1", "localhost.example.com", "203.0.113.9:80", "localhost:x@example.com"] {
        assert_eq!(with_scheme(far), format!("https://{far}"));
    }
    for whole in ["", ".", "../api", "/braid", "braid", "http://example.com", "ftp://example.com"] {
        assert_eq!(with_scheme(whole), whole);
    }
}
