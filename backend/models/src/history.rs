//! Puts a conversation into a form that every provider accepts, whichever models wrote it.

use crate::json::Json;
use crate::{AnsweredCall, Image, Message, Turn, replay::Part, replay::Replay};
use base64::{display::Base64Display, engine::general_purpose::STANDARD};
use braid_shared::{CallId, text};
use serde_json::{Map, Value};
use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{borrow::Cow, collections::HashSet, sync::LazyLock};

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_NAME_BYTES: usize = 64;
static NO_ARGUMENTS: LazyLock<Value> = LazyLock::new(|| Map::new().into());

/// What goes into a request.
#[derive(Clone, Copy)]
pub struct Options<'o> {
    pub images: Images,
    /// Those to leave out, each by its [`image_key`].
    pub refused_images: &'o HashSet<u64>,
    /// Whether the model gets its own signatures back.
    pub signatures: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Images {
    Send,
    /// As `Send`, with a size in place of the data.
    Describe,
    LeaveOut,
}

/// One side's turn. Two user entries never follow one another.
pub enum Entry<'a> {
    User(Content<'a>),
    Assistant(Past<'a>),
}

/// Text that is not blank, and pictures.
#[derive(Default)]
pub struct Content<'a> {
    pub text: Cow<'a, str>,
    pub pictures: Vec<Picture<'a>>,
}

#[derive(Clone, Copy)]
pub struct Picture<'a> {
    pub media_type: &'a str,
    data: &'a [u8],
    /// Whether its size stands for its data.
    is_described: bool,
}

/// An earlier reply that has text or calls. Another model's comes without reasoning or `replay`.
pub struct Past<'a> {
    pub text: &'a str,
    pub reasoning: &'a str,
    pub replay: Replay,
    pub prefix_changed: bool,
    pub calls: Vec<PastCall<'a>>,
}

/// A call with an id that is unique in the request, a valid name, and an object for arguments.
pub struct PastCall<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub arguments: &'a Value,
    pub result: Content<'a>,
    pub is_error: bool,
}

/// The conversation as `model` is to be given it. Adding messages never changes the entries before them.
pub fn entries<'a>(messages: &'a [Message], model: &str, options: Options) -> Vec<Entry<'a>> {
    let mut entries = Vec::with_capacity(messages.len());
    let mut ids = HashSet::new();
    for message in messages {
        match message {
            Message::User { text, images } => {
                let content = Content::new(text, images, None, options, "(no text)");
                if let Some(Entry::User(earlier)) = entries.last_mut() {
                    earlier.add_paragraph(&content.text);
                    earlier.pictures.extend(content.pictures);
                } else {
                    entries.push(Entry::User(content));
                }
            }
            Message::Assistant(turn) if turn.calls.is_empty() && turn.text.trim().is_empty() => {}
            Message::Assistant(turn) => entries.push(Entry::Assistant(Past::new(turn, model, options, &mut ids))),
        }
    }
    entries
}

/// What tells one image of a conversation from the others. A later call that returns the same bytes has another.
pub fn image_key(call: Option<CallId>, image: &Image) -> u64 {
    let mut hasher = DefaultHasher::new();
    (call, &image.data).hash(&mut hasher);
    hasher.finish()
}

impl<'a> Content<'a> {
    fn new(text: &'a str, images: &'a [Image], call: Option<CallId>, options: Options, if_blank: &'a str) -> Self {
        let mut content = Self { text: if text.trim().is_empty() { if_blank } else { text }.into(), ..Self::default() };
        let refused = options.refused_images;
        for image @ Image { media_type, data } in images {
            let is_refused = !refused.is_empty() && refused.contains(&image_key(call, image));
            match if is_refused { Images::LeaveOut } else { options.images } {
                Images::LeaveOut => content.add_paragraph("[An image was left out: this model did not accept it.]"),
                _ if !IMAGE_TYPES.contains(&&**media_type) => {
                    content.add_paragraph(&format!("[An image was left out: models do not read {media_type}.]"));
                }
                shown => content.pictures.push(Picture { media_type, data, is_described: shown == Images::Describe }),
            }
        }
        content
    }

    fn add_paragraph(&mut self, paragraph: &str) {
        self.text.to_mut().extend(["\n\n", paragraph]);
    }
}

/// Both forms are encoded straight into the request, since a picture is large.
impl<'a> Picture<'a> {
    pub fn base64(self) -> Json<'a> {
        Json::Shown(Box::new(self))
    }

    pub fn data_url(self) -> Json<'a> {
        Json::Shown(Box::new(fmt::from_fn(move |f| write!(f, "data:{};base64,{self}", self.media_type))))
    }
}

impl Display for Picture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_described {
            true => write!(f, "({} bytes)", self.data.len()),
            false => Base64Display::new(self.data, &STANDARD).fmt(f),
        }
    }
}

impl<'a> Past<'a> {
    fn new(turn: &'a Turn, model: &str, options: Options, ids: &mut HashSet<&'a str>) -> Self {
        let own = turn.model == model;
        let calls = turn.calls.iter().map(|call| {
            let keeps_id = own && !call.provider_id.is_empty() && ids.insert(&call.provider_id);
            PastCall::new(call, keeps_id, options)
        });
        Self {
            text: &turn.text,
            reasoning: if own { &turn.reasoning } else { "" },
            replay: if own && options.signatures { Replay::of(turn) } else { Replay::default() },
            prefix_changed: turn.prefix_changed,
            calls: calls.collect(),
        }
    }

    /// The blocks of a reply of which only the text and calls are known.
    pub fn plain_parts(&self) -> Vec<Part> {
        let calls = self.calls.iter().map(|_| Part::Call(None));
        std::iter::once(Part::text((0, self.text.len()))).chain(calls).collect()
    }
}

impl<'a> PastCall<'a> {
    fn new(call: &'a AnsweredCall, keeps_id: bool, options: Options) -> Self {
        Self {
            // Nine letters and digits: Mistral's rule, which is the strictest.
            id: if keeps_id { Cow::Borrowed(&call.provider_id) } else { format!("b{:08x}", call.id.0).into() },
            name: valid_name(&call.name),
            arguments: if call.arguments.is_object() { &call.arguments } else { &NO_ARGUMENTS },
            result: Content::new(&call.result, &call.images, Some(call.id), options, "(no output)"),
            is_error: call.is_error,
        }
    }
}

/// A model can call a name that its own provider then refuses to be sent.
fn valid_name(name: &str) -> Cow<'_, str> {
    let invalid = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-';
    match text::head(name, MAX_NAME_BYTES) {
        "" => "unnamed".into(),
        name if name.contains(invalid) => name.replace(invalid, "_").into(),
        name => name.into(),
    }
}
