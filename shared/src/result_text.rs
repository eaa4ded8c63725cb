//! The text of a call's result. Results are most of a session, so a long one need not stay in memory once it is stored.

use crate::Text;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{fmt, io};

/// A result's text, in memory or where a journal has stored it. In JSON it is a string.
///
/// Clones share one place, so a record and the state folded from it release the text together.
#[derive(Clone, Default)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = String, description = ""))]
pub struct ResultText(Arc<Mutex<Place>>);

#[derive(Clone)]
enum Place {
    Memory(Arc<Text>),
    Stored { bytes: usize, held: Weak<Text>, read: Arc<dyn Fn() -> io::Result<Text> + Send + Sync> },
}

impl Default for Place {
    fn default() -> Self {
        Self::Memory(Arc::default())
    }
}

impl ResultText {
    /// Its length in bytes, which takes no reading.
    pub fn len(&self) -> usize {
        match &*self.place() {
            Place::Memory(text) => text.len(),
            Place::Stored { bytes, .. } => *bytes,
        }
    }

    /// Whether it has no text.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The text, which stays in memory while anyone has this. If nobody does, this reads it again, and so blocks.
    pub fn hold(&self) -> io::Result<Arc<Text>> {
        let place = self.place().clone();
        match place {
            Place::Memory(text) => Ok(text),
            Place::Stored { bytes, held, read } => {
                let text = held.upgrade().map_or_else(|| read().map(Arc::new), Ok)?;
                *self.place() = Place::Stored { bytes, held: Arc::downgrade(&text), read };
                Ok(text)
            }
        }
    }

    /// The text, without holding it.
    pub fn read(&self) -> io::Result<Text> {
        self.hold().map(Arc::unwrap_or_clone)
    }

    /// The same for a model or a person, who is told in its place if it cannot be read.
    pub fn text(&self) -> Text {
        self.read().unwrap_or_else(|error| format!("[This result could not be read: {error}.]").into())
    }

    /// Frees the text, which `read` gives from now on. One that was released before stays where it is.
    pub fn release(&self, read: impl Fn() -> io::Result<Text> + Send + Sync + 'static) {
        let mut place = self.place();
        if let Place::Memory(text) = &*place {
            *place = Place::Stored { bytes: text.len(), held: Arc::downgrade(text), read: Arc::new(read) };
        }
    }

    fn place(&self) -> MutexGuard<'_, Place> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Into<Text>> From<T> for ResultText {
    fn from(text: T) -> Self {
        Self(Arc::new(Mutex::new(Place::Memory(Arc::new(text.into())))))
    }
}

impl PartialEq for ResultText {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.text() == other.text()
    }
}

impl fmt::Display for ResultText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl fmt::Debug for ResultText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl Serialize for ResultText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.read().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ResultText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer).map(Self::from)
    }
}

#[test]
fn a_text_that_cannot_be_read_again_is_never_stored_as_another() {
    let text = ResultText::from("lost");
    let clone = text.clone();
    text.release(|| Err(io::Error::other("the disk has gone")));
    assert_eq!((clone.len(), &*clone.text()), (4, "[This result could not be read: the disk has gone.]"));
    assert_eq!(serde_json::to_string(&clone).unwrap_err().to_string(), "the disk has gone");
}

#[test]
fn a_released_text_is_read_again_only_while_nobody_holds_it() {
    let text = ResultText::from("in memory");
    let held = text.hold().unwrap();
    text.release(|| Ok("from disk".into()));
    assert_eq!(text.text(), "in memory");
    drop(held);
    assert_eq!(text.text(), "from disk");
}
