//! Why a provider cannot be used as it was chosen.

use crate::{Text, is_default};

wire! {
    /// Why a [`ProviderChoice`](super::ProviderChoice) does not work.
    #[derive(Eq, Hash)]
    pub struct ProviderProblem {
        /// What is wrong.
        pub code: ProviderFault,
        /// The provider's words, or those of the connection. They never hold the key.
        #[serde(default, skip_serializing_if = "is_default")]
        pub said: Text,
    }

    /// What can be wrong with a provider's address, key or model.
    #[derive(Copy, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum ProviderFault {
        /// The address is missing, or is not one of HTTP.
        BadAddress,
        /// The address holds a user's name or a password.
        PasswordInAddress,
        /// No model is named.
        NoModel,
        /// The provider needs a key, and none belongs to this address.
        NoKey,
        /// The key has characters that cannot be sent.
        UnusableKey,
        /// The provider did not accept the key.
        WrongKey,
        /// No connection could be made.
        Unreachable,
        /// What answered is no model server.
        NotAnApi,
        /// There is no such model or path.
        NotFound,
        /// The account is out of credit.
        NoCredit,
        /// The account is over its rate limit.
        RateLimited,
        /// The address is closed to this account or country.
        Region,
        /// The provider failed or kept silent.
        Failing,
        /// The provider refused the request for another reason.
        Refused,
    }
}
