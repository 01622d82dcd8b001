//! S3 and the servers that speak its protocol: `fs.s3a.*`, `AWS_*` and AWS's profiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, resolve_bucket_region};
use object_store::{ClientOptions, HeaderMap, HeaderValue};
use tenon_compute::{Error, Result};

use super::super::runtime::Task;
use super::{
    Client, Config, check_endpoint, check_token, class_name, client_options, flag, invalid,
    no_credentials, not_built, profile, refused, retry_config, trusting,
};

/// The settings below `fs.s3a.` that change who signs in or who may read, and that Tenon lacks.
const REFUSED: &[&str] = &[
    "accesspoint.arn",
    "acl.default",
    "assumed.role.arn",
    "custom.signers",
    "delegation.token.binding",
    "encryption.context",
    "proxy.username",
    "security.credential.provider.path",
];

/// The variables by which a container learns where its credentials are served.
const CONTAINER_VARIABLES: [(&str, Key); 3] = [
    (
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        Key::ContainerCredentialsRelativeUri,
    ),
    (
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        Key::ContainerCredentialsFullUri,
    ),
    (
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        Key::ContainerAuthorizationTokenFile,
    ),
];

/// How to sign in.
#[derive(PartialEq)]
enum SignIn<'a> {
    Keys {
        id: &'a str,
        secret: &'a str,
        token: Option<&'a str>,
    },
    /// A token in a file, which is exchanged for the keys of a role.
    WebIdentity {
        token_file: &'a str,
        role: &'a str,
    },
    /// The metadata service of the instance or the container.
    Machine,
    Unsigned,
}

/// What is configured for one bucket.
struct Bucket<'a> {
    config: &'a Config,
    name: &'a str,
    profile: BTreeMap<String, String>,
}

pub(super) fn client(config: &Config, name: &str) -> Result<Client> {
    let bucket = Bucket::new(config, name);
    if let Some(name) = REFUSED.iter().find(|name| bucket.setting(name).is_some()) {
        return Err(refused(&format!("fs.s3a.{name}")));
    }
    let endpoint = bucket.endpoint()?;
    let sign_in = bucket.sign_in(endpoint.is_some())?;
    let options = bucket.client_options(endpoint.as_deref())?;

    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(name)
        .with_retry(retry_config())
        .with_request_payer(bucket.flag("requester.pays.enabled")? == Some(true));
    builder = bucket.signing(builder, sign_in)?;
    builder = bucket.encrypting(builder)?;
    let region = match bucket.region() {
        Some(region) => Some(check_token(region)?.to_string()),
        None if endpoint.is_none() => region_at_aws(name, &options)?,
        None => None,
    };
    if let Some(region) = region {
        builder = builder.with_region(region);
    }
    // A bucket in the path works on every server, so a host of its own is taken only on request.
    let has_own_host = bucket.flag("path.style.access")? == Some(false);
    builder = builder.with_virtual_hosted_style_request(has_own_host);
    builder = match endpoint {
        Some(url) if has_own_host => {
            builder.with_endpoint(url.replacen("://", &format!("://{name}."), 1))
        }
        Some(url) => builder.with_endpoint(url),
        None => builder,
    };

    let mut if_absent = HeaderMap::new();
    if_absent.insert("if-none-match", HeaderValue::from_static("*"));
    let exclusive = builder
        .clone()
        .with_client_options(options.clone().with_default_headers(if_absent));
    let store = builder.with_client_options(options);
    Ok(Client {
        exclusive: Some(Arc::new(exclusive.build().map_err(not_built)?)),
        ..Client::new(store.build())?
    })
}

/// The region that AWS has the bucket in. If it does not say, the first request tells what is wrong.
fn region_at_aws(name: &str, options: &ClientOptions) -> Result<Option<String>> {
    let name = name.to_string();
    let options = options.clone();
    Task::start(async move { resolve_bucket_region(&name, &options).await.ok() })?.wait()
}

impl<'a> Bucket<'a> {
    fn new(config: &'a Config, name: &'a str) -> Self {
        Self {
            config,
            name,
            profile: profile::read(config),
        }
    }

    /// `fs.s3a.<name>`, unless this bucket has its own.
    fn setting(&self, name: &str) -> Option<&str> {
        let own = format!("fs.s3a.bucket.{}.{name}", self.name);
        let general = format!("fs.s3a.{name}");
        self.config.setting(&own).or(self.config.setting(&general))
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        flag(&format!("fs.s3a.{name}"), self.setting(name))
    }

    fn in_profile(&self, name: &str) -> Option<&str> {
        self.profile.get(name).map(String::as_str)
    }

    fn endpoint(&self) -> Result<Option<String>> {
        let variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
        let given = self
            .setting("endpoint")
            .or(self.config.variable(&variables))
            .or(self.in_profile("endpoint_url"));
        let Some(given) = given.map(|given| given.trim_end_matches('/')) else {
            return Ok(None);
        };
        let url = match self.flag("connection.ssl.enabled")? {
            _ if given.contains("://") => given.to_string(),
            Some(false) => format!("http://{given}"),
            _ => format!("https://{given}"),
        };
        check_endpoint(&url)?;
        // Many jobs name AWS's global endpoint, which only redirects to the bucket's region.
        Ok(Some(url).filter(|url| url != "https://s3.amazonaws.com"))
    }

    fn region(&self) -> Option<&str> {
        let in_endpoint = || {
            let host = self.setting("endpoint")?.strip_suffix(".amazonaws.com")?;
            Some(host.rsplit_once('.')?.1)
        };
        self.setting("endpoint.region")
            .or(in_endpoint())
            .or(self.config.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]))
            .or(self.in_profile("region"))
    }

    fn client_options(&self, endpoint: Option<&str>) -> Result<ClientOptions> {
        let mut options = client_options(endpoint);
        if let Some(host) = self.setting("proxy.host") {
            let port = self.setting("proxy.port").unwrap_or("80");
            options = options.with_proxy_url(format!("http://{host}:{port}"));
        }
        match self.config.variable(&["AWS_CA_BUNDLE"]) {
            Some(bundle) => trusting(options, bundle),
            None => Ok(options),
        }
    }

    /// The first way that works among those of `fs.s3a.aws.credentials.provider`, or the usual ones.
    fn sign_in(&self, has_endpoint: bool) -> Result<SignIn<'_>> {
        let Some(providers) = self.setting("aws.credentials.provider") else {
            let is_unsigned = self.config.variable(&["AWS_SKIP_SIGNATURE"]);
            if flag("AWS_SKIP_SIGNATURE", is_unsigned)? == Some(true) {
                return Ok(SignIn::Unsigned);
            }
            let found = match self.keys_in_settings()? {
                Some(keys) => Some(keys),
                None => self.in_environment()?,
            };
            return found
                .or(has_endpoint.then_some(SignIn::Unsigned))
                .ok_or_else(missing);
        };
        for provider in providers.split(',').map(class_name) {
            if let Some(found) = self.provided_by(provider)? {
                return Ok(found);
            }
        }
        Err(missing())
    }

    fn provided_by(&self, provider: &str) -> Result<Option<SignIn<'_>>> {
        match provider {
            "SimpleAWSCredentialsProvider" | "TemporaryAWSCredentialsProvider" => {
                self.keys_in_settings()
            }
            "EnvironmentVariableCredentialsProvider" => self.keys_in_variables(),
            "ProfileCredentialsProvider" | "ProfileAWSCredentialsProvider" => {
                self.keys_in_profile()
            }
            "WebIdentityTokenCredentialsProvider" | "WebIdentityTokenFileCredentialsProvider" => {
                Ok(self.web_identity())
            }
            "IAMInstanceCredentialsProvider"
            | "InstanceProfileCredentialsProvider"
            | "ContainerCredentialsProvider"
            | "EC2ContainerCredentialsProviderWrapper" => Ok(Some(SignIn::Machine)),
            "DefaultAWSCredentialsProviderChain" | "DefaultCredentialsProvider" => {
                Ok(self.in_environment()?.or(Some(SignIn::Machine)))
            }
            "AnonymousAWSCredentialsProvider" | "AnonymousCredentialsProvider" => {
                Ok(Some(SignIn::Unsigned))
            }
            _ => Err(Error::unsupported(format!(
                "the credentials provider {provider}"
            ))),
        }
    }

    /// What AWS's own tools would find without the network.
    fn in_environment(&self) -> Result<Option<SignIn<'_>>> {
        match self.keys_in_variables()?.or(self.web_identity()) {
            Some(found) => Ok(Some(found)),
            None => self.keys_in_profile(),
        }
    }

    fn keys_in_settings(&self) -> Result<Option<SignIn<'_>>> {
        let names = ["fs.s3a.access.key", "fs.s3a.secret.key"];
        let values = ["access.key", "secret.key", "session.token"];
        keys(names, values.map(|name| self.setting(name)))
    }

    fn keys_in_variables(&self) -> Result<Option<SignIn<'_>>> {
        let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"];
        let values = [names[0], names[1], "AWS_SESSION_TOKEN"];
        keys(names, values.map(|name| self.config.variable(&[name])))
    }

    fn keys_in_profile(&self) -> Result<Option<SignIn<'_>>> {
        let names = ["aws_access_key_id", "aws_secret_access_key"];
        let values = [names[0], names[1], "aws_session_token"];
        let found = keys(names, values.map(|name| self.in_profile(name)))?;
        let lacks_keys = found.is_none() && self.config.variable(&["AWS_PROFILE"]).is_some();
        if lacks_keys || self.in_profile("role_arn").is_some() {
            return Err(
                Error::unsupported("an AWS profile that has no keys of its own")
                    .with_hint("Set the variables that `aws configure export-credentials` gives."),
            );
        }
        Ok(found)
    }

    fn web_identity(&self) -> Option<SignIn<'_>> {
        Some(SignIn::WebIdentity {
            token_file: self.config.variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"])?,
            role: self.config.variable(&["AWS_ROLE_ARN"])?,
        })
    }

    fn signing(&self, mut builder: AmazonS3Builder, sign_in: SignIn) -> Result<AmazonS3Builder> {
        match sign_in {
            SignIn::Keys { id, secret, token } => {
                builder = builder
                    .with_access_key_id(check_token(id)?)
                    .with_secret_access_key(secret);
                if let Some(token) = token {
                    builder = builder.with_token(check_token(token)?);
                }
            }
            SignIn::WebIdentity { token_file, role } => {
                builder = builder
                    .with_config(Key::WebIdentityTokenFile, token_file)
                    .with_config(Key::RoleArn, role);
            }
            SignIn::Machine => {
                for (name, key) in CONTAINER_VARIABLES {
                    if let Some(value) = self.config.variable(&[name]) {
                        builder = builder.with_config(key, value);
                    }
                }
            }
            // Even so the builder sets up the metadata service, unless it has keys.
            SignIn::Unsigned => {
                builder = builder
                    .with_skip_signature(true)
                    .with_access_key_id("")
                    .with_secret_access_key("");
            }
        }
        Ok(builder)
    }

    /// Asks the server to encrypt what is written, if a setting says so.
    fn encrypting(&self, builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
        let algorithm = self.setting("encryption.algorithm");
        let Some(algorithm) = algorithm.or(self.setting("server-side-encryption-algorithm")) else {
            return Ok(builder);
        };
        let (kind, key_name) = match algorithm.to_ascii_uppercase().as_str() {
            "AES256" => ("AES256", "sse_kms_key_id"),
            "SSE-KMS" => ("aws:kms", "sse_kms_key_id"),
            "DSSE-KMS" => ("aws:kms:dsse", "sse_kms_key_id"),
            "SSE-C" => ("sse-c", "sse_customer_key_base64"),
            _ => return Err(Error::unsupported(format!("the encryption {algorithm}"))),
        };
        let named = |name: &str| name.parse::<Key>().map_err(not_built);
        let builder = builder.with_config(named("server_side_encryption")?, kind);
        let key = self.setting("encryption.key");
        Ok(match key.or(self.setting("server-side-encryption.key")) {
            Some(key) => builder.with_config(named(key_name)?, key),
            None => builder,
        })
    }
}

/// The keys among `values`, of which the first two have these `names` and come only together.
fn keys<'a>(names: [&str; 2], values: [Option<&'a str>; 3]) -> Result<Option<SignIn<'a>>> {
    match values {
        [Some(id), Some(secret), token] => Ok(Some(SignIn::Keys { id, secret, token })),
        [None, None, _] => Ok(None),
        _ => Err(invalid(format!(
            "Only one of {} and {} is set.",
            names[0], names[1]
        ))),
    }
}

fn missing() -> Error {
    no_credentials(
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a public bucket or an instance's role, \
         set spark.hadoop.fs.s3a.aws.credentials.provider to AnonymousAWSCredentialsProvider or \
         IAMInstanceCredentialsProvider.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROVIDER: &str = "spark.hadoop.fs.s3a.aws.credentials.provider";

    /// How bucket `b` would be signed in to. No client is made.
    fn chosen(pairs: &[(&str, &str)]) -> String {
        let config = Config::of(pairs);
        let bucket = Bucket::new(&config, "b");
        match bucket.sign_in(bucket.endpoint().unwrap().is_some()) {
            Ok(SignIn::Keys { id, .. }) => id.to_string(),
            Ok(SignIn::WebIdentity { role, .. }) => role.to_string(),
            Ok(SignIn::Machine) => "machine".to_string(),
            Ok(SignIn::Unsigned) => "unsigned".to_string(),
            Err(error) => error.class().to_string(),
        }
    }

    #[test]
    fn the_machine_is_asked_only_on_request() {
        let container = ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/x");
        assert_eq!(chosen(&[]), "STORAGE_CREDENTIALS_NOT_FOUND");
        assert_eq!(chosen(&[container]), "STORAGE_CREDENTIALS_NOT_FOUND");
        assert_eq!(chosen(&[("AWS_ENDPOINT_URL", "http://host")]), "unsigned");
        let instance = "org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider";
        assert_eq!(chosen(&[(PROVIDER, instance)]), "machine");
        assert_eq!(chosen(&[(PROVIDER, "my.Own")]), "UNSUPPORTED_FEATURE");
    }

    #[test]
    fn the_nearest_keys_count() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("credentials");
        let text = "[default]\naws_access_key_id = other\n[work]\naws_access_key_id = profile\naws_secret_access_key=s";
        std::fs::write(&file, text).unwrap();
        let all = [
            ("AWS_SHARED_CREDENTIALS_FILE", file.to_str().unwrap()),
            ("AWS_PROFILE", "work"),
            ("AWS_SECRET_ACCESS_KEY", "s"),
            ("AWS_ACCESS_KEY_ID", "variable"),
            ("spark.hadoop.fs.s3a.secret.key", "s"),
            ("spark.hadoop.fs.s3a.access.key", "setting"),
            ("fs.s3a.bucket.b.access.key", "bucket"),
        ];
        assert_eq!(chosen(&all[..2]), "profile");
        assert_eq!(chosen(&all[..3]), "INVALID_CONF_VALUE");
        assert_eq!(chosen(&all[..4]), "variable");
        assert_eq!(chosen(&all[..6]), "setting");
        assert_eq!(chosen(&all), "bucket");
    }
}
