//! Binds expressions, and spells each as Spark does in a column header.

use std::sync::Arc;

use tenon_compute::cast::CastMode;
use tenon_compute::function::{self, Argument};
use tenon_compute::{Error, Result, SqlType, quote_name};
use tenon_plan::{CastSite, Expr, Op};

use super::block::{Block, Clause};
use super::placement::alias_in;
use super::{Binder, quote_path, same_name, suggestion};
use crate::syntax::{self, At, ExprKind};

/// Functions that may be called without parentheses.
const BARE_FUNCTIONS: [&str; 6] = [
    "current_date",
    "current_time",
    "current_timestamp",
    "current_user",
    "session_user",
    "user",
];

/// A bound expression.
#[derive(Clone)]
pub struct Value {
    pub expr: Expr,
    /// How a header spells it.
    pub text: String,
    /// Its name, if it is a column, a member or has an alias.
    pub name: Option<String>,
    pub is_literal: bool,
    /// Whether it is a string whose collation `COLLATE` has named.
    pub has_explicit_collation: bool,
    /// For a cast of a column: the column's name, which heads it.
    pub cast_of: Option<String>,
    /// The qualifier, if it is a whole column of the current block.
    pub qualifier: Option<Vec<String>>,
    /// The metadata of the column that it becomes, if that is not to follow from the expression.
    pub metadata: Option<Arc<str>>,
}

impl Value {
    pub fn new(expr: Expr, text: impl Into<String>) -> Self {
        Self {
            expr,
            text: text.into(),
            name: None,
            is_literal: false,
            has_explicit_collation: false,
            cast_of: None,
            qualifier: None,
            metadata: None,
        }
    }

    pub fn named(expr: Expr, name: &str) -> Self {
        Self {
            name: Some(name.to_string()),
            ..Self::new(expr, name)
        }
    }

    pub fn data_type(&self) -> &SqlType {
        &self.expr.data_type
    }

    pub fn argument(&self) -> Argument {
        Argument {
            data_type: self.data_type().clone(),
            constant: self.expr.as_literal().cloned(),
            is_literal: self.is_literal,
            name: self.name.clone(),
        }
    }
}

pub fn texts<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    values.into_iter().map(|value| value.text.clone()).collect()
}

pub fn mismatch(kind: &str, message: String) -> Error {
    Error::new(format!("DATATYPE_MISMATCH.{kind}"), message)
}

/// A column or an item that a name starts with.
struct Found {
    value: Value,
    parts_used: usize,
    is_lateral_alias: bool,
}

impl Block {
    fn find_column(&self, parts: &[String]) -> Result<Option<Found>> {
        Ok(self.scope.find(parts)?.map(|(column, parts_used)| {
            let value = Value::named(column.attribute.expr(), &parts[parts_used - 1]);
            Found {
                value: Value {
                    qualifier: Some(column.qualifier.clone()),
                    ..value
                },
                parts_used,
                is_lateral_alias: false,
            }
        }))
    }

    fn find_item(&self, parts: &[String]) -> Result<Option<Found>> {
        let mut items = self.items_named(parts);
        if self.clause == Clause::GroupBy {
            items.truncate(1);
        }
        match items.as_slice() {
            [] => Ok(None),
            [(item, parts_used)] => {
                let expr = if self.clause == Clause::GroupBy {
                    self.definition(item.value.expr.clone())
                } else {
                    item.value.expr.clone()
                };
                let mut value = Value::named(expr, &parts[parts_used - 1]);
                let is_lateral_alias = self.clause == Clause::Select && !item.is_generated;
                if self.clause == Clause::GroupBy && item.reads_alias {
                    return Err(alias_in("GROUP_BY", "a key of GROUP BY"));
                } else if matches!(self.clause, Clause::Having | Clause::HavingAliases)
                    && self.reads_window(&value.expr)
                {
                    let message = format!(
                        "{} holds a window function, which is computed after HAVING.",
                        quote_path(parts)
                    );
                    return Err(Error::new("UNRESOLVED_COLUMN.WITH_SUGGESTION", message)
                        .with_hint("Use QUALIFY."));
                } else if is_lateral_alias {
                    self.check_lateral_alias()?;
                    value.text = format!("lateralAliasReference({})", value.text);
                }
                Ok(Some(Found {
                    value,
                    parts_used: *parts_used,
                    is_lateral_alias,
                }))
            }
            _ => {
                let class = match self.clause {
                    Clause::Select => "AMBIGUOUS_LATERAL_COLUMN_ALIAS",
                    Clause::OrderBy => "UNRESOLVED_COLUMN.WITH_SUGGESTION",
                    _ => "AMBIGUOUS_REFERENCE",
                };
                Err(Error::new(
                    class,
                    format!(
                        "{} is ambiguous: the select list has it {} times.",
                        quote_path(parts),
                        items.len()
                    ),
                ))
            }
        }
    }

    fn find(&self, parts: &[String], in_aggregate: bool) -> Result<Option<Found>> {
        let column = self.find_column(parts);
        let prefers_item = !in_aggregate
            && match self.clause {
                Clause::OrderBy => true,
                Clause::HavingAliases => {
                    !matches!(&column, Ok(Some(found)) if self.keys.contains(&found.value.expr))
                }
                Clause::Having => column.is_err(),
                _ => false,
            };
        match column {
            Ok(None) => self.find_item(parts),
            Ok(Some(found))
                if self.clause == Clause::Qualify
                    && self
                        .items_named(parts)
                        .iter()
                        .any(|(item, _)| item.value.expr != found.value.expr) =>
            {
                Err(Error::new(
                    "AMBIGUOUS_REFERENCE",
                    format!(
                        "{} is both a column and an alias of the select list.",
                        quote_path(parts)
                    ),
                )
                .with_hint("Rename the alias."))
            }
            _ if !prefers_item => column,
            _ if self.clause == Clause::HavingAliases && self.items_named(parts).len() > 1 => {
                self.find_item(parts)
            }
            _ => self
                .find_item(parts)
                .ok()
                .flatten()
                .map_or(column, |item| Ok(Some(item))),
        }
    }
}

impl Binder<'_> {
    pub(super) fn expression(&mut self, expr: &syntax::Expr) -> Result<Value> {
        self.expression_of_kind(expr)
            .map_err(|error| error.at(self.place(expr.at)))
    }

    fn expression_of_kind(&mut self, expr: &syntax::Expr) -> Result<Value> {
        let at = expr.at;
        match &expr.kind {
            ExprKind::Name(parts) => self.name(parts, at),
            ExprKind::Literal(value) => Ok(self.literal(value.clone())),
            ExprKind::TypedText(type_name, text) => self.typed_literal(type_name, text),
            ExprKind::FrameColumn(id, parts) => self.frame_column(*id, parts, at),
            ExprKind::FrameStar(_) => Err(Error::new(
                "INVALID_USAGE_OF_STAR_OR_REGEX",
                "* stands only in a select.",
            )),
            ExprKind::ColumnAt(position) => self.column_at(*position),
            ExprKind::WithMember(holder, name, value) => {
                let holder = self.expression(holder)?;
                let value = value
                    .as_ref()
                    .map(|value| self.expression(value))
                    .transpose()?;
                self.with_member(holder, name, value, at)
            }
            ExprKind::WithMetadata(value, metadata) => Ok(Value {
                metadata: Some(metadata.clone()),
                qualifier: None,
                ..self.expression(value)?
            }),
            ExprKind::Table(_) => Err(Error::unsupported(
                "a table as the argument of anything but a Python table function",
            )),
            ExprKind::Parameter(name) => self.parameter(name),
            ExprKind::Star { .. } => Err(Error::new(
                "INVALID_USAGE_OF_STAR_OR_REGEX",
                "A * cannot stand here.",
            )),
            ExprKind::Call(call) => self.call(call, at),
            ExprKind::Case {
                operand,
                branches,
                otherwise,
            } => self.case(operand.as_deref(), branches, otherwise.as_deref(), at),
            ExprKind::Cast { value, to, is_try } => {
                self.check_time_type(to)?;
                let is_path = matches!(value.kind, ExprKind::VariantPath(..));
                let value = self.expression(value)?;
                let name = if *is_try { "TRY_CAST" } else { "CAST" };
                // Spark's headers leave out a cast to a nested type.
                let text = if to.is_nested() {
                    value.text.clone()
                } else {
                    format!("{name}({} AS {to})", value.text)
                };
                let cast_of = value
                    .name
                    .clone()
                    .filter(|name| is_path || *name == value.text);
                Ok(Value {
                    cast_of,
                    // Even a cast that changes nothing leaves a column's metadata behind.
                    metadata: Some("{}".into()),
                    ..Value::new(
                        self.explicit_cast(
                            value,
                            to,
                            if *is_try {
                                CastMode::Try
                            } else {
                                self.cast_mode()
                            },
                            at,
                        )?,
                        text,
                    )
                })
            }
            ExprKind::Row(members) if members.is_empty() => Err(Error::new(
                "PARSE_SYNTAX_ERROR",
                "Empty parentheses can stand only in GROUPING SETS.",
            )),
            ExprKind::Row(members) => {
                let mut args = Vec::new();
                for (member, number) in self.arguments(members)?.into_iter().zip(1..) {
                    let name = member
                        .name
                        .clone()
                        .unwrap_or_else(|| format!("col{number}"));
                    args.extend([self.literal(name.as_str().into()), member]);
                }
                self.apply("named_struct", args, at)
            }
            ExprKind::Member(value, name) if let ExprKind::Name(parts) = &value.kind => {
                self.name(&[parts.as_slice(), std::slice::from_ref(name)].concat(), at)
            }
            ExprKind::Member(value, name) => self
                .expression(value)
                .and_then(|value| self.member(value, name, at)),
            ExprKind::VariantPath(value, path) => self
                .expression(value)
                .and_then(|value| self.variant_path(value, path, at)),
            ExprKind::Subscript(value, index) => {
                let value = self.expression(value)?;
                let index = self.expression(index)?;
                self.subscript(value, index, at)
            }
            ExprKind::NamedArgument(..) => Err(Error::new(
                "NAMED_PARAMETERS_NOT_SUPPORTED",
                "This function takes its arguments by position only.",
            )),
            ExprKind::Lambda(..) => Err(Error::new(
                "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
                "This function takes no lambda.",
            )),
            ExprKind::Alias(value, names) if names.len() == 1 => {
                let value = self.expression(value)?;
                Ok(Value {
                    text: format!("{} AS {}", value.text, names[0]),
                    name: Some(names[0].clone()),
                    qualifier: None,
                    ..value
                })
            }
            ExprKind::Alias(..) => Err(Error::new(
                "MULTI_ALIAS_WITHOUT_GENERATOR",
                "Only a generator, such as explode, takes several names.",
            )),
            ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::InQuery(..) => {
                self.subquery(expr)
            }
        }
    }

    /// The condition of `WHERE`, `ON` or `HAVING`.
    pub(super) fn condition(&mut self, condition: &syntax::Expr, clause: &str) -> Result<Expr> {
        let value = self.expression(condition)?;
        // Spark casts the condition of HAVING, and of no other clause.
        if *value.data_type() == SqlType::Boolean
            || (clause == "HAVING"
                && self
                    .cast_mode()
                    .allows(value.data_type(), &SqlType::Boolean))
        {
            return Ok(self.cast(value.expr, &SqlType::Boolean, condition.at));
        }
        let message = format!(
            "The condition of {clause} must be a BOOLEAN, and {} is {}.",
            value.text,
            value.data_type()
        );
        let error = if clause == "ON" {
            Error::new("JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE", message)
        } else {
            mismatch("FILTER_NOT_BOOLEAN", message)
        };
        Err(error.at(self.place(condition.at)))
    }

    /// A cast that the type rules have already allowed.
    pub(super) fn cast(&self, expr: Expr, to: &SqlType, at: At) -> Expr {
        self.cast_in_mode(
            expr,
            to,
            self.cast_mode(),
            CastSite {
                position: self.place(at),
                is_implicit: true,
            },
        )
    }

    fn cast_in_mode(&self, expr: Expr, to: &SqlType, mode: CastMode, site: CastSite) -> Expr {
        if expr.data_type == *to {
            return expr;
        }
        Expr::new(
            Op::Cast(mode, self.environment.time_zone.clone(), site),
            vec![expr],
            to.clone(),
        )
    }

    pub(super) fn explicit_cast(
        &self,
        value: Value,
        to: &SqlType,
        mode: CastMode,
        at: At,
    ) -> Result<Expr> {
        if !mode.allows(value.data_type(), to) {
            return Err(mismatch(
                "CAST_WITHOUT_SUGGESTION",
                format!(
                    "{} is {}, which cannot be cast to {to}.",
                    value.text,
                    value.data_type()
                ),
            ));
        }
        let is_datetime = matches!(
            to,
            SqlType::Date | SqlType::Timestamp | SqlType::TimestampNtz
        );
        if let Some(word) = value
            .expr
            .as_literal()
            .and_then(|constant| constant.as_str())
            .filter(|_| is_datetime)
            && word.trim().chars().all(char::is_alphabetic)
            && let Ok(literal) = self.typed_literal(&to.to_string(), word)
        {
            // Words such as 'today' count in a constant, as they do in a literal.
            return Ok(literal.expr);
        }
        Ok(self.cast_in_mode(
            value.expr,
            to,
            mode,
            CastSite {
                position: self.place(at),
                is_implicit: false,
            },
        ))
    }

    pub(super) fn name(&mut self, parts: &[String], at: At) -> Result<Value> {
        let Some(Found {
            mut value,
            parts_used,
            ..
        }) = self.find(parts)?
        else {
            let word = parts[0].to_lowercase();
            return match parts.len() {
                1 if BARE_FUNCTIONS.contains(&word.as_str()) => self.apply(&word, Vec::new(), at),
                1 if word == "grouping__id" => self
                    .apply("grouping_id", Vec::new(), at)
                    .map(|id| Value::named(id.expr, &parts[0])),
                _ => Err(self.unresolved(parts)),
            };
        };
        for member in &parts[parts_used..] {
            value = Value {
                name: Some(member.clone()),
                ..self.member(value, member, at)?
            };
        }
        Ok(value)
    }

    /// What `parts` start with: a column, else a parameter of the function that is being bound,
    /// else a variable.
    fn find(&mut self, parts: &[String]) -> Result<Option<Found>> {
        let means_all = matches!(self.block().clause, Clause::OrderBy | Clause::GroupBy)
            && same_name(&parts[0], "all");
        let column = self.find_in_blocks(parts, means_all)?;
        if column.is_some() || means_all {
            return Ok(column);
        }
        let other = self.parameters.find(parts).or_else(|| self.variable(parts));
        Ok(other.map(|(value, parts_used)| Found {
            value,
            parts_used,
            is_lateral_alias: false,
        }))
    }

    fn find_in_blocks(&mut self, parts: &[String], means_all: bool) -> Result<Option<Found>> {
        let (block, enclosing) = self
            .blocks
            .split_last_mut()
            .expect("expressions are bound within a block");
        if let Some((name, parameter)) = block
            .lambda_parameters
            .iter()
            .rfind(|(name, _)| same_name(name, &parts[0]))
        {
            let value = Value {
                name: Some(name.clone()),
                ..Value::new(parameter.expr(), "namedlambdavariable()")
            };
            return Ok(Some(Found {
                value,
                parts_used: 1,
                is_lateral_alias: false,
            }));
        }
        if let Some(found) = block.find(parts, block.in_aggregate)? {
            block.reads_alias |= found.is_lateral_alias;
            return Ok(Some(found));
        }
        // As in Spark, a subquery sees only the query directly around it, and no alias of a select
        // list.

        let Some(outer) = enclosing
            .last()
            .filter(|_| !means_all && block.clause != Clause::Qualify)
        else {
            return Ok(None);
        };
        let found = if outer.clause == Clause::Select {
            outer.find_column(parts)?
        } else {
            outer.find(parts, block.in_aggregate || outer.in_aggregate)?
        };
        Ok(found.map(|mut found| {
            let mut path = found.value.qualifier.take().unwrap_or_default();
            self.outer_names.push(found.value.text.clone());
            path.push(found.value.text);
            found.value.text = format!("outer({})", path.join("."));
            found
        }))
    }

    pub(super) fn unresolved(&mut self, parts: &[String]) -> Error {
        let block = self.block();
        let aliases = block
            .items
            .iter()
            .filter(|item| item.qualifier.is_none())
            .map(|item| quote_name(&item.header));
        let advice = suggestion(
            &quote_path(parts),
            block.scope.spellings(parts.len() > 1).chain(aliases),
        );
        let class = if advice.is_empty() {
            "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION"
        } else {
            "UNRESOLVED_COLUMN.WITH_SUGGESTION"
        };
        Error::new(
            class,
            format!("No column is named {}.{advice}", quote_path(parts)),
        )
    }

    /// `value.name`.
    pub(super) fn member(&mut self, value: Value, name: &str, at: At) -> Result<Value> {
        let holder = if let SqlType::Array(element) = value.data_type() {
            element
        } else {
            value.data_type()
        };
        let fields = match holder {
            SqlType::Struct(fields) => fields,
            _ if matches!(value.data_type(), SqlType::Map(..)) => {
                return self.subscript(value, self.literal(name.into()), at);
            }
            _ => {
                let message = format!(
                    "{} is {}, which has no member {}.",
                    value.text,
                    value.data_type(),
                    quote_name(name)
                );
                return Err(Error::new("INVALID_EXTRACT_BASE_FIELD_TYPE", message));
            }
        };
        let mut places = (0..fields.len()).filter(|&place| same_name(&fields[place].name, name));
        match (places.next(), places.next()) {
            (Some(place), None) => Ok(Value::new(
                self.field(value.expr.clone(), place),
                format!("{}.{name}", value.text),
            )),
            (Some(_), Some(_)) => Err(Error::new(
                "AMBIGUOUS_REFERENCE_TO_FIELDS",
                format!("The struct has {} more than once.", quote_name(name)),
            )),
            (None, _) => {
                let advice = suggestion(name, fields.iter().map(|field| quote_name(&field.name)));
                Err(Error::new(
                    "FIELD_NOT_FOUND",
                    format!("The struct has no member {}.{advice}", quote_name(name)),
                ))
            }
        }
    }

    pub(super) fn field(&self, holder: Expr, place: usize) -> Expr {
        Expr::call(
            &format!("member_{}", place + 1),
            function::field(&holder.data_type, place),
            vec![holder],
            None,
        )
    }

    fn subscript(&mut self, value: Value, index: Value, at: At) -> Result<Value> {
        let holds_struct = match value.data_type() {
            SqlType::Array(element) => matches!(**element, SqlType::Struct(_)),
            other => matches!(other, SqlType::Struct(_)),
        };
        if let Some(name) = index
            .expr
            .as_literal()
            .and_then(|name| name.as_str())
            .filter(|_| holds_struct)
        {
            return self.member(value, name, at);
        }
        let text = format!("{}[{}]", value.text, index.text);
        Ok(Value::new(
            self.scalar_call("subscript", function::subscript, vec![value, index], at)?,
            text,
        ))
    }
}
