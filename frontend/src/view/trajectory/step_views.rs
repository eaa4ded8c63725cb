//! The body of a tab: the preview, files, context or raw call of its step, or the agent's brief or report.

use super::files::FilesView;
use crate::model::{format, words};
use crate::store::{StepContent, StepView, resources, use_store};
use crate::t;
use crate::view::preview::file::Fetched;
use crate::view::preview::listing::Code;
use crate::view::preview::prose::{FoldedMarkdown, Markdown, StreamingMarkdown};
use crate::view::preview::tool::{RawCall, ToolPreview};
use crate::view::preview::whole_call::with_whole_call;
use crate::view::preview::writing::GrowingFile;
use crate::view::reactive::Keyed;
use crate::view::widgets::{Banner, Empty, Folded, Tone};
use braid_shared::state::{Entry, Input, Reply, Source};
use braid_shared::{AgentId, CallId, MAIN, Text, Usage, money};
use leptos::prelude::*;

#[component]
pub fn StepBody(tab: AgentId) -> impl IntoView {
    crate::view::preview::moment::follow_shown_step();
    let store = use_store();
    view! {
        <Keyed key=move || store.step_content(tab) let:content>
            {content.map(|content| view! { <div class="step-body" tabindex="0">{content_view(tab, &content)}</div> })}
        </Keyed>
    }
}

fn content_view(agent: AgentId, content: &StepContent) -> AnyView {
    let store = use_store();
    if let Some(index) = content.writing {
        return view! { <GrowingFile agent index /> }.into_any();
    }
    let call = content.call.and_then(|id| store.call(id)).map(|call| call.clone());
    match (content.view, call) {
        (StepView::Files, _) => view! { <FilesView agent /> }.into_any(),
        (StepView::Context, _) => view! { <Context agent call=content.call /> }.into_any(),
        (StepView::Brief, _) => view! { <div class="document"><Brief agent /></div> }.into_any(),
        (StepView::Report, _) => view! { <div class="document"><Report agent /></div> }.into_any(),
        (StepView::Raw, Some(call)) => with_whole_call(call, |call| view! { <RawCall call /> }.into_any()),
        (StepView::Preview, Some(call)) => {
            let reasoning = store.reply_of(call.id()).map(|reply| reply.message.reasoning.clone());
            view! {
                <div class="contents">
                    <FoldedMarkdown label=t!("Reasoning") text=reasoning.unwrap_or_default() />
                    {with_whole_call(call, |call| view! { <ToolPreview call /> }.into_any())}
                </div>
            }
            .into_any()
        }
        (StepView::Preview, None) if agent != MAIN => {
            view! { <div class="document"><Brief agent /> <Report agent /></div> }.into_any()
        }
        (StepView::Preview | StepView::Raw, None) => {
            view! { <Empty message=t!("No steps yet. Each tool call will show here.") /> }.into_any()
        }
    }
}

/// Everything that a sub-agent has been told, read or not.
#[component]
fn Brief(agent: AgentId) -> impl IntoView {
    let agent = use_store().agent(agent)?;
    let section = |input: &Input, is_queued: bool| {
        let title = match input.source {
            Source::Brief => t!("Brief").into(),
            Source::User if is_queued => t!("Your message, queued").into(),
            Source::User => t!("Your message").into(),
            Source::Notice | Source::Report(_) => words::notice(input),
        };
        view! { <h3>{title}</h3> <Markdown text=input.text.clone() /> }.into_any()
    };
    let read = agent.entries.iter().filter_map(|entry| match entry {
        Entry::Input(input) => Some(section(input, false)),
        _ => None,
    });
    Some(read.chain(agent.inbox.iter().map(|input| section(input, true))).collect_view())
}

/// A sub-agent's result, or until it has one, what it is saying.
#[component]
fn Report(agent: AgentId) -> impl IntoView {
    let Some(result) = agent.task().and_then(|id| use_store().call(id)?.result.clone()) else {
        return view! { <StreamingMarkdown agent /> }.into_any();
    };
    let report = if result.is_error {
        view! { <Banner tone=Tone::Error message=result.result.to_string() /> }.into_any()
    } else {
        view! { <Markdown text=result.result.text() /> }.into_any()
    };
    view! { <h3>{t!("Report")}</h3> {report} }.into_any()
}

/// The model call that led to a step, or else the agent's last.
#[component]
fn Context(agent: AgentId, call: Option<CallId>) -> impl IntoView {
    let store = use_store();
    let reply = match call {
        Some(call) => store.reply_of(call).map(|reply| reply.clone()),
        None => store.agent(agent).and_then(|agent| agent.replies().next_back().map(|reply| Reply::clone(reply))),
    };
    let Some(reply) = reply else {
        return view! { <Empty message=t!("The model has not replied yet.") /> }.into_any();
    };
    let request = if store.is_read_only() {
        view! { <Empty message=t!("The request that the model was sent is not part of a read-only session.") /> }
            .into_any()
    } else {
        view! { <ModelRequest seq=reply.seq /> }.into_any()
    };
    view! { <div class="contents"><ReplyFacts reply /> {request}</div> }.into_any()
}

#[component]
fn ReplyFacts(reply: Reply) -> impl IntoView {
    let message = &reply.message;
    let usage = message.usage;
    let figure = |figure| format::mark_estimate(figure, message.usage_estimated);
    let facts = [
        (t!("Model"), reply.model.to_string()),
        (t!("Sent"), figure(format::usage(&Usage { output: 0, micro_usd: None, ..usage }))),
        (t!("Received"), figure(format::usage(&Usage { output: usage.output, ..Usage::default() }))),
        (t!("Cost"), figure(usage.micro_usd.map(money::display).unwrap_or_default())),
        (t!("First token"), format::duration(message.ttft_ms.into())),
        (t!("Duration"), format::duration(message.duration_ms.into())),
    ];
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let fact = |(name, value)| view! { <div class="fact"><span class="meta">{name}</span><span>{value}</span></div> };
    view! { <div class="facts">{known.map(fact).collect_view()}</div> }
}

/// The request that gave the reply in the record `seq`.
#[component]
fn ModelRequest(seq: u64) -> impl IntoView {
    let show = |(tools, rest): (Text, Text)| {
        let tools = (!tools.is_empty())
            .then(|| view! { <Folded label=t!("Tools")><Code language="json" source=tools.clone() /></Folded> });
        view! { <div class="contents">{tools} <Code language="json" source=rest /></div> }
    };
    view! { <Fetched load=move || resources::context(seq) children=show /> }
}
