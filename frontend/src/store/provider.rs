//! Trying out a provider, and making it the default.

use super::commands::{configure, reload_setup, request};
use super::{
    Feedback, Topic, close_dialog, composer, dismiss_feedback, edit, options, page, report_success, session, settings,
};
use crate::net::api::{json, parse};
use crate::{plural, t};
use braid_shared::Text;
use braid_shared::api::{DEMO_MODEL, ProviderChoice, SessionOptions};
use braid_shared::state::SessionStatus;
use gloo_net::http::Method;

/// Lists a provider's models. `on_listed` gets their names, unless the dialog has closed by then.
pub fn list_models(choice: &ProviderChoice, on_listed: impl FnOnce(Vec<String>) + 'static) {
    let list = |answer: &str| {
        let models: Vec<String> = parse(answer)?;
        report_success(plural!(models.len(), "Found {count} model.", "Found {count} models."));
        on_listed(models);
        Ok(())
    };
    request(Method::POST, "provider/models".into(), json(choice), Box::new(list));
}

/// Makes one small call to a model. Its answer counts only if the choice `is_current` by then.
pub fn test(choice: &ProviderChoice, is_current: impl FnOnce() -> bool + 'static) {
    let tell = |_: &str| {
        if is_current() {
            report_success(t!("The model answered."));
        }
        Ok(())
    };
    request(Method::POST, "provider/test".into(), json(choice), Box::new(tell));
}

/// Takes away the news that a choice works, once it has changed. An error stays, to be read while it is put right.
pub fn forget_success() {
    if matches!(page().feedback, Some(Feedback::Success(_))) {
        dismiss_feedback();
    }
}

/// Saves a provider and a model as the default, and `then` goes on.
pub fn save(choice: &ProviderChoice, then: fn()) {
    let model = format!("{}/{}", choice.provider, choice.model);
    let on_saved = move |_: &str| {
        adopt(model.into());
        then();
        Ok(())
    };
    request(Method::PUT, "provider".into(), json(choice), Box::new(on_saved));
}

/// Has the user's next message go to the new default, unless the open session has a working model of its own.
fn adopt(model: Text) {
    let chosen = page().options.clone();
    options::keep(SessionOptions { model: None, ..chosen });
    let mut edited = edit(&[Topic::Page]);
    // They may type before the setup has been fetched again.
    if let Some(setup) = &mut edited.setup {
        setup.defaults.model = model.clone();
    }
    drop(edited);
    close_dialog();
    let (is_open, current) = (page().open.is_some(), settings().model);
    let has_failed = session().state.status() == SessionStatus::Failed;
    if is_open && current == DEMO_MODEL {
        // The demo's session is tied to its scratch folder.
        composer::move_to_new_session();
        report_success(t!("This is a new session, with {model}.", model));
    } else if is_open && (has_failed || current.is_empty()) {
        configure(SessionOptions { model: Some(model), ..SessionOptions::default() });
    }
    reload_setup();
}
