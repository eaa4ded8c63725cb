//! The API's routes, in three groups by what stands in front of them.

mod archive;
mod attempts;
mod batches;
mod changes;
mod compose;
mod conflicts;
mod control;
mod events;
mod files;
mod grants;
mod previews;
mod processes;
mod projects;
mod results;
mod server;
mod sessions;

use crate::app::App;
use utoipa_axum::{router::OpenApiRouter, routes};

/// Routes that need no token.
pub fn open() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(server::health)).routes(routes!(server::openapi))
}

/// Routes that can be called again with no further effect.
pub fn repeatable() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(server::setup))
        .routes(routes!(server::list_models))
        .routes(routes!(server::list_limits))
        .routes(routes!(server::test_provider))
        .routes(routes!(server::highlight))
        .routes(routes!(projects::list_folders))
        .routes(routes!(projects::checkout))
        .routes(routes!(previews::draw))
        .routes(routes!(previews::document))
        .routes(routes!(previews::find_files))
        .routes(routes!(compose::completions))
        .routes(routes!(compose::check_settings))
        .routes(routes!(sessions::list_sessions))
        .routes(routes!(sessions::context))
        .routes(routes!(events::events))
        .routes(routes!(files::upload))
        .routes(routes!(files::blob))
        .routes(routes!(files::workspace_file))
        .routes(routes!(files::diff))
        .routes(routes!(files::blame))
        .routes(routes!(results::result))
        .routes(routes!(results::find_results))
        .routes(routes!(changes::list_changes))
        .routes(routes!(changes::diff_page))
        .routes(routes!(changes::archive))
        .routes(routes!(changes::preview_commit))
        .routes(routes!(conflicts::list_conflicts))
        .routes(routes!(control::preview_retry))
        .routes(routes!(control::compact))
        .routes(routes!(batches::batch_rows))
        .routes(routes!(files::export))
        .routes(routes!(grants::list_grants))
        .routes(routes!(processes::process_log))
        .routes(routes!(processes::open_port))
}

/// Routes that change something, and so take an `Idempotency-Key`.
pub fn changing() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(server::save_provider))
        .routes(routes!(server::trust))
        .routes(routes!(sessions::create_session))
        .routes(routes!(sessions::change_session, sessions::delete_session))
        .routes(routes!(sessions::fork))
        .routes(routes!(control::send_message))
        .routes(routes!(control::withdraw))
        .routes(routes!(control::stop))
        .routes(routes!(control::resume))
        .routes(routes!(control::decide))
        .routes(routes!(control::retry))
        .routes(routes!(control::undo))
        .routes(routes!(control::redo))
        .routes(routes!(control::rewind))
        .routes(routes!(attempts::start_attempts))
        .routes(routes!(attempts::keep))
        .routes(routes!(batches::start_batch))
        .routes(routes!(batches::pause_batch))
        .routes(routes!(batches::resume_batch))
        .routes(routes!(batches::retry_items))
        .routes(routes!(changes::send_comments))
        .routes(routes!(changes::revert))
        .routes(routes!(changes::take_back_revert))
        .routes(routes!(changes::commit))
        .routes(routes!(changes::cancel_commit))
        .routes(routes!(conflicts::resolve))
        .routes(routes!(conflicts::unresolve))
        .routes(routes!(grants::revoke_grant))
        .routes(routes!(processes::stop_process))
}
