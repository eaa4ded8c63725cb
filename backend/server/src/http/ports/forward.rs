//! Passes one request to a process's port and its answer back, WebSockets included.

use super::gate::{COOKIE_PREFIX, is_for_frame};
use crate::http::access::host;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, Version, header};
use axum::response::{IntoResponse, Response};
use braid_engine::Port;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

pub async fn forward(request: Request, port: &Port) -> Response {
    exchange(request, port).await.unwrap_or_else(|error| {
        (StatusCode::BAD_GATEWAY, format!("Port {} does not answer: {error}", port.number())).into_response()
    })
}

async fn exchange(mut request: Request, port: &Port) -> anyhow::Result<Response> {
    // Development servers answer only to their own name, and compare it with `Origin`.
    let inner_host = format!("localhost:{}", port.number());
    let inner = format!("http://{inner_host}");
    let outer = host(request.headers()).map(|host| format!("http://{host}")).unwrap_or_default();
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    let headers = request.headers_mut();
    headers.insert(header::HOST, inner_host.parse()?);
    replace_origin(headers, header::ORIGIN, &outer, &inner);
    replace_origin(headers, header::REFERER, &outer, &inner);
    let is_framed = is_for_frame(headers);
    let browser = hyper::upgrade::on(&mut request);

    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(port.connect().await?)).await?;
    tokio::spawn(connection.with_upgrades());
    let mut response = sender.send_request(request).await?;

    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        tokio::spawn(join(browser, hyper::upgrade::on(&mut response)));
    } else {
        // These describe the connection to the process, which ends with this answer.
        *response.version_mut() = Version::HTTP_11;
        response.headers_mut().remove(header::CONNECTION);
        response.headers_mut().remove("keep-alive");
    }
    for name in ["localhost", "127.0.0.1"] {
        replace_origin(response.headers_mut(), header::LOCATION, &format!("http://{name}:{}", port.number()), &outer);
    }
    drop_braids_cookies(response.headers_mut());
    if is_framed {
        allow_framing(response.headers_mut())?;
    }
    Ok(response.map(Body::new))
}

async fn join(browser: OnUpgrade, process: OnUpgrade) -> anyhow::Result<()> {
    let (browser, process) = tokio::try_join!(browser, process)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(browser), &mut TokioIo::new(process)).await?;
    Ok(())
}

fn replace_origin(headers: &mut HeaderMap, name: HeaderName, old: &str, new: &str) {
    let rest = headers.get(&name).and_then(|address| address.to_str().ok()?.strip_prefix(old));
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?', '#']));
    if let Some(address) = rest.and_then(|rest| format!("{new}{rest}").parse().ok()) {
        headers.insert(name, address);
    }
}

/// Many frameworks forbid frames by default. The gate does that job here: it lets in no frame that lacks the secret.
fn allow_framing(headers: &mut HeaderMap) -> anyhow::Result<()> {
    headers.remove(header::X_FRAME_OPTIONS);
    let policies: Vec<HeaderValue> = headers.get_all(header::CONTENT_SECURITY_POLICY).iter().cloned().collect();
    headers.remove(header::CONTENT_SECURITY_POLICY);
    for policy in policies.iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b',')) {
        let is_kept = |rule: &&[u8]| !rule.trim_ascii().to_ascii_lowercase().starts_with(b"frame-ancestors");
        let kept: Vec<&[u8]> = policy.split(|byte| *byte == b';').filter(is_kept).collect();
        headers.append(header::CONTENT_SECURITY_POLICY, HeaderValue::from_bytes(&kept.join(&b';'))?);
    }
    Ok(())
}

/// A process could otherwise lock the user out of every opened port.
fn drop_braids_cookies(headers: &mut HeaderMap) {
    let is_its_own = |cookie: &&HeaderValue| !cookie.as_bytes().starts_with(COOKIE_PREFIX.as_bytes());
    let kept: Vec<HeaderValue> = headers.get_all(header::SET_COOKIE).iter().filter(is_its_own).cloned().collect();
    headers.remove(header::SET_COOKIE);
    for cookie in kept {
        headers.append(header::SET_COOKIE, cookie);
    }
}
