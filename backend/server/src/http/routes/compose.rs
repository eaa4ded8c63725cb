//! Routes that help to write a message and to choose its settings. They need no session.

use crate::app::App;
use crate::config::{Config, ModelName};
use crate::http::extract::{Object, Query};
use crate::http::problem::{Answer, Refusal};
use axum::{Json, extract::State};
use braid_shared::api::{Completion, CompletionKind, DEMO_MODEL, SessionOptions, SettingsCheck, SettingsProblem};
use braid_shared::{Text, text};
use braid_tools::{AGENT_PREFIX, GENERAL_PURPOSE, mention_of};

const MAX_WORD_BYTES: usize = 1024;
const MAX_PATHS: usize = 12;
const MAX_NAMES: usize = 50;
const MAX_DESCRIPTION_BYTES: usize = 200;

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CompletionQuery {
    /// What has been typed: `@` and some letters of a path or a type of sub-agent, or `/` and a part of a command.
    q: String,
    /// A workspace other than the default one.
    workspace: Option<String>,
}

/// Lists what a word that starts with `@` or `/` may be meant to be, the best first.
#[utoipa::path(get, path = "/api/completions", params(CompletionQuery), responses((status = OK, body = [Completion])))]
pub async fn completions(
    State(app): State<App>,
    Query(query): Query<CompletionQuery>,
) -> Answer<Json<Vec<Completion>>> {
    let config = app.host.config(query.workspace.as_deref())?;
    match query.q.split_at_checked(1).filter(|_| query.q.len() <= MAX_WORD_BYTES) {
        Some(("@", typed)) => Ok(Json(mentions(&app, &config, typed).await?)),
        Some(("/", typed)) => Ok(Json(commands(&app, &config, typed).await)),
        _ => Err(Refusal::invalid(format!("q must start with @ or /, and have at most {MAX_WORD_BYTES} bytes."))),
    }
}

async fn commands(app: &App, config: &Config, typed: &str) -> Vec<Completion> {
    let all = app.host.knowledge(config).await.commands.into_iter().map(|command| {
        let text = format!("/{}", command.name);
        named(CompletionKind::Command, &command.name, text, &command.description)
    });
    containing(all.collect(), typed)
}

async fn mentions(app: &App, config: &Config, typed: &str) -> Answer<Vec<Completion>> {
    let (paths, known) =
        tokio::join!(app.agent.find_paths(config.defaults(), typed, MAX_PATHS), app.host.knowledge(config));
    let paths = paths?.into_iter().filter_map(|path| {
        let kind = if path.ends_with('/') { CompletionKind::Folder } else { CompletionKind::File };
        Some(Completion { kind, text: mention_of(&path)?.into(), name: path.into(), description: Text::default() })
    });
    let mut types: Vec<(&str, &str)> = known.agents.iter().map(|kind| (&*kind.name, &*kind.description)).collect();
    if types.iter().all(|(name, _)| *name != GENERAL_PURPOSE) {
        types.push((GENERAL_PURPOSE, ""));
    }
    let agents = types.into_iter().filter_map(|(name, description)| {
        Some(named(CompletionKind::Agent, name, mention_of(&format!("{AGENT_PREFIX}{name}"))?, description))
    });
    // Some path matches nearly any letters, so a name that starts with them is the likelier.
    let is_likely =
        |agent: &Completion| typed.len() > 1 && agent.name.starts_with(typed.trim_start_matches(AGENT_PREFIX));
    let (likely, others): (Vec<_>, Vec<_>) = containing(agents.collect(), typed).into_iter().partition(is_likely);
    Ok(likely.into_iter().chain(paths).chain(others).collect())
}

fn named(kind: CompletionKind, name: &str, word: String, description: &str) -> Completion {
    let description = text::headline(description, MAX_DESCRIPTION_BYTES).into();
    Completion { kind, name: name.into(), text: word.into(), description }
}

/// Those that hold `typed` in any letter case, and first those that hold it earliest.
fn containing(mut all: Vec<Completion>, typed: &str) -> Vec<Completion> {
    let typed = typed.to_lowercase();
    let place = |completion: &Completion| completion.text.to_lowercase().find(&typed);
    all.retain(|completion| place(completion).is_some());
    all.sort_by_cached_key(|completion| (place(completion), completion.name.clone()));
    all.truncate(MAX_NAMES);
    all
}

/// Says whether a run could start with these settings. It saves nothing, and calls no provider.
#[utoipa::path(
    post,
    path = "/api/settings/check",
    request_body = Option<SessionOptions>,
    responses((status = OK, body = SettingsCheck)),
)]
pub async fn check_settings(
    State(app): State<App>,
    Object(options): Object<SessionOptions>,
) -> Answer<Json<SettingsCheck>> {
    let workspace = options.workspace.as_deref();
    let problem = match tokio::task::block_in_place(|| app.host.workspace(workspace)) {
        Ok(_) => model_problem(&app.host.config(workspace)?, &options),
        Err(_) => Some(SettingsProblem::NoFolder),
    };
    Ok(Json(SettingsCheck { problem }))
}

fn model_problem(config: &Config, options: &SessionOptions) -> Option<SettingsProblem> {
    let model = options.model.as_deref().filter(|model| !model.is_empty() && *model != DEMO_MODEL)?;
    let Ok(name) = ModelName::read(model) else { return Some(SettingsProblem::ModelName) };
    let limits_money = options.budget.is_some_and(|budget| budget.without_zeros().micro_usd.is_some());
    match config.model_config(model).ok().and_then(|settings| braid_models::connect(settings).ok()) {
        Some(model) => (limits_money && !model.has_prices()).then_some(SettingsProblem::NoPrices),
        None if config.providers().iter().any(|known| known.id == name.provider()) => {
            Some(SettingsProblem::NotConnected)
        }
        None => Some(SettingsProblem::UnknownProvider),
    }
}
