//! Runs one sub-agent for each item, with no main agent, and reads the rows.

use braid_engine::models::{ModelConfig, connect};
use braid_engine::shared::api::{RowsFormat, StartBatch};
use braid_engine::{AgentConfig, Configure, InMemoryJournal, local_runtime};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, server) = (tempfile::tempdir()?, scripted_model());
    let model = connect(ModelConfig::at("openai-compatible/example", server.url()))?;
    let config = AgentConfig::new(model).workspace(folder.path());
    let settings = config.defaults();
    let agent = local_runtime(InMemoryJournal::new()?).agent(config);

    let session = agent.create(settings).await?;
    let batch = StartBatch {
        description: "Find countries".into(),
        prompt: "Which country is {item} in?".into(),
        items: Some(vec![json!("Oslo"), json!("Lima")]),
        result_schema: Some(json!({ "properties": { "country": { "type": "string" } }, "required": ["country"] })),
        unattended: true,
        ..StartBatch::default()
    };
    let batch = session.start_batch(batch).await?;
    session.wait().await?;

    let rows = String::from_utf8(session.batch_rows(batch, RowsFormat::Csv).await?)?;
    assert_eq!(rows, "item,country,error\nOslo,Norway,\nLima,Peru,\n");
    print!("{rows}");
    agent.shutdown().await;
    Ok(())
}

/// Stands in for a provider, so that this runs without a key.
fn scripted_model() -> braid_testkit::ScriptedModel {
    use braid_testkit::{Script, ScriptedModel, say};
    let script = Script::new().agent("Oslo", [say(r#"{"country": "Norway"}"#)]);
    ScriptedModel::start(script.agent("Lima", [say(r#"{"country": "Peru"}"#)]))
}
