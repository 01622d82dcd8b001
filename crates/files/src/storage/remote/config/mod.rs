//! From settings and environment variables to the client of one bucket.
//!
//! A setting comes before a variable. Left to themselves, all three of object_store's builders ask
//! the machine's metadata service when they find no credentials, which off the cloud hangs, and on
//! it quietly uses the machine's identity. So each service's module decides how to sign in, and
//! tells the builder exactly that.
//!
//! A setting that would change who signs in, or how data is protected, is followed or refused. The
//! others tune Hadoop's client, and mean nothing here.

mod azure;
mod google;
mod profile;
mod s3;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{BackoffConfig, Certificate, ClientOptions, ObjectStore, RetryConfig};
use tenon_compute::{Error, Result, StorageSettings};

use super::failure::{Outage, without_urls};
use super::location::{Location, Service};

/// How long a server may say nothing.
const SILENCE: Duration = Duration::from_secs(60);
/// With these, a server that is not there is given up within a few seconds.
const MAX_RETRIES: usize = 6;
const MAX_PAUSE: Duration = Duration::from_secs(2);

/// What the clients of all three clouds can do.
pub(super) trait Cloud: ObjectStore + PaginatedListStore + MultipartStore {}

impl<T: ObjectStore + PaginatedListStore + MultipartStore> Cloud for T {}

/// The way to one bucket.
pub(super) struct Client {
    pub store: Arc<dyn Cloud>,
    /// The same, but completing an upload in parts fails if the object exists. Only S3 has that.
    pub exclusive: Option<Arc<dyn Cloud>>,
    pub outage: Outage,
}

impl Client {
    fn new(store: object_store::Result<impl Cloud>) -> Result<Self> {
        Ok(Self {
            store: Arc::new(store.map_err(not_built)?),
            exclusive: None,
            outage: Outage::default(),
        })
    }
}

/// All that decides how buckets are reached. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Config {
    settings: StorageSettings,
    variables: BTreeMap<String, String>,
}

impl Config {
    /// `settings`, and the variables of this process.
    pub fn new(settings: &StorageSettings) -> Self {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self {
            settings: settings.clone(),
            variables: variables.collect(),
        }
    }

    /// The client for the bucket of `location`.
    pub fn client(&self, location: Location) -> Result<Client> {
        let client = match location.service {
            Service::S3 => s3::client(self, location.authority),
            Service::Google => google::client(self, location.authority),
            Service::Azure => azure::client(self, location.authority),
            Service::Web => Err(Error::internal("A web server has no buckets.")),
        };
        client.map_err(|error| error.in_file(location.to_path(), None))
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).filter(|value| !value.is_empty())
    }

    /// The first of these variables that is set.
    fn variable(&self, names: &[&str]) -> Option<&str> {
        let mut values = names.iter().filter_map(|&name| self.variables.get(name));
        values.find(|value| !value.is_empty()).map(String::as_str)
    }
}

/// How every client connects. Plain HTTP is allowed only for an `endpoint` that asks for it.
pub(super) fn client_options(endpoint: Option<&str>) -> ClientOptions {
    let is_plain = endpoint.is_some_and(|url| url.to_ascii_lowercase().starts_with("http://"));
    ClientOptions::new()
        .with_allow_http(is_plain)
        .with_timeout_disabled()
        .with_read_timeout(SILENCE)
}

pub(super) fn retry_config() -> RetryConfig {
    RetryConfig {
        backoff: BackoffConfig {
            max_backoff: MAX_PAUSE,
            ..BackoffConfig::default()
        },
        max_retries: MAX_RETRIES,
        retry_timeout: SILENCE,
    }
}

/// `options` that also trust the certificates in the file `bundle`.
fn trusting(options: ClientOptions, bundle: &str) -> Result<ClientOptions> {
    let unreadable = || invalid(format!("{bundle} is no file of certificates."));
    let text = std::fs::read(bundle).map_err(|_| unreadable())?;
    let certificates = Certificate::from_pem_bundle(&text).map_err(|_| unreadable())?;
    Ok(certificates
        .into_iter()
        .fold(options, ClientOptions::with_root_certificate))
}

/// Refuses an endpoint that is no URL of a server. It is not shown, since it may be a misplaced key.
fn check_endpoint(endpoint: &str) -> Result<()> {
    let is_server = |url: url::Url| {
        matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.has_host()
    };
    if url::Url::parse(endpoint).is_ok_and(is_server) && !endpoint.contains([' ', '?']) {
        return Ok(());
    }
    Err(invalid(
        "The endpoint is not a URL such as https://host:port.",
    ))
}

/// Refuses what cannot go into a request's header, such as a key that was pasted with its line end.
fn check_token(token: &str) -> Result<&str> {
    if token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(token);
    }
    Err(invalid(
        "A key, a token or a region has a space or an unusual character in it.",
    ))
}

fn flag(name: &str, value: Option<&str>) -> Result<Option<bool>> {
    let parse = |value: &str| {
        let parsed = value.to_ascii_lowercase().parse();
        parsed.map_err(|_| invalid(format!("{name} takes true or false.")))
    };
    value.map(parse).transpose()
}

/// The last part of the name of a Java class.
fn class_name(name: &str) -> &str {
    name.trim().rsplit('.').next().unwrap_or_default()
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new("INVALID_CONF_VALUE", message)
}

fn refused(key: &str) -> Error {
    Error::unsupported(format!("the setting spark.hadoop.{key}"))
}

fn no_credentials(hint: &str) -> Error {
    Error::new("STORAGE_CREDENTIALS_NOT_FOUND", "No credentials are set.").with_hint(format!(
        "{hint} To read a local copy instead, set tenon.pathMap."
    ))
}

/// The error of a builder. A parser quotes what it stumbled over, so the text ends before any quote.
pub(super) fn not_built(error: object_store::Error) -> Error {
    let cause = without_urls(&error.to_string());
    let cause = cause.split(['"', '`']).next().unwrap_or_default();
    let cause = cause.trim_end_matches([' ', '.']);
    invalid(format!("The store cannot be set up: {cause}."))
}

#[cfg(test)]
impl Config {
    /// Settings and variables, which are told apart by the dots in their names.
    fn of(pairs: &[(&str, &str)]) -> Self {
        let owned = pairs
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()));
        let (settings, variables): (BTreeMap<_, _>, _) =
            owned.partition(|(key, _)| key.contains('.'));
        Self {
            settings: StorageSettings::among(&settings),
            variables,
        }
    }
}
