//! A running scripted model, as a Rust test holds it.

use crate::stage::{Shared, Stage};
use crate::{Script, Seen, routes};
use axum::serve::ListenerExt;
use std::{io, net::SocketAddr, time::Duration};
use tokio::{net::TcpSocket, runtime, sync::oneshot};

/// A wait that lasts this long has failed.
const PATIENCE: Duration = Duration::from_secs(30);
/// Enough for every agent of a large run to connect at once.
const BACKLOG: u32 = 4096;

/// A scripted model on a loopback port. It has a thread of its own, and stops when dropped.
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Shared,
    _stop: oneshot::Sender<()>,
}

impl ScriptedModel {
    /// Serves a script on a free port.
    pub fn start(script: Script) -> Self {
        Self::start_on(0, script).expect("a loopback port is free")
    }

    /// Serves a script on this port.
    pub fn start_on(port: u16, script: Script) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind(([127, 0, 0, 1], port).into())?;
        let (address, shared) = (socket.local_addr()?, Shared::new(Stage::new(script)));
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _entered = runtime.enter();
            socket.listen(BACKLOG)?.tap_io(|stream| _ = stream.set_nodelay(true))
        };
        runtime.spawn(axum::serve(listener, routes::router(shared.clone())).into_future());
        let (_stop, stopped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));
        Ok(Self { address, shared, _stop })
    }

    /// The base URL for all three protocols, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Changes the script, and keeps the requests, gates and counts of attempts.
    pub fn set_script(&self, script: Script) {
        self.shared.send_modify(|stage| stage.script = script);
    }

    /// Opens a gate for good, whether or not a reply waits there yet.
    pub fn release(&self, gate: &str) {
        self.shared.send_modify(|stage| _ = stage.released.insert(gate.into()));
    }

    /// Waits until a reply has come to this gate. Like every wait here, it panics after 30 seconds.
    pub async fn reached(&self, gate: &str) {
        self.reached_by(gate, 1).await;
    }

    /// Waits until `count` replies have come to this gate.
    pub async fn reached_by(&self, gate: &str, count: usize) {
        self.wait(&format!("gate {gate:?}"), |stage| stage.arrivals.get(gate) >= Some(&count)).await;
    }

    /// Waits for a request that `wanted` accepts, which may have come already, and returns the first.
    pub async fn request(&self, wanted: impl Fn(&Seen) -> bool) -> Seen {
        self.wait("a request", |stage| stage.requests.iter().any(&wanted)).await;
        self.shared.borrow().requests.iter().find(|seen| wanted(seen)).cloned().expect("it was just seen")
    }

    /// Every request so far, refused ones included.
    pub fn requests(&self) -> Vec<Seen> {
        self.shared.borrow().requests.clone()
    }

    /// The requests of the agents that matched this `when`, less those for summaries.
    pub fn requests_of(&self, when: &str) -> Vec<Seen> {
        let is_theirs = |seen: &&Seen| seen.agent.as_deref() == Some(when) && !seen.is_summary();
        self.shared.borrow().requests.iter().filter(is_theirs).cloned().collect()
    }

    /// Why requests were invalid or had no reply in the script. Overflows, keys and scripted failures do not count.
    pub fn violations(&self) -> Vec<String> {
        self.shared.borrow().violations.clone()
    }

    /// Panics if there are [`violations`](Self::violations).
    #[track_caller]
    pub fn assert_valid(&self) {
        assert_eq!(self.violations(), [""; 0], "the scripted model refused requests");
    }

    async fn wait(&self, what: &str, condition: impl FnMut(&Stage) -> bool) {
        let mut changes = self.shared.subscribe();
        let timed_out = tokio::time::timeout(PATIENCE, changes.wait_for(condition)).await.is_err();
        assert!(!timed_out, "waited in vain for {what}; violations: {:?}", self.violations());
    }
}
