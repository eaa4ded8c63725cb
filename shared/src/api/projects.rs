//! The folders that sessions can work in.

use crate::{Text, is_default};

/// The most folders that one [`Folders`] names.
pub const MAX_FOLDERS: usize = 500;

wire! {
    /// `GET /api/folders?path=DIR&prefix=TEXT`: the folders in one folder of the server.
    pub struct Folders {
        /// The real path of that folder.
        pub path: Text,
        /// The names of the folders in it, in alphabetical order.
        pub names: Vec<Text>,
        /// Whether there are more than are named.
        #[serde(default, skip_serializing_if = "is_default")]
        pub more: bool,
    }

    /// `GET /api/checkout?workspace=DIR`: what git has checked out there. Both are absent outside a repository.
    #[derive(Default)]
    pub struct Checkout {
        /// The branch.
        #[serde(default, skip_serializing_if = "is_default")]
        pub branch: Option<Text>,
        /// The id of the commit, if `HEAD` is detached.
        #[serde(default, skip_serializing_if = "is_default")]
        pub commit: Option<Text>,
    }
}
