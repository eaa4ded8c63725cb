//! The HTTP proxy that holds each connection until its host is allowed.
//!
//! It reads the head of the first request, and from then on only copies bytes. A name is resolved once it is allowed,
//! since a query is itself a message, and the connection goes to the very addresses that were judged.

use super::network::Network;
use super::settings::UserSettings;
use crate::local::command::Questions;
use crate::{Connection, Note, Question, is_public};
use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::{env, io};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpStream, lookup_host};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
const BUFFER_BYTES: usize = 64 << 10;

/// Where connections may go, and by which way.
pub(super) struct Routes {
    settings: Arc<UserSettings>,
    allow_private: bool,
}

/// The command that a connection is from.
#[derive(Clone, Copy)]
pub(super) struct Sender<'a> {
    pub questions: &'a Questions,
    pub routes: &'a Routes,
}

/// Why a connection is not made. The text is for the program that wanted it.
struct Refusal(&'static str, String);

/// The first request of a connection.
struct Request {
    host: String,
    port: u16,
    is_tunnel: bool,
    /// Its first line for a proxy, and for the server itself.
    lines: [String; 2],
    /// Its headers, and whatever came after them.
    rest: Vec<u8>,
}

/// The host, in lower case and without brackets or a final dot, and the port.
pub(super) fn destination(address: &Uri) -> Option<(String, u16)> {
    let host = address.host()?.trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
    let usual_port = if address.scheme_str() == Some("http") { 80 } else { 443 };
    (!host.is_empty()).then(|| (host, address.port_u16().unwrap_or(usual_port)))
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Routes {
    pub fn new(settings: Arc<UserSettings>, allow_private: bool) -> Self {
        Self { settings, allow_private }
    }

    pub fn local_mirrors(&self) -> impl Iterator<Item = (&str, u16)> {
        self.settings.mirrors.iter().filter(|(host, _)| is_loopback(host)).map(|(host, port)| (&**host, *port))
    }

    fn may_be_private(&self, host: &str, port: u16) -> bool {
        self.allow_private || self.settings.mirrors.iter().any(|mirror| (&*mirror.0, mirror.1) == (host, port))
    }

    /// The user's own proxy for a request.
    fn upstream(&self, request: &Request) -> Option<Intercept> {
        let scheme = if request.is_tunnel { "https" } else { "http" };
        let host = if request.host.contains(':') { format!("[{}]", request.host) } else { request.host.clone() };
        let address: Uri = format!("{scheme}://{host}").parse().ok().filter(|_| !is_loopback(&request.host))?;
        let of_settings = || {
            let exceptions = env::var("no_proxy").or_else(|_| env::var("NO_PROXY")).unwrap_or_default();
            Matcher::builder().all(self.settings.proxy.clone()?).no(exceptions).build_lossy().intercept(&address)
        };
        Matcher::from_env().intercept(&address).or_else(of_settings)
    }
}

/// Serves one connection to the proxy. `network` is the loopback of its command, if that runs on this machine.
pub(super) async fn serve(
    mut client: impl Connection,
    sender: Sender<'_>,
    network: Option<&Network>,
) -> io::Result<()> {
    let Some(request) = read_request(&mut client).await? else {
        return refuse(client, Refusal("400 Bad Request", "This is Braid's HTTP proxy.".into())).await;
    };
    let (host, port) = (&*request.host, request.port);
    let upstream = sender.routes.upstream(&request);
    let inside = match network.filter(|_| is_loopback(host)) {
        Some(network) => network.connect(port).await.ok(),
        None => None,
    };
    let connected = match inside {
        Some(server) => Ok(server),
        // A program that waits for its own server must fail as it would without a proxy, and raise no question.
        None if is_loopback(host) && !sender.routes.may_be_private(host, port) => return Ok(()),
        None if is_loopback(host) && TcpStream::connect((host, port)).await.is_err() => return Ok(()),
        None => connect(host, port, upstream.as_ref(), sender).await,
    };
    let mut server = match connected {
        Ok(server) => server,
        Err(refusal) => return refuse(client, refusal).await,
    };
    match upstream {
        Some(upstream) => {
            let login = upstream.basic_auth().and_then(|login| login.to_str().ok());
            let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default();
            server.write_all(&[request.lines[0].as_bytes(), login.as_bytes(), &request.rest].concat()).await?;
        }
        None if request.is_tunnel => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
        None => server.write_all(&[request.lines[1].as_bytes(), &request.rest].concat()).await?,
    }
    splice(client, server).await
}

/// Serves one connection to the stand-in for a mirror.
pub(super) async fn forward(client: TcpStream, host: &str, port: u16, sender: Sender<'_>) -> io::Result<()> {
    match connect(host, port, None, sender).await {
        Ok(server) => splice(client, server).await,
        Err(refusal) => refuse(client, refusal).await,
    }
}

/// Connects to a host or to the proxy on the way there, if the user and the address rule allow it.
async fn connect(host: &str, port: u16, proxy: Option<&Intercept>, sender: Sender<'_>) -> Result<TcpStream, Refusal> {
    let is_allowed = |ip: IpAddr| is_public(ip) || sender.routes.may_be_private(host, port);
    let refusal = |note: fn(_) -> Note, why: &str| {
        sender.questions.note(note(host.into()));
        Refusal("403 Forbidden", format!("Braid's sandbox: {host} {why}."))
    };
    let private = || refusal(Note::PrivateHost, "is a private address");
    let failed = |error: io::Error| {
        sender.questions.note(Note::Unreachable(format!("{host}: {error}")));
        Refusal("502 Bad Gateway", format!("Braid's sandbox could not connect to {host}: {error}."))
    };
    if host.parse().is_ok_and(|ip| !is_allowed(ip)) {
        return Err(private());
    } else if !sender.questions.ask(Question::Host(host.into())).await {
        let note = if sender.questions.ended.is_cancelled() { Note::UnansweredHost } else { Note::RefusedHost };
        return Err(refusal(note, "was not allowed"));
    }
    if let Some(proxy) = proxy {
        let address = destination(proxy.uri()).filter(|_| proxy.uri().scheme_str() == Some("http"));
        let address = address.ok_or_else(|| failed(io::Error::other("only an http:// proxy can be passed on")))?;
        return TcpStream::connect(address).await.map_err(failed);
    }
    let found = lookup_host((host, port)).await.map_err(failed)?;
    let addresses: Vec<SocketAddr> =
        found.filter(|address| is_allowed(address.ip()) || stands_for_a_name(address.ip())).collect();
    if addresses.is_empty() {
        return Err(private());
    }
    TcpStream::connect(&addresses[..]).await.map_err(failed)
}

/// Absent if the client does not speak to a proxy.
async fn read_request(client: &mut impl Connection) -> io::Result<Option<Request>> {
    let mut bytes = Vec::with_capacity(1024);
    while bytes.len() < MAX_HEAD_BYTES && client.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        match head.parse(&bytes) {
            Ok(httparse::Status::Complete(length)) => return Ok(Request::new(&head, &bytes[length..])),
            Ok(httparse::Status::Partial) => {}
            Err(_) => break,
        }
    }
    Ok(None)
}

impl Request {
    fn new(head: &httparse::Request, body: &[u8]) -> Option<Self> {
        let (method, address, version) = (head.method?, head.path?.parse::<Uri>().ok()?, head.version?);
        let ((host, port), is_tunnel) = (destination(&address)?, method == "CONNECT");
        let is = |header: &httparse::Header, name: &str| header.name.eq_ignore_ascii_case(name);
        // The next request on this connection might be for another host, so there must be none.
        let must_close = !is_tunnel && !head.headers.iter().any(|header| is(header, "upgrade"));
        let mut rest = if must_close { b"Connection: close\r\n".to_vec() } else { Vec::new() };
        for header in head.headers.iter() {
            let is_ours = is(header, "proxy-connection") || is(header, "proxy-authorization");
            if !(is_ours || must_close && is(header, "connection")) {
                rest.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        rest.extend([b"\r\n", body].concat());
        let path = address.path_and_query().map_or("/", |path| path.as_str());
        let lines = [&address.to_string(), path].map(|target| format!("{method} {target} HTTP/1.{version}\r\n"));
        Some(Self { host, port, is_tunnel, lines, rest })
    }
}

async fn refuse(mut client: impl Connection, Refusal(status, why): Refusal) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", why.len() + 1);
    client.write_all(format!("{head}{why}\n").as_bytes()).await?;
    client.shutdown().await?;
    // Closing with a request unread would reset the connection, and the answer would be lost.
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}

async fn splice(mut client: impl Connection, mut server: TcpStream) -> io::Result<()> {
    server.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES).await.map(drop)
}

/// Whether an address is reserved for examples or benchmarks. No service has one, so transparent proxies and VPNs
/// answer with these for the public names that they carry.
fn stands_for_a_name(ip: IpAddr) -> bool {
    matches!(ip, IpAddr::V4(ip) if ip.is_documentation() || matches!(ip.octets(), [198, 18 | 19, ..]))
}

#[test]
fn only_reserved_addresses_stand_for_a_name() {
    let addresses = ["198.18.0.7", "192.0.2.1", "10.0.0.1", "169.254.0.1", "127.0.0.1", "::1"];
    assert_eq!(addresses.map(|ip| stands_for_a_name(ip.parse().unwrap())), [true, true, false, false, false, false]);
}
