//! How hard a model thinks.

use std::str::FromStr;

wire! {
    /// How much a model reasons before it answers.
    #[derive(Copy, Default, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "lowercase", try_from = "String")]
    pub enum Effort {
        /// As much as its provider chooses.
        #[default]
        Auto,
        /// Not at all, or as little as the model allows.
        None,
        /// A little.
        Low,
        /// Some.
        Medium,
        /// Much.
        High,
        /// More than `High`, where the model has that level.
        Xhigh,
        /// As much as the model can.
        Max,
    }
}

impl Effort {
    /// Every level: the default, and then from the least to the most.
    pub const ALL: [Self; 7] = [Self::Auto, Self::None, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    /// The level as it is written in flags, config and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::None => "none",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl FromStr for Effort {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|effort| effort.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or("write one of none, low, medium, high, xhigh, max and auto")
    }
}

impl TryFrom<String> for Effort {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
