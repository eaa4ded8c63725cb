//! Settles each provider's address, and which key may be sent there.
//!
//! Every key belongs to one provider at one address. A layer that names another address does not inherit it.

use super::file::ProviderTable;
use super::store::Endpoint;
use super::{Address, Config, ConfigError, ModelName};
use braid_models::{Model, ModelConfig, Patience, preset, presets};
use braid_shared::api::{Provider, ProviderChoice, ProviderFault};
use std::{env, num::NonZeroU64, sync::Arc, time::Duration};

const KEY_VARIABLE: &str = "BRAID_API_KEY";

impl Config {
    /// A client for the model `provider/name`, with its fallback.
    pub fn connect(&self, name: &str) -> Result<Arc<dyn Model>, ConfigError> {
        let mut settings = self.model_config(name)?;
        if let Some(fallback) = self.fallback_model().filter(|fallback| fallback.as_str() != settings.name) {
            let named = |error| ConfigError(format!("The fallback model: {error}"));
            settings.fallback = Some(self.model_config(fallback.as_str()).map_err(named)?.into());
        }
        Ok(braid_models::connect(settings)?)
    }

    /// The model that takes over from any other in an outage.
    pub fn fallback_model(&self) -> Option<&ModelName> {
        self.flags.fallback_model.as_ref().or(self.file.fallback_model.as_ref())
    }

    /// The settings of the model `provider/name`, key included.
    pub fn model_config(&self, name: &str) -> Result<ModelConfig, ConfigError> {
        let name = ModelName::read(name)?;
        Ok(self.model_config_at(name.provider(), Some(&name), self.endpoint(name.provider(), None)?))
    }

    /// The model under `[models]`, at the provider of `main`, whose name holds an alias such as `haiku`.
    pub fn model_for_alias(&self, main: &str, alias: &str) -> Option<&ModelName> {
        let (provider, _) = main.split_once('/').filter(|_| !alias.contains('/'))?;
        let mut siblings = self.file.models.keys().filter(|name| name.provider() == provider);
        siblings.find(|name| name.as_str()[provider.len()..].to_lowercase().contains(&alias.to_lowercase()))
    }

    /// The address and key that a choice on the page stands for.
    pub fn chosen_endpoint(&self, choice: &ProviderChoice) -> Result<Endpoint, ConfigError> {
        let address = given(choice.base_url.as_deref()).map(|text| text.parse());
        let address = address.transpose().map_err(|why| ConfigError(format!("base_url: {why}.")))?;
        let known = self.endpoint(&choice.provider.to_lowercase(), address)?;
        Ok(Endpoint { api_key: given(choice.api_key.as_deref()).or(known.api_key), ..known })
    }

    /// What is wrong with the address that a choice on the page stands for, if anything.
    pub fn address_fault(&self, choice: &ProviderChoice) -> Option<ProviderFault> {
        let id = choice.provider.to_lowercase();
        let Some(text) = given(choice.base_url.as_deref()) else {
            let is_known = preset(&id).is_some() || self.file.providers.contains_key(&id);
            return (is_known && self.address(&id).is_none()).then_some(ProviderFault::BadAddress);
        };
        match url::Url::parse(&text) {
            _ if text.parse::<Address>().is_ok() => None,
            Ok(url) if !url.username().is_empty() || url.password().is_some() => Some(ProviderFault::PasswordInAddress),
            _ => Some(ProviderFault::BadAddress),
        }
    }

    /// The settings of a provider, or of one of its models, at a given endpoint.
    pub fn model_config_at(&self, id: &str, name: Option<&ModelName>, endpoint: Endpoint) -> ModelConfig {
        let provider = self.file.providers.get(id).cloned().unwrap_or_default();
        let model = name.and_then(|name| self.file.models.get(name)).cloned().unwrap_or_default();
        // Headers can hold credentials too.
        let headers = self.tables(id).find(|(_, home)| home.as_ref() == Some(&endpoint.base_url));
        let window = self.flags.context_window.filter(|_| self.declared_model().is_none_or(|ours| name == Some(ours)));
        let usual = Patience::default();
        ModelConfig {
            name: name.map_or_else(|| format!("{id}/"), ModelName::to_string),
            base_url: Some(endpoint.base_url.to_string()),
            api_key: endpoint.api_key,
            protocol: provider.protocol,
            context_window: window.or(model.context_window).map(NonZeroU64::get),
            max_output: model.max_output.map(NonZeroU64::get),
            prices: model.prices,
            images: model.images,
            effort: self.flags.effort.or(self.file.effort),
            fallback: None,
            extra_body: provider.extra_body.into_iter().chain(model.extra_body).collect(),
            headers: headers.map(|(table, _)| table.headers.clone()).unwrap_or_default(),
            patience: Patience {
                attempts: provider.attempts.map_or(usual.attempts, Into::into),
                idle_timeout: provider
                    .idle_timeout_seconds
                    .map_or(usual.idle_timeout, |s| Duration::from_secs(s.get())),
                ..usual
            },
        }
    }

    /// Every provider that can be chosen: the presets, then the user's own.
    pub fn providers(&self) -> Vec<Provider> {
        let own = self.file.providers.keys().map(String::as_str).filter(|id| preset(id).is_none());
        let describe = |id: &str| {
            let endpoint = self.endpoint(id, None).ok();
            Provider {
                id: id.into(),
                name: preset(id).map_or(id, |preset| preset.name).into(),
                base_url: endpoint.as_ref().map(|at| at.base_url.to_string()).unwrap_or_default().into(),
                needs_key: preset(id).is_some_and(|preset| preset.needs_key),
                is_configured: endpoint.as_ref().is_some_and(|at| at.api_key.is_some())
                    || self.file.providers.contains_key(id)
                    || self.saved.providers.contains_key(id)
                    || self.configured_model().is_some_and(|model| model.provider() == id),
                has_key: endpoint.is_some_and(|at| at.api_key.is_some()),
            }
        };
        presets().iter().map(|preset| preset.id).chain(own).map(describe).collect()
    }

    /// Every key that Braid can see, in use or not.
    pub(super) fn keys(&self) -> impl Iterator<Item = String> {
        let usual = presets().iter().flat_map(|preset| preset.key_variables).chain([&KEY_VARIABLE]);
        let tables = self.user.providers.values().chain(self.file.providers.values());
        let from_tables = tables.flat_map(|table| {
            let headers = table.headers.iter().filter(|(name, _)| is_credential(name));
            let credentials = headers.map(|(_, value)| given(value.rsplit(' ').next()));
            [named_key(table), given(table.api_key.as_deref())].into_iter().chain(credentials)
        });
        usual.map(|name| variable(name)).chain(from_tables).flatten().chain(self.saved.keys())
    }

    /// Refuses a `--base-url` that the default model would not use, which would send the prompt somewhere else.
    pub(super) fn check_base_url(&self) -> Result<(), ConfigError> {
        let applies = self.flags.base_url.is_some() && self.chosen.is_empty();
        match self.configured_model().filter(|model| applies && model.provider() != self.declared_provider()) {
            Some(model) => {
                Err(ConfigError(format!("--base-url does not apply to the model {model}. Pass --model too.")))
            }
            None => Ok(()),
        }
    }

    /// A provider's key at `address`, or at its current address.
    fn endpoint(&self, id: &str, address: Option<Address>) -> Result<Endpoint, ConfigError> {
        if preset(id).is_none() && !self.file.providers.contains_key(id) && self.flagged_address(id).is_none() {
            let known: Vec<_> = presets().iter().map(|preset| preset.id).collect();
            let hint = format!("Use one of {}, or add [providers.{id}] to the config.", known.join(", "));
            return Err(ConfigError(format!("There is no provider \"{id}\". {hint}")));
        }
        let base_url = address.or_else(|| self.address(id)).ok_or_else(|| {
            let variable = preset(id).and_then(|preset| preset.address_variables.first());
            let or_variable = variable.map(|(name, _)| format!("{name}, or ")).unwrap_or_default();
            ConfigError(format!(
                "\"{id}\" has no address. Pass --base-url, or set {or_variable}base_url under [providers.{id}]."
            ))
        })?;
        Ok(Endpoint { api_key: self.key(id, &base_url), base_url })
    }

    fn address(&self, id: &str) -> Option<Address> {
        let just_chosen = self.just_chosen(id).map(|endpoint| endpoint.base_url.clone());
        (just_chosen.or_else(|| self.flagged_address(id)))
            .or_else(|| self.file.providers.get(id)?.base_url.clone())
            .or_else(|| self.user.providers.get(id)?.base_url.clone())
            .or_else(|| Some(self.saved.providers.get(id)?.base_url.clone()))
            .or_else(|| self.own_address(id))
    }

    fn key(&self, id: &str, address: &Address) -> Option<String> {
        let is_own = self.own_address(id).as_ref() == Some(address);
        let tables = || self.tables(id).filter(|(_, home)| home.as_ref() == Some(address)).map(|(table, _)| table);
        let usual = preset(id).filter(|_| is_own).map_or(&[][..], |preset| preset.key_variables);
        self.just_chosen(id)
            .filter(|at| at.base_url == *address)
            .and_then(|at| at.api_key.clone())
            .or_else(|| variable(KEY_VARIABLE).filter(|_| is_own && id == self.declared_provider()))
            .or_else(|| tables().find_map(named_key))
            .or_else(|| usual.iter().find_map(|name| variable(name)))
            .or_else(|| tables().find_map(|table| given(table.api_key.as_deref())))
            .or_else(|| self.saved.key(id, address))
    }

    /// A provider's tables, a trusted workspace's before the user's, each with the address that it applies to.
    fn tables(&self, id: &str) -> impl Iterator<Item = (&ProviderTable, Option<Address>)> {
        let user = self.user.providers.get(id);
        let workspace = self.file.providers.get(id).filter(|table| Some(*table) != user);
        let workspace = workspace.map(|table| (table, table.base_url.clone().or_else(|| self.own_address(id))));
        workspace.into_iter().chain(user.map(|table| (table, self.own_address(id))))
    }

    /// The address that the user's flags or file give a provider, or else its usual one.
    /// A key from the environment is only sent to this address.
    fn own_address(&self, id: &str) -> Option<Address> {
        (self.flagged_address(id).or_else(|| self.user.providers.get(id)?.base_url.clone()))
            .or_else(|| usual_address(id))
    }

    fn flagged_address(&self, id: &str) -> Option<Address> {
        self.flags.base_url.clone().filter(|_| id == self.declared_provider())
    }

    /// The provider that `--base-url` and `BRAID_API_KEY` apply to.
    fn declared_provider(&self) -> &str {
        self.declared_model().map_or("openai-compatible", ModelName::provider)
    }

    fn declared_model(&self) -> Option<&ModelName> {
        self.flags.model.as_ref().or(self.user.model.as_ref())
    }

    fn just_chosen(&self, id: &str) -> Option<&Endpoint> {
        self.saved.providers.get(id).filter(|_| self.chosen.iter().any(|model| model.provider() == id))
    }
}

/// A preset's address. Some have one for each account or region, which the environment may name.
fn usual_address(id: &str) -> Option<Address> {
    let preset = preset(id)?;
    let mut named = preset.address_variables.iter();
    let named = named.find_map(|(name, address)| Some(address.replace("{}", &variable(name)?)));
    named.as_deref().unwrap_or(preset.base_url).parse().ok()
}

fn named_key(table: &ProviderTable) -> Option<String> {
    variable(table.api_key_env.as_ref()?)
}

fn is_credential(header: &str) -> bool {
    ["auth", "key", "token", "secret", "cookie"].iter().any(|word| header.to_lowercase().contains(word))
}

pub(super) fn variable(name: &str) -> Option<String> {
    given(env::var(name).ok().as_deref())
}

/// Trims the space that pasting leaves around a value. A blank value gives `None`.
fn given(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}
