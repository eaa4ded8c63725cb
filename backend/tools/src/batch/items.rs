//! Where a batch's items come from: a list, a glob or a file.

use super::{Arguments, check_prompt, json, table};
use crate::{ToolError, document_part};
use braid_shared::Text;
use braid_shared::api::DocumentPart;
use braid_workspace::{Container, Error, Workspace, guess_encoding, is_env_file, redact};
use serde_json::Value;
use serde_json::value::RawValue;
use std::path::Path;
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

/// The most items in one batch.
pub const MAX_ITEMS: usize = 100_000;
/// For an items file, and for all items together.
const MAX_BYTES: usize = 64 << 20;
/// More than this fits in no model's window.
const MAX_ITEM_BYTES: usize = 4 << 20;

/// The items of a batch.
#[derive(Debug, Clone, PartialEq)]
pub struct Items {
    /// The glob or the file that they come from. Empty for a list.
    pub source: Text,
    /// At least one, in order, with secrets masked. A row is its JSON object.
    pub items: Vec<Text>,
}

/// Reads the items, and checks the prompt against them.
pub async fn read_items(
    arguments: &Arguments,
    workspace: &Workspace,
    cancel: &CancellationToken,
) -> Result<Items, ToolError> {
    workspace.environment().find_secrets().await?;
    let (source, items) = match (&arguments.glob, &arguments.items_file) {
        (Some(pattern), _) => (pattern.as_str(), from_glob(pattern, arguments, workspace, cancel).await?),
        (_, Some(path)) => (path.as_str(), from_file(path, workspace).await?),
        _ => ("", from_list(arguments.items.as_deref().unwrap_or_default(), &workspace.secrets())?),
    };
    let (prompt, are_paths) = (arguments.prompt.clone(), arguments.glob.is_some());
    let items = blocking(move || check_prompt(&prompt, &items, are_paths).map(|()| items)).await?;
    Ok(Items { source: source.into(), items })
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await.map_err(ToolError::failed)?
}

/// Gathers items, and gives up as soon as they pass a limit. Its errors follow "because".
pub(super) fn gather(items: impl Iterator<Item = Result<String, String>>) -> Result<Vec<Text>, String> {
    let (mut gathered, mut bytes) = (Vec::new(), 0);
    for item in items {
        let item = item?;
        bytes += item.len();
        if gathered.len() == MAX_ITEMS {
            return Err(format!("it has more than {MAX_ITEMS} items. Split it"));
        } else if item.len() > MAX_ITEM_BYTES {
            return Err(format!("item {} is over {} MiB", gathered.len() + 1, MAX_ITEM_BYTES >> 20));
        } else if bytes > MAX_BYTES {
            return Err(format!("its items come to more than {} MiB. Split it", MAX_BYTES >> 20));
        }
        gathered.push(item.into());
    }
    if gathered.is_empty() { Err("it has no items".into()) } else { Ok(gathered) }
}

fn refusal(source: &str, why: &str) -> ToolError {
    ToolError::failed(format!("{source} cannot be used, because {why}."))
}

fn folder_refusal(path: &str) -> ToolError {
    refusal(path, &format!("it is a folder. For its files, give the glob {}/*", path.trim_end_matches('/')))
}

fn from_list(list: &[Value], secrets: &[String]) -> Result<Vec<Text>, ToolError> {
    let items = list.iter().zip(1..).map(|(value, number)| from_json(&value.to_string(), number, secrets));
    gather(items).map_err(|why| refusal("The list", &why))
}

fn from_json(value: &str, number: usize, secrets: &[String]) -> Result<String, String> {
    let item = json::plain(&json::compact(value, secrets)).into_owned();
    if item.trim().is_empty() { Err(format!("item {number} is empty")) } else { Ok(item) }
}

async fn from_glob(
    pattern: &str,
    arguments: &Arguments,
    workspace: &Workspace,
    cancel: &CancellationToken,
) -> Result<Vec<Text>, ToolError> {
    let listing = workspace.glob(pattern, "", MAX_BYTES, cancel).await?;
    let mut paths: Vec<&str> = listing.split('\n').collect();
    // The listing ends in a note if it is empty or was cut short.
    if paths.last().is_some_and(|last| last.starts_with('[') && last.ends_with(".]")) {
        if !pattern.ends_with('/') && matches!(workspace.open_file(pattern).await, Err(Error::Folder(_))) {
            return Err(folder_refusal(pattern));
        }
        let why = if paths.len() == 1 { "no file matches it, ignored files aside" } else { "too many files match it" };
        return Err(refusal(pattern, why));
    }
    // The rows of an earlier run are not one more item.
    if let Some(output) = &arguments.output_file
        && let Ok(output) = workspace.resolve(output).await
    {
        paths.retain(|path| Path::new(path) != output);
    }
    paths.sort_by_cached_key(|path| natural_key(path));
    gather(paths.into_iter().map(|path| Ok(path.to_owned()))).map_err(|why| refusal(pattern, &why))
}

/// Sorts `t2` before `t10`: each run of digits is preceded by its length.
fn natural_key(path: &str) -> Vec<u8> {
    let mut key = Vec::with_capacity(path.len() + 4);
    for run in path.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            key.extend([b'0', digits.len() as u8]);
            key.extend(digits);
        } else {
            key.extend(run);
        }
    }
    key
}

async fn from_file(path: &str, workspace: &Workspace) -> Result<Vec<Text>, ToolError> {
    // Taken apart into cells, its secrets might no longer be recognised.
    if is_env_file(&workspace.resolve(path).await?) {
        return Err(refusal(path, "it holds secrets"));
    }
    let mut bytes = Vec::new();
    let mut file = match workspace.open_file(path).await {
        Err(Error::Folder(_)) => return Err(folder_refusal(path)),
        opened => opened?.take(MAX_BYTES as u64 + 1),
    };
    file.read_to_end(&mut bytes).await.map_err(|error| refusal(path, &error.to_string()))?;
    if bytes.len() > MAX_BYTES {
        return Err(refusal(path, &format!("it is over {} MiB. Split it", MAX_BYTES >> 20)));
    }
    let (path, secrets) = (path.to_owned(), workspace.secrets());
    if Container::of(&bytes).is_some() {
        let items = first_sheet(&bytes).await.and_then(|sheet| table::read_sheet(&sheet, &secrets));
        return items.map_err(|why| refusal(&path, &why));
    }
    blocking(move || from_text(&path, &bytes, &secrets).map_err(|why| refusal(&path, &why))).await
}

async fn first_sheet(workbook: &[u8]) -> Result<Text, String> {
    match document_part(workbook, 0).await.map_err(|error| error.to_string())? {
        DocumentPart::Sheet { is_cut: true, .. } => Err("its sheet is too large to read whole. Save it as CSV".into()),
        DocumentPart::Sheet { hidden, .. } if hidden.contains(&1) => {
            Err("its first sheet is hidden. Save the one that you mean as CSV".into())
        }
        DocumentPart::Sheet { csv, .. } => Ok(csv),
        _ => Err("it is neither text nor an xlsx workbook that can be opened. Save it as CSV".into()),
    }
}

fn from_text(path: &str, bytes: &[u8], secrets: &[String]) -> Result<Vec<Text>, String> {
    let text = decode(bytes)?;
    let text = without_fence(&text);
    let extension = Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    match extension.as_str() {
        "csv" | "tsv" | "tab" => table::read(text, secrets),
        "jsonl" | "ndjson" | "json" => from_json_values(text, secrets),
        _ if json::Fields::of(first_line).is_some() => from_json_values(text, secrets),
        // Excel saves its "Text" and "Unicode Text" as .txt, with tabs.
        _ if first_line.trim().contains('\t') => table::read(text, secrets),
        _ => {
            let text = redact(text, secrets);
            gather(text.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| Ok(line.to_owned())))
        }
    }
}

/// The text, with every kind of line ending made `\n`.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, has_errors) = guess_encoding(bytes).decode(bytes);
    if text.contains('\0') {
        return Err("it is binary, or UTF-16 without a byte order mark. Save it as UTF-8".into());
    }
    if has_errors {
        let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        return Err(format!("line {line} is not valid {}. Save it as UTF-8", encoding.name()));
    }
    // DOS programs end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Text that was pasted from a chat may still have its code fence.
fn without_fence(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    // Its first line break stays, so that lines keep their numbers.
    fenced.and_then(|inside| Some(&inside[inside.find('\n')?..])).unwrap_or(text)
}

/// One value after another, or one array of them.
fn from_json_values(text: &str, secrets: &[String]) -> Result<Vec<Text>, String> {
    let item = |(value, number): (serde_json::Result<&RawValue>, usize)| {
        from_json(value.map_err(|error| format!("it is not valid JSON: {error}"))?.get(), number, secrets)
    };
    match serde_json::from_str::<Vec<&RawValue>>(text) {
        Ok(array) => gather(array.into_iter().map(Ok).zip(1..).map(item)),
        Err(_) => gather(serde_json::Deserializer::from_str(text).into_iter().zip(1..).map(item)),
    }
}
