//! What happens to a message before it is recorded: hooks hear it, a command gives way to its text, and what it
//! mentions is read.

use super::Session;
use crate::agent::{HookRunner, remarks};
use crate::config::Intake;
use crate::error::{Error, Result};
use crate::handle::Handle;
use braid_shared::event::UserMessage;
use braid_shared::{MAIN, News};
use braid_tools::hooks::{HookEvent, Occasion};
use braid_tools::{Mentioned, NO_CALL, SlashCommand};

/// A message that may be recorded.
pub(super) struct Admitted {
    pub message: UserMessage,
    /// What hooks add to it, and what it mentions.
    pub news: Vec<News>,
}

/// What becomes of an `@` in a message.
#[derive(PartialEq)]
pub(super) enum Mentions {
    Read,
    /// The message is for a sub-agent, or quotes code that the user did not type.
    Ignore,
}

impl Session {
    pub(super) async fn admit(&self, mut message: UserMessage, mentions: Mentions) -> Result<Admitted> {
        let settings = self.read(|state| state.settings.clone());
        let Intake { hooks, commands, agent_types, grants } = self.config().intake(&settings, &message.text).await;
        let command = SlashCommand::named_in(&commands, &message.text);
        let may_mention = mentions == Mentions::Read && message.text.contains('@');
        if command.is_none() && !may_mention && !hooks.has(HookEvent::UserPromptSubmit, "") {
            return Ok(Admitted { message, news: Vec::new() });
        }
        let handle = &Handle::new(self.0.services.clone(), MAIN, self.log().halt.child_token(), || {});
        let (workspace, session) = (&handle.workspace(false).await?, self.id().as_str());
        let runner =
            HookRunner { hooks: &hooks, handle, workspace, session, agent_type: None, grants: &grants, can_ask: false };
        let verdict = runner.run(Occasion::Prompt(&message.text), NO_CALL).await;
        let objections: Vec<String> = verdict.objections.into_iter().chain(verdict.halt).collect();
        if !objections.is_empty() {
            return Err(Error::Invalid(format!("A hook blocked this message: {}", remarks(handle, &objections))));
        }
        let said = [verdict.context, verdict.warnings].concat();
        let mut news = Vec::from_iter((!said.is_empty()).then(|| News::HookSaid { text: remarks(handle, &said) }));

        if let Some((command, arguments)) = command {
            let text = command.expand(arguments, workspace, &handle.cancel).await;
            let expanded = self.checked_message(&text, message.attachments).await?;
            message = UserMessage { typed: Some(message.text), ..expanded };
        } else if may_mention {
            let Mentioned { words, text, mut images } =
                Mentioned::in_message(&message.text, workspace, &agent_types, handle.result_limit()).await;
            // The user may have attached one of them as well.
            images.retain(|image| message.attachments.iter().all(|file| file.hash != image.hash));
            message.mentioned_images = images.iter().map(|image| image.hash.clone()).collect();
            message.attachments.extend(self.stored(images).await?);
            message.mentions = words;
            news.extend((!text.is_empty()).then(|| News::Mentioned { text: self.redact(&text) }));
        }
        Ok(Admitted { message, news })
    }
}
