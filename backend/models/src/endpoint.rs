//! What all the models at one address share: connections, the prompt cache, and the rate limit.

use crate::failure::{Failure, Kind, with_causes};
use crate::{stagger::Stagger, throttle::Throttle};
use parking_lot::Mutex;
use reqwest::{Client, Url, redirect};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

static IN_USE: Mutex<BTreeMap<Url, Weak<Endpoint>>> = Mutex::new(BTreeMap::new());

pub struct Endpoint {
    pub base: Url,
    pub stagger: Stagger,
    pub throttle: Throttle,
    client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub fn at(base: Url) -> Arc<Self> {
        let mut in_use = IN_USE.lock();
        in_use.retain(|_, endpoint| endpoint.strong_count() > 0);
        in_use.get(&base).and_then(Weak::upgrade).unwrap_or_else(|| {
            let endpoint = Arc::new(Self {
                base,
                stagger: Stagger::default(),
                client: OnceLock::new(),
                throttle: Throttle::default(),
            });
            in_use.insert(endpoint.base.clone(), Arc::downgrade(&endpoint));
            endpoint
        })
    }

    /// The HTTP client, made at its first use.
    pub fn client(&self) -> Result<&Client, Failure> {
        let client = self.client.get_or_init(|| build_client(&self.base).map_err(|error| with_causes(&error)));
        client.as_ref().map_err(|error| Failure::new(Kind::Unreachable, error))
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
fn build_client(base: &Url) -> reqwest::Result<Client> {
    // This fails only if the program has chosen a provider already.
    _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would take the key to an address that the user did not configure.
    let mut builder = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    if base.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    let host = base.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder.build()
}
