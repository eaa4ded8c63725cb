//! Reads the fields at the top of a Markdown file.
//!
//! People write these as near-YAML, with colons and `#` in unquoted sentences. So the block is first split into
//! fields, and only the value of a field that is asked for is read, as YAML wherever it looks like YAML.

use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("it must begin with a line of `---`, then `name:` and `description:`, then `---` again")]
    Missing,
    #[error("its front matter has no closing line of `---`")]
    Unclosed,
    #[error("line {0}: `{1}` is given twice; keep one")]
    Repeated(usize, &'static str),
    #[error("line {0}: `{1}` must be {2}")]
    Invalid(usize, &'static str, &'static str),
    #[error("its front matter needs a `description:` that says when to use it")]
    NoDescription,
}

struct Field {
    line: usize,
    source: String,
}

pub(super) struct Document<'a> {
    fields: BTreeMap<&'static str, Field>,
    pub(super) body: &'a str,
}

impl<'a> Document<'a> {
    /// Keeps the fields that `keys` names, whatever their letter case, `_` and `-`.
    pub(super) fn parse(text: &'a str, keys: &[&'static str]) -> Result<Self, Error> {
        let mut lines = (1..).zip(text.split_inclusive('\n')).skip_while(|(_, line)| line.trim().is_empty());
        lines.next().filter(|(_, line)| line.trim() == "---").ok_or(Error::Missing)?;
        let (mut fields, mut current, mut in_example) = (BTreeMap::new(), None, false);
        while let Some((number, line)) = lines.next() {
            if line.trim_end() == "---" {
                let rest: usize = lines.map(|(_, line)| line.len()).sum();
                return Ok(Self { fields, body: text[text.len() - rest..].trim() });
            }
            let (name, value) = line.split_once(':').filter(|(name, _)| is_key(name)).unwrap_or_default();
            let plain = name.trim_end().replace(['_', '-', '"', '\''], "");
            if let Some(&key) = keys.iter().find(|key| key.eq_ignore_ascii_case(&plain)) {
                if fields.insert(key, Field { line: number, source: value.to_owned() }).is_some() {
                    return Err(Error::Repeated(number, key));
                }
                current = Some(key);
            } else if value.starts_with(char::is_whitespace) && !in_example {
                current = None;
            } else if let Some(field) = current.and_then(|key| fields.get_mut(key)).filter(|_| !line.starts_with('#')) {
                field.source.push_str(line);
            }
            // Claude Code writes dialogues into descriptions, whose `user:` lines are no fields.
            in_example = (in_example || line.contains("<example>")) && !line.trim_end().ends_with("</example>");
        }
        Err(Error::Unclosed)
    }

    /// A field's value as `read` makes it out, or nothing if the field is absent or empty.
    pub(super) fn get<T>(
        &self,
        key: &'static str,
        expected: &'static str,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(Field { line, source }) = self.fields.get(key) else { return Ok(None) };
        let written = source.trim();
        let sentence = key == "description" && !written.starts_with(['"', '\'', '|', '>']);
        let yaml =
            || serde_saphyr::from_str::<BTreeMap<String, Value>>(&format!("value: {source}")).ok()?.remove("value");
        let joined = || written.lines().map(str::trim).collect::<Vec<_>>().join(" ").into();
        match if sentence { joined() } else { yaml().unwrap_or_else(joined) } {
            Value::Null => Ok(None),
            Value::String(text) if text.trim().is_empty() => Ok(None),
            value => read(value).map(Some).ok_or(Error::Invalid(*line, key, expected)),
        }
    }

    pub(super) fn text(&self, key: &'static str) -> Result<Option<String>, Error> {
        self.get(key, "text", scalar)
    }

    pub(super) fn description(&self) -> Result<String, Error> {
        self.text("description")?.ok_or(Error::NoDescription)
    }
}

/// A string, number or truth value as text.
pub(super) fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn is_key(name: &str) -> bool {
    let name = name.trim_end().trim_matches(['"', '\'']);
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
