//! `to_char` and `to_number`: numbers in a picture such as `$9,999.00S`.

use super::signature::*;
use super::{BoundScalar, Call, EvalMode, Header, charset, date_convert, encoding, header};
use crate::cast::{is_datetime, parse_decimal};
use crate::value::Value;
use crate::{Error, Result, SqlType, ddl, decimal, quote_text, text};

functions! {
    /// A number in a picture of `0`, `9`, `,`, `.`, `$` and a sign `S`, `MI` or `PR`. A date or timestamp is written as by
    /// `date_format`, and a binary in `hex`, `base64` or `utf-8`.
    ["to_char"] {nulls: IfAny}
    "(x, picture)", "to_char(-1234.5, '9,999.00S')" => "1,234.50-", Scalar(|call| to_char(call, None));
    /// The same as `to_char`.
    ["to_varchar"] {nulls: IfAny}
    "(x, picture)", "to_varchar(X'0A', 'hex')" => "0A", Scalar(|call| to_char(call, Some(spell_to_varchar)));
    /// The decimal in a text that fits a picture, as for `to_char`.
    ["to_number"] {nulls: IfAny} "(str, picture)", "to_number('$1,234.5', '$9,999.99')" => "1234.50", Scalar(to_number);
    /// As `to_number`, but NULL for a text that does not fit.
    ["try_to_number"] {mode: EvalMode::Try} "(str, picture)", "try_to_number('1234', '99')" => "NULL", Scalar(to_number);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    /// `S`: plus or minus.
    Always,
    /// `MI`: minus or a space.
    Minus,
    /// `PR`: angle brackets around a negative number.
    Brackets,
}

/// The digits between two commas.
#[derive(Clone, Copy)]
struct Group {
    digits: usize,
    /// Whether it starts with `0`, so that all its digits are written and must be read.
    is_padded: bool,
}

#[derive(Default)]
struct Picture {
    leading_sign: Option<Sign>,
    has_dollar: bool,
    groups: Vec<Group>,
    /// The digits after the point, if there is a point.
    places: Option<usize>,
    trailing_sign: Option<Sign>,
}

impl Picture {
    fn of(call: &Call) -> Result<Self> {
        let written = call.constant(1, &STRING)?;
        let text = written
            .text()
            .to_uppercase()
            .replace('G', ",")
            .replace('D', ".");
        let invalid = |subclass: &str| {
            Error::new(
                format!("INVALID_FORMAT.{subclass}"),
                format!("The picture {} is invalid.", quote_text(written.text())),
            )
            .with_hint("Its form is [S|MI][$]9,990[.00][S|MI|PR].")
        };
        match Self::parse(&text) {
            _ if written.is_null() => Ok(Self {
                groups: vec![Group {
                    digits: 1,
                    is_padded: false,
                }],
                ..Self::default()
            }),
            _ if text.is_empty() => Err(invalid("EMPTY")),
            _ if !text.contains(['0', '9']) => Err(invalid("WRONG_NUM_DIGIT")),
            picture => picture.ok_or_else(|| invalid("UNEXPECTED_TOKEN")),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let signs = [
            ("S", Sign::Always),
            ("MI", Sign::Minus),
            ("PR", Sign::Brackets),
        ];
        let leading = signs[..2]
            .iter()
            .find_map(|(mark, sign)| Some((text.strip_prefix(mark)?, Some(*sign))));
        let (text, leading_sign) = leading.unwrap_or((text, None));
        let trailing = signs
            .iter()
            .find_map(|(mark, sign)| Some((text.strip_suffix(mark)?, Some(*sign))));
        let (text, trailing_sign) = trailing.unwrap_or((text, None));
        let digits = text.strip_prefix('$').unwrap_or(text);
        let count = |digits: &str| {
            digits
                .bytes()
                .all(|b| b == b'0' || b == b'9')
                .then_some(digits.len())
        };
        let (whole, places) = match digits.split_once('.') {
            Some((whole, fraction)) => (whole, Some(count(fraction)?)),
            None => (digits, None),
        };
        let group = |digits: &str| {
            Some(Group {
                digits: count(digits).filter(|&count| count > 0)?,
                is_padded: digits.starts_with('0'),
            })
        };
        let groups = if whole.is_empty() {
            Vec::new()
        } else {
            whole.split(',').map(group).collect::<Option<_>>()?
        };
        let has_one_sign = leading_sign.is_none() || leading_sign != trailing_sign;
        has_one_sign.then(|| Self {
            leading_sign,
            has_dollar: text.starts_with('$'),
            groups,
            places,
            trailing_sign,
        })
    }

    fn whole_digits(&self) -> usize {
        self.groups.iter().map(|group| group.digits).sum()
    }

    fn write(&self, digits: i128, scale: u8) -> String {
        let plain = decimal::to_text(digits.abs(), scale);
        let is_negative = digits < 0;
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let whole = whole.trim_start_matches('0');
        let fraction = fraction.trim_end_matches('0');
        let width = self.whole_digits();
        let places = self.places.unwrap_or(0);
        let (whole, fraction) = match whole.len() > width || fraction.len() > places {
            true => ("#".repeat(width), "#".repeat(places)),
            false => (
                " ".repeat(width - whole.len()) + whole,
                fraction.to_string() + &"0".repeat(places - fraction.len()),
            ),
        };
        let mark = |sign| match (sign, is_negative) {
            (Some(Sign::Brackets), true) => ">",
            (Some(Sign::Brackets), false) => "  ",
            (Some(_), true) => "-",
            (Some(Sign::Always), false) => "+",
            (Some(Sign::Minus), false) => " ",
            (None, _) => "",
        };
        let opening = if is_negative && self.trailing_sign == Some(Sign::Brackets) {
            "<"
        } else {
            ""
        };
        let mut out = [
            opening,
            mark(self.leading_sign),
            if self.has_dollar { "$" } else { "" },
        ]
        .concat();
        // A sign moves right, to stay beside the digits.
        let blank = |out: &mut String| {
            out.insert(out.len() - usize::from(out.ends_with(['+', '-', '<'])), ' ')
        };
        let mut whole = whole.chars();
        for (position, group) in self.groups.iter().enumerate() {
            match position {
                0 => {}
                _ if out.ends_with(|c: char| c.is_ascii_digit()) => out.push(','),
                _ => blank(&mut out),
            }
            for digit in whole.by_ref().take(group.digits) {
                match digit {
                    ' ' if group.is_padded => out.push('0'),
                    ' ' => blank(&mut out),
                    _ => out.push(digit),
                }
            }
        }
        if self.places.is_some() && out.ends_with(' ') {
            out.replace_range(out.len() - 1.., "0");
        }
        match self.places {
            Some(0) if self.trailing_sign.is_some() => out + mark(self.trailing_sign) + " ",
            Some(0) => out + " ",
            Some(_) => out + "." + &fraction + mark(self.trailing_sign),
            None => out + mark(self.trailing_sign),
        }
    }

    /// The number in `text`, without the picture's marks.
    fn read(&self, text: &str) -> Option<String> {
        let text: String = text.split_whitespace().collect();
        let signs = |sign| -> &[char] {
            if sign == Some(Sign::Always) {
                &['+', '-']
            } else if sign == Some(Sign::Minus) {
                &['-']
            } else {
                &[]
            }
        };
        let bracketed = text
            .strip_prefix('<')
            .and_then(|rest| rest.strip_suffix('>'));
        let rest = bracketed
            .filter(|_| self.trailing_sign == Some(Sign::Brackets))
            .unwrap_or(&text);
        let rest = rest.strip_prefix(signs(self.leading_sign)).unwrap_or(rest);
        let rest = rest.strip_suffix(signs(self.trailing_sign)).unwrap_or(rest);
        let rest = if self.has_dollar {
            rest.strip_prefix('$')?
        } else {
            rest
        };
        let (whole, fraction) = rest
            .split_once('.')
            .filter(|_| self.places.is_some())
            .unwrap_or((rest, ""));
        let mut given = whole.rsplit(',');
        let fits = self.groups.iter().rev().all(|group| {
            let length = given.next().map_or(0, str::len);
            length == group.digits || (length < group.digits && !group.is_padded)
        });
        let fits = fits && (whole.is_empty() || given.next().is_none());
        let whole = whole.replace(',', "");
        let is_digits = whole
            .bytes()
            .chain(fraction.bytes())
            .all(|b| b.is_ascii_digit());
        let sign = if text.matches(['-', '<']).count() % 2 == 1 {
            "-"
        } else {
            ""
        };
        (fits && is_digits && fraction.len() <= self.places.unwrap_or(0))
            .then(|| format!("{sign}{whole}.{fraction}"))
    }
}

/// A call on a binary is spelled by `binary_header`, or else as the function that does the work.
fn to_char(call: &Call, binary_header: Option<Header>) -> Result<BoundScalar> {
    if is_datetime(call.type_at(0)) || matches!(call.type_at(0), SqlType::Time(_)) {
        return date_convert::date_format(call);
    } else if *call.type_at(0) == SqlType::Binary {
        return binary_to_char(call, binary_header);
    }
    let signature = call
        .takes(&[DECIMAL, STRING])?
        .spelled(|_, arguments| header::plain("to_char", arguments));
    let picture = Picture::of(call)?;
    let scale = decimal::scale_of(&signature.types[0]);
    signature.map(SqlType::String, move |v| {
        picture.write(v[0].decimal(), scale).into()
    })
}

fn binary_to_char(call: &Call, own_header: Option<Header>) -> Result<BoundScalar> {
    let signature = call.takes(&[BINARY, STRING])?;
    type Spell = fn(&[u8]) -> Result<String>;
    let (header, spell): (Header, Spell) =
        match call.constant(1, &STRING)?.text().to_lowercase().as_str() {
            "hex" => (
                |_, a| header::first_only("hex", a),
                |bytes| Ok(text::hex(bytes, "")),
            ),
            "base64" => (
                |_, a| header::first_only("base64", a),
                |bytes| Ok(encoding::to_base64(bytes)),
            ),
            "utf-8" => (
                |_, a| header::plain("decode", a),
                |bytes| charset::decode(bytes, "UTF-8"),
            ),
            _ => {
                let message = "The format of a binary must be 'hex', 'base64' or 'utf-8'.";
                return Err(Error::new("INVALID_PARAMETER_VALUE.BINARY_FORMAT", message));
            }
        };
    let signature = signature.spelled(own_header.unwrap_or(header));
    signature.try_map(SqlType::String, move |v| {
        spell(v[0].bytes()).map(Value::from)
    })
}

fn spell_to_varchar(name: &str, arguments: &[String]) -> String {
    if arguments[1].eq_ignore_ascii_case("utf-8") {
        header::plain(name, arguments)
    } else {
        header::first_only(name, arguments)
    }
}

fn to_number(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes(&[STRING, STRING])?;
    let picture = Picture::of(call)?;
    let scale = picture.places.unwrap_or(0);
    let precision = picture.whole_digits() + scale;
    signature.try_map(
        ddl::decimal_type(precision as u32, scale as u32)?,
        move |v| {
            let digits = picture
                .read(v[0].text())
                .and_then(|number| parse_decimal(&number, precision as u8, scale as u8));
            digits.map(Value::Decimal).ok_or_else(|| {
                let message = format!(
                    "The text {} does not fit the picture {}.",
                    quote_text(v[0].text()),
                    quote_text(v[1].text())
                );
                Error::new("INVALID_FORMAT.MISMATCH_INPUT", message)
            })
        },
    )
}
