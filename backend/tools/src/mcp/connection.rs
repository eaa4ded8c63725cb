//! One conversation with one server.

use super::config::{Server, Transport};
use super::process::{Failure, ServerProcess};
use crate::net;
use braid_workspace::timeout_awake;
use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, Tool};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError, ServiceExt};
use std::{collections::HashMap, path::Path, time::Duration};

const MAX_TOOL_PAGES: usize = 100;

pub(super) struct Connection {
    service: RunningService<RoleClient, Client>,
    _process: Option<ServerProcess>,
}

impl Connection {
    /// Starts the server and learns its tools. The error is a sentence for the user.
    pub(super) async fn open(
        server: &Server,
        workspace: &Path,
        secrets: &[String],
        deadline: Duration,
    ) -> Result<Self, String> {
        match &server.transport {
            Transport::Stdio { command, args, env, cwd } => {
                let folder = workspace.join(cwd);
                let not_run = format!("`{command}` could not be run in {}", folder.display());
                let started = ServerProcess::start(command, args, env, &folder, secrets).await;
                let (process, pipes) = started.map_err(|error| format!("{not_run}: {error}. Check its `command`."))?;
                let mut error = match initialize(pipes, deadline).await {
                    Ok(service) => return Ok(Self { service, _process: Some(process) }),
                    Err(error) => error,
                };
                let Failure { could_not_run, stderr } = process.into_failure().await;
                if could_not_run {
                    error = format!("{not_run}. Check its `command`.");
                }
                Err(if stderr.is_empty() { error } else { format!("{error} It wrote: {stderr}") })
            }
            Transport::Http { url, headers } => {
                let header = |(name, value): (&String, &String)| {
                    let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
                    pair.ok_or_else(|| format!("The header `{name}` has a character that HTTP does not allow."))
                };
                let headers = headers.iter().map(header).collect::<Result<HashMap<_, _>, _>>()?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
                net::prepare_tls();
                let service = initialize(StreamableHttpClientTransport::from_config(config), deadline).await?;
                Ok(Self { service, _process: None })
            }
        }
    }

    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub(super) fn tools(&self) -> Vec<Tool> {
        self.service.service().tools.lock().clone()
    }
}

async fn initialize<E, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
    deadline: Duration,
) -> Result<RunningService<RoleClient, Client>, String>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let handshake = async {
        let service = Client::default().serve(transport).await.map_err(|error| explain_failure(&error))?;
        if service.peer_info().is_some_and(|info| info.capabilities.tools.is_some()) {
            let listed = service.service().list_tools(service.peer()).await;
            listed.map_err(|error| format!("It did not list its tools: {error}."))?;
        }
        Ok(service)
    };
    timeout_awake(deadline, handshake).await.ok_or_else(|| format!("It did not answer within {deadline:?}."))?
}

fn explain_failure(error: &ClientInitializeError) -> String {
    match error {
        _ if error.is_authorization_required() => "It wants credentials. Give them in its `headers`.".to_owned(),
        ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(StreamableHttpError::<reqwest::Error>::Client(error)) => {
                format!("It could not be reached: {}. Check its `url`.", net::explain(error))
            }
            _ => format!("It did not start: {}.", net::explain(error)),
        },
        _ => format!("It did not start: {}.", net::explain(error)),
    }
}

#[derive(Default)]
struct Client {
    tools: Mutex<Vec<Tool>>,
}

impl Client {
    async fn list_tools(&self, peer: &Peer<RoleClient>) -> Result<(), ServiceError> {
        let mut tools = peer.list_all_tools_with_max_pages(MAX_TOOL_PAGES).await?.items;
        // A steady order keeps the prompt's prefix cacheable.
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        *self.tools.lock() = tools;
        Ok(())
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("braid", env!("CARGO_PKG_VERSION")))
    }

    async fn on_tool_list_changed(&self, context: NotificationContext<RoleClient>) {
        if let Err(error) = self.list_tools(&context.peer).await {
            tracing::warn!(%error, "an MCP server's changed tools could not be listed");
        }
    }
}
