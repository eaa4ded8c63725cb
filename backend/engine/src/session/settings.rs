//! Checking and changing a session's settings.

use super::Session;
use super::approvals::approve_where;
use crate::blocking::blocking;
use crate::config::Configure;
use crate::error::{Error, Result};
use crate::processes::Stop;
use braid_shared::state::{AgentStatus, Reply};
use braid_shared::{Event, MAIN, Mode, Reason, Settings};

impl Session {
    /// Replaces the settings. Mode and budget apply from each agent's next step, and the model and effort from the next run.
    /// Waiting requests are ruled on again, and a change to read-only or plan stops the commands that can write.
    pub async fn change_settings(&self, settings: Settings) -> Result<()> {
        self.update_settings(|_| settings).await
    }

    /// Changes the settings to what `update` makes of the present ones. No other change comes in between.
    pub async fn update_settings(&self, update: impl FnOnce(Settings) -> Settings + Send + 'static) -> Result<()> {
        self.command(move |session| async move {
            let (before, is_empty) =
                session.read(|state| (state.settings.clone(), state.main.status == AgentStatus::Idle));
            let settings = checked(update(before.clone()), Some(&before), session.config()).await?;
            if is_empty {
                session.files().close_workspaces().await;
            } else if settings.workspace != before.workspace {
                return Err(Error::Conflict(
                    "A session's workspace is fixed once it has a message. Start a new session.".into(),
                ));
            }
            let new_mode = Some(settings.mode).filter(|mode| *mode != before.mode);
            // Agents that paused for the budget go on if it now has room.
            session.supervisor().commit(None, |commit| {
                if settings != before {
                    commit.add(MAIN, Event::SettingsChanged(settings));
                }
                approve_where(commit, |_| new_mode == Some(Mode::Full));
                Ok(())
            })?;
            if new_mode.is_some_and(Mode::only_reads) {
                session.stop_writers().await;
            }
            Ok(())
        })
        .await
    }

    /// A command keeps the rights that it started with, so none may outlast a change to a mode that only reads.
    pub(super) async fn stop_writers(&self) {
        // Those in the foreground see the new mode, and stop by themselves.
        drop(self.0.services.writing_commands.write().await);
        self.processes().stop_of(MAIN, Stop::WithNotice).await;
    }

    /// The settings that give a reply's request again: its own model, and the effort that its run began with.
    pub(super) fn settings_of_reply(&self, reply: &Reply) -> Settings {
        let effort = self.log().feed.records(|records| {
            let earlier = records.iter().take(reply.seq as usize).rev().map(|record| &record.event);
            earlier.skip_while(|event| **event != Event::RunStarted).find_map(|event| match event {
                Event::SettingsChanged(settings) => Some(settings.effort),
                Event::SessionStarted(started) => Some(started.settings.effort),
                _ => None,
            })
        });
        let current = self.read(|state| state.settings.clone());
        Settings { model: reply.model.clone(), effort: effort.unwrap_or_default(), ..current }
    }
}

/// The settings as they are stored, unless what is new in them cannot work. A limit of 0 is no limit.
pub(crate) async fn checked(
    mut settings: Settings,
    before: Option<&Settings>,
    config: &dyn Configure,
) -> Result<Settings> {
    settings.budget = settings.budget.without_zeros();
    if before.is_none_or(|before| before.workspace != settings.workspace) {
        let folder = settings.workspace.clone();
        settings.workspace = blocking(move || absolute_folder(&folder)).await?.into();
    }
    let is_new = |before: &Settings| before.budget != settings.budget || before.model != settings.model;
    // A config that cannot be read is no fault of these settings, and is reported when a run starts.
    if settings.budget.micro_usd.is_some()
        && before.is_none_or(is_new)
        && let Ok(config) = config.configure(&settings).await
        && !config.model.has_prices()
    {
        return Err(Error::Invalid(Reason::NoPrices { model: config.model.name().into() }.to_string()));
    }
    Ok(settings)
}

/// A stored path is absolute, so that the session opens from any folder.
fn absolute_folder(path: &str) -> Result<String> {
    let folder = std::fs::canonicalize(path).ok().filter(|path| path.is_dir());
    let folder = folder.and_then(|folder| folder.into_os_string().into_string().ok());
    folder.ok_or_else(|| Error::Invalid(format!("The workspace {path:?} is not a folder. Choose one that exists.")))
}
