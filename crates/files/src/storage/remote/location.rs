//! URLs as paths.
//!
//! The path of an object is its whole URL, such as `s3://bucket/day=1/a.parquet`. As in Hadoop,
//! what follows the bucket is the key as it stands: nothing in it is escaped, and `?` is a glob.

use std::path::{Path, PathBuf};

use object_store::path::Path as Key;
use tenon_compute::{Error, Result};

/// What a URL's scheme stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    S3,
    Google,
    Azure,
    Web,
}

/// The parts of a URL.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Location<'a> {
    pub service: Service,
    pub scheme: &'a str,
    /// The bucket, Azure's `container@host`, or a web server's host and port.
    pub authority: &'a str,
    /// What follows the authority and its slash.
    pub rest: &'a str,
}

impl<'a> Location<'a> {
    /// The parts of `text`, if its scheme is one that Tenon reaches.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let service = match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" | "s3n" => Service::S3,
            "gs" => Service::Google,
            "abfs" | "abfss" => Service::Azure,
            "http" | "https" => Service::Web,
            _ => return None,
        };
        let (authority, rest) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Self {
            service,
            scheme,
            authority,
            rest,
        })
    }

    /// The parts of `path`, unless it is local or lies above all buckets, as `s3:` does.
    pub fn of(path: &'a Path) -> Option<Self> {
        Self::parse(path.to_str()?).filter(|location| !location.authority.is_empty())
    }

    /// Refuses a URL that names no bucket, or that has a password in it.
    pub fn check(self) -> Result<Self> {
        let user = self.authority.rsplit_once('@').map(|(user, _)| user);
        let is_container = self.service == Service::Azure && !self.authority.contains(':');
        // A secret key may hold a slash, which ends the authority before the `@`.
        let is_cut_off = self.service != Service::Web && self.authority.contains(':');
        if (user.is_some() && !is_container) || is_cut_off {
            return Err(
                Error::unsupported("a user, a password or a port in this URL").with_hint(
                    "Give credentials and endpoints in the environment, or as settings.",
                ),
            );
        }
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"-_.@$".contains(c);
        if self.authority.is_empty()
            || (self.service != Service::Web && self.authority.contains(is_odd))
        {
            let message = format!("A bucket or a host must follow {}://.", self.scheme);
            return Err(Error::new("INVALID_LOCATION", message));
        }
        Ok(self)
    }

    /// The URL in its usual spelling.
    pub fn to_path(self) -> PathBuf {
        let mut url = format!("{}://{}", self.scheme.to_ascii_lowercase(), self.authority);
        if self.service == Service::Web {
            return format!("{url}/{}", self.rest).into();
        }
        for name in self.names() {
            url.push('/');
            url.push_str(name);
        }
        url.into()
    }

    /// The URL in the one spelling that all schemes of its service share.
    pub fn real_path(self) -> PathBuf {
        let scheme = match self.service {
            Service::S3 => "s3",
            Service::Azure => "abfss",
            Service::Google | Service::Web => self.scheme,
        };
        Self { scheme, ..self }.to_path()
    }

    /// The object's key within its bucket.
    pub fn key(self) -> Result<Key> {
        Key::parse(self.names().join("/")).map_err(|_| {
            Error::new(
                "INVALID_LOCATION",
                "The path has a control character in it.",
            )
            .in_file(self.to_path(), None)
        })
    }

    /// The names below the bucket, with `.` and `..` resolved.
    fn names(self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for name in self.rest.split('/') {
            match name {
                "" | "." => {}
                ".." => _ = names.pop(),
                _ => names.push(name),
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_spellings_of_an_object_have_one_real_path() {
        for text in ["s3a://b/x/y", "S3://b//x/./y/", "s3://b/x/z/../y"] {
            let location = Location::parse(text).unwrap().check().unwrap();
            assert_eq!(location.real_path().to_str(), Some("s3://b/x/y"));
            assert_eq!(location.key().unwrap().as_ref(), "x/y");
        }
        assert!(Location::parse("hdfs://node/x").is_none());
        let above_bucket = Path::new("s3://b").parent().unwrap();
        assert!(Location::of(&above_bucket.join("_delta_log")).is_none());
    }

    #[test]
    fn a_password_in_a_url_is_refused_and_not_repeated() {
        for text in [
            "s3a://id:hunter2@b/x",
            "s3a://id:hunter2/more@b/x",
            "https://me:hunter2@host/x",
        ] {
            let error = Location::parse(text).unwrap().check().unwrap_err();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
        let container = Location::parse("abfss://c@a.dfs.core.windows.net/x").unwrap();
        assert!(container.check().is_ok());
    }
}
