//! What the page shows of a formula, a diagram or a document. Each is worked out in a `child` process.

use super::child::Job;
use super::process::{self, Parser};
use super::{Error, MAX_SECONDS};
use braid_shared::Text;
use braid_shared::api::{DocumentPart, Drawing, Unreadable};
use tokio::io::AsyncRead;

/// A person waits for these, and sees their source meanwhile.
const DRAWING_SECONDS: u64 = 10;

/// Why a part of a document was not asked for rightly, or could not be looked at.
#[derive(Debug, thiserror::Error)]
pub enum PreviewError {
    /// The document has fewer pages or sheets.
    #[error("The document has no page or sheet {wanted}. {has}")]
    NoSuchPart {
        /// What was asked for.
        wanted: String,
        /// What there is, as a sentence.
        has: String,
    },
    /// The machine could not start the parser.
    #[error("The document's parser could not be run: {0}")]
    NotRun(String),
}

/// One page of a PDF or one sheet of a workbook, counted from 0.
pub async fn document_part(document: impl AsyncRead + Unpin, index: usize) -> Result<DocumentPart, PreviewError> {
    let read =
        async { Parser::start(&Job::Preview(index), document).await?.receive::<Result<DocumentPart, Error>>().await? };
    let why = match process::in_turn(MAX_SECONDS, read).await {
        Ok(part) => return Ok(part),
        Err(Error::NoSuchPart { wanted, has }) => return Err(PreviewError::NoSuchPart { wanted, has }),
        Err(Error::NotRun(why)) => return Err(PreviewError::NotRun(why)),
        Err(Error::Encrypted) => Unreadable::Encrypted,
        Err(Error::Damaged(_) | Error::OtherFormat(_) | Error::Crashed) => Unreadable::Damaged,
        Err(
            Error::TooLarge(_) | Error::UnpacksTooLarge | Error::PartTooLarge | Error::TooSlow(_) | Error::OutOfMemory,
        ) => Unreadable::TooLarge,
    };
    Ok(DocumentPart::Unreadable(why))
}

/// The markup of each drawing. There is none for one that has an error, or that was not reached in time.
pub async fn draw(drawings: &[Drawing]) -> Vec<Option<Text>> {
    let mut markup = Vec::with_capacity(drawings.len());
    let draw_all = async {
        while markup.len() < drawings.len() {
            let rest = serde_json::to_vec(&drawings[markup.len()..]).unwrap_or_default();
            let mut parser = Parser::start(&Job::Draw, rest.as_slice()).await?;
            // One that ends its process must not take the later ones with it.
            let mut is_alive = true;
            while is_alive && markup.len() < drawings.len() {
                let drawn = parser.receive::<Option<Text>>().await;
                is_alive = drawn.is_ok();
                markup.push(drawn.unwrap_or_default());
            }
        }
        Ok(())
    };
    if let Err(error) = process::in_turn(DRAWING_SECONDS, draw_all).await {
        tracing::warn!(%error, "some formulas or diagrams were not drawn");
    }
    markup.resize(drawings.len(), None);
    markup
}
