//! The main agent: plans, cleans the data, asks a question, delegates, and writes the report.

use crate::transcript::{Line, Played, Transcript, say};
use crate::workers::{self, SOURCE, Worker};
use braid_shared::{ASK_USER, TASK, WRITE_TODOS};
use serde_json::{Value, json};

const PLAN: [&str; 3] = ["Clean the data", "Analyse in parallel", "Write the report"];
/// How Braid begins the result of a question that the user answered.
const ANSWERED: &str = "The user answered: ";
const BY_REVENUE: &str = "By revenue";
const BY_ORDERS: &str = "By number of orders";

pub fn play(transcript: &mut Transcript) -> Played<Line> {
    let opening = "This demo's model is a script, but the tools, sub-agents and figures are real. I'll clean the \
        data, split the analysis three ways, and combine the results.";
    transcript.attempt(plan(opening, 0))?;
    transcript.step(say("First, what is in the file?").read("sales.csv", Some(12)))?;
    let program = include_str!("programs/clean.awk");
    transcript
        .step(say("Everyone should count the same orders, so I'll clean it once.").write("clean.awk", program))?;
    let cleaned = transcript.step(say("").awk("clean.awk sales.csv > orders.tsv"))?.trim();

    let (team, remark) = choose_team(transcript)?;
    transcript.attempt(plan(remark, 1))?;
    let delegate =
        |line: Line, worker: &Worker| line.call(TASK, json!({"description": worker.title, "prompt": worker.brief}));
    transcript.attempt(team.iter().fold(say("These three are independent, so they can run at once."), delegate))?;

    transcript.attempt(plan("", 2))?;
    let (findings, report) = report(transcript, team, cleaned);
    transcript.step(say("I'll put what they found together.").write("report.md", &report))?;
    transcript.attempt(plan("", 3).read("report.md", None))?;

    // A sub-agent that the user retried reports in a message.
    while transcript.has_more()
        || transcript.new_messages().any(|message| team.iter().any(|worker| section(message, worker).is_some()))
    {
        transcript.step(say("A new result has come in, so I'll update the report.").write("report.md", &report))?;
    }
    Ok(match transcript.has_answered() {
        true => Line::default(),
        false => say(format!(
            "The report is in `report.md`.\n\n{findings}\nNow try **Review**, below: it shows every changed line in \
             the colour of the agent that wrote it. **Undo this turn** takes all the files back, after a preview."
        )),
    })
}

/// Asks how to rank the products. Gives the sub-agents for that, and what to say of the answer.
fn choose_team(transcript: &mut Transcript) -> Played<(&'static [Worker], &'static str)> {
    let question = json!({"question": "How should the report rank the products?", "options": [BY_REVENUE, BY_ORDERS]});
    let asked = transcript.attempt(say("One choice is yours.").call(ASK_USER, question))?;
    Ok(match asked.result.strip_prefix(ANSWERED) {
        Some(BY_ORDERS) => (&workers::BY_ORDERS, "By number of orders, then."),
        Some(BY_REVENUE) => (&workers::BY_REVENUE, "By revenue, then."),
        Some(_) => (&workers::BY_REVENUE, "A script only understands its own choices, so I'll rank them by revenue."),
        None => (&workers::BY_REVENUE, "Without an answer, I'll rank them by revenue."),
    })
}

/// Sets the plan, with this many items done.
fn plan(text: &str, done: usize) -> Line {
    let todos = PLAN.iter().enumerate().map(|(at, content)| {
        let status = match at.cmp(&done) {
            std::cmp::Ordering::Less => "completed",
            std::cmp::Ordering::Equal => "in_progress",
            std::cmp::Ordering::Greater => "pending",
        };
        json!({"content": content, "status": status})
    });
    say(text).call(WRITE_TODOS, json!({"todos": todos.collect::<Value>()}))
}

/// The findings as a list, and the whole report, from each sub-agent's latest answer.
fn report(transcript: &Transcript, team: &[Worker], cleaned: &str) -> (String, String) {
    let (mut findings, mut sections) = (String::new(), String::new());
    for worker in team {
        if let Some((finding, body)) = transcript.messages_and_results().rev().find_map(|said| section(said, worker)) {
            findings += &format!("- {finding}\n");
            sections += &format!("\n## {}\n\n{body}\n", worker.title);
        } else {
            findings += &format!("- **{}** is missing, because its sub-agent did not finish.\n", worker.title);
        }
    }
    let report = format!("# Sales report\n\n{findings}{sections}\n## Data\n\n{cleaned}\n");
    (findings, report)
}

/// The finding and the section in a text that holds this worker's answer.
fn section<'a>(said: &'a str, worker: &Worker) -> Option<(&'a str, &'a str)> {
    let (before, after) = said.split_once(&format!("\n\n## {}\n\n", worker.title))?;
    Some((before.lines().next_back()?, after.split_once(SOURCE)?.0))
}
