//! Finding out whether anything holds a container's connections back.

use std::time::Duration;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

/// Most network policies drop a packet without a word. Within a cluster, an answer takes a thousandth of this.
const PATIENCE: Duration = Duration::from_millis(500);

/// Whether a connection is made to any of [these](crate::remote::Container::probes). Nothing is sent on it.
pub(super) async fn reaches_any(addresses: Vec<(String, u16)>) -> bool {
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
async fn reaches((host, port): (String, u16)) -> bool {
    let host = host.strip_prefix('$').map_or(Ok(host.clone()), std::env::var);
    let Ok(host) = host else { return false };
    TcpStream::connect((host, port)).await.is_ok()
}
