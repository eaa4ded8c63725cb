//! Offers one of a server's tools to the model.

use super::pool::PooledServer;
use super::schema::{Parameters, unique_name};
use crate::{Context, Intent, Output, Preview, Target, Tool, ToolError, parse};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use braid_shared::Attachment;
use braid_workspace::timeout_awake;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, ResourceContents};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::Arc;

pub(super) struct McpTool {
    pooled: Arc<PooledServer>,
    name: String,
    parameters: Parameters,
    tool: rmcp::model::Tool,
}

impl McpTool {
    pub(super) fn new(pooled: Arc<PooledServer>, tool: rmcp::model::Tool, taken: &mut HashSet<String>) -> Self {
        let name = unique_name(&format!("mcp__{}__{}", pooled.server.name, tool.name), taken);
        Self { name, parameters: Parameters::new(&tool.input_schema), pooled, tool }
    }

    async fn request(&self, arguments: JsonObject) -> Result<CallToolResult, String> {
        let connection = self.pooled.connection().await?;
        let arguments = self.parameters.for_server(arguments);
        let request = CallToolRequestParams::new(self.tool.name.clone()).with_arguments(arguments);
        let limit = self.pooled.server.call_timeout.unwrap_or(self.pooled.deadlines.call);
        // Dropping the request tells the server to cancel it.
        let result = timeout_awake(limit, connection.call(request, &self.pooled.server)).await;
        result.ok_or_else(|| format!("It did not answer within {limit:?}. The call may still have had an effect."))?
    }
}

#[async_trait]
impl Tool for McpTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        self.tool.description.as_deref().or(self.tool.title.as_deref()).unwrap_or(&self.tool.name)
    }

    fn parameters(&self) -> Value {
        self.parameters.schema.clone()
    }

    fn intent(&self, arguments: &Value, _: &Context) -> Result<Intent, ToolError> {
        parse::<JsonObject>(arguments).map(|_| Intent::Mcp { server: self.pooled.server.name.clone() })
    }

    fn target(&self, _: &Value) -> Target {
        let hint = self.tool.annotations.as_ref().and_then(|annotations| annotations.read_only_hint);
        Target { declared_read_only: hint == Some(true), ..Target::default() }
    }

    async fn preview(&self, arguments: &Value, _: &Context) -> Result<Preview, ToolError> {
        Ok(Preview::text(format!("{} {arguments:#}", self.tool.name)))
    }

    async fn call(&self, arguments: &Value, cx: &Context) -> Result<Output, ToolError> {
        let pooled = &self.pooled;
        let failed =
            |why| ToolError::Failed(pooled.redact(format!("The MCP server {} failed. {why}", pooled.server.name)));
        let result = cx.cancellable(async { self.request(parse(arguments)?).await.map_err(failed) }).await?;
        let cx = cx.clone();
        let output = tokio::task::spawn_blocking(move || output(result, &cx)).await.map_err(ToolError::failed)?;
        Ok(Output { text: pooled.redact(output.text), ..output })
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
        ContentBlock::ResourceLink(link) => {
            format!("[{}]({}) {}", link.name, link.uri, link.description.unwrap_or_default()).trim_end().into()
        }
        _ => "[Content that cannot be shown, such as sound]".to_owned(),
    };
    let mut parts: Vec<_> = result.content.into_iter().map(part).collect();
    if let Some(structured) = result.structured_content.filter(|data| !parts.iter().any(|part| repeats(part, data))) {
        parts.push(structured.to_string());
    }
    Output { text: parts.join("\n"), is_error: result.is_error.unwrap_or(false), images, ..Output::default() }
}

/// Servers are asked to send structured content as text too. Python's SDK wraps what is not an object in `result`.
fn repeats(text: &str, structured: &Value) -> bool {
    let readings = [Some(json!(text)), serde_json::from_str(text).ok()];
    readings.into_iter().flatten().any(|value| value == *structured || json!({"result": value}) == *structured)
}

fn store_image(data: &str, cx: &Context) -> Option<Attachment> {
    let bytes = BASE64_STANDARD.decode(data).ok()?;
    cx.workspace.blobs().attach("image", &bytes).ok().filter(|attachment| attachment.image.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_valid_and_unique() {
        let (mut taken, long) = (HashSet::new(), "x".repeat(70));
        let tools = [("docs", "find-page"), ("a.b", "搜索"), ("a b", "读取"), ("s", &long), ("s", &long[1..])];
        let names = tools.map(|(server, tool)| unique_name(&format!("mcp__{server}__{tool}"), &mut taken));
        let cut = [format!("mcp__s__{}", &long[..56]), format!("mcp__s__{}_2", &long[..54])];
        assert_eq!(names, ["mcp__docs__find-page", "mcp__a_b____", "mcp__a_b_____2", &cut[0], &cut[1]]);
    }
}
