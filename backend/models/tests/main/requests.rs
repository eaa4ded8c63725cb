//! What is sent: reasoning and signatures, ids, cache markers, images and settings.

use crate::harness::*;
use braid_models::{Effort, Message, ModelConfig, Prices, connect};
use braid_testkit::{Dialect, Protocol, Script, Step, call, json, say};
use std::sync::Arc;

const THOUGHT: &str = "Let me look.\n\nThen decide.";

fn thinks_and_calls() -> Step {
    say("Looking now.").thinking(THOUGHT).call("ls", json!({"path": "the/path"})).call("ls", json!({}))
}

const DIALECTS: [(&str, Dialect); 8] = [
    ("openai-compatible", Dialect::Plain),
    ("anthropic", Dialect::Plain),
    ("openai", Dialect::Plain),
    ("deepseek", Dialect::Deepseek),
    ("kimi", Dialect::Deepseek),
    ("gemini", Dialect::Gemini),
    ("mistral", Dialect::Mistral),
    ("openrouter", Dialect::Openrouter),
];

#[tokio::test]
async fn reasoning_goes_back_after_a_restart_and_is_stored_once() {
    for (provider, dialect) in DIALECTS {
        let steps = [thinks_and_calls(), call("ls", json!({})), thinks_and_calls(), say("Done.")];
        let mut talk = Talk::new(provider, script(steps).dialect(dialect));
        for _ in 0..4 {
            let stored = json!(talk.reply().await.message.replay).to_string();
            assert!(!["Let me", "Looking", "the/path"].iter().any(|text| stored.contains(text)), "{stored}");
            talk.switch_to(provider);
        }
        assert_eq!(talk.last_request().messages[1].reasoning.as_deref(), Some(THOUGHT), "{provider}");
        talk.server.assert_valid();
    }
}

#[tokio::test]
async fn any_model_can_take_over_from_any_other() {
    for (first, first_dialect) in DIALECTS {
        for (second, second_dialect) in DIALECTS.into_iter().filter(|(second, _)| *second != first) {
            let steps = || script([thinks_and_calls(), thinks_and_calls(), say("Done.")]);
            let mut talk = Talk::new(first, steps().dialect(first_dialect));
            talk.reply().await;
            talk.server.set_script(steps().dialect(second_dialect));
            talk.switch_to(second);
            talk.reply().await;
            assert_eq!(talk.reply().await.message.text, "Done.");
            assert_ne!(talk.last_request().messages[1].reasoning.as_deref(), Some(THOUGHT));
            talk.server.assert_valid();
        }
    }
}

#[tokio::test]
async fn signatures_from_before_a_compaction_are_left_out_and_later_ones_kept() {
    let mut talk = Talk::new("anthropic", script([thinks_and_calls(), thinks_and_calls(), say("Done.")]));
    talk.reply().await;
    talk.request.messages[0] = Message::user("A summary");
    talk.turn(1).prefix_changed = true;
    talk.reply().await;
    talk.reply().await;
    let sent: Vec<_> = talk.last_request().messages.into_iter().filter_map(|message| message.reasoning).collect();
    assert_eq!(sent, [THOUGHT]);
    talk.server.assert_valid();
}

#[tokio::test]
async fn a_refused_signature_is_dropped_and_the_call_goes_through() {
    let mut talk = Talk::new("anthropic", script([thinks_and_calls(), say("Done.")]));
    talk.reply().await;
    talk.request.messages[0] = Message::user("Changed without notice");
    assert_eq!(talk.reply().await.message.text, "Done.");
    assert_eq!(talk.server.violations(), ["The `thinking` block is bound to a different conversation"]);
}

#[tokio::test]
async fn a_turn_whose_text_was_redacted_is_sent_as_it_now_reads() {
    for provider in ["anthropic", "openai"] {
        let mut talk = Talk::new(provider, script([thinks_and_calls(), say("Done.")]));
        talk.reply().await;
        talk.turn(1).text = "Looking for [a secret] now.".into();
        talk.reply().await;
        assert_eq!(talk.last_request().messages[1].text, "Looking for [a secret] now.");
        talk.server.assert_valid();
    }
}

#[tokio::test]
async fn repeated_ids_and_blank_messages_make_a_valid_request() {
    for provider in PROVIDERS {
        let blank = Step::default().thinking("Only a thought.");
        let mut talk = Talk::new(provider, script([say(" \n").call("ls", json!({})).call("ls", json!({})), blank]));
        talk.reply().await;
        for call in &mut talk.turn(1).calls {
            (call.provider_id, call.result) = ("call_0".into(), "".into());
        }
        talk.reply().await;
        talk.request.messages.push(Message::user(" "));
        talk.reply().await;
        let seen = talk.last_request();
        assert_eq!((seen.results(), seen.last_text()), (vec!["(no output)"; 2], "Go on\n\n(no text)"));
        talk.server.assert_valid();
    }
}

#[tokio::test]
async fn each_step_reads_the_cache_that_the_last_wrote_and_siblings_share_the_instructions() {
    let prices = Prices { input: 3.0, output: 15.0, cached: Some(1.0), cache_write: Some(4.0) };
    let steps = script([thinks_and_calls(), thinks_and_calls(), say("Done.")]);
    let mut talk = Talk::with("anthropic", steps, |config| config.prices = Some(prices));
    let mut previous = 0;
    for _ in 0..3 {
        let usage = talk.reply().await.message.usage;
        assert_eq!((usage.cached, usage.cache_written), (previous, usage.input - previous));
        assert_eq!(usage.micro_usd, Some(usage.cached + 4 * usage.cache_written + 15 * usage.output));
        previous = usage.input;
    }
    talk.request.messages = vec![Message::user("Four")];
    let usage = talk.reply().await.message.usage;
    assert_eq!((usage.cached, usage.cache_written), (usage.input - 1, 1));
}

#[tokio::test]
async fn a_cost_in_the_reply_wins_over_configured_prices() {
    let prices = Prices { input: 100.0, output: 100.0, cached: None, cache_write: None };
    let steps = script([say("Hi.")]).dialect(Dialect::Openrouter);
    let usage = Talk::with("openrouter", steps, |config| config.prices = Some(prices)).reply().await.message.usage;
    assert_eq!(usage.micro_usd, Some(usage.tokens()));
}

fn with_pictures(provider: &str, script: Script) -> Talk {
    let mut talk = Talk::new(provider, script.agent("", [call("ls", json!({})), say("Seen.")]));
    let images = vec![picture("image/png"), picture("image/svg+xml")];
    talk.request.messages = vec![Message::User { text: "Look".into(), images }];
    talk
}

#[tokio::test]
async fn images_from_users_and_tools_are_sent_but_not_shown_in_the_request_body() {
    for provider in PROVIDERS {
        let mut talk = with_pictures(provider, Script::new());
        talk.reply().await;
        talk.turn(1).calls[0].images.push(picture("image/jpeg"));
        let shown = talk.model.request_body(&talk.request);
        talk.reply().await;
        let seen = talk.last_request();
        assert_eq!(seen.messages.iter().map(|message| message.images).sum::<usize>(), 2);
        assert_eq!(seen.first_text(), "Look\n\n[An image was left out: models do not read image/svg+xml.]");
        assert_eq!(shown.to_string(), seen.body.to_string().replace("cGl4ZWxz", "(6 bytes)"));
    }
}

#[tokio::test]
async fn a_model_that_refuses_images_gets_a_note_and_is_not_sent_them_again() {
    for provider in PROVIDERS {
        let mut talk = with_pictures(provider, Script::new().text_only());
        talk.reply().await;
        talk.reply().await;
        assert!(talk.last_request().contains("[An image was left out: this model did not accept it.]"));
        assert_eq!((talk.retries.len(), talk.server.requests().len()), (1, 3));
    }
}

#[tokio::test]
async fn only_configured_fields_are_sent_and_extra_ones_add_replace_or_remove() {
    let extra = json!({"temperature": 0.5, "model": "renamed", "stream_options": null});
    let mut talk = Talk::with("vllm", Script::new(), |config| {
        (config.max_output, config.extra_body) = (Some(99), serde_json::from_value(extra).unwrap());
    });
    talk.request.instructions = Arc::default();
    talk.reply().await;
    let messages = json!([{"role": "user", "content": "Go"}]);
    let wanted =
        json!({"model": "renamed", "stream": true, "max_tokens": 99, "temperature": 0.5, "messages": messages});
    assert_eq!(talk.last_request().body, wanted);
}

/// The fields beside the conversation in a request with a tool. Nothing is sent.
fn fields(config: ModelConfig) -> serde_json::Value {
    let talk = Talk::new("vllm", Script::new());
    connect(ModelConfig { api_key: Some("unused".into()), ..config }).unwrap().request_body(&talk.request)
}

#[test]
fn providers_get_the_fields_that_they_need() {
    let include = json!(["reasoning.encrypted_content"]);
    let cases = [
        (ModelConfig::new("xai/m"), "include", include.clone()),
        (ModelConfig::at("openai/m", "https://gateway.invalid/v1"), "include", include),
        (ModelConfig::new("openai/m"), "include", json!(null)),
        (ModelConfig::new("qwen/m"), "parallel_tool_calls", json!(true)),
        (ModelConfig::new("openrouter/~anthropic/claude-opus-latest"), "cache_control", json!({"type": "ephemeral"})),
    ];
    for (config, field, wanted) in cases {
        assert_eq!(fields(config)[field], wanted, "{field}");
    }
    let without_tools = connect(config("qwen", "http://gateway.invalid")).unwrap().request_body(&Default::default());
    assert_eq!(without_tools.get("parallel_tool_calls"), None);
}

#[test]
fn one_effort_setting_is_put_in_each_provider_s_words() {
    let cases = [
        ("openai", Effort::High, json!({"reasoning": {"effort": "high"}})),
        ("anthropic", Effort::Max, json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}})),
        ("anthropic", Effort::None, json!({"thinking": {"type": "disabled"}})),
        ("gemini", Effort::Low, json!({"reasoning_effort": "low"})),
        ("deepseek", Effort::None, json!({"thinking": {"type": "disabled"}})),
        ("qwen", Effort::None, json!({"enable_thinking": false})),
        ("qwen", Effort::Medium, json!({"enable_thinking": true, "reasoning_effort": "medium"})),
    ];
    for (provider, effort, wanted) in cases {
        let usual = ModelConfig::new(format!("{provider}/m"));
        let (without, mut with) = (fields(usual.clone()), fields(ModelConfig { effort: Some(effort), ..usual }));
        with.as_object_mut().unwrap().retain(|name, _| without.get(name).is_none());
        assert_eq!(with, wanted, "{provider}");
    }
    let extra_body = serde_json::from_value(json!({"reasoning": {"summary": "auto"}})).unwrap();
    let both = fields(ModelConfig { effort: Some(Effort::Low), extra_body, ..ModelConfig::new("openai/m") });
    assert_eq!(both["reasoning"], json!({"effort": "low", "summary": "auto"}));
}

#[tokio::test]
async fn azure_and_bedrock_need_only_their_host_and_each_model_finds_its_protocol() {
    let cases = [
        ("azure/my-deployment", Protocol::Responses),
        ("bedrock/anthropic.claude-haiku-4-5", Protocol::Messages),
        ("bedrock/openai.gpt-5.5", Protocol::Responses),
        ("bedrock/openai.gpt-oss-120b", Protocol::Chat),
    ];
    for (name, protocol) in cases {
        let mut talk = Talk::with("vllm", script([say("Hi.")]).key("the-key"), |config| {
            (config.name, config.api_key) = (name.into(), Some("the-key".into()));
            config.base_url = config.base_url.as_ref().map(|url| url.replace("/v1", "/"));
        });
        assert_eq!((&*talk.reply().await.message.text, talk.last_request().protocol), ("Hi.", protocol));
    }
}

#[test]
fn claude_on_openrouter_has_a_marker_where_the_prefix_of_siblings_ends() {
    let instructions = braid_models::Instructions { system: "Be brief.".into(), tools: Vec::new() }.into();
    let request = braid_models::Request { instructions, messages: vec![Message::user("Go")] };
    let system = |name| {
        let model = connect(ModelConfig { api_key: Some("unused".into()), ..ModelConfig::new(name) }).unwrap();
        model.request_body(&request)["messages"][0]["content"].clone()
    };
    let marked = json!([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]);
    assert_eq!([system("openrouter/anthropic/claude"), system("openrouter/other/m")], [marked, json!("Be brief.")]);
}
