//! Where there are no namespaces, there is no sandbox, and so none of these can exist.

use super::command::{Order, Questions};
use super::layout::Layout;
use crate::{Connection, Note};
use braid_shared::CallId;
use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use tokio::net::TcpStream;

/// Why commands cannot be sandboxed on this machine.
pub fn sandbox_problem() -> Option<&'static str> {
    Some("The sandbox needs Linux.")
}

#[derive(Default)]
pub(super) struct Enclosure;

pub(super) struct Confinement {
    pub arguments: Vec<OsString>,
    pub variables: Vec<(String, String)>,
    pub entrance: Arc<Entrance>,
}

pub(super) enum Entrance {}

impl Enclosure {
    pub fn confine(&self, _: Order) -> io::Result<Confinement> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn serve_proxy(&self, _: impl Connection, _: Arc<Layout>, _: &Questions) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn connect(&self, _: CallId, _: u16) -> Option<io::Result<TcpStream>> {
        None
    }
}

impl Confinement {
    pub fn missed(&self, _: &str, _: &str, _: &Layout) -> Vec<Note> {
        match *self.entrance {}
    }
}

impl Entrance {
    pub fn enter(&self) -> io::Result<()> {
        match *self {}
    }
}
