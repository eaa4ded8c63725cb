//! The server refuses what real ones refuse, and keeps its place in a script.

use super::*;
use crate::{call, ids, json};

fn ask(stage: &mut Stage, protocol: Protocol, messages: Value) -> Result<String, String> {
    let schema = json!({"type": "object"});
    let function = json!({"name": "ls", "parameters": schema});
    let tool = json!({"name": "ls", "parameters": schema, "input_schema": schema, "function": function});
    let field = if protocol == Protocol::Responses { "input" } else { "messages" };
    let body = json!({"model": "m", "stream": true, "max_tokens": 9, "tools": [tool], field: messages});
    stage.answer(protocol, None, body).map(|plan| plan.step.text).map_err(|fail| protocol.error_body(&fail))
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn calling(id: &str, arguments: &str) -> Value {
    json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "ls", "arguments": arguments}}]})
}

fn result(id: &str) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": "ok"})
}

#[test]
fn invalid_conversations_are_refused() {
    use Protocol::{Chat, Messages, Responses};
    let (go, reasoned) = (user("Go"), ids::call_id(0, 0, "Hm."));
    let said = |blocks: Value| json!({"role": "assistant", "content": blocks});
    let tool_use = said(json!([{"type": "tool_use", "id": "a", "name": "ls", "input": {}}]));
    let late = json!({"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "tool_result"}]});
    let thinking = |signature: String| said(json!([{"type": "thinking", "thinking": "Hm.", "signature": signature}]));
    let function_call =
        |id: &str| json!({"type": "function_call", "id": "fc", "call_id": id, "name": "ls", "arguments": "{}"});
    let cases = [
        (Chat, json!([go, calling("a", "{}"), go]), "calls without results"),
        (Chat, json!([go, result("a")]), "does not follow an unanswered call"),
        (Chat, json!([go, calling("a", "{}"), result("a"), calling("a", "{}"), result("a")]), "must be unique"),
        (Chat, json!([go, calling("a", "{"), result("a")]), "must be a JSON object"),
        (Chat, json!([go, calling(&reasoned, "{}"), result(&reasoned)]), "must be passed back"),
        (Chat, json!([go, said(json!("")), go]), "must not be empty"),
        (Messages, json!([go, tool_use, go]), "calls without results"),
        (Messages, json!([go, tool_use, late]), "must come first"),
        (Messages, json!([go, thinking("forged.x".into()), go]), "Invalid `signature`"),
        (Messages, json!([go, thinking(ids::sign("Hm.") + ".x"), go]), "bound to a different conversation"),
        (Responses, json!([go, function_call("a"), go]), "calls without results"),
        (Responses, json!([go, function_call(&reasoned)]), "without its reasoning item"),
        (
            Responses,
            json!([go, {"type": "reasoning", "id": "rs", "encrypted_content": "part"}]),
            "could not be verified",
        ),
    ];
    for (protocol, messages, wanted) in cases {
        let mut stage = Stage::new(Script::new().forever("", say("Hi.")));
        let refusal = ask(&mut stage, protocol, messages).unwrap_err();
        assert!(refusal.contains(wanted) && stage.violations.len() == 1, "{refusal}");
    }
}

#[test]
fn an_agent_keeps_its_place_when_its_history_is_compacted() {
    let step = |text| say(text).and(call("ls", json!({})));
    let script = Script::new().agent("Go", [say("Main")]).agent("Go north", [step("One"), step("Two"), say("Three")]);
    let mut stage = Stage::new(script);
    let second = ids::call_id(1, 0, "");
    assert_eq!(ask(&mut stage, Protocol::Chat, json!([user("Go north")])).unwrap(), "One");

    let body = json!({"model": "m", "stream": true, "messages": [user("Summarise: Go north, then Go")]});
    let summary = user(&stage.answer(Protocol::Chat, None, body).unwrap().step.text);
    assert_eq!(ask(&mut stage, Protocol::Chat, json!([summary])).unwrap(), "Two");
    assert_eq!(
        ask(&mut stage, Protocol::Chat, json!([summary, calling(&second, "{}"), result(&second)])).unwrap(),
        "Three"
    );
}
