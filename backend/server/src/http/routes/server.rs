//! Routes about the server as a whole: its health, its setup and its providers.

use crate::app::{App, impatient};
use crate::config::{ConfigError, ModelName};
use crate::http::extract::{Object, Query};
use crate::http::problem::{Answer, Refusal};
use axum::{Json, extract::State, http::StatusCode};
use braid_models::{ModelConfig, trial};
use braid_shared::ListedModel;
use braid_shared::api::{
    API_VERSION, Health, Highlight, Highlighted, ProviderChoice, ProviderFault, ProviderProblem, Setup, Trust,
};
use std::time::Duration;
use tokio::{sync::Semaphore, task::spawn_blocking};

/// A page waits for the setup, and must not wait for a server that hangs.
const MCP_PATIENCE: Duration = Duration::from_secs(3);
const MAX_CODE_BYTES: usize = 1024 * 1024;

/// Says that the server is up, and which version it is.
#[utoipa::path(get, path = "/api/health", responses((status = OK, body = Health)))]
pub async fn health() -> Json<Health> {
    Json(Health { version: env!("CARGO_PKG_VERSION").into(), api_version: API_VERSION })
}

/// This document.
#[utoipa::path(get, path = "/api/openapi.json", responses((status = OK, body = serde_json::Value)))]
pub async fn openapi() -> Json<utoipa::openapi::OpenApi> {
    Json(crate::http::openapi::document())
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SetupQuery {
    /// A workspace other than the default one.
    workspace: Option<String>,
}

/// Lists the defaults, providers, agent types, skills and MCP servers of a workspace.
#[utoipa::path(get, path = "/api/setup", params(SetupQuery), responses((status = OK, body = Setup)))]
pub async fn setup(State(app): State<App>, Query(query): Query<SetupQuery>) -> Answer<Json<Setup>> {
    Ok(Json(app.setup(query.workspace.as_deref(), MCP_PATIENCE).await?))
}

/// Asks a provider for the names of its models that can chat.
#[utoipa::path(
    post,
    path = "/api/provider/models",
    request_body = ProviderChoice,
    responses((status = OK, body = [String])),
)]
pub async fn list_models(State(app): State<App>, Object(choice): Object<ProviderChoice>) -> Answer<Json<Vec<String>>> {
    Ok(Json(listed(&app, &choice).await?.iter().map(|model| model.name.to_string()).collect()))
}

/// Asks a provider for its models that can chat, with their limits.
#[utoipa::path(
    post,
    path = "/api/provider/limits",
    request_body = ProviderChoice,
    responses((status = OK, body = [ListedModel])),
)]
pub async fn list_limits(
    State(app): State<App>,
    Object(choice): Object<ProviderChoice>,
) -> Answer<Json<Vec<ListedModel>>> {
    Ok(Json(listed(&app, &choice).await?))
}

async fn listed(app: &App, choice: &ProviderChoice) -> Answer<Vec<ListedModel>> {
    Ok(trial::list(&provider_settings(app, choice, None)?).await?)
}

/// The settings that a choice stands for, for someone who is waiting.
fn provider_settings(app: &App, choice: &ProviderChoice, model: Option<&ModelName>) -> Answer<ModelConfig> {
    let config = app.host.config(None)?;
    let endpoint = config.chosen_endpoint(choice).map_err(|error| coded(error, config.address_fault(choice)))?;
    Ok(impatient(config.model_config_at(&choice.provider.to_lowercase(), model, endpoint)))
}

fn model_settings(app: &App, choice: &ProviderChoice) -> Answer<ModelConfig> {
    let fault = choice.model.trim().is_empty().then_some(ProviderFault::NoModel);
    let model = ModelName::chosen(choice).map_err(|error| coded(error, fault))?;
    provider_settings(app, choice, Some(&model))
}

fn coded(error: ConfigError, fault: Option<ProviderFault>) -> Refusal {
    Refusal::invalid(error).about_provider(fault.map(|code| ProviderProblem { code, said: "".into() }))
}

/// Makes one small call to a model, and saves nothing.
#[utoipa::path(post, path = "/api/provider/test", request_body = ProviderChoice, responses((status = NO_CONTENT)))]
pub async fn test_provider(State(app): State<App>, Object(choice): Object<ProviderChoice>) -> Answer<StatusCode> {
    trial::call(&model_settings(&app, &choice)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Saves a provider's address and key, and makes one of its models the default.
#[utoipa::path(put, path = "/api/provider", request_body = ProviderChoice, responses((status = NO_CONTENT)))]
pub async fn save_provider(State(app): State<App>, Object(choice): Object<ProviderChoice>) -> Answer<StatusCode> {
    let checked = trial::check(&model_settings(&app, &choice)?);
    checked.map_err(|failed| Refusal::invalid(&failed).about_provider(failed.problem))?;
    spawn_blocking(move || app.host.choose(&choice)).await??;
    Ok(StatusCode::NO_CONTENT)
}

/// Trusts a workspace's config until it changes.
#[utoipa::path(post, path = "/api/trust", request_body = Trust, responses((status = NO_CONTENT)))]
pub async fn trust(State(app): State<App>, Object(trust): Object<Trust>) -> Answer<StatusCode> {
    spawn_blocking(move || app.host.config(Some(&trust.workspace))?.trust(&app.host.paths)).await??;
    Ok(StatusCode::NO_CONTENT)
}

/// Splits code into kinds of token.
#[utoipa::path(post, path = "/api/highlight", request_body = Highlight, responses((status = OK, body = Highlighted)))]
pub async fn highlight(Object(request): Object<Highlight>) -> Answer<Json<Highlighted>> {
    static WORKERS: Semaphore = Semaphore::const_new(2);
    if request.code.len() > MAX_CODE_BYTES {
        return Err(Refusal::too_large("Code to highlight", MAX_CODE_BYTES as u64));
    }
    let turn = WORKERS.acquire().await.map_err(Refusal::internal)?;
    let work = move || (crate::highlight::highlight(&request.language, &request.code), turn);
    Ok(Json(spawn_blocking(work).await?.0))
}
