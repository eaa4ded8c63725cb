//! What Braid needs of another machine: a worker started there, and a byte stream to it.

use crate::Connection;
use async_trait::async_trait;
use braid_shared::event::Wait;

/// Is told why a worker has not started yet, with the machine's own words for it.
pub type OnWait<'a> = &'a (dyn Fn(Wait, &str) + Send + Sync);

/// A place where sub-agents can work, such as a cluster. Errors are sentences for the user.
#[async_trait]
pub trait Machine: Send + Sync {
    /// What the config calls it.
    fn name(&self) -> &str;

    /// Starts `braid worker`, after removing whatever an earlier start for the same `owner` has left. That is a name of
    /// letters and digits. Dropping the future leaves nothing behind.
    async fn start(&self, owner: &str, on_wait: OnWait<'_>) -> Result<Started, String>;

    /// Waits until what dropped starts and leases held is given back, so that the process can end.
    async fn finish_removals(&self) {}

    /// Removes what the workers of a process that was killed have left.
    async fn clean_up(&self) -> Result<(), String> {
        Ok(())
    }
}

/// A running `braid worker`.
pub struct Started {
    /// Its input and output.
    pub stream: Box<dyn Connection>,
    /// Where it is, for people to read.
    pub place: String,
    /// Present if it has a container to itself, which then takes the place of the sandbox.
    pub container: Option<Container>,
    /// What it holds on its machine.
    pub lease: Box<dyn Lease>,
}

/// What is known from outside of a container's network.
pub struct Container {
    /// Whether a policy forbids it every connection.
    pub has_policy: bool,
    /// Hosts and ports that it could reach if that policy were not enforced. `$NAME` is the host in that variable there.
    pub probes: Vec<(String, u16)>,
}

/// A worker's share of a machine. Dropping it gives that back too, but only if the process lives long enough.
#[async_trait]
pub trait Lease: Send {
    /// Gives it back, once the worker's stream is closed.
    async fn end(self: Box<Self>);
}
