//! `braid serve`.

use crate::http::{self, random_text};
use crate::{app::App, config::Flags};
use anyhow::{Context, Result, ensure};
use axum::http::{HeaderValue, uri::Authority};
use axum::{Router, response::Redirect, routing::get};
use braid_shared::{
    api::{DEMO_MODEL, SessionSummary},
    state::SessionStatus,
};
use parking_lot::Mutex;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use tokio::net::TcpListener;

const USUAL_PORT: u16 = 7420;

#[derive(clap::Args)]
pub struct Serve {
    /// The port; 0 picks a free one [default: 7420, or a free one if that is taken]
    #[arg(long, env = "BRAID_PORT", value_name = "N")]
    port: Option<u16>,
    /// The address to listen on
    #[arg(long, env = "BRAID_HOST", default_value = "127.0.0.1")]
    host: String,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// Let a static copy of the page at this origin use the API (repeatable)
    #[arg(long, env = "BRAID_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    allow_origin: Vec<HeaderValue>,
    /// Answer to this name too, as behind a proxy (repeatable)
    #[arg(long, env = "BRAID_ALLOW_HOST", value_name = "NAME[:PORT]", value_delimiter = ',', value_parser = name)]
    allow_host: Vec<Authority>,
    /// Start new sessions with the scripted demo model
    #[arg(long)]
    demo: bool,
    /// Resume every interrupted session at the start
    #[arg(long)]
    auto_resume: bool,
}

impl Serve {
    pub async fn run(self, flags: Flags) -> Result<()> {
        let interrupted = super::interruption()?;
        let app = App::new(Flags { demo: self.demo, ..flags }, true)?;
        let config = app.host.config(None)?;
        if !config.untrusted.is_empty() {
            let withheld: Vec<String> = config.untrusted.iter().map(ToString::to_string).collect();
            tracing::warn!(?withheld, "the workspace's config is not trusted; see `braid trust`");
        }
        if let Some(Err(error)) =
            config.default_model().filter(|name| *name != DEMO_MODEL).map(|name| config.model_config(name))
        {
            tracing::warn!("{error}");
        }
        let token = token()?;
        app.host.keep_secret(token.clone());
        let listener = self.listen().await?;
        let agent = app.agent.clone();
        tokio::spawn(async move { agent.recover_git().await });
        let address = listener.local_addr()?;
        let base = format!("http://{}", reachable(address));
        let fragment = url::form_urlencoded::Serializer::new(String::new()).append_pair("token", &token).finish();
        let path_with_token = format!("/#{fragment}");
        writeln!(io::stdout(), "{base}{path_with_token}")?;
        tracing::info!(%address, workspace = ?config.workspace, data = ?app.host.paths.data, "listening");
        if !address.ip().is_loopback() {
            tracing::warn!("other machines can reach this port, and the token travels unencrypted without a TLS proxy");
        }

        let mut extra = Router::new();
        if !self.no_open {
            // Other users can read a browser's command line, so it gets an address that works once, not the token.
            let one_time_path = format!("/open/{}", random_text()?);
            let target = Arc::new(Mutex::new(Some(path_with_token)));
            let redirect = async move || Redirect::to(target.lock().take().as_deref().unwrap_or("/"));
            extra = extra.route(&one_time_path, get(redirect));
            tokio::task::spawn_blocking(move || {
                open::that_detached(base + &one_time_path)
                    .unwrap_or_else(|_| tracing::info!("open the link in a browser"));
            });
        }
        if self.auto_resume {
            // Listed before any request is taken: a session that a client is just opening would count as running.
            tokio::spawn(resume_interrupted(app.clone(), app.agent.sessions("", usize::MAX).await?));
        }
        let hosts = self.allow_host.into_iter().chain(format!("{}:{}", self.host, address.port()).parse()).collect();
        let rules = http::AccessRules::new(&token, address.ip(), hosts, self.allow_origin);
        let router = http::router(app.clone(), rules, extra);
        tokio::spawn(keep_returning_memory());
        tokio::select! {
            () = http::accept(listener, router) => {}
            _ = interrupted => tracing::info!("shutting down"),
        }
        Ok(super::shut_down(&app).await?)
    }

    async fn listen(&self) -> Result<TcpListener> {
        let (host, port) = (self.host.trim_matches(['[', ']']), self.port.unwrap_or(USUAL_PORT));
        match TcpListener::bind((host, port)).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && self.port.is_none() => {
                TcpListener::bind((host, 0)).await
            }
            bound => bound,
        }
        .with_context(|| format!("Cannot listen on {host}, port {port}. Choose another --host or --port"))
    }
}

/// Glibc keeps what is freed amid its heaps, such as most of a session that has been unloaded.
async fn keep_returning_memory() {
    loop {
        tokio::task::spawn_blocking(return_free_memory).await.ok();
        tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    }
}

#[allow(unsafe_code)]
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only releases pages that hold no allocation.
    unsafe {
        libc::malloc_trim(0);
    }
}

fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, address.port()).into() } else { address }
}

fn token() -> Result<String> {
    let Some(token) = std::env::var_os("BRAID_TOKEN").filter(|token| !token.is_empty()) else {
        return Ok(random_text()?);
    };
    let token = token.to_string_lossy().trim().to_owned();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "BRAID_TOKEN travels in a header, so it may only hold ASCII letters, digits and punctuation."
    );
    Ok(token)
}

/// An origin as a browser writes it. A path is left out, since a browser never sends one.
fn origin(text: &str) -> Result<HeaderValue> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && !text.contains('*'));
    Ok(url.context("write one origin, such as https://braid.example.com")?.origin().ascii_serialization().parse()?)
}

fn name(text: &str) -> Result<Authority> {
    let name = text.trim().parse().ok().filter(|_| !text.contains(['*', '@']));
    name.context("write one name, such as braid.example.com")
}

async fn resume_interrupted(app: App, sessions: Vec<SessionSummary>) {
    for id in sessions.into_iter().filter(|found| found.status == SessionStatus::Interrupted).map(|found| found.id) {
        match async { app.agent.session(&id).await?.resume().await }.await {
            Ok(()) => tracing::info!(session = %id, "resumed"),
            Err(error) => tracing::warn!(session = %id, %error, "cannot resume"),
        }
    }
}
