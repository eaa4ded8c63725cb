//! Where a sub-agent works, if that is not on the server's machine.

use crate::Text;

wire! {
    /// See [`Event::Placed`](super::Event::Placed).
    pub struct Placement {
        /// The machine's name in the config.
        pub machine: Text,
        /// What it waits for. Absent once it can work there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub wait: Option<Wait>,
        /// The machine's own words for the wait, or else the host, or the node and the pod.
        pub detail: Text,
    }

    /// Why a sub-agent cannot work on its machine yet.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Wait {
        /// Its worker is starting.
        Start,
        /// No node has room for its pod.
        Room,
        /// A quota allows no further pod.
        Quota,
        /// Its pod's image cannot be pulled.
        Image,
        /// Its worker is being given the files.
        Files,
    }
}

impl std::fmt::Display for Wait {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Start => "Starting",
            Self::Room => "Waiting for room",
            Self::Quota => "Waiting for a quota",
            Self::Image => "The image cannot be pulled",
            Self::Files => "Sending files",
        })
    }
}
