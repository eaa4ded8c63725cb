//! A message that has not been sent, and the sent ones that can become that again.

use braid_shared::state::{Entry, Input, Source, latest_in_force};
use braid_shared::{ApprovalId, Attachment, State, Text};
use serde::{Deserialize, Serialize};

/// What the message box holds, or held when Send was pressed.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
pub struct Unsent {
    /// Tells it from what other tabs hold for the same session.
    pub id: String,
    /// Its text.
    pub text: String,
    /// Its attachments.
    pub files: Vec<AttachedFile>,
    /// The main agent's question or plan that it is written in answer to.
    #[serde(default)]
    pub answers: Option<ApprovalId>,
}

/// One attachment.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct AttachedFile {
    /// Where the browser keeps its content, until it is uploaded.
    pub id: String,
    /// Its name.
    pub name: Text,
    /// Its length in bytes.
    pub size: u64,
    /// What the session knows it as, once it is uploaded. A fork knows it too.
    pub uploaded: Option<Attachment>,
}

impl Unsent {
    /// A sent message, as it was typed. The images that it mentions are not among its files, since its text brings them.
    pub fn of_message(message: &Input) -> Self {
        let attached = |(index, file): (usize, &Attachment)| AttachedFile {
            id: format!("{}-{index}", message.seq),
            name: file.name.clone(),
            size: file.size,
            uploaded: Some(file.clone()),
        };
        let own = message.attachments.iter().filter(|file| !message.mentioned_images.contains(&file.hash));
        Self { text: as_typed(message).to_string(), files: own.enumerate().map(attached).collect(), ..Self::default() }
    }

    /// Whether there is nothing in it to keep.
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.files.is_empty()
    }

    /// Puts another message before this one.
    pub fn prepend(&mut self, mut earlier: Self) {
        if !earlier.text.is_empty() {
            // Words that were not written as an answer must not become part of one.
            let is_one_answer = self.text.is_empty() || self.answers == earlier.answers;
            self.answers = earlier.answers.filter(|_| is_one_answer);
            self.text = if self.text.is_empty() { earlier.text } else { format!("{}\n{}", earlier.text, self.text) };
        }
        earlier.files.retain(|file| self.files.iter().all(|own| own.id != file.id));
        self.files.splice(0..0, earlier.files);
    }
}

/// What the user typed: for a command that is the command, not what it stands for.
pub fn as_typed(message: &Input) -> &Text {
    message.typed.as_ref().unwrap_or(&message.text)
}

/// The user's messages to the main agent that no rewind has taken back, the newest first.
pub fn sent_messages(state: &State) -> impl Iterator<Item = &Input> {
    let read = latest_in_force(&state.main.entries).filter_map(|(_, entry)| match entry {
        Entry::Input(input) => Some(input),
        _ => None,
    });
    state.main.inbox.iter().rev().chain(read).filter(|input| input.source == Source::User)
}

#[test]
fn a_message_that_comes_back_stands_before_the_draft_and_repeats_no_file() {
    let file = |id: &str| AttachedFile { id: id.into(), name: id.into(), size: 1, uploaded: None };
    let unsent = |text: &str, files| Unsent { id: "own".into(), text: text.into(), files, answers: None };
    let mut draft = unsent("Draft", vec![file("b")]);
    draft.prepend(unsent("Earlier", vec![file("a"), file("b")]));
    draft.prepend(unsent("", Vec::new()));
    assert_eq!(draft, unsent("Earlier\nDraft", vec![file("a"), file("b")]));
}
