//! The apps that agents have started, and whether the page can show one inside itself.

use super::format;
use crate::t;
use braid_shared::{CallId, Millis};

/// A port that a background process listens on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct App {
    /// The call that started the process.
    pub process: CallId,
    /// The port, as the process knows it.
    pub port: u16,
}

/// How the page can offer an app.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Showing {
    /// In a frame, or in a new tab.
    Framed,
    /// Only in a new tab. A browser gives a frame of another site no cookie, and an HTTPS page no frame over HTTP.
    OwnTab,
    /// Not at all. Braid never gives such an address, and the page's origin must stay out of an app's reach.
    Refused,
}

impl Showing {
    /// For an app's address, in the page at an origin such as `http://localhost:7878`.
    pub fn of(address: &str, page_origin: &str) -> Self {
        let Some((host, port)) = host_and_port(address) else { return Self::Refused };
        match host_and_port(page_origin) {
            Some(page) if page == (host, port) => Self::Refused,
            Some((page_host, _)) if page_host == host => Self::Framed,
            _ => Self::OwnTab,
        }
    }
}

/// Those of a plain HTTP address.
fn host_and_port(address: &str) -> Option<(&str, u16)> {
    let authority = address.strip_prefix("http://")?.split('/').next()?;
    match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => Some((host, port.parse().ok()?)),
        None => Some((authority, 80)),
    }
}

/// A process's ports, the sub-agent that started it and its age, as in "port 3000 · 2 min".
pub fn process_facts(ports: &[u16], sub_agent: Option<String>, age: Millis) -> String {
    let mut parts: Vec<String> = ports.iter().map(|port| t!("port {port}", port)).chain(sub_agent).collect();
    parts.push(match age / 1000 {
        seconds @ 0..60 => t!("{seconds} s", seconds = seconds.max(1)),
        seconds @ 60..3600 => t!("{minutes} min", minutes = seconds / 60),
        _ => format::duration(age),
    });
    format::join(&parts)
}
