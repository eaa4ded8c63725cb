//! A machine whose workers run in the test's own process, behind a pipe that counts, breaks or alters what they say.

use crate::fixture::*;
use async_trait::async_trait;
use braid_shared::CallId;
use braid_workspace::remote::{Container, Lease, Machine, OnWait, Remote, Started, serve};
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, duplex, split};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub const TASK: CallId = CallId(7);

#[derive(Default)]
pub struct InProcess {
    pub folder: PathBuf,
    /// Whether a policy closes its network, and what it can reach if that fails. Absent for one that has a sandbox.
    pub container: Option<(bool, Vec<(String, u16)>)>,
    /// All that its workers have been sent.
    pub heard: Arc<Mutex<Vec<u8>>>,
    /// Texts of equal length, of which the second takes the place of the first in what its workers say.
    pub lies: Arc<Mutex<Vec<(String, String)>>>,
    cut: Mutex<CancellationToken>,
}

struct Worker(JoinHandle<std::io::Result<()>>);

#[async_trait]
impl Lease for Worker {
    async fn end(self: Box<Self>) {
        self.0.await.unwrap().unwrap();
    }
}

async fn relay(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, mut pass: impl FnMut(&mut [u8])) {
    let mut bytes = Vec::with_capacity(1 << 20);
    while from.read_buf(&mut bytes).await.is_ok_and(|length| length > 0) {
        pass(&mut bytes);
        if to.write_all(&bytes).await.is_err() {
            break;
        }
        bytes.clear();
    }
    to.shutdown().await.ok();
}

#[async_trait]
impl Machine for InProcess {
    fn name(&self) -> &str {
        "test"
    }

    async fn start(&self, _: &str, _: OnWait<'_>) -> Result<Started, String> {
        let ((server, near), (far, worker)) = (duplex(1 << 20), duplex(1 << 20));
        let ((from_server, to_server), (from_worker, to_worker)) = (split(near), split(far));
        let (heard, lies, cut) = (self.heard.clone(), self.lies.clone(), CancellationToken::new());
        let lie = move |bytes: &mut [u8]| {
            for (truth, lie) in lies.lock().iter() {
                for start in memchr::memmem::find_iter(bytes, truth).collect::<Vec<_>>() {
                    bytes[start..start + truth.len()].copy_from_slice(lie.as_bytes());
                }
            }
        };
        let listen = move |bytes: &mut [u8]| heard.lock().extend_from_slice(bytes);
        let both = async { tokio::join!(relay(from_server, to_worker, listen), relay(from_worker, to_server, lie)) };
        tokio::spawn(cut.clone().run_until_cancelled_owned(both));
        *self.cut.lock() = cut;
        let container = self.container.clone().map(|(has_policy, probes)| Container { has_policy, probes });
        let folder = self.folder.join(if container.is_some() { fastrand::u64(..).to_string() } else { "".into() });
        let lease = Box::new(Worker(tokio::spawn(serve(worker, folder))));
        Ok(Started { stream: Box::new(server), place: "here".into(), container, lease })
    }
}

impl InProcess {
    pub fn break_connection(&self) {
        self.cut.lock().cancel();
    }

    pub fn times_heard(&self, text: &str) -> usize {
        memchr::memmem::find_iter(&self.heard.lock(), text).count()
    }

    pub fn lie(&self, truth: &str, lie: &str) {
        assert_eq!(truth.len(), lie.len());
        self.lies.lock().push((truth.into(), lie.into()));
    }
}

/// A sub-agent on a [`InProcess`]. Its fixture's paths are those of the worktree, and its calls go to the worker.
pub struct Away {
    pub f: Fixture,
    pub home: Fixture,
    pub remote: Remote,
    pub machine: Arc<InProcess>,
    _folder: Arc<tempfile::TempDir>,
}

impl Away {
    /// In a container whose network is closed.
    pub async fn contained(user: &Fixture) -> Self {
        Self::start(user, Some((true, Vec::new()))).await
    }

    pub async fn start(user: &Fixture, container: Option<(bool, Vec<(String, u16)>)>) -> Self {
        let folder = Arc::new(visible_folder());
        let machine = Arc::new(InProcess { folder: folder.path().into(), container, ..InProcess::default() });
        Self::on(user, TASK, machine, folder).await
    }

    /// Another sub-agent on the same machine.
    pub async fn sibling(&self, user: &Fixture) -> Self {
        Self::on(user, CallId(8), self.machine.clone(), self._folder.clone()).await
    }

    async fn on(user: &Fixture, task: CallId, machine: Arc<InProcess>, folder: Arc<tempfile::TempDir>) -> Self {
        let (home, log) = (user.isolate(task).await, user.log.clone());
        let on_change = Arc::new(move |files| log.lock().push(files));
        let remote = Remote::new(home.workspace.clone(), machine.clone(), on_change).unwrap();
        let away = Self { f: home.through(&remote), home, remote, machine, _folder: folder };
        assert!(away.connect().await);
        away
    }

    /// Whether that took a new worker.
    pub async fn connect(&self) -> bool {
        self.remote.connect(&|_, _| ()).await.unwrap().is_some()
    }
}
