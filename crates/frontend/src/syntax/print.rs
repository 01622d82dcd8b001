//! Expressions as SQL that parses back to the same meaning, here and in Spark.

use std::fmt::{self, Display, Formatter};

use tenon_compute::{Scalar, SqlType, TimeZone, quote_name, quote_text, text};

use super::*;

/// `name` as SQL, in backticks if it is a keyword or no plain word.
pub fn identifier(name: &str) -> String {
    if crate::parse::is_keyword(name) {
        quote_name(name)
    } else {
        tenon_compute::quote_if_needed(name)
    }
}

pub(super) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    joined(items, ", ")
}

pub(super) fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

pub(super) fn path(parts: &[String]) -> String {
    joined(parts.iter().map(|part| identifier(part)), ".")
}

pub(super) fn names(names: &[String]) -> String {
    list(names.iter().map(|name| identifier(name)))
}

pub(super) fn clause(
    f: &mut Formatter,
    keyword: &str,
    items: impl IntoIterator<Item = impl Display>,
) -> fmt::Result {
    let items = list(items);
    if items.is_empty() {
        Ok(())
    } else {
        write!(f, " {keyword} {items}")
    }
}

fn literal(value: &Scalar) -> String {
    let shown = text::literal_header(value, &TimeZone::UTC);
    match value.data_type() {
        SqlType::Void => shown,
        data_type if value.is_null() => format!("CAST(NULL AS {data_type})"),
        SqlType::String => quote_text(&shown),
        SqlType::Collated(collation) => format!("collate({}, '{collation}')", quote_text(&shown)),
        SqlType::TinyInt => shown + "Y",
        SqlType::SmallInt => shown + "S",
        SqlType::BigInt => shown + "L",
        data_type @ (SqlType::Float | SqlType::Double) => format!("CAST('{shown}' AS {data_type})"),
        SqlType::Decimal(..) if !shown.contains('.') || shown.contains('E') => shown + "BD",
        SqlType::Timestamp => format!("{}Z'", shown.trim_end_matches('\'')),
        _ => shown,
    }
}

/// An expression in parentheses, unless it is safe as an operand without them.
struct Operand<'a>(&'a Expr);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let is_loose = match &self.0.kind {
            ExprKind::Call(call) => operator_form(call).is_some(),
            ExprKind::InQuery(..) | ExprKind::Exists(_) | ExprKind::VariantPath(..) => true,
            ExprKind::Literal(value) => literal(value).starts_with(['-', 'I']),
            _ => false,
        };
        if is_loose {
            write!(f, "({})", self.0)
        } else {
            self.0.fmt(f)
        }
    }
}

enum Form {
    Infix,
    Prefix(&'static str),
    Postfix(&'static str),
    In,
    Between,
    Extract,
}

fn operator_form(call: &Call) -> Option<Form> {
    Some(match (call.name.as_str(), call.args.len()) {
        ("and" | "or", 2..) | ("div" | "like" | "ilike" | "rlike", 2) => Form::Infix,
        (name, 2) if !name.starts_with(char::is_alphabetic) => Form::Infix,
        ("not", 1) => Form::Prefix("NOT "),
        ("-", 1) => Form::Prefix("-"),
        ("+", 1) => Form::Prefix("+"),
        ("~", 1) => Form::Prefix("~"),
        ("isnull", 1) => Form::Postfix("IS NULL"),
        ("isnotnull", 1) => Form::Postfix("IS NOT NULL"),
        ("in", 2..) => Form::In,
        ("between", 3) => Form::Between,
        ("extract", 2) if matches!(&call.args[0].kind, ExprKind::Literal(field) if field.as_str().is_some()) => {
            Form::Extract
        }
        _ => return None,
    })
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let operand = |place: usize| Operand(&self.args[place]);
        match operator_form(self) {
            Some(Form::Infix) => {
                let is_comparison = |arg: &Expr| {
                    [
                        "=",
                        "<=>",
                        "<",
                        "<=",
                        ">",
                        ">=",
                        "!=",
                        "isnull",
                        "isnotnull",
                    ]
                    .iter()
                    .any(|name| arg.as_call(name).is_some())
                };
                let is_logical = matches!(self.name.as_str(), "and" | "or");
                let operands = self.args.iter().map(|arg| {
                    if is_logical && is_comparison(arg) {
                        arg.to_string()
                    } else {
                        Operand(arg).to_string()
                    }
                });
                return f.write_str(&joined(
                    operands,
                    &format!(" {} ", self.name.to_uppercase()),
                ));
            }
            Some(Form::Prefix(operator)) => return write!(f, "{operator}{}", operand(0)),
            Some(Form::Postfix(operator)) => return write!(f, "{} {operator}", operand(0)),
            Some(Form::In) => return write!(f, "{} IN ({})", operand(0), list(&self.args[1..])),
            Some(Form::Between) => {
                return write!(
                    f,
                    "{} BETWEEN {} AND {}",
                    operand(0),
                    operand(1),
                    operand(2)
                );
            }
            Some(Form::Extract) => {
                return write!(f, "EXTRACT({} FROM {})", self.args[0], operand(1));
            }
            None => {}
        }
        let has_unit = crate::parse::takes_unit_word(&self.name, self.args.len());
        let args = self
            .args
            .iter()
            .enumerate()
            .map(|(place, arg)| match &arg.kind {
                ExprKind::Literal(unit) if has_unit && place == 0 => {
                    identifier(unit.as_str().unwrap_or_default())
                }
                _ => arg.to_string(),
            });
        let name = joined(
            self.name.split('.').map(tenon_compute::quote_if_needed),
            ".",
        );
        write!(
            f,
            "{name}({}{})",
            if self.is_distinct { "DISTINCT " } else { "" },
            list(args)
        )?;
        if !self.within_group.is_empty() {
            write!(f, " WITHIN GROUP (ORDER BY {})", list(&self.within_group))?;
        }
        if let Some(filter) = &self.filter {
            write!(f, " FILTER (WHERE {filter})")?;
        }
        clause(
            f,
            if self.ignore_nulls == Some(true) {
                "IGNORE"
            } else {
                "RESPECT"
            },
            self.ignore_nulls.map(|_| "NULLS"),
        )?;
        clause(f, "OVER", &self.over)
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.kind {
            ExprKind::Name(parts) => f.write_str(&path(parts)),
            ExprKind::Literal(value) => f.write_str(&literal(value)),
            ExprKind::TypedText(type_name, text) => write!(f, "{type_name} {}", quote_text(text)),
            ExprKind::NamedArgument(name, value) => write!(f, "{} => {value}", identifier(name)),
            ExprKind::FrameColumn(_, parts) => f.write_str(&path(parts)),
            ExprKind::FrameStar(_) => f.write_str("*"),
            ExprKind::ColumnAt(position) => write!(f, "#{position}"),
            ExprKind::WithMember(holder, name, _) => {
                write!(f, "update_fields({holder}, {})", identifier(name))
            }
            ExprKind::WithMetadata(value, _) => value.fmt(f),
            ExprKind::Table(table) => {
                write!(f, "TABLE({})", table.query.as_query())?;
                if !table.partition.is_empty() {
                    write!(f, " PARTITION BY ({})", list(&table.partition))?;
                } else if !table.order.is_empty() {
                    f.write_str(" WITH SINGLE PARTITION")?;
                }
                if !table.order.is_empty() {
                    write!(f, " ORDER BY ({})", list(&table.order))?;
                }
                Ok(())
            }
            ExprKind::Parameter(name) => write!(f, ":{}", identifier(name)),
            ExprKind::Star { qualifier, except } => {
                write!(
                    f,
                    "{}{}*",
                    path(qualifier),
                    if qualifier.is_empty() { "" } else { "." }
                )?;
                if except.is_empty() {
                    Ok(())
                } else {
                    write!(
                        f,
                        " EXCEPT ({})",
                        list(except.iter().map(|name| path(name)))
                    )
                }
            }
            ExprKind::Call(call) => call.fmt(f),
            ExprKind::Case {
                operand,
                branches,
                otherwise,
            } => {
                f.write_str("CASE")?;
                operand
                    .iter()
                    .try_for_each(|operand| write!(f, " {}", Operand(operand)))?;
                branches
                    .iter()
                    .try_for_each(|(when, then)| write!(f, " WHEN {when} THEN {then}"))?;
                clause(f, "ELSE", otherwise)?;
                f.write_str(" END")
            }
            ExprKind::Cast { value, to, is_try } => {
                write!(
                    f,
                    "{}CAST({value} AS {to})",
                    if *is_try { "TRY_" } else { "" }
                )
            }
            ExprKind::Row(values) => write!(f, "({})", list(values)),
            ExprKind::Member(value, name) => write!(f, "({value}).{}", identifier(name)),
            ExprKind::VariantPath(value, path) => write!(f, "{}:{path}", Operand(value)),
            ExprKind::Subscript(value, index) => write!(f, "{}[{index}]", Operand(value)),
            ExprKind::Lambda(parameters, body) if parameters.len() == 1 => {
                write!(f, "{} -> {body}", names(parameters))
            }
            ExprKind::Lambda(parameters, body) => write!(f, "({}) -> {body}", names(parameters)),
            ExprKind::Alias(value, aliases) if aliases.len() == 1 => {
                write!(f, "{value} AS {}", names(aliases))
            }
            ExprKind::Alias(value, aliases) => write!(f, "{value} AS ({})", names(aliases)),
            ExprKind::Subquery(query) => write!(f, "({})", query.as_query()),
            ExprKind::Exists(query) => write!(f, "EXISTS ({})", query.as_query()),
            ExprKind::InQuery(value, query) => {
                write!(f, "{} IN ({})", Operand(value), query.as_query())
            }
        }
    }
}

impl Display for Ordering {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.expr,
            if self.descending { " DESC" } else { "" }
        )?;
        clause(
            f,
            "NULLS",
            (self.nulls_first == self.descending).then_some(if self.nulls_first {
                "FIRST"
            } else {
                "LAST"
            }),
        )
    }
}

impl Display for FrameBound {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (distance, direction) = match self {
            Self::CurrentRow => return f.write_str("CURRENT ROW"),
            Self::Preceding(distance) => (distance, "PRECEDING"),
            Self::Following(distance) => (distance, "FOLLOWING"),
        };
        write!(
            f,
            "{} {direction}",
            distance
                .as_ref()
                .map_or("UNBOUNDED".to_string(), |distance| distance.to_string())
        )
    }
}

impl Display for WindowSpec {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(name) = &self.name {
            return f.write_str(&identifier(name));
        }
        let frame = self.frame.iter().map(
            |Frame {
                 is_range,
                 bounds: [start, end],
             }| {
                format!(
                    "{} BETWEEN {start} AND {end}",
                    if *is_range { "RANGE" } else { "ROWS" }
                )
            },
        );
        let keys = [
            ("PARTITION BY", list(&self.partition)),
            ("ORDER BY", list(&self.order)),
        ]
        .into_iter()
        .filter(|(_, keys)| !keys.is_empty());
        write!(
            f,
            "({})",
            joined(
                keys.map(|(keyword, keys)| format!("{keyword} {keys}"))
                    .chain(frame),
                " "
            )
        )
    }
}
