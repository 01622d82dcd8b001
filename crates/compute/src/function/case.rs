//! Letter case, by Unicode's full mappings, in which one letter may become several.

use std::borrow::Cow;

use super::signature::*;

functions! {
    /// In upper case.
    ["upper", "ucase"] {nulls: IfAny} "(str)", "upper('Straße')" => "STRASSE",
    Scalar(|call| call.takes(&[STRING])?.write(|v, out| push_upper(out, v.text(0))));
    /// In lower case.
    ["lower", "lcase"] {nulls: IfAny} "(str)", "lower('ÉVA')" => "éva",
    Scalar(|call| call.takes(&[STRING])?.write(|v, out| push_lower(out, v.text(0))));
    /// With a capital at the start and after each space, and the rest in lower case.
    ["initcap"] {nulls: IfAny} "(str)", "initcap('new YORK')" => "New York",
    Scalar(|call| call.takes(&[STRING])?.write(|v, out| capitalize(out, v.text(0))));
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

/// Appends `text` in lower case.
pub fn push_lower(out: &mut String, text: &str) {
    push_changed(out, text, str::make_ascii_lowercase, str::to_lowercase);
}

fn push_upper(out: &mut String, text: &str) {
    push_changed(out, text, str::make_ascii_uppercase, str::to_uppercase);
}

#[inline(always)]
fn push_changed(out: &mut String, text: &str, ascii: fn(&mut str), any: fn(&str) -> String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        ascii(&mut out[start..]);
    } else {
        out.push_str(&any(text));
    }
}

fn capitalize(out: &mut String, text: &str) {
    for word in text.split_inclusive(' ') {
        let start = out.len();
        if word.is_ascii() {
            push_lower(out, word);
            out[start..=start].make_ascii_uppercase();
        } else if let Some(first) = word.chars().next() {
            push_title_case(out, first);
            // A sigma's small form depends on the letters before it, so the first is lowered too,
            // and then left out.
            out.extend(word.to_lowercase().chars().skip(first.to_lowercase().len()));
        }
    }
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
