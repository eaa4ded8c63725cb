//! The connections to a cluster's API server.

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

pub(super) struct Cluster {
    pub client: Client,
    /// For the stream to a worker.
    pub exec_client: Client,
    /// The API server's host and port.
    pub address: (String, u16),
}

impl Cluster {
    /// Without a context, it is the kubeconfig's current one, or the cluster that this process runs in.
    pub async fn find(context: Option<String>, namespace: Option<String>) -> Result<Self, String> {
        let config = match context {
            None => Config::infer().await.map_err(|error| error.to_string()),
            context => Config::from_kubeconfig(&KubeConfigOptions { context, ..Default::default() })
                .await
                .map_err(|error| error.to_string()),
        };
        let mut config = config.map_err(|error| format!("No cluster is configured: {error}"))?;
        config.default_namespace = namespace.unwrap_or(config.default_namespace);
        let url = &config.cluster_url;
        let address = (url.host().unwrap_or_default().trim_matches(['[', ']']).into(), url.port_u16().unwrap_or(443));
        let client = Client::try_from(config.clone()).map_err(describe)?;
        let exec_client = match config.proxy_url {
            None => without_delay(config).map_err(describe)?,
            Some(_) => client.clone(),
        };
        Ok(Self { client, exec_client, address })
    }
}

/// `kube` leaves Nagle's algorithm on, which holds a request back for 40 ms if it follows one that needs no answer.
fn without_delay(config: Config) -> kube::Result<Client> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(config.connect_timeout);
    let http =
        legacy::Client::builder(TokioExecutor::new()).build(config.rustls_https_connector_with_connector(connector)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

/// The API server's own words where it has answered, and otherwise each cause in turn.
pub(super) fn describe(error: kube::Error) -> String {
    match &error {
        kube::Error::Api(status) => status.message.clone(),
        _ => {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            format!("The cluster cannot be reached: {}", causes.last().unwrap_or(&error))
        }
    }
}
