// Defines a tool and a sub-agent, runs, reads the event stream, and continues the session from its file.
use braid_engine::experimental::JsonFileSessionJournal;
use braid_engine::models::{ModelConfig, connect};
use braid_engine::{AgentConfig, SubAgent, local_runtime, tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Count {
    text: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, server) = (tempfile::tempdir()?, scripted_model());
    let count_words = tool("count_words", "Counts the words in a text.", |Count { text }| async move {
        Ok::<_, String>(text.split_whitespace().count().to_string())
    });
    let config = AgentConfig::new(connect(ModelConfig::at("openai-compatible/example", server.url()))?)
        .workspace(folder.path())
        .tool(count_words)
        .sub_agent(SubAgent::new("editor", "Measures and trims prose.", "You are a strict editor."));
    let start = || local_runtime(JsonFileSessionJournal::in_directory(folder.path().join("sessions")));

    let agent = start().agent(config.clone());
    let session = agent.run("How long is our motto?").await?;
    let mut events = session.subscribe(0).until_idle();
    while let Some(frames) = events.next().await {
        frames.iter().for_each(|frame| println!("{}", serde_json::json!(frame)));
    }
    agent.shutdown().await;

    // A later process does the same. After a crash, `resume` finishes the run where it stopped.
    let session = start().agent(config).session(session.id()).await?;
    session.resume().await?;
    session.send("And in letters?").await?;
    assert_eq!(session.wait().await?.text, "Fourteen.");
    Ok(())
}

/// Stands in for a provider, so that this runs without a key.
fn scripted_model() -> braid_testkit::ScriptedModel {
    use braid_testkit::{Script, ScriptedModel, call, json, say};
    let brief = json!({ "description": "Measure", "prompt": "Measure: see steer rewind", "subagent_type": "editor" });
    let editor = [call("count_words", json!({ "text": "see steer rewind" })), say("It has 3 words.")];
    let main = [call("task", brief), say("Three words."), say("Fourteen.")];
    ScriptedModel::start(Script::new().agent("How long", main).agent("Measure:", editor))
}
