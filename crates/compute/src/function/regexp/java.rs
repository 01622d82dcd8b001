//! Java's regular expressions: their syntax translated for `fancy_regex`, and Java's way of stepping through matches.

use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::{Captures, Regex};

use crate::{Error, Result, quote_text};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const LINE_END: &str = r"[\n\r\x{85}\x{2028}\x{2029}]";

pub struct JavaRegex {
    source: String,
    plain: Regex,
    /// In Java `$` also matches before a last line end. That takes a look-ahead and so a slower engine, which is
    /// used only for a text with a line end.
    for_lines: Option<OnceLock<Result<Regex>>>,
}

impl JavaRegex {
    pub fn compile(source: &str) -> Result<Self> {
        let for_lines = source.contains(['$', 'Z']).then(OnceLock::new);
        Ok(Self { source: source.to_string(), plain: compile(source, false)?, for_lines })
    }

    pub fn group_count(&self) -> usize {
        self.plain.captures_len() - 1
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.plain.capture_names().position(|found| found == Some(name))
    }

    fn engine(&self, text: &str) -> Result<&Regex> {
        match &self.for_lines {
            Some(regex) if text.contains(LINE_ENDS) => {
                regex.get_or_init(|| compile(&self.source, true)).as_ref().map_err(Error::clone)
            }
            _ => Ok(&self.plain),
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.engine(text)?.is_match(text).map_err(too_costly)
    }

    /// Where each match is.
    pub fn find_all(&self, text: &str) -> Result<impl Iterator<Item = Result<Range<usize>>>> {
        let regex = self.engine(text)?;
        Ok(step(text, move |from| Ok(regex.find_from_pos(text, from)?.map(|found| (found.range(), found.range())))))
    }

    /// The groups of each match, which take longer to find.
    pub fn capture_all<'a>(&self, text: &'a str) -> Result<impl Iterator<Item = Result<Captures<'a, str>>>> {
        let regex = self.engine(text)?;
        Ok(step(text, move |from| {
            Ok(regex.captures_from_pos(text, from)?.and_then(|groups| Some((groups.get(0)?.range(), groups))))
        }))
    }
}

/// Unlike Rust, Java finds an empty match right after another match.
fn step<T>(
    text: &str,
    find: impl Fn(usize) -> fancy_regex::Result<Option<(Range<usize>, T)>>,
) -> impl Iterator<Item = Result<T>> {
    let mut from = Some(0);
    std::iter::from_fn(move || {
        let found = find(from.take()?).map_err(too_costly).transpose()?;
        Some(found.map(|(range, found)| {
            let after = text[range.end..].chars().next().map(|c| range.end + c.len_utf8());
            from = if range.is_empty() { after } else { Some(range.end) };
            found
        }))
    })
}

fn too_costly(error: fancy_regex::Error) -> Error {
    Error::unsupported(format!("a regular expression that takes so many steps ({error})"))
}

fn compile(source: &str, has_lines: bool) -> Result<Regex> {
    let invalid = |why: String| {
        let message = format!("The regular expression {} is invalid: {why}.", quote_text(source));
        Error::new("INVALID_PARAMETER_VALUE.PATTERN", message)
    };
    let translated = Translator { rest: source, out: String::new(), flags: vec![String::new()], has_lines }.run();
    Regex::new(&translated.map_err(invalid)?).map_err(|error| invalid(error.to_string()))
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    /// The letters of the flags that are on, for each open group.
    flags: Vec<String>,
    has_lines: bool,
}

impl<'a> Translator<'a> {
    fn has(&self, flag: char) -> bool {
        self.flags.last().is_some_and(|flags| flags.contains(flag))
    }

    fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|c| self.rest = &self.rest[c.len_utf8()..])
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> &'a str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn number(&mut self, most: usize, radix: u32) -> Result<u32, String> {
        let (digits, rest) = self.rest.split_at(self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        self.rest = rest;
        u32::from_str_radix(digits, radix).map_err(|_| "an escape lacks its digits".to_string())
    }

    /// Without the flag `u`, Java ignores the case of ASCII letters only.
    fn literal(&mut self, code: u32, is_in_class: bool) {
        let keeps_case = code > 127 && !is_in_class && self.has('i') && !self.has('u') && !self.has('U');
        self.out += &if keeps_case { format!(r"(?-i:\x{{{code:X}}})") } else { format!(r"\x{{{code:X}}}") };
    }

    fn end_of_text(&mut self) {
        self.out += &if self.has_lines { format!(r"(?=(?:\r\n|(?!(?<=\r)\n){LINE_END})?\z)") } else { r"\z".into() };
    }

    fn run(mut self) -> Result<String, String> {
        let mut class_depth = 0;
        while let Some(c) = self.next() {
            match c {
                '\\' => self.escape(class_depth > 0)?,
                '[' => {
                    class_depth += 1;
                    let opening = if self.eat("^") { "[^" } else { "[" };
                    self.out.push_str(opening);
                    if self.eat("]") {
                        self.literal(']'.into(), true);
                    }
                }
                ']' if class_depth > 0 => {
                    class_depth -= 1;
                    self.out.push(c);
                }
                // Rust gives `--`, `~~` and `[:` a meaning inside a class.
                '-' if class_depth > 0 && self.out.ends_with('-') => self.literal(c.into(), true),
                '~' | ':' if class_depth > 0 => self.literal(c.into(), true),
                _ if class_depth > 0 => self.out.push(c),
                '.' if !self.has('s') && !self.has('d') => self.out += &LINE_END.replace('[', "[^"),
                '$' if self.has('m') && self.has_lines => self.out += &format!(r"(?=(?!(?<=\r)\n){LINE_END}|\z)"),
                '$' => self.end_of_text(),
                '^' if self.has('m') => self.out += &format!(r"(?:\A|(?<={LINE_END})(?!(?<=\r)\n))(?!\z)"),
                '{' if !self.rest.starts_with(|c: char| c.is_ascii_digit()) => return Err("illegal repetition".into()),
                '(' => self.open_group(),
                ')' => {
                    self.flags.pop();
                    self.out.push(c);
                }
                _ if c.is_ascii() => self.out.push(c),
                _ => self.literal(c.into(), false),
            }
        }
        Ok(self.out)
    }

    fn open_group(&mut self) {
        let mut flags = self.flags.last().cloned().unwrap_or_default();
        let header = self.rest.strip_prefix('?').and_then(|rest| {
            let (letters, rest) = rest.split_at(rest.find(|c| !"idmsuxU-".contains(c))?);
            rest.starts_with([')', ':']).then_some((letters, rest))
        });
        let Some((letters, rest)) = header else {
            self.flags.push(flags);
            return self.out.push('(');
        };
        let (on, off) = letters.split_once('-').unwrap_or((letters, ""));
        flags.push_str(on);
        flags.retain(|flag| !off.contains(flag));
        let (on, off): (String, String) = "isx".chars().partition(|&flag| flags.contains(flag));
        self.out += &format!("(?{on}{}{off}{}", if off.is_empty() { "" } else { "-" }, &rest[..1]);
        if rest.starts_with(')') {
            self.flags.pop();
        }
        self.flags.push(flags);
        self.rest = &rest[1..];
    }

    fn escape(&mut self, is_in_class: bool) -> Result<(), String> {
        let c = self.next().ok_or("it ends in a backslash")?;
        let members = match c.to_ascii_lowercase() {
            'd' if !self.has('U') => Some("0-9"),
            'w' if !self.has('U') => Some("a-zA-Z0-9_"),
            's' if !self.has('U') => Some(r"\x20\t\n\x0B\f\r"),
            'h' => Some(r"\x20\t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}"),
            'v' => Some(r"\n\x0B\f\r\x{85}\x{2028}\x{2029}"),
            _ => None,
        };
        let negation = if c.is_ascii_uppercase() { "^" } else { "" };
        if let Some(members) = members {
            self.out += &format!("[{negation}{members}]");
            // After a class such as `\w`, a hyphen is no range.
            if is_in_class && self.eat("-") {
                self.literal('-'.into(), true);
            }
            return Ok(());
        }
        let code = match c {
            '0' => self.number(if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 }, 8)?,
            'x' if self.eat("{") => u32::from_str_radix(self.until("}"), 16).map_err(|error| error.to_string())?,
            'x' => self.number(2, 16)?,
            'u' => match self.number(4, 16)? {
                high @ 0xD800..0xDC00 if self.eat(r"\u") => {
                    0x10000 + ((high & 0x3FF) << 10) + (self.number(4, 16)? & 0x3FF)
                }
                code => code,
            },
            'c' => u32::from(self.next().ok_or("a control escape lacks its letter")?) ^ 64,
            'a' => 7,
            'e' => 27,
            _ if c.is_ascii_alphanumeric() => return self.letter_escape(c, negation, is_in_class),
            _ => c.into(),
        };
        self.literal(code, is_in_class);
        Ok(())
    }

    fn letter_escape(&mut self, c: char, negation: &str, is_in_class: bool) -> Result<(), String> {
        match c {
            'Q' => self.until(r"\E").chars().for_each(|c| self.literal(c.into(), is_in_class)),
            'Z' => self.end_of_text(),
            'R' => self.out += &format!(r"(?:\r\n|[\x0B\f]|{LINE_END})"),
            'p' | 'P' => {
                let name = if self.eat("{") { self.until("}").into() } else { String::from_iter(self.next()) };
                self.out += &format!("[{negation}{}]", property(&name));
            }
            '1'..='9'
            | 'A'
            | 'b'
            | 'B'
            | 'd'
            | 'D'
            | 'f'
            | 'G'
            | 'k'
            | 'n'
            | 'r'
            | 's'
            | 'S'
            | 't'
            | 'w'
            | 'W'
            | 'z' => {
                self.out.extend(['\\', c]);
            }
            _ => return Err(format!(r"\{c} is no escape")),
        }
        Ok(())
    }
}

/// The members of `\p{name}`.
fn property(name: &str) -> String {
    const POSIX: [&str; 13] = [
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
        "Space",
    ];
    match name {
        _ if POSIX.contains(&name) => format!("[:{}:]", name.to_lowercase()),
        _ => format!(r"\p{{{}}}", name.strip_prefix("Is").or(name.strip_prefix("java")).unwrap_or(name)),
    }
}
