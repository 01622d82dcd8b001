//! How far an error reaches. It knows only where it starts, so the text from there on is read again.

use tenon_frontend::lexer::{Kind, lex};
use tenon_frontend::parse::parse_expression;

/// No more than this many tokens are looked at. They are more than a line of a message shows.
const MAX_TOKENS: usize = 200;
/// Parts of the classes of errors that are about an operator and its operands.
const OF_OPERATORS: &[&str] = &["BINARY_OP", "BY_ZERO", "ARITHMETIC_OVERFLOW"];
/// The same for errors that are about a call, or else an operator.
const OF_VALUES: &[&str] = &[
    "DATATYPE_MISMATCH",
    "CAST_",
    "OVERFLOW",
    "INVALID_ARRAY_INDEX",
];
/// The words that go on with an expression after an operand.
const OPERATOR_WORDS: &[&str] = &[
    "AND", "OR", "NOT", "IN", "IS", "BETWEEN", "LIKE", "ILIKE", "RLIKE", "DIV",
];

struct Token<'a> {
    kind: Kind,
    text: &'a str,
    end: usize,
}

impl Token<'_> {
    fn is(&self, texts: &[&str]) -> bool {
        texts
            .iter()
            .any(|text| text.eq_ignore_ascii_case(self.text))
    }

    fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::QuotedName)
    }
}

/// The start of `text` that an error of this `class` is about.
pub fn of_error<'a>(class: &str, text: &'a str) -> &'a str {
    let tokens: Vec<Token> = lex(text)
        .filter(|lexeme| !matches!(lexeme.kind, Kind::Space | Kind::Comment))
        .take(MAX_TOKENS)
        .map(|lexeme| Token {
            kind: lexeme.kind,
            end: lexeme.range.end,
            text: &text[lexeme.range],
        })
        .collect();
    if tokens.is_empty() {
        return "";
    }
    let is_of = |parts: &[&str]| parts.iter().any(|part| class.contains(part));
    let count = if class.starts_with("PARSE_") {
        None
    } else if is_of(&["NOT_BOOLEAN"]) {
        expression(text, &tokens, &[])
    } else if is_of(&["BY_ZERO"]) {
        expression(
            text,
            &tokens,
            &["AND", "OR", "+", "-", "=", "<", ">", "<=", ">=", "<>", "!="],
        )
    } else if is_of(OF_OPERATORS) {
        expression(text, &tokens, &["AND", "OR"])
    } else if is_of(OF_VALUES) {
        call(&tokens).or_else(|| expression(text, &tokens, &["AND", "OR"]))
    } else if is_of(&["UNRESOLVED_ROUTINE", "TABLE"]) {
        Some(name(&tokens))
    } else {
        call(&tokens).or(Some(name(&tokens)))
    };
    &text[..tokens[count.unwrap_or(1) - 1].end]
}

/// How many tokens a name with its qualifiers has.
fn name(tokens: &[Token]) -> usize {
    let is_part =
        |pair: &&[Token]| pair[0].text == "." && (pair[1].is_name() || pair[1].text == "*");
    1 + 2 * tokens[1..]
        .windows(2)
        .step_by(2)
        .take_while(is_part)
        .count()
}

/// How many tokens `f(…)` or `CASE … END` has.
fn call(tokens: &[Token]) -> Option<usize> {
    let (opener, closer) = match tokens {
        [first, ..] if first.is(&["CASE"]) => ("CASE", "END"),
        [first, second, ..] if first.is_name() && second.text == "(" => ("(", ")"),
        _ => return None,
    };
    let mut depth = 0;
    let last = tokens.iter().position(|token| {
        depth += i32::from(token.is(&[opener])) - i32::from(token.is(&[closer]));
        depth == 0 && token.is(&[closer])
    });
    last.map(|last| last + 1)
}

/// How many tokens the longest expression has that ends before any of the operators `stops`.
fn expression(text: &str, tokens: &[Token], stops: &[&str]) -> Option<usize> {
    let mut longest = None;
    for (index, token) in tokens.iter().enumerate() {
        if parse_expression(&text[..token.end]).is_err() {
            continue;
        }
        longest = Some(index + 1);
        // A word after an operand is an alias or starts a clause, unless these two make one value.
        let goes_on = |next: &Token| match next.kind {
            _ if token.is(&["CASE", "NOT", "INTERVAL"]) => true,
            Kind::Symbol => !next.is(&[",", ")"]),
            Kind::Text => true,
            _ => next.is(OPERATOR_WORDS),
        };
        if !tokens
            .get(index + 1)
            .is_some_and(|next| goes_on(next) && !next.is(stops))
        {
            break;
        }
    }
    longest
}

#[cfg(test)]
mod tests {
    use super::of_error;

    #[test]
    fn covers_what_the_error_is_about() {
        for (class, marked) in [
            ("PARSE_SYNTAX_ERROR", "SELEC| (1)"),
            ("PARSE_SYNTAX_ERROR", "|"),
            ("UNRESOLVED_COLUMN.WITH_SUGGESTION", "o.`unit price`| + 1"),
            ("TABLE_OR_VIEW_NOT_FOUND", "shop.orders| o"),
            ("UNRESOLVED_ROUTINE", "nope|(1)"),
            ("WRONG_NUM_ARGS", "abs(f(1), 2)| + 1"),
            ("DIVIDE_BY_ZERO", "a / (b - b)| + 1 FROM t"),
            (
                "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES",
                "array(1) + 3 * id| AS x, 2",
            ),
            (
                "DATATYPE_MISMATCH.DATA_DIFF_TYPES",
                "id IN (array(1), 2)| AND b",
            ),
            ("DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN", "id + 1| ORDER BY 1"),
            (
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                "CASE WHEN 1 THEN 2 END|, 3",
            ),
            ("CAST_INVALID_INPUT", "CAST('a' AS INT)| + 1"),
            ("CAST_INVALID_INPUT", "'a'::int|, 2"),
        ] {
            let (expected, _) = marked.split_once('|').unwrap();
            assert_eq!(of_error(class, &marked.replace('|', "")), expected);
        }
    }
}
