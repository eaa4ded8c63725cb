//! Retries, rate limits, and errors that say what to change.

use crate::harness::*;
use braid_models::{ModelConfig, ModelError, Progress, connect, list_models};
use braid_testkit::{Script, ScriptedModel, json, say};
use std::time::{Duration, SystemTime};

#[tokio::test]
async fn only_failures_that_may_pass_are_tried_again() {
    for (status, requests) in [(408, 3), (409, 3), (429, 3), (500, 3), (529, 3), (400, 1), (401, 1), (402, 1), (404, 1)]
    {
        let mut talk = Talk::new("anthropic", script([say("Hi.").fail(status, 2)]));
        assert_eq!((talk.step().await.is_ok(), talk.server.requests().len()), (requests == 3, requests), "{status}");
    }
}

#[tokio::test]
async fn the_server_decides_whether_and_when_to_try_again() {
    let cases = [
        (say("").fail(503, 2), vec![1, 2]),
        (say("").fail(503, 1).header("retry-after-ms", "7").header("retry-after", "100"), vec![7]),
        (say("").fail(429, 1).header("retry-after", "0.03125"), vec![31]),
        (say("").fail(429, 1).header("retry-after", "-1"), vec![1]),
        (say("").fail(429, 1).header("retry-after", "86400"), vec![]),
        (say("").fail(400, 1).header("x-should-retry", "true"), vec![1]),
        (say("").fail(503, 1).header("x-should-retry", "false"), vec![]),
    ];
    for (step, delays) in cases {
        let mut talk = Talk::new("openai", script([step]));
        assert_eq!(talk.step().await.is_ok(), !delays.is_empty());
        assert_eq!(talk.retries.iter().map(|retry| retry.delay_ms).collect::<Vec<_>>(), delays);
    }
}

#[tokio::test]
async fn a_rate_limit_holds_back_every_model_at_that_address() {
    let until = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(200));
    let talk = Talk::new("openai", script([say("").fail(429, 1).header("retry-after", &until)]));
    let sibling = connect(ModelConfig::at("openai/other", talk.server.url())).unwrap();
    let mut waits = Vec::new();
    for model in [&talk.model, &sibling] {
        let (tell, mut told) = tokio::sync::mpsc::unbounded_channel();
        let mut note = |progress: Progress| {
            if let Progress::Retry(retry) = progress {
                tell.send(retry).unwrap();
            }
        };
        tokio::select! {
            reply = model.complete(&talk.request, &mut note) => panic!("it did not wait: {reply:?}"),
            Some(retry) = told.recv() => waits.push((retry.attempt, retry.error.to_string(), retry.delay_ms > 100_000)),
        }
    }
    let held_back = "waiting for the provider's rate limit".into();
    assert_eq!(waits, [(1, "HTTP 429, Scripted failure".into(), true), (0, held_back, true)]);
    assert_eq!(talk.server.requests().len(), 1);
    assert_eq!(Talk::new("openai", script([say("Elsewhere.")])).reply().await.message.text, "Elsewhere.");
}

#[tokio::test]
async fn many_calls_settle_at_what_the_provider_takes_and_none_fails() {
    let talk = Talk::new("openai-compatible", script([say("Done.").paced(1, 2)]).max_concurrent(3));
    let agent = async || {
        for _ in 0..10 {
            assert_eq!(talk.model.complete(&talk.request, &mut |_| {}).await.unwrap().message.text, "Done.");
        }
    };
    futures_util::future::join_all((0..30).map(|_| agent())).await;
    let refused = talk.server.requests().iter().filter(|seen| seen.refused.is_some()).count();
    assert!((1..150).contains(&refused), "{refused} refusals for 300 calls");
}

#[tokio::test]
async fn an_overflow_is_told_apart_in_every_protocol() {
    for (provider, wanted) in PROVIDERS.into_iter().zip([Some(1000), Some(1000), None]) {
        let mut talk = Talk::new(provider, script([say("Hi.")]).window(1000));
        talk.request.messages.push(braid_models::Message::user("word ".repeat(1000)));
        assert!(matches!(talk.step().await, Err(ModelError::Overflow { window, .. }) if window == wanted));
    }
}

#[tokio::test]
async fn a_wrong_key_is_named_and_never_quoted() {
    for (provider, variable) in PROVIDERS.into_iter().zip(["BRAID_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"]) {
        let steps = script([say("Hi.")]).key("the-right-key");
        let mut talk = Talk::with(provider, steps.clone(), |config| config.api_key = Some("the-wrong-key".into()));
        let wanted = format!(
            "{} did not accept the key (HTTP 401, Incorrect API key provided: [hidden]). Set {variable}, or enter a \
             key in Settings.",
            talk.server.url()
        );
        assert_eq!(talk.error().await, wanted);
        let mut talk = Talk::with(provider, steps, |config| config.api_key = Some(" the-right-key\r\n".into()));
        assert_eq!(talk.reply().await.message.text, "Hi.");
    }
}

#[tokio::test]
async fn a_wrong_address_says_what_to_check() {
    let elsewhere = ScriptedModel::start(script([say("Hi.")]));
    let redirect = raw(307, "").header("location", &format!("{}/chat/completions", elsewhere.url()));
    for step in [redirect, raw(200, "<html>").header("content-type", "text/html"), raw(200, "{}")] {
        assert!(Talk::new("vllm", script([step])).error().await.ends_with("Check `base_url` and `protocol`."));
    }
    assert_eq!(elsewhere.requests().len(), 0);

    let mut talk = Talk::with("vllm", Script::new(), |config| config.base_url.as_mut().unwrap().push('0'));
    assert!(
        talk.error().await.ends_with("(HTTP 404). Check the model's name, and `base_url`, which usually ends in /v1.")
    );

    // Bound and not listening, so that the port stays ours and refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap();
    let url = format!("http://me:password@{address}/v1?key=password");
    let error = Talk::with("vllm", Script::new(), |config| config.base_url = Some(url)).error().await;
    assert!(
        error.starts_with(&format!("Could not reach http://{address}/v1 (")) && !error.contains("password"),
        "{error}"
    );
}

#[tokio::test]
async fn an_address_works_as_people_copy_it() {
    let cases = [("vllm", "/v1/"), ("vllm", "/v1/chat/completions"), ("anthropic", ""), ("Anthropic", "/v1/messages ")];
    for (provider, path) in cases {
        let mut talk = Talk::with(provider, script([say("Hi.")]), |config| {
            config.base_url = config.base_url.as_ref().map(|url| url.replace("/v1", path));
        });
        assert_eq!(talk.reply().await.message.text, "Hi.");
    }
}

#[test]
fn settings_that_cannot_work_are_refused_before_any_request() {
    let local = || ModelConfig::new("vllm/m");
    let cases = [
        (ModelConfig::new("gpt-5"), "`gpt-5` is not a known provider."),
        (ModelConfig::new("vllm/"), "`vllm/` names no model."),
        (ModelConfig::new("anthropic/m"), "Anthropic needs a key. Set ANTHROPIC_API_KEY"),
        (ModelConfig::new("openai-compatible/m"), "Set `base_url`"),
        (ModelConfig::at("vllm/m", "localhost:8000"), "Set `base_url`"),
        (ModelConfig { api_key: Some("a\nb".into()), ..local() }, "The `authorization` header cannot be sent."),
        (ModelConfig { extra_body: [("tools".into(), json!([]))].into_iter().collect(), ..local() }, "Remove `tools`"),
    ];
    for (config, start) in cases {
        assert!(
            matches!(connect(config).err(), Some(ModelError::Config(error)) if error.starts_with(start)),
            "{start}"
        );
    }
}

#[tokio::test]
async fn models_are_listed_with_the_right_key_only() {
    let server = ScriptedModel::start(Script::new().key("the-key"));
    for provider in PROVIDERS {
        let mut config = ModelConfig::at(provider, server.url());
        assert!(list_models(&config).await.unwrap_err().to_string().contains("did not accept the key"));
        config.api_key = Some("the-key".into());
        assert_eq!(json!(list_models(&config).await.unwrap()), json!([{"name": "other"}, {"name": "scripted"}]));
    }
}

#[tokio::test]
async fn a_connection_that_closes_before_any_answer_is_replaced_at_once() {
    let server = ScriptedModel::start(script([say("Hi.")]));
    let front = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", front.local_addr().unwrap());
    let behind = server.url().replace("http://", "").replace("/v1", "");
    tokio::spawn(async move {
        drop(front.accept().await);
        let mut model = tokio::net::TcpStream::connect(behind).await?;
        tokio::io::copy_bidirectional(&mut front.accept().await?.0, &mut model).await
    });
    let mut talk = Talk::with("vllm", Script::new(), |config| config.base_url = Some(url));
    assert_eq!((&*talk.reply().await.message.text, talk.retries), ("Hi.", vec![]));
}

#[tokio::test]
async fn a_stream_in_another_protocol_says_to_check_the_protocol() {
    let chat = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\ndata: [DONE]\n\n";
    let messages = "data: {\"type\":\"message_stop\"}\n\n";
    for (provider, body) in [("anthropic", chat), ("openai", chat), ("vllm", messages)] {
        let step = raw(200, body).header("content-type", "text/event-stream");
        assert!(Talk::new(provider, script([step])).error().await.ends_with("Check `base_url` and `protocol`."));
    }
}
