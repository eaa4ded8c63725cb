//! Attempts that the user asks for, and keeping one.

use super::Session;
use super::commands::find_ended;
use crate::agent::attempts;
use crate::error::{Error, Result};
use crate::files::attempts::{Keeper, REPEATS, original};
use crate::supervisor::Cause;
use braid_shared::api::{DEFAULT_ATTEMPTS, Keep, StartAttempts, UndoPlan};
use braid_shared::event::{GroupKind, Renamed, ToolCall};
use braid_shared::{CallId, Event, MAIN, State, TASK, text};
use serde_json::{Value, json};

const MAX_DESCRIPTION_BYTES: usize = 80;

impl Session {
    /// Runs a brief several times, each in a copy of the workspace, and returns the id of the group.
    /// No file of the workspace changes until [`Session::keep`] is called.
    pub async fn start_attempts(&self, request: StartAttempts) -> Result<CallId> {
        self.command(move |session| async move {
            let arguments = session.arguments_of_attempts(&request).await?;
            let config = session.config().configure(&session.read(|state| state.settings.clone())).await;
            let config = config.map_err(Error::Invalid)?;
            attempts::validate(&config, &arguments).map_err(Error::Invalid)?;
            if attempts::count(&arguments).is_ok_and(|count| count < request.models.len()) {
                return Err(Error::Invalid("There are more `models` than `attempts`.".into()));
            }
            request.models.iter().try_for_each(|name| config.model_named(name).map(drop)).map_err(Error::Invalid)?;
            if session.is_at_rest() {
                session.files().renew_sandbox().await?;
            }
            let mut id = CallId(0);
            session.supervisor().commit(Some(Cause::Retry), |commit| {
                if commit.title.is_empty() {
                    let title = arguments["description"].as_str().unwrap_or_default().into();
                    commit.add(MAIN, Event::Renamed(Renamed { title }));
                }
                id = commit.next_call_ids().next().unwrap_or(id);
                let call = ToolCall::new(id, TASK, arguments);
                let call = ToolCall { background: true, by_user: true, group: Some(GroupKind::Attempts), ..call };
                commit.add(MAIN, Event::ToolCall(call));
                Ok(())
            })?;
            Ok(id)
        })
        .await
    }

    /// Brings an attempt's work into the workspace, in place of any that was kept before, and leaves everyone else's.
    /// With a conflict, nothing is changed.
    pub async fn keep(&self, keep: Keep) -> Result<UndoPlan> {
        self.command(move |session| async move {
            let mode = session.read(|state| state.settings.mode);
            if mode.only_reads() && !keep.preview {
                let mode = mode.name();
                return Err(Error::Conflict(format!("No file changes in the mode {mode}. Choose another mode first.")));
            }
            Ok(session.files().keep(&keep, Keeper::User).await?.plan)
        })
        .await
    }

    /// The arguments of the group's `task` call.
    async fn arguments_of_attempts(&self, request: &StartAttempts) -> Result<Value> {
        let mut arguments = match (request.sub_agent_task_id, request.prompt.trim()) {
            (Some(earlier), "") if request.subagent_type.is_none() => self.read(|state| brief_of(state, earlier))?,
            (None, prompt) if !prompt.is_empty() => {
                let prompt = self.checked_message(prompt, Vec::new()).await?.text;
                let description = text::headline(&prompt, MAX_DESCRIPTION_BYTES);
                json!({ "description": description, "prompt": prompt, "subagent_type": request.subagent_type })
            }
            _ => return Err(Error::Invalid("Give either a `sub_agent_task_id` or a new brief as `prompt`.".into())),
        };
        self.files().find_secrets().await;
        if !request.description.trim().is_empty() {
            arguments["description"] = text::headline(&self.redact(&request.description), MAX_DESCRIPTION_BYTES).into();
        }
        if let Some(check) = &request.check {
            arguments["check"] = json!(self.redact(check));
        }
        let one_for_each_model = Some(request.models.len()).filter(|count| *count > 0);
        arguments["attempts"] = request.attempts.or(one_for_each_model).unwrap_or(DEFAULT_ATTEMPTS).into();
        arguments["models"] = json!(request.models);
        Ok(arguments)
    }
}

fn brief_of(state: &State, earlier: CallId) -> Result<Value> {
    if find_ended(state, earlier)?.group.as_ref().is_some_and(|group| group.kind == GroupKind::Batch) {
        return Err(Error::Invalid("A batch has no single brief. Choose the sub-agent of one item.".into()));
    }
    let briefed = state.call(state.attempts_group(earlier).unwrap_or(earlier));
    let given = |name| briefed.and_then(|call| call.argument(name));
    if given("prompt").is_none_or(|prompt| prompt.trim().is_empty()) {
        return Err(Error::Invalid(format!("{earlier} has no brief.")));
    }
    Ok(json!({
        "description": given("description"),
        "prompt": given("prompt"),
        "subagent_type": given("subagent_type"),
        "check": given("check"),
        REPEATS: original(state, earlier),
    }))
}
