//! The demo through the real engine and tools, on its own data and on files as people save them.

use braid_demo::{DemoModel, PROMPT, prepare_workspace};
use braid_engine::{AgentConfig, InMemoryJournal, Session, local_runtime};
use braid_models::{Model, ModelError, OnProgress, Reply, Request};
use braid_shared::api::Retry;
use braid_shared::event::{Decision, Verdict};
use braid_shared::{ASK_USER, Event, Mode, Outcome};
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tempfile::TempDir;

const SMALL: &str = "order_id,date,region,product,units,amount\n\
    1,2026-01-05,North,Lamp,1,1200.50\n\
    2,2026-02-01,South,Desk,1,300\n\
    2,2026-02-01,South,Desk,1,300\n\
    3,2026-02-09,South,Lamp,1,N/A\n\
    4,2026-02-10,North,Desk,1,-20.25\n";

const SMALL_REPORT: &str = "# Sales report

- Revenue was $1,480.25, led by North with $1,180.25.
- The best month was 2026-01, with $1,200.50.
- The top product was Lamp, with $1,200.50.

## Revenue by region

| Region | Orders | Revenue |
|---|--:|--:|
| North | 2 | $1,180.25 |
| South | 1 | $300.00 |

Orders left out for lack of an amount: 1.

## Monthly trend

![A bar chart of revenue by month](chart.svg)

## Top products

| Product | Orders | Revenue |
|---|--:|--:|
| Lamp | 1 | $1,200.50 |
| Desk | 2 | $279.75 |

## Data

Orders kept: 4. Repeated rows dropped: 1.
";

/// The demo's replies without its pauses. If set, it fails one request of the sub-agent that ranks products.
struct Unpaced(AtomicBool);

#[async_trait::async_trait]
impl Model for Unpaced {
    fn name(&self) -> &str {
        DemoModel.name()
    }

    fn context_window(&self) -> Option<u64> {
        None
    }

    fn request_body(&self, request: &Request) -> Value {
        DemoModel.request_body(request)
    }

    async fn complete(&self, request: &Request, _: &mut OnProgress<'_>) -> Result<Reply, ModelError> {
        let reply = braid_demo::reply(request);
        let fails = reply.message.text.contains("each product") && self.0.swap(false, Ordering::Relaxed);
        if fails { Err(ModelError::Rejected("No.".into())) } else { Ok(reply) }
    }
}

struct Demo {
    folder: TempDir,
    session: Session,
    _agent: braid_engine::Agent,
}

impl Demo {
    /// Runs it with nobody to ask.
    async fn run(csv: Option<&str>, one_fails: bool) -> Self {
        let demo = Self::start(csv, one_fails, false).await;
        demo.answer().await;
        demo
    }

    async fn start(csv: Option<&str>, one_fails: bool, can_ask: bool) -> Self {
        let folder = TempDir::new().unwrap();
        csv.into_iter().for_each(|csv| std::fs::write(folder.path().join("sales.csv"), csv).unwrap());
        prepare_workspace(folder.path()).unwrap();
        let mut config = AgentConfig::new(Arc::new(Unpaced(one_fails.into()))).workspace(folder.path());
        (config.defaults.mode, config.offer_questions, config.can_ask) = (Mode::Full, true, can_ask);
        let agent = local_runtime(InMemoryJournal::new().unwrap()).agent(config);
        Self { session: agent.run(PROMPT).await.unwrap(), folder, _agent: agent }
    }

    async fn answer(&self) -> String {
        let ending = self.session.wait().await.unwrap();
        assert_eq!(ending.outcome, Outcome::Completed, "{}", ending.text);
        ending.text.to_string()
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    fn failed_calls(&self) -> Vec<braid_shared::event::ToolCallResult> {
        let failed = self.session.records().into_iter().filter_map(|record| match &record.event {
            Event::ToolCallResult(result) if result.is_error && result.tool_name != ASK_USER => Some(result.clone()),
            _ => None,
        });
        failed.collect()
    }
}

#[tokio::test]
async fn the_sample_gives_a_report_and_a_chart_after_one_failed_command() {
    let demo = Demo::run(None, false).await;
    let csv = demo.file("sales.csv");
    let orders: std::collections::HashSet<_> = csv.lines().collect();
    let cents: u64 = orders.iter().filter_map(|row| row.rsplit(',').next()?.replace('.', "").parse::<u64>().ok()).sum();
    let total = format!("Revenue was ${},{:03}.{:02},", cents / 100_000, cents / 100 % 1000, cents % 100);
    assert!(demo.file("report.md").contains(&total) && demo.answer().await.contains(&total));
    assert_eq!(demo.file("chart.svg").matches("width='42'").count(), 12);
    assert_eq!(demo.failed_calls().iter().map(|call| call.exit_code).collect::<Vec<_>>(), [Some(1)]);
}

#[tokio::test]
async fn the_answer_to_its_question_decides_how_products_are_ranked() {
    let by_revenue = "The top product was Lamp, with $1,200.50.";
    let by_orders = "The top product was Desk, with 2 of the orders.";
    for (answer, finding) in [("By revenue", by_revenue), ("By number of orders", by_orders), ("By size", by_revenue)] {
        let demo = Demo::start(Some(SMALL), false, true).await;
        let mut events = demo.session.subscribe(0);
        let question = loop {
            events.next().await.unwrap();
            if let Some(id) = demo.session.read(|state| state.pending_approvals.first().copied()) {
                break id;
            }
        };
        demo.session.decide(question, Decision { message: answer.into(), ..Verdict::Respond.into() }).await.unwrap();
        assert!(demo.answer().await.contains(finding) && demo.file("report.md").contains(finding), "{answer}");
    }
}

#[tokio::test]
async fn the_figures_follow_the_file_however_it_was_saved() {
    let variants = [
        SMALL.to_owned(),
        format!("\u{feff}{}", SMALL.replace('\n', "\r\n\r\n")),
        format!("Sales, 2026\n\n{};;;;;\n", SMALL.replace(',', "; ")),
        SMALL.replace("order_id,date", "\"Order ID\",DATE").replace("10,North", "10,NORTH.\u{a0}").replace("N/A", ""),
        SMALL.replace("1200.50", "\"$1,200.50\"").replace("2026-01-05", "2026/1/5").replace("Desk", "\"Desk\n\""),
    ];
    for csv in variants {
        assert_eq!(Demo::run(Some(&csv), false).await.file("report.md"), SMALL_REPORT, "{csv}");
    }
}

#[tokio::test]
async fn a_value_that_would_need_a_guess_stops_the_demo_and_is_named() {
    let cases = [
        ("2026-01-05", "01/05/2026", "line 2: write the date \"01/05/2026\" as year-month-day"),
        ("1200.50", "1.200", "line 2: write the amount \"1.200\" like 1234.50"),
        ("1200.50", "1,200.50", "line 2: expected 6 values, found 7"),
        ("region", "area", "found no UTF-8 header with"),
    ];
    for (old, new, wanted) in cases {
        let demo = Demo::run(Some(&SMALL.replace(old, new)), false).await;
        assert!(demo.answer().await.contains(wanted), "{}", demo.answer().await);
        assert_eq!(demo.file("report.md"), "");
    }
}

#[tokio::test]
async fn a_name_from_the_data_stays_text() {
    let demo = Demo::run(Some(&SMALL.replace("Lamp", "<b>|![x](y)")), false).await;
    assert!(demo.file("report.md").contains(r"| \<b\>\|\!\[x\](y) | 1 |"));
}

#[tokio::test]
async fn a_retried_sub_agent_completes_the_report_and_a_later_message_gets_an_honest_answer() {
    let demo = Demo::run(Some(SMALL), true).await;
    assert!(demo.answer().await.contains("**Top products** is missing"));
    let task = demo.failed_calls().into_iter().find(|call| call.tool_name == "task").unwrap().tool_call_id;
    let retry = Retry::new(task);
    demo.session.retry(retry).await.unwrap();
    assert!(demo.answer().await.contains("The top product was Lamp"));
    assert_eq!(demo.file("report.md"), SMALL_REPORT);

    demo.session.send("Why?").await.unwrap();
    assert!(demo.answer().await.starts_with("I am a script, not a language model"));
}

#[tokio::test]
async fn the_script_does_not_start_again_after_a_compaction() {
    let demo = Demo::run(Some(SMALL), false).await;
    let steps = || demo.session.read(|state| state.main.steps.len());
    let before = steps();
    demo.session.compact("").await.unwrap();
    demo.session.send("What about costs?").await.unwrap();
    assert!(demo.answer().await.starts_with("I am a script"));
    assert_eq!(steps(), before);
}
