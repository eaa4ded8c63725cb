//! What the page's dialog for providers relies on: codes for its errors, and keys that are never lost.

use crate::fixture::Fixture;
use crate::server::{SERVE, Server, accepted, send};
use braid_testkit::{Script, ScriptedModel, say};
use reqwest::Method;
use serde_json::{Value, json};

const KEY: &str = "the-key-of-this-test";

fn keyed() -> Fixture {
    Fixture::new(Script::new().key(KEY).agent("", [say("OK")]))
}

fn choice(address: &str, key: &str, model: &str) -> Value {
    json!({ "provider": "openai-compatible", "base_url": address, "api_key": key, "model": model })
}

#[tokio::test]
async fn each_fault_of_a_choice_has_a_code() {
    let fixture = keyed();
    let (server, url) = (Server::start(&mut fixture.bare(&SERVE)).await, fixture.model.url());
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let before_sending = [
        (choice("", KEY, "m"), "bad_address"),
        (choice("localhost:1", KEY, "m"), "bad_address"),
        (choice(&url.replace("//", "//me:secret@"), KEY, "m"), "password_in_address"),
        (choice(&url, KEY, " "), "no_model"),
        (choice(&url, "密钥", "m"), "unusable_key"),
    ];
    let from_provider = [
        (choice(&url, "", "m"), "no_key"),
        (choice(&url, "a-wrong-key", "m"), "wrong_key"),
        (choice(&format!("{url}/nothing"), KEY, "m"), "not_found"),
        (choice(&format!("http://{closed}"), KEY, "m"), "unreachable"),
    ];
    let code = async |method, path, choice| {
        let answer: Value = send(server.request(method, path).json(choice)).await.json().await.unwrap();
        answer["provider"]["code"].clone()
    };
    for (choice, expected) in before_sending.iter().chain(&from_provider) {
        assert_eq!(code(Method::POST, "/api/provider/test", choice).await, *expected, "{choice}");
    }
    for (choice, expected) in &before_sending {
        assert_eq!(code(Method::PUT, "/api/provider", choice).await, *expected, "{choice}");
    }
}

#[tokio::test]
async fn a_key_stays_with_its_address_while_the_provider_has_another() {
    let (fixture, elsewhere) = (keyed(), ScriptedModel::start(Script::new().agent("", [say("OK")])));
    let server = Server::start(&mut fixture.bare(&SERVE)).await;
    let home = fixture.model.url();
    for (address, key) in [(&home, KEY), (&elsewhere.url(), ""), (&home, "")] {
        accepted(server.request(Method::PUT, "/api/provider").json(&choice(address, key, "m"))).await;
        let providers = server.get("/api/setup").await["providers"].take();
        let ours = providers.as_array().unwrap().iter().find(|it| it["id"] == "openai-compatible").unwrap();
        assert_eq!(ours["has_key"], *address == home);
        assert_eq!(server.finished(&server.say("Hi").await).await.last().unwrap()["outcome"], "completed");
    }
}
