//! The server and the browser: requests, the event stream, the address bar and storage. Nothing here knows of views.

pub mod address;
pub mod api;
pub mod browser;
pub mod draft_files;
pub mod language;
pub mod notifications;
pub mod stream;
pub mod stream_quota;
pub mod tab_storage;
pub mod upload;
