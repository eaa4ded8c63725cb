//! The `web_fetch` and `web_search` tools.

mod client;
mod page;
mod search;

pub use search::{SearchOptions, search_tool};

use crate::arguments::parse_all;
use crate::{Context, Intent, Output, Preview, Tool, ToolError, schema};
use async_trait::async_trait;
use braid_shared::Mode;
use client::{Client, Fetched};
use page::Page;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use url::Url;

/// How `web_fetch` may reach the network.
#[derive(Debug, Clone, PartialEq)]
pub struct WebOptions {
    /// Whether loopback, private and link-local addresses may be fetched.
    pub allow_private: bool,
    /// How long an answer may take to arrive, redirects included.
    pub timeout: Duration,
    /// How much of an answer is read, unless it is a document.
    pub max_bytes: usize,
}

impl Default for WebOptions {
    fn default() -> Self {
        Self { allow_private: false, timeout: Duration::from_secs(30), max_bytes: 5 * 1024 * 1024 }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    url: String,
}

pub(crate) struct WebFetch {
    client: Client,
    options: WebOptions,
}

impl WebFetch {
    pub(crate) fn new(options: WebOptions) -> Self {
        Self { client: Client::new((!options.allow_private).then_some(braid_workspace::is_public)), options }
    }

    fn url(&self, arguments: &Value) -> Result<Url, ToolError> {
        let Arguments { url } = parse_all(arguments)?;
        let url = Url::parse(&url).map_err(|error| {
            ToolError::Arguments(format!("url: {error}; give a whole web address, or use read_file for a file"))
        })?;
        self.client.check(&url)?;
        Ok(url)
    }

    async fn fetch(&self, url: Url, cx: &Context) -> Result<Output, ToolError> {
        let granted = |host: &str| cx.mode == Mode::Full || cx.grants.contains(&braid_shared::Grant::Host(host.into()));
        let limit = self.options.timeout;
        let late = |_| ToolError::failed(format!("The page did not arrive within {limit:?}. Try another source."));
        let deadline = Instant::now() + limit;
        match timeout_at(deadline, self.client.get(url.clone(), granted)).await.map_err(late)?? {
            Fetched::Answer(response) => {
                let page =
                    timeout_at(deadline, Page::download(response, self.options.max_bytes)).await.map_err(late)??;
                page.into_output(url.fragment().unwrap_or_default(), cx).await
            }
            Fetched::Elsewhere(url) => {
                Ok(format!("The page redirects to another host. To follow, call web_fetch with {url}").into())
            }
        }
    }
}

#[async_trait]
impl Tool for WebFetch {
    fn name(&self) -> &str {
        "web_fetch"
    }

    fn description(&self) -> &str {
        "Fetch a URL as text."
    }

    fn parameters(&self) -> Value {
        schema::<Arguments>()
    }

    fn intent(&self, arguments: &Value, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::Fetch { host: self.url(arguments)?.host_str().unwrap_or_default().to_owned() })
    }

    async fn preview(&self, arguments: &Value, _: &Context) -> Result<Preview, ToolError> {
        Ok(Preview::text(self.url(arguments)?))
    }

    async fn call(&self, arguments: &Value, cx: &Context) -> Result<Output, ToolError> {
        cx.cancellable(self.fetch(self.url(arguments)?, cx)).await
    }
}
