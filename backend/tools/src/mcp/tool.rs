//! Offers one of a server's tools to the model.

use super::pool::PooledServer;
use crate::{Context, Intent, Output, Preview, Tool, ToolError, parse};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use braid_shared::{Attachment, text};
use braid_workspace::timeout_awake;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, ResourceContents};
use serde_json::{Value, json};
use std::{collections::HashSet, sync::Arc};

/// The longest name that every provider accepts.
const MAX_NAME_BYTES: usize = 64;

pub(super) struct McpTool {
    pooled: Arc<PooledServer>,
    name: String,
    tool: rmcp::model::Tool,
}

impl McpTool {
    pub(super) fn new(pooled: Arc<PooledServer>, tool: rmcp::model::Tool, taken: &mut HashSet<String>) -> Self {
        Self { name: unique_name(&pooled.server.name, &tool.name, taken), pooled, tool }
    }

    async fn request(&self, arguments: JsonObject) -> Result<CallToolResult, String> {
        let connection = self.pooled.connection().await?;
        let request = CallToolRequestParams::new(self.tool.name.clone()).with_arguments(arguments);
        let limit = self.pooled.server.call_timeout.unwrap_or(self.pooled.deadlines.call);
        // Dropping the request tells the server to cancel it.
        match timeout_awake(limit, connection.peer().call_tool(request)).await {
            Some(result) => result.map_err(|error| format!("{error}.")),
            None => Err(format!("It did not answer within {limit:?}. The call may still have had an effect.")),
        }
    }
}

fn unique_name(server: &str, tool: &str, taken: &mut HashSet<String>) -> String {
    let unfit = |c: char| !c.is_ascii_alphanumeric() && c != '-';
    let whole = format!("mcp__{server}__{tool}").replace(unfit, "_");
    let suffixes = std::iter::once(String::new()).chain((2_usize..).map(|number| format!("_{number}")));
    let mut names = suffixes.map(|suffix| format!("{}{suffix}", text::head(&whole, MAX_NAME_BYTES - suffix.len())));
    names.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// Providers want a plain object at the top, and one schema that they refuse would fail every request.
fn plain_object_schema(mut schema: JsonObject) -> Value {
    let branches: Vec<_> = ["allOf", "anyOf", "oneOf"].iter().filter_map(|key| schema.remove(*key)).collect();
    let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for branch in branches.iter().filter_map(Value::as_array).flatten() {
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            properties.entry(name).or_insert_with(|| property.clone());
        }
    }
    schema.remove("$schema");
    schema.extend([("type".into(), json!("object")), ("properties".into(), properties.into())]);
    schema.into()
}

#[async_trait]
impl Tool for McpTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        self.tool.description.as_deref().unwrap_or(&self.tool.name)
    }

    fn parameters(&self) -> Value {
        plain_object_schema((*self.tool.input_schema).clone())
    }

    fn intent(&self, arguments: &Value, _: &Context) -> Result<Intent, ToolError> {
        parse::<JsonObject>(arguments).map(|_| Intent::Mcp { server: self.pooled.server.name.clone() })
    }

    async fn preview(&self, arguments: &Value, _: &Context) -> Result<Preview, ToolError> {
        Ok(Preview::text(format!("{} {arguments:#}", self.tool.name)))
    }

    async fn call(&self, arguments: &Value, cx: &Context) -> Result<Output, ToolError> {
        let server = &self.pooled.server;
        let failed = |why| ToolError::Failed(server.redact(format!("The MCP server {} failed. {why}", server.name)));
        let result = cx.cancellable(async { self.request(parse(arguments)?).await.map_err(failed) }).await?;
        let cx = cx.clone();
        let output = tokio::task::spawn_blocking(move || output(result, &cx)).await.map_err(ToolError::failed)?;
        Ok(Output { text: server.redact(output.text), ..output })
    }
}

fn output(result: CallToolResult, cx: &Context) -> Output {
    let mut images = Vec::new();
    let mut show = |data: &str, kind: &str| match store_image(data, cx) {
        Some(image) => {
            images.push(image);
            format!("[Image {}]", images.len())
        }
        None => format!("[Content of type {kind}, which cannot be shown]"),
    };
    let part = |block| match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::Image(image) => show(&image.data, &image.mime_type),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("{uri}:\n{text}"),
            ResourceContents::BlobResourceContents { uri, blob, mime_type, .. } => {
                format!("{uri}: {}", show(&blob, mime_type.as_deref().unwrap_or("unknown")))
            }
            _ => "[A resource that cannot be shown]".to_owned(),
        },
        ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
        _ => "[Content that cannot be shown, such as sound]".to_owned(),
    };
    let parts: Vec<_> = result.content.into_iter().map(part).collect();
    let text = match result.structured_content {
        Some(structured) if parts.is_empty() => structured.to_string(),
        _ => parts.join("\n"),
    };
    Output { text, is_error: result.is_error.unwrap_or(false), exit_code: None, images }
}

fn store_image(data: &str, cx: &Context) -> Option<Attachment> {
    let bytes = BASE64_STANDARD.decode(data).ok()?;
    cx.workspace.blobs().attach("image", &bytes).ok().filter(|attachment| attachment.image.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_at_the_top_of_a_schema_become_optional_properties() {
        let by = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
        let schema = JsonObject::from_iter([("oneOf".to_owned(), json!([by("id"), by("url")]))]);
        let properties = json!({"id": {"type": "string"}, "url": {"type": "string"}});
        assert_eq!(plain_object_schema(schema), json!({"type": "object", "properties": properties}));
    }

    #[test]
    fn names_are_valid_and_unique() {
        let (mut taken, long) = (HashSet::new(), "x".repeat(70));
        let tools = [("docs", "find-page"), ("a.b", "搜索"), ("a b", "读取"), ("s", &long), ("s", &long[1..])];
        let names = tools.map(|(server, tool)| unique_name(server, tool, &mut taken));
        let cut = [format!("mcp__s__{}", &long[..56]), format!("mcp__s__{}_2", &long[..54])];
        assert_eq!(names, ["mcp__docs__find-page", "mcp__a_b____", "mcp__a_b_____2", &cut[0], &cut[1]]);
    }
}
