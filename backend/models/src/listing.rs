//! A provider's own list of models: which of them an agent can use, and their limits.

use crate::failure::{Failure, Kind};
use crate::{ModelConfig, ModelError, Protocol, catalog::CatalogEntry, http, target::Target};
use braid_shared::ListedModel;
use reqwest::Method;
use serde_json::Value;
use std::time::Duration;

const LIST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_LIST_BYTES: usize = 32 << 20;

/// Where lists give the window: Anthropic's, Groq's, OpenRouter's and Kimi's, Mistral's, vLLM's, and llama.cpp's.
const WINDOW: &[&str] = &[
    "/max_input_tokens",
    "/context_window",
    "/context_length",
    "/max_context_length",
    "/max_model_len",
    "/meta/n_ctx",
];
/// LM Studio's `max_context_length` is what the model was trained for, not what it was loaded with.
const LM_STUDIO_WINDOW: &[&str] = &["/loaded_context_length"];
const MAX_OUTPUT: &[&str] = &["/max_tokens", "/max_completion_tokens", "/top_provider/max_completion_tokens"];

/// Words in the names of models that do not chat. Most lists give nothing else to tell them by.
const NOT_FOR_CHAT: &str = "aqa audio babbage dall davinci embed embedding embeddings guard image imagen imagine live \
    lyria moderation ocr orpheus realtime rerank reranker sora transcribe tts veo whisper";
/// At OpenAI, these also mark models that take no tools of the caller's.
const NOT_FOR_CHAT_AT_OPENAI: &str = "instruct search research computer";

/// The models at a provider that can chat, sorted by name. Only the provider's part of `config.name` is read.
pub async fn list_models(config: &ModelConfig) -> Result<Vec<ListedModel>, ModelError> {
    let target = Target::new(config.clone())?;
    list(&target).await.map_err(|failure| target.explain(&failure))
}

pub(crate) async fn list(target: &Target) -> Result<Vec<ListedModel>, Failure> {
    let mut models = fetch(target).await?;
    for model in models.iter_mut().filter(|model| model.context_window.is_none()) {
        let entry = target.catalog_id().and_then(|provider| CatalogEntry::find(provider, &model.name));
        model.context_window = entry.and_then(|entry| entry.context_window);
    }
    models.sort_by(|a, b| a.name.cmp(&b.name));
    models.dedup_by(|a, b| a.name == b.name);
    Ok(models)
}

/// What the list says of the target's own model.
pub async fn look_up(target: &Target) -> Result<Option<ListedModel>, Failure> {
    let models = fetch(target).await?;
    // A llama.cpp server with one model answers to any name.
    let is_the_only_one = target.preset.id == "llama.cpp" && models.len() == 1;
    Ok(models.into_iter().find(|model| is_the_only_one || *model.name == *target.model()))
}

async fn fetch(target: &Target) -> Result<Vec<ListedModel>, Failure> {
    let mut url = target.url("models");
    if target.protocol == Protocol::Messages {
        url.query_pairs_mut().append_pair("limit", "1000");
    } else if target.preset.id == "lmstudio" {
        url.set_path(&url.path().replace("/v1/models", "/api/v0/models"));
    }
    let response = http::send(target, Method::GET, url, Vec::new, LIST_TIMEOUT).await?;
    let list: Value = serde_json::from_str(&http::read_text(response, MAX_LIST_BYTES).await).unwrap_or_default();
    let entries = list.get("data").unwrap_or(&list).as_array();
    let entries = entries.ok_or_else(|| Failure::new(Kind::NotAnApi, "it sent no list of models"))?;
    Ok(entries.iter().filter_map(|entry| read(entry, target.preset.id)).collect())
}

fn read(entry: &Value, provider: &str) -> Option<ListedModel> {
    let id = entry["id"].as_str()?;
    // Gemini lists its models under a folder's name, and takes them without it.
    let name = id.strip_prefix("models/").filter(|_| provider == "gemini").unwrap_or(id);
    let tokens = |places: &[&str]| places.iter().find_map(|at| entry.pointer(at)?.as_u64().filter(|&count| count > 0));
    is_usable(entry, name, provider).then(|| ListedModel {
        name: name.into(),
        context_window: tokens(if provider == "lmstudio" { LM_STUDIO_WINDOW } else { WINDOW }),
        max_output: tokens(MAX_OUTPUT),
    })
}

fn is_usable(entry: &Value, name: &str, provider: &str) -> bool {
    if entry["active"] == false || entry["lifecycle"] == "retired" || entry["type"] == "embeddings" {
        return false;
    }
    let by_parameters = entry["supported_parameters"].as_array().map(|names| names.iter().any(|name| name == "tools"));
    by_parameters.or(entry["capabilities"]["function_calling"].as_bool()).unwrap_or_else(|| {
        let own = if provider == "openai" { NOT_FOR_CHAT_AT_OPENAI } else { "" };
        let mut marks = NOT_FOR_CHAT.split_whitespace().chain(own.split_whitespace());
        !marks.any(|mark| name.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(mark)))
    })
}
