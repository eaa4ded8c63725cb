//! The JSON Schema that each result of a batch must fit.

use super::json;
use crate::ToolError;
use boon::{CompileError, Compiler, ErrorKind, InstanceToken, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use braid_shared::{Text, text};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_json::{Map, Value};

const MAX_BYTES: usize = 100_000;
const MAX_SHOWN_PROBLEMS: usize = 3;
const LOCATION: &str = "braid:/result_schema";
/// A schema without any of these takes every result, so it is most likely an example of one.
const CONSTRAINTS: [&str; 8] = ["type", "properties", "enum", "const", "$ref", "allOf", "anyOf", "oneOf"];

/// A compiled `result_schema`.
pub struct ResultSchema {
    source: Value,
    columns: Vec<Text>,
    schemas: Schemas,
    root: SchemaIndex,
}

impl ResultSchema {
    /// Refuses a schema that is not valid, or that refers to a file or an address.
    pub fn new(schema: &Map<String, Value>) -> Result<Self, ToolError> {
        let refusal = |why: &str| ToolError::Arguments(format!("result_schema {why}"));
        if !CONSTRAINTS.iter().any(|keyword| schema.contains_key(*keyword)) {
            return Err(refusal(
                r#"must be a JSON Schema, like {"type":"object","properties":{"total":{"type":"number"}}}"#,
            ));
        }
        let mut source = Value::Object(schema.clone());
        if source.to_string().len() > MAX_BYTES {
            return Err(refusal(&format!("is over {MAX_BYTES} bytes")));
        }
        // By the standard, `properties` alone would let any string or number pass.
        if schema.contains_key("properties") && !schema.contains_key("type") {
            source["type"] = "object".into();
        }
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // A loader that knows no scheme, in place of the one that reads files.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.enable_format_assertions();
        compiler.add_resource(LOCATION, source.clone()).map_err(|error| refusal(&format!("is not valid: {error}")))?;
        match compiler.compile(LOCATION, &mut schemas) {
            Ok(root) => Ok(Self { columns: columns(&source), source, schemas, root }),
            Err(CompileError::ValidationError { src, .. }) => {
                Err(refusal(&format!("is not valid: {}", describe(&src, &source))))
            }
            Err(CompileError::UnsupportedUrlScheme { url } | CompileError::LoadUrlError { url, .. }) => {
                Err(refusal(&format!("refers to {url}, but only references within it are followed")))
            }
            Err(error) => Err(refusal(&format!("is not valid: {}", format!("{error:#}").replace(LOCATION, "")))),
        }
    }

    /// The fields of a result, in the schema's order. Empty unless it describes an object.
    pub fn columns(&self) -> Vec<Text> {
        self.columns.clone()
    }

    /// What a sub-agent is told of its last message.
    pub fn instructions(&self) -> String {
        let opening = format!(
            "Your result must fit this JSON Schema: {}\nYour last message must be only that result",
            self.source
        );
        // Small models repeat the schema, unless the shape of an answer comes after it.
        let fields: Vec<String> = self.columns.iter().map(|column| format!("{}: ...", json::quoted(column))).collect();
        match fields[..] {
            [] => format!("{opening}, as JSON."),
            _ => format!("{opening}, with its values filled in: {{{}}}", fields.join(", ")),
        }
    }

    /// The compact JSON of a sub-agent's last message, or in one line what is wrong with it.
    pub fn validate(&self, message: &str) -> Result<String, String> {
        let fenced = only_fenced_block(message);
        let mut spelled = fenced.as_deref().unwrap_or(message).trim().to_owned();
        if self.source["type"] == "string" && !spelled.is_empty() && serde_json::from_str::<String>(&spelled).is_err() {
            spelled = json::quoted(message.trim());
        }
        let result: Value = serde_json::from_str(&spelled).map_err(|error| match spelled.chars().next() {
            None => "the result is empty".to_owned(),
            Some('{' | '[') => format!("the result is not valid JSON: {error}"),
            Some(_) => format!("the result is not JSON: {}", shown(&spelled.as_str().into())),
        })?;
        self.schemas.validate(&result, self.root).map_err(|error| describe(&error, &result))?;
        // Where no field is required, any other object would pass, such as the schema itself, and leave an empty row.
        if let Some(fields) = result.as_object().filter(|fields| !fields.is_empty() && !self.columns.is_empty())
            && !self.columns.iter().any(|column| fields.contains_key(&**column))
        {
            return Err(format!("the result has none of the schema's fields: {}", shown(&result)));
        }
        Ok(json::compact(&spelled, &[]))
    }
}

/// The names of a schema's properties, with those of what it refers to or is made of.
fn columns(schema: &Value) -> Vec<Text> {
    let (mut columns, mut parts, mut next) = (Vec::<Text>::new(), vec![schema], 0);
    while let Some(&part) = parts.get(next) {
        next += 1;
        for name in part["properties"].as_object().into_iter().flat_map(Map::keys) {
            if !columns.iter().any(|column| **column == **name) {
                columns.push(name.as_str().into());
            }
        }
        let target = part["$ref"].as_str().and_then(|target| schema.pointer(target.strip_prefix('#')?));
        let branches = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| part[keyword].as_array());
        for further in target.into_iter().chain(branches.flatten()) {
            if !parts.iter().any(|known| std::ptr::eq(*known, further)) {
                parts.push(further);
            }
        }
    }
    columns
}

/// What a message's code fence holds, unless it has several and so leaves a doubt.
fn only_fenced_block(message: &str) -> Option<String> {
    let (mut blocks, mut is_inside) = (Vec::<String>::new(), false);
    for event in Parser::new(message) {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))), _) => {
                is_inside = true;
                blocks.push(String::new());
            }
            (Event::Text(text), Some(block)) if is_inside => *block += &text,
            _ => is_inside = false,
        }
    }
    blocks.pop().filter(|_| blocks.is_empty())
}

fn shown(value: &Value) -> String {
    text::headline(&value.to_string(), 80)
}

/// The first few problems with a value.
fn describe(error: &ValidationError, whole: &Value) -> String {
    let mut problems = Vec::new();
    collect_problems(error, whole, &mut problems);
    // The validator goes through some keywords in no fixed order.
    problems.sort();
    problems.dedup();
    let more = problems.len().saturating_sub(MAX_SHOWN_PROBLEMS);
    problems.truncate(MAX_SHOWN_PROBLEMS);
    problems.extend((more > 0).then(|| format!("and {more} more")));
    problems.join("; ")
}

fn collect_problems(error: &ValidationError, whole: &Value, problems: &mut Vec<String>) {
    let (mut path, mut value) = (String::new(), whole);
    for token in &error.instance_location.tokens {
        (path, value) = match token {
            InstanceToken::Prop(name) => (field_path(&path, name), &value[name.as_ref()]),
            InstanceToken::Item(index) => (format!("{path}[{index}]"), &value[index]),
        };
    }
    let problem = match &error.kind {
        ErrorKind::Required { want } => {
            return problems.extend(want.iter().map(|name| format!("{} is missing", field_path(&path, name))));
        }
        ErrorKind::AdditionalProperties { got } => {
            return problems.extend(got.iter().map(|name| format!("{} is not allowed", field_path(&path, name))));
        }
        // The first alternative says best what was expected: the second is most often null.
        ErrorKind::AnyOf | ErrorKind::OneOf(None) if !error.causes.is_empty() => {
            return collect_problems(&error.causes[0], whole, problems);
        }
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf => {
            return error.causes.iter().for_each(|cause| collect_problems(cause, whole, problems));
        }
        kind => complaint(kind),
    };
    let subject = if path.is_empty() { "the result" } else { &path };
    problems.push(format!("{subject} {}: {}", text::headline(&problem, 300), shown(value)));
}

fn field_path(parent: &str, name: &str) -> String {
    let name = text::headline(name, 80);
    if parent.is_empty() { name } else { format!("{parent}.{name}") }
}

fn complaint(kind: &ErrorKind) -> String {
    match kind {
        ErrorKind::Type { want, .. } => {
            let with_article = |name: String| match name.as_str() {
                "null" => name,
                "integer" | "object" | "array" => format!("an {name}"),
                _ => format!("a {name}"),
            };
            format!(
                "is not {}",
                want.iter().map(|kind| with_article(kind.to_string())).collect::<Vec<_>>().join(" or ")
            )
        }
        ErrorKind::Enum { want } => {
            format!("is not one of {}", want.iter().map(Value::to_string).collect::<Vec<_>>().join(", "))
        }
        ErrorKind::Const { want } => format!("is not {want}"),
        ErrorKind::Format { want, .. } => format!("is not a valid {want}"),
        ErrorKind::Pattern { want, .. } => format!("does not match {want}"),
        ErrorKind::Minimum { want, .. } => format!("is less than {want}"),
        ErrorKind::Maximum { want, .. } => format!("is more than {want}"),
        other => format!("does not fit ({other})"),
    }
}
