//! Streams and errors in the shapes that particular servers give them.

use crate::harness::*;
use braid_models::{ModelError, Reply};
use braid_shared::Usage;
use braid_testkit::{json, say};
use serde_json::Value;

async fn chat(deltas: &[Value], last: Value) -> Result<Reply, ModelError> {
    let chunks: Vec<_> = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).chain([last]).collect();
    Talk::new("openai-compatible", script([events(&chunks)])).step().await
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"finish_reason": reason}]})
}

#[tokio::test]
async fn fragments_find_their_calls() {
    let piece = |index: u32, id: Option<&str>, name: Option<&str>, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
    };
    let (x, y, ls) = (Some("x"), Some("y"), Some("ls"));
    let (blank, whole) = (Some(""), || json!("{\"n\":1}"));
    let (open, one, two) = (|| json!("{\"n\":"), || json!("1}"), || json!("2}"));
    let cases = [
        ("interleaved", vec![(0, x, ls, open()), (1, y, ls, open()), (0, None, None, one()), (1, blank, blank, two())]),
        ("interleaved by id", vec![(0, x, ls, open()), (0, y, ls, open()), (0, x, None, one()), (0, y, None, two())]),
        ("one id for all", vec![(0, x, ls, open()), (0, x, ls, one()), (1, x, ls, open()), (1, x, ls, two())]),
        ("late name and id", vec![(0, None, None, open()), (0, x, ls, one()), (1, y, ls, json!({"n": 2}))]),
        ("objects", vec![(0, Some("null"), ls, json!({"n": 1})), (0, Some("null"), ls, json!({"n": 2}))]),
        ("sent again", vec![(0, x, ls, whole()), (0, x, ls, whole()), (1, y, ls, json!({"n": 2}))]),
    ];
    for (case, pieces) in cases {
        let deltas: Vec<_> = pieces.into_iter().map(|(index, id, name, text)| piece(index, id, name, text)).collect();
        let reply = chat(&deltas, finish("tool_calls")).await.unwrap();
        assert_eq!(calls(&reply), [("ls", json!({"n": 1})), ("ls", json!({"n": 2}))], "{case}");
    }
}

#[tokio::test]
async fn usage_is_found_wherever_it_is_put() {
    let usage = |extra: &str, value: Value| json!({"prompt_tokens": 10, "completion_tokens": 2, extra: value});
    let standard = usage("prompt_tokens_details", json!({"cached_tokens": 4}));
    let ends = [
        json!({"choices": [{"finish_reason": "stop"}], "usage": standard}),
        json!({"choices": [{"finish_reason": "STOP"}], "usage": usage("prompt_cache_hit_tokens", json!(4))}),
        json!({"choices": [{"finish_reason": "eos", "usage": usage("cached_tokens", json!(4))}], "usage": null}),
    ];
    for end in ends {
        let reply = chat(&[json!({"content": null, "tool_calls": null, "new_field": [1]})], end).await.unwrap();
        assert_eq!(reply.message.usage, Usage { input: 10, output: 2, cached: 4, ..Usage::default() });
    }
}

#[tokio::test]
async fn an_unknown_or_failed_finish_runs_no_calls() {
    let call = json!({"tool_calls": [{"id": "x", "function": {"name": "ls", "arguments": "{}"}}]});
    for reason in ["error", "insufficient_system_resource", "MALFORMED_FUNCTION_CALL", ""] {
        assert!(matches!(chat(std::slice::from_ref(&call), finish(reason)).await, Err(ModelError::Unavailable(..))));
    }
    assert!(matches!(chat(&[call], finish("model_context_window_exceeded")).await, Err(ModelError::Overflow { .. })));
}

#[tokio::test]
async fn reasoning_goes_back_in_the_field_that_it_came_in() {
    for (field, thought) in [("reasoning", "Hm."), ("reasoning_content", "")] {
        let first = json!({"choices": [{"delta": {field: thought, "content": "Hi."}, "finish_reason": "stop"}]});
        let mut talk = Talk::new("vllm", script([events(&[first]), say("Bye.")]));
        talk.reply().await;
        talk.reply().await;
        assert_eq!(
            talk.last_request().body["messages"][2],
            json!({"role": "assistant", "content": "Hi.", field: thought})
        );
    }
}

#[tokio::test]
async fn interleaved_and_redacted_blocks_go_back_in_their_order() {
    let blocks = [
        json!({"type": "thinking", "thinking": "", "signature": "omitted"}),
        json!({"type": "text", "text": "One. "}),
        json!({"type": "tool_use", "id": "toolu_1", "name": "ls", "input": {"path": "a"}}),
        json!({"type": "redacted_thinking", "data": "opaque"}),
        json!({"type": "thinking", "thinking": "More.", "signature": "second"}),
        json!({"type": "text", "text": "Two."}),
    ];
    let start = |(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block});
    let mut stream: Vec<_> = blocks.iter().enumerate().map(start).collect();
    stream.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
    let mut talk = Talk::new("anthropic", script([events(&stream)]));
    assert_eq!(talk.reply().await.message.text, "One. Two.");
    assert_eq!(talk.model.request_body(&talk.request)["messages"][1]["content"], json!(blocks));
}

#[tokio::test]
async fn every_provider_s_overflow_is_recognised() {
    let wrapped = |message: &str| json!({"error": {"message": message}});
    let cases = [
        (
            json!({"message": "Prompt contains 40000 tokens, too large for model with 32768 maximum context length"}),
            Some(32768),
        ),
        (wrapped("This model's maximum context length is 131,072 tokens. However, you requested more"), Some(131_072)),
        (wrapped("Invalid request: Your request exceeded model token limit: 262144"), Some(262_144)),
        (wrapped("Range of input length should be [1, 30720]"), Some(30720)),
        (
            json!([wrapped("The input token count (9) exceeds the maximum number of tokens allowed (1048576).")]),
            Some(1_048_576),
        ),
        (wrapped("prompt too long; exceeded max context length by 9000 tokens"), None),
        (json!({"error": "the input is longer than the context length"}), None),
        (json!({"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8192}}), Some(8192)),
        (json!({"error": {"code": 400, "message": "No", "metadata": {"error_type": "context_length_exceeded"}}}), None),
    ];
    for (body, wanted) in cases {
        let in_stream = body.get("error").map(|_| events(std::slice::from_ref(&body)));
        for step in in_stream.into_iter().chain([raw(400, &body.to_string())]) {
            let error = Talk::new("vllm", script([step])).step().await.unwrap_err();
            assert!(matches!(error, ModelError::Overflow { window, .. } if window == wanted), "{body}: {error:?}");
        }
    }
}

#[tokio::test]
async fn spent_credit_and_a_bad_key_are_not_mistaken_for_their_status() {
    let cases = [
        (429, json!({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}), "is out of credit"),
        (429, json!({"error": {"code": "insufficient_quota", "message": "Over quota"}}), "is out of credit"),
        (400, json!([{"error": {"code": 400, "message": "Please pass a valid API key"}}]), "did not accept the key"),
        (422, json!({"message": {"detail": "extra_forbidden"}}), r#"(HTTP 422, {"detail":"extra_forbidden"})"#),
    ];
    for (status, body, wanted) in cases {
        let mut talk = Talk::new("vllm", script([raw(status, &body.to_string())]));
        assert!(talk.error().await.contains(wanted), "{body}");
        assert_eq!(talk.retries, []);
    }
}

#[tokio::test]
async fn a_later_stop_does_not_mend_a_cut() {
    let mut talk = Talk::new("openrouter", script([events(&[finish("length"), finish("stop")])]));
    assert!(talk.reply().await.message.incomplete);
}

#[tokio::test]
async fn unknown_events_are_ignored() {
    let unknown =
        [json!({"type": "new", "delta": {"text": [1]}, "message": "Hi"}), json!({"type": "new", "delta": "x"})];
    let ends = [
        finish("stop"),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "response.completed"}),
    ];
    for (provider, end) in PROVIDERS.into_iter().zip(ends) {
        let reply = Talk::new(provider, script([events(&[&unknown[..], &[end]].concat())])).reply().await;
        assert_eq!((&*reply.message.text, reply.message.incomplete), ("", false));
    }
}

fn stream(data: &[&str]) -> braid_testkit::Step {
    let body: String = data.iter().map(|data| format!("data: {data}\n\n")).collect();
    raw(200, &body).header("content-type", "text/event-stream")
}

#[tokio::test]
async fn a_stream_that_closes_with_usage_and_no_reason_is_taken_if_its_calls_are_whole() {
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 5}}).to_string();
    let cases = [
        ("{}", &*usage, None, Some(1)),
        ("{}", &usage, Some(5), Some(0)),
        ("{\"path\":", &usage, None, None),
        ("", &usage, None, None),
        ("{}", "{}", None, None),
    ];
    for (arguments, last, max_output, calls) in cases {
        let call = json!({"id": "x", "function": {"name": "ls", "arguments": arguments}});
        let first = json!({"choices": [{"delta": {"tool_calls": [call]}}]}).to_string();
        let steps = script([stream(&[&first, last, "[DONE]"])]);
        let mut talk = Talk::with("vllm", steps, |config| config.max_output = max_output);
        assert_eq!(talk.step().await.ok().map(|reply| reply.calls.len()), calls, "{arguments} {last}");
    }
}

#[tokio::test]
async fn halves_of_a_surrogate_pair_are_joined_or_replaced() {
    let text = |piece: &str| format!(r#"{{"choices": [{{"delta": {{"content": "{piece}"}}}}]}}"#);
    let call = json!({"function": {"name": "ls", "arguments": r#"{"path": "a\ud83db"}"#}});
    let last = json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}).to_string();
    let data = [&text(r"One \ud83d"), &text(r"\uDE00, \ud83d\ude00, \ude00 and \ud83d! é\\ud83d\n"), &*last];
    let reply = Talk::new("vllm", script([stream(&data)])).reply().await;
    assert_eq!(reply.message.text, "One 😀, 😀, \u{fffd} and \u{fffd}! é\\ud83d\n");
    assert_eq!(calls(&reply), [("ls", json!({"path": "a\u{fffd}b"}))]);
}

#[tokio::test]
async fn what_the_user_s_own_key_pays_behind_openrouter_is_counted() {
    let cases = [
        (0.0, json!(true), json!(0.5), Some(500_000)),
        (0.0, json!(null), json!(0.5), Some(500_000)),
        (0.025, json!(true), json!(0.5), Some(525_000)),
        (0.5, json!(false), json!(0.5), Some(500_000)),
        (0.0, json!(true), json!(null), None),
    ];
    for (cost, is_byok, upstream, wanted) in cases {
        let details = json!({"upstream_inference_cost": upstream});
        let usage = json!({"prompt_tokens": 1, "cost": cost, "is_byok": is_byok, "cost_details": details});
        let reply = chat(&[], json!({"choices": [{"finish_reason": "stop"}], "usage": usage})).await.unwrap();
        assert_eq!(reply.message.usage.micro_usd, wanted, "{usage}");
    }
}
