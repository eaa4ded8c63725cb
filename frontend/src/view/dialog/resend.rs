//! Editing one of the user's messages: a rewind to before it, after which the new text is sent.

use super::review::{ChangePreview, OncePreviewed, ProcessWarning};
use super::rewind::{ModeNote, OnceStopped};
use crate::net::browser;
use crate::store::answers::Field;
use crate::store::review::{self, Proposal};
use crate::store::{composer, use_store};
use crate::t;
use crate::view::form::{Checkbox, Form, MessageField, kept_field};
use crate::view::reactive::{Show, local_signal};
use crate::view::widgets::Button;
use braid_shared::api::Rewind;
use leptos::prelude::*;

#[component]
pub fn ResendForm(before_seq: u64) -> impl IntoView {
    let message = composer::sent::message(before_seq).unwrap_or_default();
    let text = kept_field(Field::Message(before_seq), &message.text);
    let original = local_signal(message.text);
    let has_files = !message.files.is_empty();
    view! {
        <OnceStopped>
            <Editor before_seq text original has_files />
        </OnceStopped>
    }
}

#[component]
fn Editor(before_seq: u64, text: RwSignal<String>, original: RwSignal<String>, has_files: bool) -> impl IntoView {
    let store = use_store();
    let takes_files = local_signal(true);
    let rewind = move || Rewind { conversation: true, files: takes_files.get(), ..Rewind::new(before_seq) };
    Effect::new(move || review::preview(Proposal::Rewind(rewind(), None)));
    let ready = move || store.review().is_clear() && (has_files || !text.read().trim().is_empty());
    let resend = move || review::apply(Proposal::Rewind(rewind(), Some(text.get().into())));
    let files_note = move || match takes_files.get() {
        true => t!("Your own edits to files stay."),
        false => t!("The files stay as they are now."),
    };
    let discard = move || {
        text.set(original.get());
        browser::focus("dialog textarea");
    };
    let other_buttons = move || {
        view! {
            <Show when=move || *text.read() != *original.read()>
                <Button class="quiet" on_click=discard>{t!("Discard your edit")}</Button>
            </Show>
        }
    };
    view! {
        <Form submit_label=t!("Resend") ready on_submit=resend other_buttons>
            <MessageField label=t!("Your message") value=text />
            <p class="muted">
                {t!("The old message and all after it leave the main agent's context. They stay in the chat, folded away.")}
            </p>
            <p class="muted">{has_files.then(|| t!("Its attachments are sent again."))}</p>
            <ModeNote before_seq />
            <Checkbox checked=move || takes_files.get() on_change=move |ticked| takes_files.set(ticked)>
                {t!("Take back what was done to files since this message")}
            </Checkbox>
            <p class="muted">{files_note}</p>
            <ProcessWarning />
            <OncePreviewed>
                <Show when=move || takes_files.get()>
                    <ChangePreview />
                </Show>
            </OncePreviewed>
        </Form>
    }
}
