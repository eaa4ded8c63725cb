//! Answering requests for approval, and listing and revoking what those answers have allowed.

use super::Session;
use crate::error::{Error, Result};
use crate::grants::{ProjectGrants, is_covered};
use crate::log::Commit;
use crate::supervisor::Cause;
use braid_shared::api::{GrantScope, Granted};
use braid_shared::event::{ApprovalRequested, Decision, GrantRevoked, Verdict};
use braid_shared::{ApprovalId, Ask, Event, Grant, MAIN, Mode, Settings, State, Text};

impl Session {
    /// Answers a request for approval, a question or a plan, once. An interrupted session is resumed.
    pub async fn decide(&self, id: ApprovalId, answer: Decision) -> Result<()> {
        let answer = self.checked_answer(answer)?;
        self.command(move |session| async move {
            let request = session.read(|state| open_request(state, id).cloned())?;
            let answer = fitted(&request, answer)?;
            let (project, for_project) = (session.project_grants(), answer.for_project);
            if for_project {
                project.add(session.workspace(), request.grants().cloned().collect()).await?;
            }
            let granted = match answer.for_session || for_project {
                true => Some(project.read_or_none(session.workspace()).await),
                false => None,
            };
            let decided = session.supervisor().commit(Some(Cause::Approval), |commit| {
                // A call that has only just seen the project's new grant has answered its own request.
                if !for_project {
                    open_request(commit, id)?;
                }
                let is_plan_approved = request.is_plan_approved_by(&answer);
                commit.resolve(id, answer);
                if is_plan_approved && commit.settings.mode == Mode::Plan {
                    let settings = Settings { mode: commit.mode_after(&request), ..commit.settings.clone() };
                    commit.add(MAIN, Event::SettingsChanged(settings));
                }
                if let Some(project) = granted {
                    let grants = [project, commit.grants.clone()].concat();
                    approve_where(commit, |request| request.grants().all(|needed| is_covered(needed, &grants)));
                }
                Ok(())
            });
            if for_project {
                project.announce_addition();
            }
            decided
        })
        .await
    }

    /// What the user has allowed for this session, then for its project. What the config allows is not listed.
    pub async fn grants(&self) -> Result<Vec<Granted>> {
        let (own, is_imported) = self.read(|state| (state.grants.clone(), state.imported_from.is_some()));
        let shared = if is_imported { Vec::new() } else { self.project_grants().read(self.workspace()).await? };
        let own = own.into_iter().map(|grant| granted(grant, GrantScope::Session));
        Ok(own.chain(shared.into_iter().map(|grant| granted(grant, GrantScope::Project))).collect())
    }

    /// Takes back one of [`Session::grants`] by its id, from every agent's next call or question on.
    pub async fn revoke(&self, id: &str) -> Result<()> {
        let id = Text::from(id);
        self.command(move |session| async move {
            let found = session.grants().await?.into_iter().find(|granted| granted.id == id);
            let Granted { grant, scope, .. } =
                found.ok_or_else(|| Error::NotFound("There is no such grant. It may have been revoked.".into()))?;
            match scope {
                GrantScope::Session => session.log().add(MAIN, Event::GrantRevoked(GrantRevoked { grant })),
                GrantScope::Project => session.project_grants().remove(session.workspace(), grant).await?,
            }
            Ok(())
        })
        .await
    }

    /// The answer as it is recorded, with only the fields that its verdict uses.
    fn checked_answer(&self, mut answer: Decision) -> Result<Decision> {
        let (is_edit, is_approval) = (answer.decision == Verdict::Edit, answer.decision == Verdict::Approve);
        if is_edit && !answer.parameters.as_ref().is_some_and(|parameters| parameters.is_object()) {
            return Err(Error::Invalid("An edit needs `parameters`: the call's new arguments, as an object.".into()));
        } else if answer.decision == Verdict::Respond && answer.message.trim().is_empty() {
            return Err(Error::Invalid("A response needs a `message` for the model.".into()));
        }
        answer.message = self.redact(&answer.message);
        answer.parameters.take_if(|_| !is_edit);
        answer.for_project &= is_approval;
        // A grant that was kept in both places would outlast its revocation.
        answer.for_session &= is_approval && !answer.for_project;
        Ok(answer)
    }

    fn project_grants(&self) -> &ProjectGrants {
        &self.0.services.project_grants
    }

    fn workspace(&self) -> Text {
        self.read(|state| state.settings.workspace.clone())
    }
}

/// The answer as this kind of request takes it, if it does.
fn fitted(request: &ApprovalRequested, answer: Decision) -> Result<Decision> {
    let edited_plan = answer.parameters.as_ref().and_then(|parameters| parameters["plan"].as_str());
    let why_not = match (request.ask, answer.decision) {
        (_, Verdict::Edit | Verdict::Respond) if request.held => {
            "This request is from a command that is already running. Answer `approve` or `reject`."
        }
        (Some(Ask::Question), Verdict::Edit) => "This is a question. Answer it with `respond`, or `reject` it.",
        (Some(Ask::Batch), Verdict::Edit | Verdict::Respond) => {
            "This batch is under way. Answer `approve` or `reject`."
        }
        (Some(Ask::Plan), Verdict::Edit) if edited_plan.is_none_or(|plan| plan.trim().is_empty()) => {
            "An edited plan goes in `parameters`, as the text `plan`."
        }
        _ if request.is_consultation() => return Ok(Decision { for_session: false, for_project: false, ..answer }),
        _ => return Ok(answer),
    };
    Err(Error::Invalid(why_not.into()))
}

/// Approves the waiting requests that have become needless, in the commit that makes them so.
pub(super) fn approve_where(commit: &mut Commit<'_>, is_needless: impl Fn(&ApprovalRequested) -> bool) {
    for id in commit.pending_approvals.clone() {
        if commit.approval(id).is_some_and(|asked| !asked.request.is_consultation() && is_needless(&asked.request)) {
            commit.resolve(id, Verdict::Approve.into());
        }
    }
}

fn open_request(state: &State, id: ApprovalId) -> Result<&ApprovalRequested> {
    let asked = state.approval(id).ok_or_else(|| Error::NotFound(format!("There is no approval {id}.")))?;
    if asked.settled_at.is_some() {
        return Err(Error::Conflict("That request has already been settled.".into()));
    }
    Ok(&asked.request)
}

/// The id comes from the content, so that it names the same grant however the list changes.
fn granted(grant: Grant, scope: GrantScope) -> Granted {
    let hash = blake3::hash(format!("{scope:?} {grant}").as_bytes()).to_hex();
    Granted { id: hash[..16].into(), grant, scope }
}
