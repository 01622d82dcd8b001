//! What the names of two columns say of whether they join.

use tenon_compute::Field;
use tenon_frontend::syntax::Expr;

use crate::ask::{call, column};
use crate::sample::can_identify;

/// The words by which a table calls its own key.
const KEY_WORDS: [&str; 8] = ["id", "key", "code", "no", "nr", "number", "sk", "pk"];
/// From this likeness on, names are evidence.
pub const ALIKE: f64 = 0.6;

/// The words of `name` in lower case, as in `customerID` or `customer_id`. Plurals lose their end.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() {
            letter
        } else {
            ' '
        });
    }
    let singular = |word: &str| match word.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => word
            .strip_suffix('s')
            .filter(|stem| stem.len() > 2)
            .unwrap_or(word)
            .to_string(),
    };
    spaced
        .to_lowercase()
        .split_whitespace()
        .map(singular)
        .collect()
}

/// What a column names: its words without a table's initials before them, and without a word for
/// "key" after them. A bare `id` names its table.
fn meaning(table: &str, name: &str) -> Vec<String> {
    let mut own = words(name);
    if own.len() > 1 && own[0].len() <= 2 && !KEY_WORDS.contains(&own[0].as_str()) {
        own.remove(0);
    }
    own.retain(|word| !KEY_WORDS.contains(&word.as_str()));
    if own.is_empty() {
        own = words(table);
        own.retain(|word| !["dim", "tbl", "stg", "raw"].contains(&word.as_str()));
    }
    own
}

/// How much the names suggest that two columns, each given with its table, mean the same: from 0
/// to 1.
pub fn likeness(left: [&str; 2], right: [&str; 2]) -> f64 {
    let [own, other] = [left, right].map(|[table, name]| meaning(table, name));
    let is_same_name = words(left[1]) == words(right[1]);
    match strsim::normalized_levenshtein(&own.concat(), &other.concat()) {
        _ if own.is_empty() || other.is_empty() => 0.0,
        1.0 => 1.0,
        // Each table's `id` is its own.
        _ if is_same_name => 0.3,
        _ if own.ends_with(&other) || other.ends_with(&own) => 0.7,
        similar @ 0.75.. => similar * 0.8,
        _ => 0.0,
    }
}

/// Conditions that may join two tables, each given by its name and its columns. They come from
/// names and types alone, and the likeliest first.
pub fn guess_conditions(left: (&str, &[Field]), right: (&str, &[Field])) -> Vec<String> {
    let mut guesses: Vec<(f64, Expr)> = Vec::new();
    for own in left.1.iter().filter(|field| can_identify(&field.data_type)) {
        for other in right
            .1
            .iter()
            .filter(|field| can_identify(&field.data_type))
        {
            let likeness = likeness([left.0, &own.name], [right.0, &other.name]);
            let says_key = |field: &Field| {
                KEY_WORDS
                    .iter()
                    .any(|word| field.name.to_lowercase().ends_with(word))
            };
            let bonuses = [
                says_key(own) || says_key(other),
                own.data_type == other.data_type,
            ];
            let score = likeness + bonuses.iter().filter(|has| **has).count() as f64 / 4.0;
            if likeness >= ALIKE {
                guesses.push((
                    score,
                    call(
                        "=",
                        [column(left.0, &own.name), column(right.0, &other.name)],
                    ),
                ));
            }
        }
    }
    guesses.sort_by(|a, b| b.0.total_cmp(&a.0));
    guesses
        .iter()
        .map(|(_, condition)| condition.to_string())
        .collect()
}
