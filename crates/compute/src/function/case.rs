//! Letter case, by Unicode's full mappings, in which one letter may become several.

use std::borrow::Cow;

use super::signature::*;
use super::{BoundScalar, Call};
use crate::{Result, SqlType};

functions! {
    /// In upper case.
    ["upper", "ucase"] {nulls: IfAny} "(str)", "upper('Straße')" => "STRASSE",
    Scalar(|call| change_case(call, str::make_ascii_uppercase, str::to_uppercase));
    /// In lower case.
    ["lower", "lcase"] {nulls: IfAny} "(str)", "lower('ÉVA')" => "éva",
    Scalar(|call| change_case(call, str::make_ascii_lowercase, str::to_lowercase));
    /// With a capital at the start and after each space, and the rest in lower case.
    ["initcap"] {nulls: IfAny} "(str)", "initcap('new YORK')" => "New York",
    Scalar(|call| call.takes(&[STRING])?.map(SqlType::String, |v| capitalize(v[0].text()).into()));
}

/// `text` in lower case, copied only if that changes it.
pub fn lower(text: &str) -> Cow<'_, str> {
    if text
        .bytes()
        .all(|b| b.is_ascii() && !b.is_ascii_uppercase())
    {
        text.into()
    } else {
        text.to_lowercase().into()
    }
}

fn capitalize(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for word in text.split_inclusive(' ') {
        let Some(first) = word.chars().next() else {
            continue;
        };
        push_title_case(&mut out, first);
        // A sigma's small form depends on the letters before it, so the first is lowered too, and
        // then left out.
        out.extend(word.to_lowercase().chars().skip(first.to_lowercase().len()));
    }
    out
}

/// Appends the form that `c` has at the start of a word, which for a few letters is not their
/// capital.
fn push_title_case(out: &mut String, c: char) {
    const IOTA_BELOW: char = '\u{345}';
    match c {
        'Ǆ'..='ǆ' => out.push('ǅ'),
        'Ǉ'..='ǉ' => out.push('ǈ'),
        'Ǌ'..='ǌ' => out.push('ǋ'),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        'ŉ' => out.push_str("ʼN"),
        // Georgian starts no word with a capital.
        'ა'..='ჿ' => out.push(c),
        // Greek vowels with an iota below. Their capitals are eight code points on.
        'ᾀ'..='ᾯ' => out.extend(char::from_u32(u32::from(c) | 8)),
        'ᾳ' | 'ᾼ' => out.push('ᾼ'),
        'ῃ' | 'ῌ' => out.push('ῌ'),
        'ῳ' | 'ῼ' => out.push('ῼ'),
        _ => {
            let mut capitals = c.to_uppercase();
            out.extend(capitals.next());
            out.extend(
                capitals
                    .flat_map(char::to_lowercase)
                    .map(|small| if small == 'ι' { IOTA_BELOW } else { small }),
            );
        }
    }
}

fn change_case(
    call: &Call,
    ascii: impl Fn(&mut str) + Send + Sync + 'static,
    any: fn(&str) -> String,
) -> Result<BoundScalar> {
    let write = move |text: &str, out: &mut String| {
        if text.is_ascii() {
            let start = out.len();
            out.push_str(text);
            ascii(&mut out[start..]);
        } else {
            out.push_str(&any(text));
        }
    };
    let signature = call.takes(&[STRING])?.on_text(Some(write));
    signature.map(SqlType::String, move |v| any(v[0].text()).into())
}
