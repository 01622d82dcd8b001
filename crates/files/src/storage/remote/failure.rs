//! What went wrong with a request, in words that are safe to show.
//!
//! object_store's own messages hold the URL with its signature, and the store's answer, which
//! repeats the access key. So only the status, the store's error code and the system's cause are
//! taken from them.

use std::error::Error as StdError;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};
use tenon_compute::{Error, lock};

/// How often a request is made whose answer breaks off.
const MAX_ATTEMPTS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(100);

/// The outcome of a request.
pub(super) type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    NotFound,
    Exists,
    Denied,
    /// The server ignores ranges, or lacks something else that was asked of it.
    Unsupported,
    /// No connection, or no answer in time.
    Unreachable,
    /// The connection broke, so the request may or may not have taken effect.
    Dropped,
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub kind: Kind,
    pub status: Option<u16>,
    pub cause: String,
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error as Store;
        let causes: Vec<&(dyn StdError + 'static)> =
            std::iter::successors(error.source(), |&cause| cause.source()).collect();
        let request = causes
            .iter()
            .find_map(|cause| cause.downcast_ref::<RetryError>());
        let transport = causes
            .iter()
            .find_map(|cause| cause.downcast_ref::<HttpError>());
        let status = request.and_then(RetryError::status);
        let code = request.and_then(RetryError::body).and_then(error_code);

        let kind = match (&error, transport.map(HttpError::kind)) {
            (Store::NotFound { .. }, _) => Kind::NotFound,
            (Store::AlreadyExists { .. } | Store::Precondition { .. }, _) => Kind::Exists,
            (Store::NotSupported { .. }, _) => Kind::Unsupported,
            (_, Some(HttpErrorKind::Connect | HttpErrorKind::Timeout)) => Kind::Unreachable,
            (_, Some(HttpErrorKind::InvalidRequest)) => Kind::Other,
            (_, Some(_)) => Kind::Dropped,
            _ => match status.map(|status| status.as_u16()) {
                Some(401 | 403) => Kind::Denied,
                Some(404) => Kind::NotFound,
                Some(412) => Kind::Exists,
                _ => Kind::Other,
            },
        };
        let cause = match (status, &code) {
            (Some(status), Some(code)) => format!("the server answered {status} ({code})"),
            (Some(status), None) => format!("the server answered {status}"),
            (None, _) => {
                let deepest = causes.last().map(|cause| cause.to_string());
                without_urls(&deepest.unwrap_or_else(|| error.to_string()))
            }
        };
        Self {
            kind,
            status: status.map(|status| status.as_u16()),
            cause,
        }
    }
}

impl Failure {
    /// False only if the server has said that it did nothing.
    pub fn may_have_taken_effect(&self) -> bool {
        self.status.is_none_or(|status| status >= 500) && self.kind != Kind::Exists
    }

    pub fn into_read_error(self, path: &Path) -> Error {
        self.into_error("FAILED_READ_FILE.NO_HINT", "read", path)
    }

    pub fn into_write_error(self, path: &Path) -> Error {
        self.into_error("TASK_WRITE_FAILED", "written", path)
    }

    fn into_error(self, class: &str, verb: &str, path: &Path) -> Error {
        let cause = self.cause.trim_end_matches('.');
        let error = Error::new(class, format!("It cannot be {verb}: {cause}.")).in_file(path, None);
        match self.kind {
            Kind::Denied => error.with_hint("Check the credentials, and what they may do there."),
            Kind::Unreachable | Kind::Dropped => {
                error.with_hint("Check the endpoint and the network.")
            }
            _ => error,
        }
    }
}

/// The word within `<Code>` in a store's answer.
fn error_code(body: &str) -> Option<String> {
    let code = body.split_once("<Code>")?.1.split_once("</Code>")?.0;
    let is_word = code.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
    is_word.then(|| code.to_string())
}

/// `text` without the words that are URLs, any of which may be signed.
pub(super) fn without_urls(text: &str) -> String {
    let words = text.split_whitespace().filter(|word| !word.contains("://"));
    words.collect::<Vec<_>>().join(" ")
}

/// The outcome of a request that may be repeated. object_store itself tries again after a failed
/// connection or a busy server, but not always when an answer breaks off.
pub(super) async fn retrying<T, F>(request: impl Fn() -> F) -> Outcome<T>
where
    F: Future<Output = object_store::Result<T>>,
{
    let mut attempts = 1;
    loop {
        match request().await.map_err(Failure::from) {
            Err(failure) if failure.kind == Kind::Dropped && attempts < MAX_ATTEMPTS => {}
            outcome => return outcome,
        }
        tokio::time::sleep(PAUSE * attempts).await;
        attempts += 1;
    }
}

/// The last time that a server could not be reached.
///
/// Opening a table looks at several paths, and passes over some that it cannot examine. Without this
/// memory, each of those would wait through all retries anew.
#[derive(Default)]
pub(super) struct Outage(Mutex<Option<(Instant, Failure)>>);

impl Outage {
    pub fn note(&self, failure: &Failure) {
        if matches!(failure.kind, Kind::Unreachable | Kind::Dropped) {
            *lock(&self.0) = Some((Instant::now(), failure.clone()));
        }
    }

    /// The failure, if there was one a moment ago.
    pub fn recent(&self) -> Option<Failure> {
        let (time, failure) = lock(&self.0).clone()?;
        (time.elapsed() < PAUSE).then_some(failure)
    }
}
