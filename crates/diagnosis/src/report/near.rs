//! The ways in which keys nearly match, and the SQL that forgives each.

use tenon_compute::SqlType;
use tenon_frontend::bind::WrittenKey;
use tenon_frontend::syntax::Expr;

use super::Cause;
use crate::ask::call;

/// In the order in which they are forgiven.
const NEAR_MISSES: [Cause; 7] = [
    Cause::Spaces,
    Cause::LetterCase,
    Cause::LeadingZeros,
    Cause::DecimalZeros,
    Cause::Punctuation,
    Cause::Accents,
    Cause::TimeOfDay,
];
/// White space, with the kinds that do not break.
const SPACES: &str = r"[\s\p{Z}]";
/// Punctuation, unless it belongs to a number or is all that there is. The group is what stays.
const PUNCTUATION: &str = r"([0-9][.,][0-9]|^-[0-9]|^\p{P}+$)|\p{P}";
/// Latin letters in lower case, each with its accented forms.
const ACCENTED: [(char, &str); 17] = [
    ('a', "àáâãäåāăąạảấầẩẫậắằẳẵặ"),
    ('c', "çćĉċč"),
    ('d', "ďđ"),
    ('e', "èéêëēĕėęěẹẻẽếềểễệ"),
    ('g', "ĝğġģ"),
    ('h', "ĥħ"),
    ('i', "ìíîïĩīĭįıỉị"),
    ('k', "ķ"),
    ('l', "ĺļľł"),
    ('n', "ñńņň"),
    ('o', "òóôõöøōŏőơọỏốồổỗộớờởỡợ"),
    ('r', "ŕŗř"),
    ('s', "śŝşšș"),
    ('t', "ţťț"),
    ('u', "ùúûüũūŭůűųưụủứừửữự"),
    ('y', "ýÿŷỳỹ"),
    ('z', "źżž"),
];
/// What people and programs write for a missing value, in lower case.
const MARKERS: [&str; 13] = [
    "", "na", "n/a", "#n/a", "null", "(null)", "<null>", "none", "nan", "nil", r"\n", "-", "?",
];

/// What is done to both sides' keys before they are compared.
#[derive(Clone, PartialEq)]
pub struct Cleaning {
    /// The differences that it forgives.
    pub steps: Vec<Cause>,
    /// Whether it uses the plain functions that serve most data, and not patterns that serve all.
    pub is_plain: bool,
}

/// The near misses that these `keys` can have.
pub fn near_misses(keys: &[WrittenKey]) -> Vec<Cause> {
    let has = |cause: &Cause| keys.iter().any(|key| applies(*cause, &key.common_type));
    NEAR_MISSES.into_iter().filter(has).collect()
}

pub fn is_near_miss(cause: Cause) -> bool {
    NEAR_MISSES.contains(&cause)
}

fn applies(cause: Cause, data_type: &SqlType) -> bool {
    match cause {
        Cause::TimeOfDay => matches!(data_type, SqlType::Timestamp | SqlType::TimestampNtz),
        _ => *data_type == SqlType::String,
    }
}

/// What a sentence calls the difference.
pub fn difference(cause: Cause) -> &'static str {
    match cause {
        Cause::Spaces => "spaces",
        Cause::LetterCase => "letter case",
        Cause::LeadingZeros => "leading zeros",
        Cause::DecimalZeros => "a final .0",
        Cause::Punctuation => "punctuation",
        Cause::Accents => "accents",
        _ => "the time of day",
    }
}

/// Whether the text `key` stands for a missing value.
pub fn is_marker(key: Expr) -> Expr {
    let word = call("lower", [call("trim", [key])]);
    Expr::call(
        "in",
        [word]
            .into_iter()
            .chain(MARKERS.map(Expr::literal))
            .collect(),
    )
}

impl Cleaning {
    pub const NONE: Self = Self {
        steps: Vec::new(),
        is_plain: true,
    };

    /// The one that forgives `cause` and all before it.
    pub fn up_to(cause: Cause) -> Self {
        let count = NEAR_MISSES
            .iter()
            .position(|own| *own == cause)
            .map_or(0, |place| place + 1);
        Self {
            steps: NEAR_MISSES[..count].to_vec(),
            is_plain: false,
        }
    }

    pub fn apply(&self, key: Expr, data_type: &SqlType) -> Expr {
        let steps = self.steps.iter().filter(|step| applies(**step, data_type));
        steps.fold(key, |key, step| self.step(key, *step))
    }

    fn step(&self, key: Expr, step: Cause) -> Expr {
        let replace = |key, pattern: &str, with: &str| {
            call(
                "regexp_replace",
                [key, Expr::literal(pattern), Expr::literal(with)],
            )
        };
        match (step, self.is_plain) {
            (Cause::Spaces, true) => call("trim", [key]),
            (Cause::Spaces, false) => replace(key, SPACES, ""),
            (Cause::LetterCase, _) => call("lower", [key]),
            (Cause::LeadingZeros, true) => call("ltrim", [Expr::literal("0"), key]),
            (Cause::LeadingZeros, false) => replace(key, "^0+([^.])", "$1"),
            (Cause::DecimalZeros, true) => replace(key, "[.]0+$", ""),
            (Cause::DecimalZeros, false) => replace(key, "^([+-]?[0-9]+)[.]0+$", "$1"),
            (Cause::Punctuation, true) => replace(key, r"\p{P}", ""),
            (Cause::Punctuation, false) => replace(key, PUNCTUATION, "$1"),
            (Cause::Accents, true) => call("collate", [key, Expr::literal("UNICODE_AI")]),
            (Cause::Accents, false) => {
                let pairs = ACCENTED
                    .iter()
                    .flat_map(|(plain, forms)| forms.chars().map(|form| (form, *plain)));
                let (forms, plain): (String, String) = pairs.unzip();
                let letters = call(
                    "translate",
                    [key, Expr::literal(&*forms), Expr::literal(&*plain)],
                );
                replace(letters, r"\p{M}", "")
            }
            _ => key.cast(SqlType::Date),
        }
    }
}
