//! The secrets that the shell has come across, which no message and no history may show.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenon_frontend::secrets::{REDACTED, is_secret, redact, url_secrets, written_values};

/// The secrets of the command line, and of the statements so far. Clones share them.
#[derive(Clone)]
pub struct Secrets {
    tokens: tenon_connect::Secrets,
    values: Arc<Mutex<Vec<String>>>,
}

impl Secrets {
    /// The secrets in a command line's `arguments`, and the `token` of the environment.
    pub fn new(arguments: &[String], token: Option<&str>) -> Self {
        let tokens = tenon_connect::Secrets::new(arguments.iter().map(String::as_str), token);
        let secrets = Self {
            tokens,
            values: Arc::default(),
        };
        // An argument may be `--conf=key=value`, or hold several of Java's `-Dkey=value`.
        for word in arguments.iter().flat_map(|argument| argument.split(" -D")) {
            for (place, _) in word.match_indices('=').take(2) {
                secrets.remember(&word[..place], &word[place + 1..]);
            }
        }
        secrets
    }

    /// Remembers the secrets that `sql` sets, since a variable can bring them back in a later
    /// statement.
    pub fn learn(&self, sql: &str) {
        for (key, value) in written_values(sql) {
            self.remember(&key, value);
        }
    }

    /// Remembers `value`, if `key` names a secret.
    pub fn remember(&self, key: &str, value: &str) {
        let bare = value.trim_matches(['\'', '"', '`']).to_string();
        let mut values = self.values();
        if is_secret(key, value) && !bare.contains("${") && !values.contains(&bare) {
            values.push(bare);
            values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        }
    }

    /// `text` with a `*` for each character of a secret, so that places in it stay where they are.
    pub fn hide(&self, text: &str) -> String {
        let mut hidden = self.tokens.hide(text);
        for secret in self
            .values()
            .iter()
            .map(String::as_str)
            .chain(url_secrets(text))
        {
            hidden = hidden.replace(secret, &stars(secret));
        }
        hidden
    }

    /// As [`Self::hide`], and also without the values that `sql` itself gives to sensitive settings
    /// and options.
    pub fn hide_in_sql(&self, sql: &str) -> String {
        let mut hidden = sql.to_string();
        let mut values = written_values(sql);
        // From the end, since stars may be shorter than what they replace.
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.as_ptr()));
        for (key, value) in values {
            if redact(&key, value) == REDACTED {
                let start = value.as_ptr() as usize - sql.as_ptr() as usize;
                hidden.replace_range(start..start + value.len(), &stars(value));
            }
        }
        self.hide(&hidden)
    }

    fn values(&self) -> MutexGuard<'_, Vec<String>> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn stars(secret: &str) -> String {
    secret
        .chars()
        .map(|c| if c == '\n' { c } else { '*' })
        .collect()
}
