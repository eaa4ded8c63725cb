//! Finding out whether anything holds a container's connections back.

use std::io::ErrorKind;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// Most network policies drop a packet without a word. Within a cluster, an answer takes a thousandth of this.
const PATIENCE: Duration = Duration::from_millis(500);

/// Whether a connection is made to any of `addresses`, to the cluster's API or to its name server. Nothing is sent.
pub(super) async fn reaches_any(mut addresses: Vec<String>) -> bool {
    let with_port = |host: &str, port: &str| match host.contains(':') {
        true => format!("[{host}]:{port}"),
        false => format!("{host}:{port}"),
    };
    let api = std::env::var("KUBERNETES_SERVICE_HOST").and_then(|host| {
        std::env::var("KUBERNETES_SERVICE_PORT").map(|port| with_port(&host, &port))
    });
    let resolver = tokio::fs::read_to_string("/etc/resolv.conf").await.unwrap_or_default();
    let name_servers = resolver.lines().filter_map(|line| line.strip_prefix("nameserver"));
    addresses.extend(api.into_iter().chain(name_servers.map(|host| with_port(host.trim(), "53"))));

    let mut tries: JoinSet<bool> = addresses.into_iter().map(reaches).collect();
    let any = async {
        while let Some(tried) = tries.join_next().await {
            // A try that went wrong is no proof of a wall.
            if tried.unwrap_or(true) {
                return true;
            }
        }
        false
    };
    tokio::time::timeout(PATIENCE, any).await.unwrap_or(false)
}

/// A refusal does not count, since some policies answer with one.
async fn reaches(address: String) -> bool {
    match TcpStream::connect(address).await {
        Ok(stream) => stream.peer_addr().is_ok_and(|peer| !peer.ip().is_loopback()),
        Err(error) => error.kind() == ErrorKind::ConnectionReset,
    }
}
