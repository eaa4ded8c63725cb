//! Putting an item into a prompt.
//!
//! `{item}` is the item. For a row, `{NAME}` and `{item.NAME}` are a column, and `{{NAME}}` is the text `{NAME}`.
//! Any other braces, such as those of a JSON example, stay as they are.

use super::column_key;
use super::json::{self, Fields};
use super::table::MAX_COLUMNS;
use crate::ToolError;
use braid_shared::{Text, text};
use regex::{Captures, Regex};
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

static BRACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{([^{}\n]+)\}\}|\{([^{}\n]+)\}").expect("a valid pattern"));

/// Whether text in braces can only be meant as a placeholder.
fn is_word(name: &str) -> bool {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    name.starts_with("item.") || (is_plain && name.starts_with(|c: char| c.is_alphabetic() || c == '_'))
}

/// The column that a placeholder names: the one spelled like it, or else one that differs only in case and spacing.
fn find_column<'a>(placeholder: &str, columns: &[&'a str]) -> Option<&'a str> {
    let names = [Some(placeholder), placeholder.strip_prefix("item.")];
    names.into_iter().flatten().find_map(|name| {
        let key = column_key(name);
        let exact = columns.iter().find(|column| **column == name);
        exact.or_else(|| columns.iter().find(|column| column_key(column) == key)).copied()
    })
}

/// Refuses a prompt that names a column which no item has. With paths, a word such as `{file}` is not taken for one.
pub fn check_prompt(prompt: &str, items: &[Text], are_paths: bool) -> Result<(), ToolError> {
    let (mut columns, mut seen, mut first_plain) = (Vec::new(), HashSet::new(), None);
    for (item, number) in items.iter().zip(1..) {
        match Fields::of(item) {
            Some(row) => {
                columns.extend(row.0.into_iter().map(|(name, _)| name).filter(|name| seen.insert(name.clone())))
            }
            None => first_plain = first_plain.or(Some(number)),
        }
        if columns.len() > MAX_COLUMNS {
            return Err(ToolError::failed(format!("The items have more than {MAX_COLUMNS} columns.")));
        }
    }
    let columns: Vec<&str> = columns.iter().map(String::as_str).collect();
    let names = BRACES.captures_iter(prompt).filter_map(|found| Some(found.get(2)?.as_str()));
    let (whole_item, names): (Vec<&str>, Vec<&str>) = names.partition(|name| name.trim() == "item");
    // Beside `{item}`, a word in braces is more likely code than a column.
    let expects_columns = whole_item.is_empty() && !are_paths;
    for name in names {
        let problem = match (find_column(name, &columns), first_plain) {
            (Some(_), Some(number)) => format!("item {number} is not a row. Use {{item}}"),
            (None, _) if columns.is_empty() && (name.starts_with("item.") || expects_columns && is_word(name)) => {
                "the items have no columns. Use {item}, or a CSV or JSONL file of items".into()
            }
            (None, _) if !columns.is_empty() && is_word(name) => format!(
                "there is no such column. The columns are: {}. Write {{{{{name}}}}} for the text itself",
                text::headline(&columns.join(", "), 1000)
            ),
            _ => continue,
        };
        return Err(ToolError::failed(format!("The prompt has {{{name}}}, but {problem}.")));
    }
    Ok(())
}

/// The brief for one item, which follows the prompt if that has no placeholder. An item's own braces are only text.
pub fn fill_prompt(prompt: &str, item: &str) -> String {
    let row = Fields::of(item);
    let columns: Vec<&str> = row.iter().flat_map(Fields::names).collect();
    let value_of = |name: &str| -> Option<Cow<str>> {
        if name.trim() == "item" {
            return Some(item.into());
        }
        let row = row.as_ref()?;
        match find_column(name, &columns) {
            Some(column) => row.get(column).map(json::plain),
            // Other rows have this column, or the prompt would have been refused.
            None => is_word(name).then_some("".into()),
        }
    };
    let mut has_placeholder = false;
    let filled = BRACES.replace_all(prompt, |found: &Captures| {
        if let Some(name) = found.get(1).map(|name| name.as_str()).filter(|name| value_of(name).is_some()) {
            return format!("{{{name}}}");
        }
        let value = found.get(2).and_then(|name| value_of(name.as_str()));
        has_placeholder |= value.is_some();
        value.map_or_else(|| found[0].to_owned(), Cow::into_owned)
    });
    if has_placeholder { filled.into_owned() } else { format!("{}\n\nItem: {item}", filled.trim_end()) }
}
