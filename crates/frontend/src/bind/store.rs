//! Values as a table stores them: in its columns' types, and at their declared lengths.
//!
//! A `CHAR(n)` is a string that is padded to `n` characters when it is written and when it is read.
//! Where it is compared with a constant or another `CHAR`, the shorter is padded to the longer.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use tenon_compute::cast::{self, CastMode, StoreAssignment};
use tenon_compute::function::{BoundScalar, Input};
use tenon_compute::{Error, Field, Result, SqlType, TimeZone, quote_name};
use tenon_plan::{Attribute, ColumnDefinition, Expr, Length};

use super::block::Block;
use super::expression::Value;
use super::{Binder, Bound, BoundQuery};
use crate::parse::parse_expression;
use crate::syntax::At;

/// `text`, with each value put through `change`.
fn rewritten(
    name: &str,
    text: Expr,
    can_fail: bool,
    change: impl Fn(&str) -> Result<String> + Send + Sync + 'static,
) -> Expr {
    let kernel = move |input: &Input| {
        let texts = input.columns[0].to_array();
        let changed = texts
            .as_string_view()
            .iter()
            .map(|text| text.map(&change).transpose());
        Ok(Arc::new(changed.collect::<Result<StringViewArray>>()?) as ArrayRef)
    };
    let bound = BoundScalar {
        argument_types: vec![SqlType::String],
        returns: SqlType::String,
        kernel: Arc::new(kernel),
        can_fail,
        propagates_null: true,
        is_volatile: false,
        header: None,
    };
    Expr::call(name, bound, vec![text], None)
}

fn pad(text: &str, characters: u32) -> String {
    let missing = (characters as usize).saturating_sub(text.chars().count());
    text.to_string() + &" ".repeat(missing)
}

fn padded(text: Expr, characters: u32) -> Expr {
    rewritten(&format!("pad_to_{characters}"), text, false, move |text| {
        Ok(pad(text, characters))
    })
}

/// As in Spark, spaces past the end are dropped, and anything else there is an error.
fn fitted(text: Expr, length: Length, column: &str) -> Expr {
    let characters = length.characters();
    let message = format!(
        "A value for {} has more than {characters} characters.",
        quote_name(column)
    );
    rewritten(&format!("fit_to_{length:?}"), text, true, move |text| {
        let end = text
            .char_indices()
            .nth(characters as usize)
            .map_or(text.len(), |(end, _)| end);
        if text[end..].bytes().any(|byte| byte != b' ') {
            return Err(Error::new("EXCEED_LIMIT_LENGTH", &message));
        }
        Ok(if length == Length::Fixed(characters) {
            pad(&text[..end], characters)
        } else {
            text[..end].to_string()
        })
    })
}

/// The `number` cast to the type of `column`, with the error that an insert has for one that does
/// not fit.
fn narrowed(number: Expr, column: &Field) -> Expr {
    let from = number.data_type.clone();
    let Field {
        name,
        data_type: to,
    } = column.clone();
    let kernel = move |input: &Input| {
        cast::cast(
            &input.columns[0].to_array(),
            &from,
            &to,
            CastMode::Strict,
            &TimeZone::UTC,
        )
        .map_err(|cause| {
            let message = format!(
                "Column {} cannot store a value. {}",
                quote_name(&name),
                cause.message()
            );
            Error::new("CAST_OVERFLOW_IN_TABLE_INSERT", message)
                .with_hint("try_cast gives NULL for such a value.")
        })
    };
    let bound = BoundScalar {
        argument_types: vec![number.data_type.clone()],
        returns: column.data_type.clone(),
        kernel: Arc::new(kernel),
        can_fail: true,
        propagates_null: true,
        is_volatile: false,
        header: None,
    };
    Expr::call("narrowed", bound, vec![number], None)
}

impl Binder<'_> {
    /// The columns of a table, with each `CHAR` padded. Files that others wrote may lack the
    /// spaces.
    pub(super) fn with_chars_padded(&self, Bound { plan, mut scope }: Bound) -> Result<Bound> {
        let mut added = Vec::new();
        for column in &mut scope.columns {
            if let Some(Length::Fixed(characters)) = column.attribute.length {
                let value = padded(column.attribute.expr(), characters);
                column.attribute = column.attribute.fresh_id();
                added.push((column.attribute.clone(), value));
            }
        }
        Ok(Bound {
            plan: plan.extend(added),
            scope,
        })
    }

    /// `values` padded to one length, if they are `CHAR` columns and constants.
    pub(super) fn padded_alike(&self, values: &[&Value]) -> Option<Vec<Expr>> {
        let fixed = |value: &Value| match value.expr.as_column()?.length? {
            Length::Fixed(characters) => Some(characters),
            Length::AtMost(_) => None,
        };
        let constant =
            |value: &Value| Some(value.expr.as_literal()?.as_str()?.chars().count() as u32);
        values.iter().find_map(|value| fixed(value))?;
        let lengths: Vec<u32> = values
            .iter()
            .map(|value| fixed(value).or_else(|| constant(value)))
            .collect::<Option<_>>()?;
        let longest = lengths.iter().copied().max()?;
        let to_longest = |(value, length): (&&Value, u32)| {
            if length < longest {
                padded(value.expr.clone(), longest)
            } else {
                value.expr.clone()
            }
        };
        Some(values.iter().zip(lengths).map(to_longest).collect())
    }

    /// `value` as `column` stores it.
    pub(super) fn stored(&self, value: Expr, column: &ColumnDefinition) -> Result<Expr> {
        let to = &column.field.data_type;
        let policy = self.context.semantics.store_assignment;
        // Under the legacy policy it is the cast that complains.
        if policy != StoreAssignment::Legacy && !policy.allows(&value.data_type, to) {
            let name = quote_name(&column.field.name);
            let message = format!(
                "Column {name} holds {to}, and cannot safely store {}.",
                value.data_type
            );
            return Err(
                Error::new("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST", message)
                    .with_hint("Add a CAST."),
            );
        }
        if value.data_type.is_numeric()
            && policy.cast_mode().can_fail(&value.data_type, to)
            && to.is_numeric()
        {
            return Ok(narrowed(value, &column.field));
        }
        let value = self.explicit_cast(
            Value::new(value, &column.field.name),
            to,
            policy.cast_mode(),
            At::default(),
        )?;
        Ok(match column.length {
            Some(length) => fitted(value, length, &column.field.name),
            None => value,
        })
    }

    /// What `column` holds where an insert gives it nothing.
    pub fn default_value(&mut self, column: &ColumnDefinition) -> Result<Expr> {
        let Some(sql) = &column.default else {
            return Ok(Expr::null(column.field.data_type.clone()));
        };
        let invalid = |kind: &str, cause: &str| {
            let message = format!(
                "The default of {} is not valid. {cause}",
                quote_name(&column.field.name)
            );
            Error::new(format!("INVALID_DEFAULT_VALUE.{kind}"), message)
        };
        let bound = parse_expression(sql).and_then(|default| {
            self.within(Block::default(), |binder| binder.expression(&default))
        });
        let (value, _) = bound.map_err(|cause| invalid("NOT_CONSTANT", cause.message()))?;
        if !value.expr.columns().is_empty() {
            return Err(invalid("SUBQUERY_EXPRESSION", "It holds a subquery."));
        }
        let cast = self.explicit_cast(
            value,
            &column.field.data_type,
            CastMode::Strict,
            At::default(),
        );
        let stored = cast.and_then(|value| self.stored(value, column));
        let checked = stored.and_then(|value| value.evaluate().map(|_| value));
        checked.map_err(|cause| invalid("DATA_TYPE", cause.message()))
    }

    /// The rows of `query` as a table of `columns` stores them. Each is filled from the query's
    /// column at its `source`, or with its default.
    pub fn stored_as(
        mut self,
        query: BoundQuery,
        columns: &[ColumnDefinition],
        sources: &[Option<usize>],
    ) -> Result<BoundQuery> {
        let mut items = Vec::new();
        for (column, source) in columns.iter().zip(sources) {
            let value = match source {
                Some(source) => self.stored(query.columns[*source].1.expr(), column)?,
                None => self.default_value(column)?,
            };
            items.push((
                Attribute::new(&*column.field.name, column.field.data_type.clone()),
                value,
            ));
        }
        let columns = items
            .iter()
            .map(|(column, _)| (column.label.to_string(), column.clone()))
            .collect();
        Ok(BoundQuery {
            plan: query.plan.project(items),
            columns,
            ..query
        })
    }
}
