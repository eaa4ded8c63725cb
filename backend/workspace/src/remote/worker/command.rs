//! A worker's side of one command: its output, its questions, and its way out through the server.

use super::{NO_TIMEOUT, Worker};
use crate::local::proxy_variables;
use crate::remote::protocol::{Ended, Fault, Order, Progress, Spawning};
use crate::remote::wire::{Channel, Stream, receive, send};
use crate::{Asker, Command, Environment, Error, Finished, OnPorts, Question};
use braid_shared::CallId;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::io::{AsyncRead, copy_bidirectional};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// How many pieces of output may wait for a slow connection.
const MAX_WAITING: usize = 256;
const SKIPPED: &str = "\n[Some output is missing here, since it came faster than it could be sent.]\n";

/// A channel has room for only so many streams, and ends if more are opened.
const MAX_TUNNELS: usize = 64;

type OpenQuestions = Arc<Mutex<HashMap<Question, oneshot::Sender<bool>>>>;

impl Worker {
    pub(super) async fn run(self: Arc<Self>, stream: Stream, spawning: Spawning) {
        let (from_server, mut to_server) = tokio::io::split(stream);
        let (progress, mut queue) = mpsc::channel(MAX_WAITING);
        let (stop, questions) = (self.channel.closed.child_token(), OpenQuestions::default());
        let mut helpers = JoinSet::new();
        helpers.spawn(obey(from_server, questions.clone(), stop.clone()));
        let work = async {
            let command = command(&spawning, &progress, questions);
            let was_watched = self.local.can_watch(&command);
            let finished = self.run_until(&stop, &spawning, command, &mut helpers).await.map_err(Fault::from);
            let has_changes = !self.changes.lock().is_empty();
            progress.send(Progress::Ended(Ended { finished, has_changes, was_watched })).await.ok();
        };
        let tell = async move {
            while let Some(next) = queue.recv().await {
                if send(&mut to_server, &next).await.is_err() || matches!(next, Progress::Ended(_)) {
                    break;
                }
            }
        };
        tokio::join!(work, tell);
    }

    async fn run_until(
        &self,
        stop: &CancellationToken,
        spawning: &Spawning,
        command: Command,
        helpers: &mut JoinSet<()>,
    ) -> Result<Finished, Error> {
        let mut local = self.local.clone();
        if spawning.through_server {
            let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Error::Spawn)?;
            local = local.with_variables(proxy_variables(proxy.local_addr().map_err(Error::Spawn)?, false));
            helpers.spawn(tunnel(proxy, self.channel.clone(), spawning.call));
        }
        let mut process = local.spawn(spawning.call, command, Default::default()).await?;
        if let Some(finished) = stop.run_until_cancelled(process.wait()).await {
            return finished;
        }
        process.kill();
        process.wait().await
    }
}

fn command(spawning: &Spawning, progress: &mpsc::Sender<Progress>, questions: OpenQuestions) -> Command {
    let (output, has_skipped) = (progress.clone(), AtomicBool::new(false));
    let live = Arc::new(move |text: &str| {
        let gap = if has_skipped.load(Ordering::Relaxed) { SKIPPED } else { "" };
        // Output leaves room for news of ports.
        let is_sent = output.capacity() > 8 && output.try_send(Progress::Output([gap, text].concat())).is_ok();
        has_skipped.store(!is_sent, Ordering::Relaxed);
    });
    let asks = progress.clone();
    let ask: Asker = Arc::new(move |question| {
        let (asks, (answerer, answer)) = (asks.clone(), oneshot::channel());
        questions.lock().insert(question.clone(), answerer);
        Box::pin(async move { asks.send(Progress::Asks(question)).await.is_ok() && answer.await.unwrap_or(false) })
    });
    let ports = progress.clone();
    let on_ports: OnPorts = Arc::new(move |now| drop(ports.try_send(Progress::Ports(now))));
    let plain = Command::new(&*spawning.script, spawning.sandbox, NO_TIMEOUT, spawning.max_bytes);
    Command { live, ask, background: spawning.in_background.then_some(on_ports), ..plain }
}

/// Passes on the server's answers, and stops the command when told to or when the stream ends.
async fn obey(mut orders: impl AsyncRead + Unpin, questions: OpenQuestions, stop: CancellationToken) {
    while let Ok(Order::Answer(question, is_allowed)) = receive(&mut orders).await {
        questions.lock().remove(&question).map(|answerer| answerer.send(is_allowed));
    }
    stop.cancel();
}

/// Leads each connection to the server's proxy.
async fn tunnel(listener: TcpListener, channel: Channel, call: CallId) {
    let mut tunnels = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        if tunnels.len() >= MAX_TUNNELS {
            tunnels.join_next().await;
        }
        let channel = channel.clone();
        tunnels.spawn(async move {
            client.set_nodelay(true)?;
            copy_bidirectional(&mut client, &mut channel.open(&call).await?).await
        });
    }
}
