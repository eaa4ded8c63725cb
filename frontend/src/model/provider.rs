//! What the dialog for providers starts with, and its words for what goes wrong.

use crate::t;
use braid_shared::api::{Provider, ProviderFault, ProviderProblem};

/// Where among `providers` the first of these models is that has one, and its name there.
pub fn in_use<'a>(providers: &[Provider], models: &[&'a str]) -> Option<(usize, &'a str)> {
    models.iter().find_map(|model| {
        let (id, name) = model.split_once('/')?;
        Some((providers.iter().position(|provider| *provider.id == *id)?, name))
    })
}

/// What an empty field for the key stands for, while the other field holds `address`.
pub fn key_hint(provider: &Provider, address: &str) -> &'static str {
    let is_same = address.is_empty() || address.trim_end_matches('/') == &*provider.base_url;
    match (provider.has_key, provider.needs_key) {
        (true, _) if is_same => t!("Leave empty to use the stored key"),
        (true, _) => t!("The stored key stays with its own address"),
        (false, true) => t!("Paste your key"),
        (false, false) => t!("Usually not needed"),
    }
}

/// What is wrong and what to do in the dialog, with the provider's own words below.
pub fn explain(problem: &ProviderProblem) -> String {
    let words = match problem.code {
        ProviderFault::BadAddress => t!("Enter the provider's address, starting with http:// or https://."),
        ProviderFault::PasswordInAddress => t!("Take the password out of the address, and enter it as the API key."),
        ProviderFault::NoModel => t!("Enter a model's name, or list the models and choose one."),
        ProviderFault::NoKey => t!("This address needs an API key, and none is stored for it."),
        ProviderFault::UnusableKey => t!("The key holds a character that no key has. Paste it again."),
        ProviderFault::WrongKey => t!("The provider did not accept the key. Paste it again, or make a new one."),
        ProviderFault::Unreachable => {
            t!("Braid's server cannot reach this address. Check it, and that the provider is running.")
        }
        ProviderFault::NotAnApi => {
            t!("What answers at this address is not a model server. The address usually ends in /v1.")
        }
        ProviderFault::NotFound => {
            t!("The provider found nothing. Check the model's name, and the address, which usually ends in /v1.")
        }
        ProviderFault::NoCredit => t!("The account is out of credit. Add credit, or choose another provider."),
        ProviderFault::RateLimited => t!("The account is over its rate limit. Try again later."),
        ProviderFault::Region => t!("This address is closed to your account or country."),
        ProviderFault::Failing => t!("The provider failed or did not answer. Try again later."),
        ProviderFault::Refused => t!("The provider refused the request. Check the model's name, or try another model."),
    };
    if problem.said.is_empty() { words.into() } else { format!("{words}\n{}", problem.said) }
}
