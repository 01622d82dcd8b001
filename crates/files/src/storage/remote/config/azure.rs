//! Azure's Data Lake and Blob Storage: `fs.azure.*` and `AZURE_*`.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::azure::{AzureConfigKey as Key, AzureCredential, MicrosoftAzureBuilder};
use tenon_compute::{Error, Result};

use super::{
    Client, Config, check_endpoint, class_name, client_options, flag, invalid, no_credentials,
    refused, retry_config,
};

/// The settings below `fs.azure.` that change who signs in or how data is protected, and that Tenon
/// lacks.
const REFUSED: &[&str] = &[
    "account.keyprovider",
    "encryption.context.provider.type",
    "encryption.encoded.client-provided-key",
];

/// How to sign in.
#[derive(PartialEq)]
enum SignIn<'a> {
    AccountKey(&'a str),
    /// A shared access signature.
    Signature(&'a str),
    /// An application's secret.
    Secret(Application<'a>, &'a str),
    /// A file with an application's token.
    TokenFile(Application<'a>, &'a str),
    /// The metadata service of the instance, perhaps for one of several identities.
    Machine(Option<&'a str>),
    Unsigned,
}

#[derive(Clone, Copy, PartialEq)]
struct Application<'a> {
    id: &'a str,
    tenant: &'a str,
    /// The server that signs it in, if that is not the usual one.
    authority: Option<&'a str>,
}

/// What is configured for one storage account.
struct Account<'a> {
    config: &'a Config,
    name: &'a str,
    host: &'a str,
}

pub(super) fn client(config: &Config, authority: &str) -> Result<Client> {
    let (container, host) = authority.split_once('@').ok_or_else(|| {
        let message = "Azure's paths start with abfss://container@account.dfs.core.windows.net.";
        Error::new("INVALID_LOCATION", message)
    })?;
    let account = Account::new(config, host);
    if let Some(name) = REFUSED.iter().find(|name| account.setting(name).is_some()) {
        return Err(refused(&format!("fs.azure.{name}")));
    }
    let given_endpoint = account
        .in_connection_string("BlobEndpoint")
        .or(account.variable(&["AZURE_STORAGE_ENDPOINT"]));
    let usual_endpoint = format!("https://{}", host.replacen(".dfs.", ".blob.", 1));
    let endpoint = given_endpoint.unwrap_or(&usual_endpoint);
    check_endpoint(endpoint)?;
    let builder = MicrosoftAzureBuilder::new()
        .with_account(account.name)
        .with_container_name(container)
        .with_endpoint(endpoint.to_string())
        .with_retry(retry_config())
        .with_client_options(client_options(Some(endpoint)));
    let builder = signing(builder, account.sign_in(given_endpoint.is_some())?);
    Client::new(builder.build())
}

/// Naming the kind of credential keeps the builder from trying the others.
fn signing(builder: MicrosoftAzureBuilder, sign_in: SignIn) -> MicrosoftAzureBuilder {
    let as_application = |builder: MicrosoftAzureBuilder, application: Application| {
        let builder = builder
            .with_client_id(application.id)
            .with_tenant_id(application.tenant);
        match application.authority {
            Some(host) => builder.with_authority_host(host),
            None => builder,
        }
    };
    let (builder, kind) = match sign_in {
        SignIn::AccountKey(key) => (builder.with_access_key(key), "access_key"),
        SignIn::Signature(token) => (builder.with_config(Key::SasKey, token), "sas_token"),
        SignIn::Secret(application, secret) => (
            as_application(builder, application).with_client_secret(secret),
            "client_secret",
        ),
        SignIn::TokenFile(application, file) => (
            as_application(builder, application).with_federated_token_file(file),
            "workload_identity",
        ),
        SignIn::Machine(Some(id)) => (builder.with_client_id(id), "managed_identity"),
        SignIn::Machine(None) => (builder, "managed_identity"),
        SignIn::Unsigned => {
            let nobody = StaticCredentialProvider::new(AzureCredential::SASToken(Vec::new()));
            return builder
                .with_skip_signature(true)
                .with_credentials(Arc::new(nobody));
        }
    };
    builder.with_config(Key::CredentialType, kind)
}

impl<'a> Account<'a> {
    fn new(config: &'a Config, host: &'a str) -> Self {
        Self {
            config,
            name: host.split('.').next().unwrap_or(host),
            host,
        }
    }

    /// `fs.azure.<name>`, unless this account has its own.
    fn setting(&self, name: &str) -> Option<&'a str> {
        let own = format!("fs.azure.{name}.{}", self.host);
        let general = format!("fs.azure.{name}");
        self.config.setting(&own).or(self.config.setting(&general))
    }

    /// A variable about a storage account, unless the variables are about another one.
    fn variable(&self, names: &[&str]) -> Option<&'a str> {
        let about = ["AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"];
        let is_own = self
            .config
            .variable(&about)
            .is_none_or(|name| name == self.name);
        self.config.variable(names).filter(|_| is_own)
    }

    fn in_connection_string(&self, wanted: &str) -> Option<&'a str> {
        let text = self.config.variable(&["AZURE_STORAGE_CONNECTION_STRING"])?;
        let entry = |wanted: &str| {
            let mut entries = text.split(';').filter_map(|entry| entry.split_once('='));
            Some(entries.find(|(name, _)| name.trim() == wanted)?.1)
        };
        entry(wanted).filter(|_| entry("AccountName").is_none_or(|name| name == self.name))
    }

    fn sign_in(&self, has_endpoint: bool) -> Result<SignIn<'a>> {
        let key = self.setting("account.key").map(SignIn::AccountKey);
        let signature = self.setting("sas.fixed.token").map(SignIn::Signature);
        let kind = self.setting("account.auth.type").map(str::to_lowercase);
        let in_settings = match kind.as_deref() {
            None | Some("sharedkey") => key.or(signature),
            Some("sas") => {
                Some(signature.ok_or_else(|| refused("fs.azure.sas.token.provider.type"))?)
            }
            Some("oauth") => Some(self.oauth()?),
            Some(other) => {
                return Err(Error::unsupported(format!(
                    "fs.azure.account.auth.type={other}"
                )));
            }
        };
        let is_unsigned = self.config.variable(&["AZURE_SKIP_SIGNATURE"]);
        let is_unsigned = flag("AZURE_SKIP_SIGNATURE", is_unsigned)? == Some(true);
        in_settings
            .or(is_unsigned.then_some(SignIn::Unsigned))
            .or(self.in_variables())
            .or(has_endpoint.then_some(SignIn::Unsigned))
            .ok_or_else(|| {
                no_credentials(
                    "Set AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or \
                     spark.hadoop.fs.azure.account.*. For a public container, set \
                     AZURE_SKIP_SIGNATURE=true.",
                )
            })
    }

    fn oauth(&self) -> Result<SignIn<'a>> {
        let required = |name: &str| {
            self.setting(name)
                .ok_or_else(|| invalid(format!("OAuth needs fs.azure.{name}.")))
        };
        match class_name(required("account.oauth.provider.type")?) {
            "MsiTokenProvider" => Ok(SignIn::Machine(self.setting("account.oauth2.client.id"))),
            "ClientCredsTokenProvider" => {
                // As in https://login.microsoftonline.com/<tenant>/oauth2/token.
                let (authority, tenant) = required("account.oauth2.client.endpoint")?
                    .split_once("/oauth2/")
                    .and_then(|(start, _)| start.rsplit_once('/'))
                    .ok_or_else(|| invalid("OAuth's endpoint names no tenant."))?;
                let application = Application {
                    id: required("account.oauth2.client.id")?,
                    tenant,
                    authority: Some(authority),
                };
                let secret = required("account.oauth2.client.secret")?;
                Ok(SignIn::Secret(application, secret))
            }
            other => Err(Error::unsupported(format!("the token provider {other}"))),
        }
    }

    fn in_variables(&self) -> Option<SignIn<'a>> {
        let key = self
            .variable(&["AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"])
            .or(self.in_connection_string("AccountKey"));
        let signature = self
            .variable(&["AZURE_STORAGE_SAS_TOKEN"])
            .or(self.in_connection_string("SharedAccessSignature"));
        let as_application = || {
            let variable = |name| self.config.variable(&[name]);
            let application = Application {
                id: variable("AZURE_CLIENT_ID")?,
                tenant: variable("AZURE_TENANT_ID")?,
                authority: variable("AZURE_AUTHORITY_HOST"),
            };
            match variable("AZURE_CLIENT_SECRET") {
                Some(secret) => Some(SignIn::Secret(application, secret)),
                None => Some(SignIn::TokenFile(
                    application,
                    variable("AZURE_FEDERATED_TOKEN_FILE")?,
                )),
            }
        };
        key.map(SignIn::AccountKey)
            .or(signature.map(SignIn::Signature))
            .or_else(as_application)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "mine.dfs.core.windows.net";

    #[test]
    fn the_machine_is_asked_only_on_request() {
        // With an id alone, the builder would ask for that managed identity.
        let config = Config::of(&[("AZURE_CLIENT_ID", "id")]);
        assert!(Account::new(&config, HOST).sign_in(false).is_err());
        let config = Config::of(&[
            ("fs.azure.account.auth.type", "OAuth"),
            ("fs.azure.account.oauth.provider.type", "a.MsiTokenProvider"),
        ]);
        assert!(Account::new(&config, HOST).sign_in(false) == Ok(SignIn::Machine(None)));
    }

    #[test]
    fn a_key_goes_only_to_its_own_account() {
        let text = "AccountName=mine;AccountKey=a2V5==";
        let config = Config::of(&[("AZURE_STORAGE_CONNECTION_STRING", text)]);
        assert!(Account::new(&config, HOST).sign_in(false) == Ok(SignIn::AccountKey("a2V5==")));
        let other = Account::new(&config, "other.dfs.core.windows.net");
        assert!(other.sign_in(false).is_err());
    }
}
