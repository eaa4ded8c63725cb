//! `ask_user` and `propose_plan`: calls whose result is the user's answer. Each waits as a request for approval, so it
//! outlasts the process, but no mode or grant answers it.

use super::dispatch::failure;
use super::{Exit, Worker, unless_stopped};
use braid_models::ToolSpec;
use braid_shared::event::{ApprovalRequested, Decision, Verdict};
use braid_shared::state::Call;
use braid_shared::{ASK_USER, Ask, Event, Grant, Mode, PROPOSE_PLAN, State, Text};
use braid_tools::{Output, ToolError};
use serde_json::{Value, json};

const MAX_QUESTION_BYTES: usize = 10_000;
const MAX_PLAN_BYTES: usize = 100_000;
const MAX_OPTIONS: usize = 20;
const MAX_OPTION_BYTES: usize = 1_000;

const DECIDE_YOURSELF: &str = "Choose sensibly, and say what you chose.";

pub fn question_spec() -> ToolSpec {
    let options = json!({ "type": "array", "items": { "type": "string" } });
    let properties = json!({ "question": { "type": "string" }, "options": options });
    ToolSpec {
        name: ASK_USER.into(),
        description: "Ask what only the user knows.".into(),
        parameters: json!({ "type": "object", "properties": properties, "required": ["question"] }),
    }
}

/// It is offered in every mode, since a change of tools would cost the provider's cache.
pub fn plan_spec() -> ToolSpec {
    ToolSpec {
        name: PROPOSE_PLAN.into(),
        description: "In plan mode: have the user approve your plan, in Markdown. That ends the mode.".into(),
        parameters: json!({ "type": "object", "properties": { "plan": { "type": "string" } }, "required": ["plan"] }),
    }
}

/// What a call puts to the user.
struct Matter {
    ask: Ask,
    text: String,
    options: Vec<String>,
}

impl Matter {
    fn read(tool: &str, arguments: &Value) -> Result<Self, ToolError> {
        Ok(match tool {
            ASK_USER => Self {
                ask: Ask::Question,
                text: text(arguments, "question", MAX_QUESTION_BYTES)?,
                options: options(&arguments["options"])?,
            },
            _ => Self { ask: Ask::Plan, text: text(arguments, "plan", MAX_PLAN_BYTES)?, options: Vec::new() },
        })
    }
}

fn text(arguments: &Value, name: &str, max_bytes: usize) -> Result<String, ToolError> {
    let text = arguments[name].as_str().map(str::trim).filter(|text| (1..=max_bytes).contains(&text.len()));
    let advice = || ToolError::Arguments(format!("give `{name}` as a text of up to {max_bytes} bytes"));
    text.map(Into::into).ok_or_else(advice)
}

/// Models also send the list as a string of JSON, numbers without quotes, and Claude Code's
/// `{label, description}` objects.
fn options(given: &Value) -> Result<Vec<String>, ToolError> {
    let advice = || {
        let limits = format!("at most {MAX_OPTIONS} texts, each of up to {MAX_OPTION_BYTES} bytes");
        ToolError::Arguments(format!("give `options` as a list of {limits}"))
    };
    let items: Vec<Value> = match given {
        Value::Array(items) if items.len() <= MAX_OPTIONS => items.clone(),
        Value::Null => Vec::new(),
        Value::String(json) if json.trim().is_empty() => Vec::new(),
        Value::String(json) => return options(&Value::Array(serde_json::from_str(json).map_err(|_| advice())?)),
        _ => return Err(advice()),
    };
    let mut labels = Vec::new();
    for item in &items {
        let label = match item.get("label").unwrap_or(item) {
            Value::String(label) if label.len() <= MAX_OPTION_BYTES => label.trim().to_owned(),
            plain @ (Value::Number(_) | Value::Bool(_)) => plain.to_string(),
            _ => return Err(advice()),
        };
        let label = match item["description"].as_str().map(str::trim) {
            Some(description) if description.len() > MAX_OPTION_BYTES => return Err(advice()),
            Some(description) if !description.is_empty() && description != label => format!("{label}: {description}"),
            _ => label,
        };
        if !label.is_empty() && !labels.contains(&label) {
            labels.push(label);
        }
    }
    Ok(labels)
}

impl Worker<'_> {
    /// Whether a call is of one of these two tools, and not of a program's own that has its name.
    pub(super) fn is_consultation(&self, call: &Call) -> bool {
        let name = &*call.request.tool_name;
        matches!(name, ASK_USER | PROPOSE_PLAN) && !call.request.unavailable && !self.config.has_tool(name)
    }

    /// Puts the call's matter to the user, unless an earlier process has, and waits. A hook may have given it other
    /// `arguments`.
    pub(super) async fn consult(&self, call: &Call, arguments: Option<&Value>) -> Result<Output, Exit> {
        let matter = match Matter::read(&call.request.tool_name, arguments.unwrap_or(call.parameters())) {
            Ok(matter) => matter,
            Err(error) => return Ok(failure(error)),
        };
        let asked = |state: &State| state.consultation(state.call(call.id())?).cloned();
        let (earlier, mode) = self.handle.read(|state, _| (asked(state), state.settings.mode));
        // A program that has asked for neither questions nor a plan does not expect to answer one.
        let is_heard = self.config.can_ask && (self.config.offer_questions || mode == Mode::Plan);
        match earlier {
            Some(earlier) if earlier.answer.is_some() || self.config.can_ask => {}
            None if is_heard => self.record_request(call, &matter),
            _ => return Ok(failure(unheard(matter.ask, mode))),
        }
        let answer = unless_stopped(self.handle, self.handle.until(|state| asked(state)?.answer)).await??;
        Ok(if matter.ask == Ask::Question { answer_to_question(&answer) } else { answer_to_plan(&answer) })
    }

    fn record_request(&self, call: &Call, Matter { ask, text, options }: &Matter) {
        let is_plan = *ask == Ask::Plan;
        let configured = self.config.mode_after_plan.unwrap_or(self.config.defaults.mode);
        let detail = self.handle.redact(text);
        let options: Vec<Text> = options.iter().map(|option| self.handle.redact(option)).collect();
        self.handle.record_all(|state| {
            vec![Event::ApprovalRequested(ApprovalRequested {
                approval_id: state.next_approval_id(),
                tool_call_id: call.id(),
                reason: if is_plan { "Proposes a plan" } else { "Asks a question" }.into(),
                ask: Some(*ask),
                grant: Grant::Tool(call.request.tool_name.clone()),
                more_grants: Vec::new(),
                held: false,
                detail,
                is_diff: false,
                options,
                default_mode: is_plan.then(|| configured.unless_plan().unwrap_or_default()),
            })]
        });
    }
}

fn unheard(ask: Ask, mode: Mode) -> String {
    match (ask, mode) {
        (Ask::Question, _) => format!("Nobody is there to answer. {DECIDE_YOURSELF}"),
        (_, Mode::Plan) => "Nobody is there to approve a plan, so the mode stays. Give the plan as your answer.".into(),
        _ => "Nobody is there to approve a plan, and this mode needs none.".into(),
    }
}

fn answer_to_question(Decision { decision, message, .. }: &Decision) -> Output {
    Output::from(match decision {
        Verdict::Respond => format!("The user answered: {message}"),
        _ => format!("The user gave no answer. {DECIDE_YOURSELF} {message}").trim_end().into(),
    })
}

/// An edited plan reaches the model as any edited arguments do.
fn answer_to_plan(Decision { decision, message, .. }: &Decision) -> Output {
    match decision {
        Verdict::Approve => "The user approved the plan. Carry it out.".to_owned().into(),
        Verdict::Edit => "The user approved the plan as they edited it. Carry out their version.".to_owned().into(),
        Verdict::Reject | Verdict::Respond => {
            failure(format!("The user did not approve the plan. Keep planning. {message}").trim_end())
        }
    }
}
