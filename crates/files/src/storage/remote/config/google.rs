//! Google Cloud Storage: `fs.gs.*`, `GOOGLE_*` and the login that `gcloud` keeps.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GcpSigningCredential, GoogleCloudStorageBuilder};
use tenon_compute::{Error, Result};

use super::{
    Client, Config, check_endpoint, check_token, client_options, no_credentials, refused,
    retry_config,
};

/// The settings that change who signs in or how data is protected, and that Tenon lacks.
const REFUSED: &[&str] = &[
    "fs.gs.auth.access.token.provider",
    "fs.gs.auth.access.token.provider.impl",
    "fs.gs.auth.impersonation.service.account",
    "fs.gs.auth.service.account.private.key",
    "fs.gs.encryption.key",
    "fs.gs.proxy.address",
    "fs.gs.requester.pays.project.id",
];

/// How to sign in.
#[derive(PartialEq)]
enum SignIn<'a> {
    /// The JSON file of a service account or of a user.
    File(PathBuf),
    /// A service account's JSON itself.
    Key(&'a str),
    Token(&'a str),
    /// The metadata service of the instance.
    Machine,
    Unsigned,
}

pub(super) fn client(config: &Config, bucket: &str) -> Result<Client> {
    if let Some(key) = REFUSED.iter().find(|key| config.setting(key).is_some()) {
        return Err(refused(key));
    }
    let endpoint = config
        .setting("fs.gs.storage.root.url")
        .or(config.variable(&["STORAGE_EMULATOR_HOST"]));
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_retry(retry_config())
        .with_client_options(client_options(endpoint));
    if let Some(endpoint) = endpoint {
        check_endpoint(endpoint)?;
        builder = builder.with_base_url(endpoint.trim_end_matches('/'));
    }
    // Tenon signs no URLs. Without this the builder would set up the metadata service for that.
    let no_signer = StaticCredentialProvider::new(GcpSigningCredential {
        email: String::new(),
        private_key: None,
    });
    builder = builder.with_signing_credentials(Arc::new(no_signer));
    builder = match sign_in(config, endpoint.is_some())? {
        SignIn::File(path) => builder.with_application_credentials(path.to_string_lossy()),
        SignIn::Key(key) => builder.with_service_account_key(key),
        SignIn::Token(token) => builder.with_bearer_token(check_token(token)?),
        SignIn::Machine => builder,
        SignIn::Unsigned => {
            let nobody = StaticCredentialProvider::new(GcpCredential {
                bearer: String::new(),
            });
            builder
                .with_skip_signature(true)
                .with_credentials(Arc::new(nobody))
        }
    };
    Client::new(builder.build())
}

fn sign_in(config: &Config, has_endpoint: bool) -> Result<SignIn<'_>> {
    let kind = config.setting("fs.gs.auth.type").map(str::to_uppercase);
    let otherwise = match kind.as_deref() {
        Some("UNAUTHENTICATED") => return Ok(SignIn::Unsigned),
        Some("COMPUTE_ENGINE") => return Ok(SignIn::Machine),
        Some("APPLICATION_DEFAULT") => Some(SignIn::Machine),
        Some("SERVICE_ACCOUNT_JSON_KEYFILE") => None,
        Some(other) => return Err(Error::unsupported(format!("fs.gs.auth.type={other}"))),
        None => has_endpoint.then_some(SignIn::Unsigned),
    };
    let named_file = config
        .setting("fs.gs.auth.service.account.json.keyfile")
        .or(config.setting("google.cloud.auth.service.account.json.keyfile"))
        .or(config.variable(&["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT"]));
    let key = config.variable(&["GOOGLE_SERVICE_ACCOUNT_KEY"]);
    let token = config.variable(&["GOOGLE_OAUTH_ACCESS_TOKEN"]);
    let login = config
        .variable(&["HOME"])
        .map(|home| Path::new(home).join(".config/gcloud/application_default_credentials.json"))
        .filter(|path| path.exists());
    named_file
        .map(|path| SignIn::File(path.into()))
        .or(key.map(SignIn::Key))
        .or(token.map(SignIn::Token))
        .or(login.map(SignIn::File))
        .or(otherwise)
        .ok_or_else(|| {
            no_credentials(
                "Set GOOGLE_APPLICATION_CREDENTIALS. For a public bucket or an instance's account, \
                 set spark.hadoop.fs.gs.auth.type to UNAUTHENTICATED or COMPUTE_ENGINE.",
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_machine_is_asked_only_on_request() {
        assert!(sign_in(&Config::of(&[]), false).is_err());
        assert!(sign_in(&Config::of(&[]), true) == Ok(SignIn::Unsigned));
        let config = Config::of(&[("GOOGLE_APPLICATION_CREDENTIALS", "key.json")]);
        assert!(sign_in(&config, false) == Ok(SignIn::File("key.json".into())));
        let config = Config::of(&[("spark.hadoop.fs.gs.auth.type", "COMPUTE_ENGINE")]);
        assert!(sign_in(&config, false) == Ok(SignIn::Machine));
    }
}
