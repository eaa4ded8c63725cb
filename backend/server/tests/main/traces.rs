//! OpenTelemetry traces, as a collector on loopback receives them.

use crate::fixture::{Fixture, finish};
use axum::{Router, body::Bytes, routing::post};
use braid_testkit::{Script, call, json, say, task};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use std::sync::Arc;

/// A span's place in its trace, as in `invoke_agent Main > execute_tool task`.
fn lineage(span: &Span, all: &[Span]) -> String {
    let text = |key: &str| match &span.attributes.iter().find(|pair| pair.key == key)?.value.as_ref()?.value {
        Some(Value::StringValue(text)) => Some(text.clone()),
        _ => None,
    };
    let own = format!("{} {}", span.name, text("gen_ai.agent.name").or_else(|| text("gen_ai.tool.name")).unwrap());
    let parent = all.iter().find(|other| other.span_id == span.parent_span_id && other.trace_id == span.trace_id);
    parent.map_or(own.clone(), |parent| format!("{} > {own}", lineage(parent, all)))
}

#[tokio::test]
async fn spans_nest_as_the_agents_do() {
    let spans = Arc::<Mutex<Vec<Span>>>::default();
    let collected = spans.clone();
    let collect = async move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
        collected.lock().extend(resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans));
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(collect))).into_future());

    let script = Script::new().agent("Begin", [task("Scout", "Look around"), say("Done.")]);
    let fixture = Fixture::new(script.agent("Look around", [call("ls", json!({})), say("Empty.")]));
    finish(fixture.braid(&["run", "Begin"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)).await.output();
    let spans = spans.lock();
    let mut lineages: Vec<_> = spans.iter().map(|span| lineage(span, &spans)).collect();
    lineages.sort();
    let path = ["invoke_agent Main", "execute_tool task", "invoke_agent Scout", "execute_tool ls"];
    assert_eq!(lineages, (1..=4).map(|depth| path[..depth].join(" > ")).collect::<Vec<_>>());
}
