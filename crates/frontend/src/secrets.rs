//! Telling secrets from other settings and options, so that they are never shown or stored.
//!
//! The rule is Spark's: a value is redacted if it, or its key, mentions a secret, a password, a
//! token, an access key or a URL.

use crate::lexer::{Kind, lex, unquote_name, unquote_text};

/// What Spark shows in the place of a secret.
pub const REDACTED: &str = "*********(redacted)";

const CREDENTIAL_WORDS: [&str; 5] = ["secret", "password", "token", "accesskey", "access.key"];
/// How the object stores name the keys that Spark's rule misses.
const STORAGE_WORDS: [&str; 10] = [
    "access-key",
    "azure.sas",
    "account.key",
    "account_key",
    "access_key",
    "storage_key",
    "connection_string",
    "encryption.key",
    "client-provided-key",
    "private.key",
];
/// How the name of a parameter ends that signs a URL.
const SIGNATURE_WORDS: [&str; 8] = [
    "sig",
    "signature",
    "token",
    "key",
    "credential",
    "secret",
    "password",
    "auth",
];
/// A shorter value signs nothing, as in `?key=7`.
const MIN_SIGNATURE_BYTES: usize = 8;
/// The words before a list of keys and values.
const OPTION_LISTS: [&str; 6] = [
    "OPTIONS",
    "WITH",
    "TBLPROPERTIES",
    "SERDEPROPERTIES",
    "DBPROPERTIES",
    "PROPERTIES",
];
/// The functions whose second argument is a key.
const CIPHERS: [&str; 3] = ["aes_encrypt", "aes_decrypt", "try_aes_decrypt"];
/// A shorter value is part of too many other texts to be hidden wherever it stands.
const MIN_SECRET_BYTES: usize = 4;

fn mentions_credential(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut words = CREDENTIAL_WORDS.iter().chain(&STORAGE_WORDS);
    words.any(|word| text.contains(word))
}

fn is_sensitive(text: &str) -> bool {
    mentions_credential(text) || text.to_ascii_lowercase().contains("url")
}

/// `value` as it may be shown beside `key`.
pub fn redact<'a>(key: &str, value: &'a str) -> &'a str {
    if is_sensitive(key) || is_sensitive(value) || url_secrets(value).next().is_some() {
        REDACTED
    } else {
        value
    }
}

/// Whether `value` must be hidden even where `key` does not stand beside it. A URL alone need not.
pub fn is_secret(key: &str, value: &str) -> bool {
    let holds_credential = mentions_credential(value) && value.contains('=');
    value.trim_matches(['\'', '"']).len() >= MIN_SECRET_BYTES
        && (mentions_credential(key) || holds_credential)
}

/// The values that the statements in `sql` give to settings, options and ciphers, as they are
/// written, each with its key.
pub fn written_values(sql: &str) -> Vec<(String, &str)> {
    let lexemes: Vec<_> = lex(sql)
        .filter(|lexeme| !matches!(lexeme.kind, Kind::Space | Kind::Comment))
        .collect();
    let text = |place: usize| {
        lexemes
            .get(place)
            .map_or("", |lexeme| &sql[lexeme.range.clone()])
    };
    let mut values = Vec::new();
    let mut in_options = false;
    for (place, lexeme) in lexemes.iter().enumerate() {
        let before = place.checked_sub(1).map_or(";", text);
        if before == ";" && text(place).eq_ignore_ascii_case("SET") {
            let end = (place..lexemes.len()).find(|&end| text(end) == ";");
            let rest =
                &sql[lexeme.range.end..end.map_or(sql.len(), |end| lexemes[end].range.start)];
            let assignment = rest
                .split_once('=')
                .or_else(|| rest.trim().split_once(char::is_whitespace));
            values.extend(assignment.map(|(key, value)| (key.trim().to_string(), value.trim())));
        }
        if text(place) == "(" && CIPHERS.iter().any(|name| name.eq_ignore_ascii_case(before)) {
            let arguments = (place + 1..lexemes.len()).map(text);
            values.extend(second_argument(arguments).map(|key| ("secret".to_string(), key)));
        }
        match text(place) {
            "(" => {
                in_options = OPTION_LISTS
                    .iter()
                    .any(|word| word.eq_ignore_ascii_case(before))
            }
            ")" => in_options = false,
            _ => {}
        }
        if in_options && matches!(before, "(" | ",") {
            let mut end = place;
            while text(end + 1) == "." {
                end += 2;
            }
            let key = match lexeme.kind {
                Kind::Text if lexeme.is_closed => unquote_text(text(place)),
                Kind::QuotedName if lexeme.is_closed => unquote_name(text(place)),
                _ => (place..=end).map(text).collect(),
            };
            let value = text(end + 1 + usize::from(text(end + 1) == "="));
            values.extend((!matches!(value, "" | "," | ")")).then_some((key, value)));
        }
    }
    values
}

/// The strings within the second of the arguments that `words` spell, up to their closing
/// parenthesis.
fn second_argument<'a>(words: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    let mut strings = Vec::new();
    let mut depth = 0;
    let mut commas = 0;
    for word in words {
        match word {
            "(" => depth += 1,
            ")" | ";" if depth == 0 => break,
            ")" => depth -= 1,
            "," if depth == 0 => commas += 1,
            _ if commas == 1 && word.ends_with(['\'', '"']) => strings.push(word),
            _ => {}
        }
    }
    strings.into_iter()
}

/// What is secret in the URLs in `text`: passwords, and the queries of those that are signed.
pub fn url_secrets(text: &str) -> impl Iterator<Item = &str> {
    url_passwords(text).chain(signed_queries(text))
}

/// `text` without what is secret in its URLs.
pub fn hide_url_secrets(text: &str) -> String {
    url_secrets(text).fold(text.to_string(), |text, secret| {
        text.replace(secret, REDACTED)
    })
}

fn signed_queries(text: &str) -> impl Iterator<Item = &str> {
    let is_end = |c: char| c.is_whitespace() || "'\"`".contains(c);
    let is_signature = |parameter: &str| {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        let name = name.to_ascii_lowercase();
        value.len() >= MIN_SIGNATURE_BYTES
            && SIGNATURE_WORDS.iter().any(|word| name.ends_with(word))
    };
    text.match_indices("://").filter_map(move |(start, _)| {
        let (_, query) = text[start..].split(is_end).next()?.split_once('?')?;
        query.split('&').any(is_signature).then_some(query)
    })
}

/// The passwords of the URLs in `text`, as in `scheme://user:password@host`.
fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(|c: char| c == '/' || c.is_whitespace()).next()?;
        Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
            .filter(|password| !password.is_empty())
    })
}
