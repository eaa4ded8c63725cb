//! The bodies of the routes that draw formulas, diagrams and documents, and that find the files which a text names.

use crate::{Hash, Millis, Text};

/// The most drawings in one [`Draw`].
pub const MAX_DRAWINGS: usize = 2000;

/// The most bytes in the source of one [`Drawing`].
pub const MAX_DRAWING_BYTES: usize = 32 * 1024;

/// The most paths in one [`FindFiles`].
pub const MAX_FOUND_FILES: usize = 500;

wire! {
    /// `POST /api/draw`.
    pub struct Draw {
        /// What to draw.
        pub drawings: Vec<Drawing>,
    }

    /// A formula or a diagram.
    #[derive(Eq, std::hash::Hash)]
    pub struct Drawing {
        /// How its source is written.
        pub notation: Notation,
        /// Without the marks around it, such as `$`.
        pub source: Text,
    }

    /// How a [`Drawing`] is written.
    #[derive(Copy, Eq, std::hash::Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum Notation {
        /// LaTeX within a line.
        InlineMath,
        /// LaTeX on a line of its own.
        DisplayMath,
        /// A Mermaid diagram.
        Mermaid,
    }

    /// The answer to [`Draw`].
    pub struct Drawn {
        /// In order: MathML for a formula, SVG for a diagram, or null for what could not be drawn. Show an SVG only as
        /// an image.
        pub markup: Vec<Option<Text>>,
    }

    /// `GET …/document`: one page of a PDF or one sheet of a workbook.
    #[serde(rename_all = "snake_case")]
    pub enum DocumentPart {
        /// A page.
        Page {
            /// How many the document has.
            pages: usize,
            /// Show it only as an image.
            svg: Text,
        },
        /// A sheet.
        Sheet {
            /// The names of all sheets.
            sheets: Vec<Text>,
            /// The numbers, from 1, of those that the workbook hides.
            hidden: Vec<usize>,
            /// The rows that have a value, each after its number, below a row of the columns' letters.
            csv: Text,
            /// Whether rows or columns were left out.
            is_cut: bool,
        },
        /// Why there is nothing to show.
        Unreadable(Unreadable),
    }

    /// Why a document has no preview.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Unreadable {
        /// It needs a password.
        Encrypted,
        /// It is damaged, or neither a PDF nor a workbook.
        Damaged,
        /// It is over a limit of size, memory or time.
        TooLarge,
    }

    /// `POST …/file/find`.
    pub struct FindFiles {
        /// Relative to the workspace.
        pub paths: Vec<Text>,
    }

    /// The answer to [`FindFiles`].
    pub struct FoundFiles {
        /// In order, with null where there is no file that agents may read.
        pub files: Vec<Option<FileFacts>>,
    }

    /// A workspace file as it is now.
    #[derive(Copy, Eq)]
    pub struct FileFacts {
        /// Its length in bytes.
        pub size: u64,
        /// When it was last written, moved or given another mode.
        pub changed_at: Millis,
    }
}

/// The path, below `…/`, that answers with a [`DocumentPart`] of some stored content. Parts count from 1.
pub fn document_path(hash: &Hash, part: usize) -> String {
    format!("document?hash={hash}&part={part}")
}
