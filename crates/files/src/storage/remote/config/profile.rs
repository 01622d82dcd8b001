//! A profile in the files that AWS's own tools keep, `~/.aws/credentials` and `~/.aws/config`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Config;

/// The entries of the profile that `AWS_PROFILE` names, or of the default one.
pub(super) fn read(config: &Config) -> BTreeMap<String, String> {
    let name = config.variable(&["AWS_PROFILE"]).unwrap_or("default");
    let text_of = |variable: &str, usual_name: &str| {
        let home = config.variable(&["HOME", "USERPROFILE"]);
        let usual = home.map(|home| Path::new(home).join(".aws").join(usual_name));
        let path = config.variable(&[variable]).map(PathBuf::from).or(usual)?;
        std::fs::read_to_string(path).ok()
    };
    let texts = [
        text_of("AWS_CONFIG_FILE", "config"),
        text_of("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
    ];
    let texts = texts.iter().flatten();
    texts.flat_map(|text| section(text, name)).collect()
}

/// The `key = value` lines below `[name]` or `[profile name]`.
fn section(text: &str, name: &str) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    let mut is_within = false;
    for line in text.lines().map(str::trim) {
        if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_within = heading.strip_prefix("profile ").unwrap_or(heading).trim() == name;
        } else if is_within && let Some((key, value)) = line.split_once('=') {
            entries.push((key.trim().to_string(), value.trim().to_string()));
        }
    }
    entries
}
