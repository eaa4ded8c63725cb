//! Trying out a provider's settings for a form. Errors come with a code, since their English speaks of config files.

use crate::failure::Failure;
use crate::{Instructions, Message, ModelConfig, ModelError, Request, client::client, listing, target::Target};
use braid_shared::ListedModel;
use braid_shared::api::{ProviderFault, ProviderProblem};

/// Why the settings do not work.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{error}")]
pub struct TrialError {
    /// What a run would be told.
    pub error: ModelError,
    /// The same as a code, unless the fault is in a setting that only a config file has.
    pub problem: Option<ProviderProblem>,
}

/// Checks the settings, and sends nothing.
pub fn check(config: &ModelConfig) -> Result<(), TrialError> {
    client(config.clone()).map(drop).map_err(|error| unusable(config, error))
}

/// Like [`list_models`](crate::list_models).
pub async fn list(config: &ModelConfig) -> Result<Vec<ListedModel>, TrialError> {
    let target = Target::new(config.clone()).map_err(|error| unusable(config, error))?;
    listing::list(&target).await.map_err(|failure| failed(&target, &failure))
}

/// Makes one small call to the model.
pub async fn call(config: &ModelConfig) -> Result<(), TrialError> {
    let instructions = Instructions { system: "Reply with one word.".into(), tools: Vec::new() };
    let messages = vec![Message::User { text: "Say OK.".into(), images: Vec::new() }];
    let request = Request { instructions: instructions.into(), messages };
    let client = client(config.clone()).map_err(|error| unusable(config, error))?;
    client.call(&request, &mut |_| {}).await.map(drop).map_err(|failure| failed(&client.target, &failure))
}

/// The key is at fault if the settings pass with a stand-in for it.
fn unusable(config: &ModelConfig, error: ModelError) -> TrialError {
    let code = if config.api_key.is_some() { ProviderFault::UnusableKey } else { ProviderFault::NoKey };
    let is_about_key = Target::new(config.clone()).is_err()
        && Target::new(ModelConfig { api_key: Some("key".into()), ..config.clone() }).is_ok();
    TrialError { error, problem: is_about_key.then(|| ProviderProblem { code, said: "".into() }) }
}

fn failed(target: &Target, failure: &Failure) -> TrialError {
    let problem = ProviderProblem { code: target.fault(failure), said: target.quote(failure).into() };
    TrialError { error: target.explain(failure), problem: Some(problem) }
}
