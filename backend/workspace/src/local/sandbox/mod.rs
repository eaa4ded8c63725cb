//! The sandbox: what a command sees of the machine's files and network.
//!
//! Braid builds the file system and joins the network itself, and bubblewrap then takes away every right to change them.

mod caches;
mod missed;
mod mounting;
mod mounts;
mod namespaces;
mod network;
mod places;
mod plan;
mod probe;
mod proxy;
mod settings;
mod toolchains;

pub(super) use namespaces::Entrance;

use super::command::{Order, PROXY_VARIABLES, Questions, proxy_variables};
use super::git::Repository;
use super::layout::Layout;
use crate::store::private_folder;
use crate::{Connection, Note, blocking};
use braid_shared::CallId;
use caches::Caches;
use mounts::Mounts;
use network::{Member, Network};
use parking_lot::Mutex;
use plan::Plan;
use proxy::{Routes, Sender};
use settings::{UserSettings, without_logins};
use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::sync::{Arc, Weak};
use tokio::net::TcpStream;

/// Why commands cannot be sandboxed on this machine and what to do about it, if they cannot. It may have several
/// lines. The first call tries it, in a few milliseconds.
pub fn sandbox_problem() -> Option<&'static str> {
    probe::tools().err()
}

/// What the sandboxed commands of one folder share. Each part is made when it is first needed.
#[derive(Default)]
pub(super) struct Enclosure(Mutex<Parts>);

#[derive(Default)]
struct Parts {
    settings: Option<Arc<UserSettings>>,
    caches: Option<Arc<Caches>>,
    network: Option<Arc<Network>>,
    /// The commands that are on that network.
    members: HashMap<CallId, Weak<Member>>,
}

/// One command's sandbox. It must be kept until the command has ended.
pub(super) struct Confinement {
    /// The start of a command line that runs what follows it in the sandbox.
    pub arguments: Vec<OsString>,
    pub variables: Vec<(String, String)>,
    pub entrance: Arc<Entrance>,
    mounts: Mounts,
    _caches: Arc<Caches>,
    _member: Option<Arc<Member>>,
}

impl Parts {
    fn current_settings(&mut self, layout: &Layout, repository: Option<&Repository>) -> io::Result<Arc<UserSettings>> {
        self.settings.take_if(|settings| !settings.is_current(repository));
        get_or_make(&mut self.settings, || UserSettings::read(layout, repository).map(Arc::new))
    }
}

impl Enclosure {
    /// Serves one connection to the proxy for a command on another machine, by the same rules as for one here.
    pub async fn serve_proxy(
        self: &Arc<Self>,
        client: impl Connection,
        layout: Arc<Layout>,
        questions: &Questions,
    ) -> io::Result<()> {
        let (this, allow_private) = (self.clone(), layout.sandbox.allow_private);
        let settings = blocking(move || Ok(this.0.lock().current_settings(&layout, Repository::of(&layout).as_ref())));
        let routes = Routes::new(settings.await.map_err(io::Error::other)??, allow_private);
        proxy::serve(client, Sender { questions, routes: &routes }, None).await
    }

    /// It blocks, on a thread of the runtime.
    pub fn confine(&self, order: Order) -> io::Result<Confinement> {
        let Order { call, sandbox, layout, repository, walls, questions, processes } = order;
        let tools = probe::tools().map_err(io::Error::other)?;
        make_folders(layout)?;
        let mut parts = self.0.lock();
        let settings = parts.current_settings(layout, repository)?;
        let caches = get_or_make(&mut parts.caches, || Caches::open(&layout.caches, &settings.caches, &tools.user))?;
        let (mut network, mut member) = (None, None);
        if !sandbox.network {
            let routes = Routes::new(settings.clone(), layout.sandbox.allow_private);
            let joining = member.insert(Arc::new(Member { questions, routes, processes }));
            network.insert(get_or_make(&mut parts.network, || Network::new(&tools.user))?).join(joining);
            parts.members.retain(|_, member| member.strong_count() > 0);
            parts.members.insert(call, Arc::downgrade(joining));
        }
        drop(parts);

        let mounts = Plan { layout, repository, settings: &settings, caches: &caches, walls }.mounts();
        let entrance = Entrance {
            user: tools.user.clone(),
            mounts: caches.namespace(),
            network: network.as_ref().map(|network| network.namespace.clone()),
            steps: mounts.steps(),
        };
        Ok(Confinement {
            arguments: tools.arguments(&layout.root),
            variables: variables(&settings, network.as_deref(), layout.sandbox.allow_private),
            entrance: entrance.into(),
            mounts,
            _caches: caches,
            _member: member,
        })
    }

    /// Connects to a port of a call's command, if that is on the shared network.
    pub async fn connect(&self, call: CallId, port: u16) -> Option<io::Result<TcpStream>> {
        let network = {
            let parts = self.0.lock();
            parts.members.get(&call).filter(|member| member.strong_count() > 0).and(parts.network.clone())?
        };
        Some(network.connect(port).await)
    }
}

impl Confinement {
    /// Names the hidden paths that the command seems to have looked for.
    pub fn missed(&self, script: &str, output: &str, layout: &Layout) -> Vec<Note> {
        missed::missed(script, output, layout, &self.mounts)
    }
}

fn get_or_make<T>(slot: &mut Option<Arc<T>>, make: impl FnOnce() -> io::Result<Arc<T>>) -> io::Result<Arc<T>> {
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(value).clone())
}

/// Makes the folders that are mounted, and any of Braid's own that would otherwise appear in the workspace unhidden.
fn make_folders(layout: &Layout) -> io::Result<()> {
    let missing = layout.own.iter().filter(|path| path.starts_with(&layout.root) && !path.exists());
    let missing = missing.filter(|path| !layout.protected.contains(path));
    [&layout.scratch(), &layout.readable].into_iter().chain(missing).try_for_each(|path| private_folder(path))
}

fn variables(settings: &UserSettings, network: Option<&Network>, allow_private: bool) -> Vec<(String, String)> {
    // No file can be linked from a cache to the workspace, and uv warns unless it is told so.
    let mut set = vec![("TMPDIR", "/tmp".to_owned()), ("UV_LINK_MODE", "copy".into())];
    if let (None, Some(proxy)) = (network, &settings.proxy) {
        set.extend(PROXY_VARIABLES.map(|name| (name, without_logins(proxy))));
    }
    let proxies = network.into_iter().flat_map(|network| proxy_variables(network.proxy, allow_private));
    set.into_iter()
        .map(|(name, value)| (name.into(), value))
        .chain(proxies)
        .chain(settings.variables.iter().cloned())
        .collect()
}
