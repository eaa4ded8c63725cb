//! The flags that several commands share. Each can also be set in the environment.

use super::values::{Address, ModelName, mode_named};
use braid_models::Effort;
use braid_shared::Mode;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

/// What the command line and the environment say, which outranks every file.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Flags {
    /// The folder that agents work in [default: the current folder]
    #[arg(long, global = true, env = "BRAID_WORKSPACE", value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Where sessions and saved keys are kept [default: the platform's data folder]
    #[arg(long, global = true, env = "BRAID_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The config file [default: ~/.config/braid/config.toml]
    #[arg(long, global = true, env = "BRAID_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The main agent's model
    #[arg(long, global = true, env = "BRAID_MODEL", value_name = "PROVIDER/NAME")]
    pub model: Option<ModelName>,
    /// The address of that model's provider
    #[arg(long, global = true, env = "BRAID_BASE_URL", hide_env_values = true, value_name = "URL")]
    pub base_url: Option<Address>,
    /// The size of that model's context window
    #[arg(long, global = true, env = "BRAID_CONTEXT_WINDOW", value_name = "TOKENS")]
    pub context_window: Option<NonZeroU64>,
    /// How much models reason: none, low, medium, high, xhigh, max, or auto for the provider's default
    #[arg(long, global = true, env = "BRAID_EFFORT", value_name = "LEVEL")]
    pub effort: Option<Effort>,
    /// The model that takes over while another is unavailable
    #[arg(long, global = true, env = "BRAID_FALLBACK_MODEL", value_name = "PROVIDER/NAME")]
    pub fallback_model: Option<ModelName>,
    /// What agents may do without asking [default: sandbox]
    #[arg(long, global = true, env = "BRAID_MODE", ignore_case = true, value_parser = mode_parser())]
    pub mode: Option<Mode>,
    /// How many sub-agents run at once [default: 8]
    #[arg(long, global = true, env = "BRAID_MAX_PARALLEL", value_name = "N")]
    pub max_parallel: Option<NonZeroUsize>,
    /// Whether `serve --demo` has made the demo the default model.
    #[arg(skip)]
    pub demo: bool,
}

fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(Mode::ALL.map(Mode::name)).try_map(|name| mode_named(&name))
}
