//! The [machines](braid_workspace::remote::Machine) on which sub-agents can work, other than this one.
//!
//! [`Ssh`] needs only the system's `ssh`. The cargo feature `kubernetes` adds `Kubernetes`.
#![warn(missing_docs)]

mod bootstrap;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod ssh;

#[cfg(feature = "kubernetes")]
pub use kubernetes::{Kubernetes, KubernetesOptions};
pub use ssh::{Ssh, SshOptions};
