//! The network that the commands of one folder share: a loopback, with Braid's proxy as its only way out.

use super::namespaces::Namespace;
use super::proxy::{self, Routes, Sender};
use crate::local::command::{ProcessTree, Questions};
use parking_lot::Mutex;
use rustix::net::AddressFamily;
use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinSet, spawn_blocking};

const BACKLOG: u32 = 1024;

pub(super) struct Network {
    user: Namespace,
    pub namespace: Namespace,
    pub proxy: SocketAddr,
    members: Mutex<Vec<Weak<Member>>>,
    /// The ports of the machine's loopback that have a stand-in on this one.
    forwarded: Mutex<HashSet<u16>>,
    listeners: Mutex<JoinSet<()>>,
}

/// A command that is running on the network.
pub(super) struct Member {
    pub questions: Arc<Questions>,
    pub routes: Routes,
    pub processes: ProcessTree,
}

impl Network {
    /// It blocks, on a thread of the runtime.
    pub fn new(user: &Namespace) -> io::Result<Arc<Self>> {
        let namespace = user.new_network()?;
        let listener = listen(user, &namespace, 0)?;
        let network = Arc::new(Self {
            user: user.clone(),
            namespace,
            proxy: listener.local_addr()?,
            members: Mutex::default(),
            forwarded: Mutex::default(),
            listeners: Mutex::default(),
        });
        network.listeners.lock().spawn(accept(Arc::downgrade(&network), listener, None));
        Ok(network)
    }

    /// Serves a command's connections for as long as `member` lives. It blocks, on a thread of the runtime.
    ///
    /// Programs bypass a proxy for loopback, so each mirror on the machine's own gets that port here.
    pub fn join(self: &Arc<Self>, member: &Arc<Member>) {
        for (host, port) in member.routes.local_mirrors() {
            if self.forwarded.lock().insert(port)
                && let Ok(listener) = listen(&self.user, &self.namespace, port)
            {
                self.listeners.lock().spawn(accept(Arc::downgrade(self), listener, Some((host.into(), port))));
            }
        }
        let mut members = self.members.lock();
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(member));
    }

    /// Connects to a port on this network's loopback.
    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let connect = async |address: IpAddr, family| {
            let (user, namespace) = (self.user.clone(), self.namespace.clone());
            let socket = spawn_blocking(move || user.socket(&namespace, family)).await??;
            TcpSocket::from_std_stream(socket.into()).connect((address, port).into()).await
        };
        match connect(Ipv4Addr::LOCALHOST.into(), AddressFamily::INET).await {
            Ok(stream) => Ok(stream),
            Err(error) => connect(Ipv6Addr::LOCALHOST.into(), AddressFamily::INET6).await.or(Err(error)),
        }
    }

    /// The command that has connected from this address.
    async fn member_at(&self, address: SocketAddr) -> Option<Arc<Member>> {
        let mut members: Vec<Arc<Member>> = self.members.lock().iter().filter_map(Weak::upgrade).collect();
        members.retain(|member| !member.questions.ended.is_cancelled());
        if members.len() < 2 {
            return members.pop();
        }
        let find = move || {
            let socket = members.iter().find_map(|member| member.processes.socket_at(address))?;
            members.into_iter().find(|member| member.processes.sockets().contains(&socket))
        };
        spawn_blocking(find).await.ok()?
    }
}

fn listen(user: &Namespace, network: &Namespace, port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::from_std_stream(user.socket(network, AddressFamily::INET)?.into());
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    socket.listen(BACKLOG)
}

/// Serves the proxy, or the stand-in for one `mirror`.
async fn accept(network: Weak<Network>, listener: TcpListener, mirror: Option<(String, u16)>) {
    loop {
        let Ok((client, address)) = listener.accept().await else {
            // Braid is out of descriptors, until a connection ends.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (Some(network), mirror) = (network.upgrade(), mirror.clone()) else { return };
        tokio::spawn(async move {
            let member = network.member_at(address).await?;
            let serve = async {
                client.set_nodelay(true)?;
                let sender = Sender { questions: &member.questions, routes: &member.routes };
                match mirror {
                    Some((host, port)) => proxy::forward(client, &host, port, sender).await,
                    None => proxy::serve(client, sender, Some(&network)).await,
                }
            };
            member.questions.ended.run_until_cancelled(serve).await
        });
    }
}
