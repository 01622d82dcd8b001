//! The steps that choose, compute and rename columns.

use std::sync::{Arc, OnceLock};

use tenon_compute::{Error, Field, Result, Scalar, SqlType, quote_name};
use tenon_frontend::bind::same_name;
use tenon_frontend::syntax::{
    At, ColumnEdit, Edited, Expr, ExprKind, Query, Relation, Select, name_parts,
};
use tenon_plan::Nullability;
use tenon_protocol::{self as proto, expression::ExprType};

use super::expression::named;
use super::{Lowering, column_at, select};
use crate::errors::{missing, required};
use crate::types;

pub fn edited(input: Query, edit: ColumnEdit) -> Query {
    Arc::new(Relation::Edited(Box::new(Edited {
        input,
        edit,
        select_list: OnceLock::new(),
    })))
}

/// The column at `position`, which has the name `own`, under `name`. If those are the same, it
/// stays that column.
fn renamed(position: usize, own: &str, name: &str) -> Expr {
    if own == name {
        column_at(position)
    } else {
        column_at(position).alias(name)
    }
}

/// `value`, with the metadata that is `declared`, if there is any.
pub fn with_metadata(value: Expr, declared: &Nullability) -> Expr {
    match &declared.metadata {
        Some(json) => ExprKind::WithMetadata(Box::new(value), json.clone()).into(),
        None => value,
    }
}

impl Lowering<'_> {
    pub(super) fn project(&mut self, step: &proto::Project) -> Result<Query> {
        let from = step
            .input
            .as_deref()
            .map(|input| self.relation(input))
            .transpose()?;
        let mut items = Vec::new();
        for item in &step.expressions {
            match (&item.expr_type, &from) {
                (Some(ExprType::UnresolvedRegex(pattern)), Some(input)) => {
                    items.extend(self.matching(input, &pattern.col_name)?);
                }
                _ => items.push(self.expression(item)?),
            }
        }
        Ok(Arc::new(
            Select {
                items,
                from,
                ..Select::default()
            }
            .into(),
        ))
    }

    /// `colRegex`. A name in backticks is a pattern, and any other a column's name.
    fn matching(&self, input: &Query, name: &str) -> Result<Vec<Expr>> {
        let Some(pattern) = name
            .strip_prefix('`')
            .and_then(|name| name.strip_suffix('`'))
        else {
            return Ok(vec![named(name)?]);
        };
        let whole = Expr::literal(format!("(?i)^(?:{pattern})$").as_str());
        let mut columns = Vec::new();
        for (position, field) in self.fields(input)?.iter().enumerate() {
            let matches = Expr::call(
                "rlike",
                vec![Expr::literal(field.name.as_str()), whole.clone()],
            );
            if self.constant(matches)?.as_bool() == Some(true) {
                columns.push(column_at(position));
            }
        }
        Ok(columns)
    }

    pub(super) fn with_columns(&mut self, step: &proto::WithColumns) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let mut columns: Vec<(&String, Expr)> = Vec::new();
        for alias in &step.aliases {
            let name = alias
                .name
                .first()
                .ok_or_else(|| missing("name for a column"))?;
            if columns.iter().any(|(other, _)| same_name(other, name)) {
                return Err(Error::new(
                    "COLUMN_ALREADY_EXISTS",
                    format!("{} is given twice.", quote_name(name)),
                ));
            }
            columns.push((name, self.aliased(alias)?));
        }
        if let [(name, value)] = columns.as_slice() {
            return Ok(edited(
                input,
                ColumnEdit::Set(name.to_string(), value.unaliased().clone()),
            ));
        }
        // Each value reads the input's columns, and not another new one.
        let fields = self.fields(&input)?;
        for (name, value) in &mut columns {
            let read = value.unaliased().clone();
            if !matches!(read.kind, ExprKind::Call(_) | ExprKind::WithMetadata(..)) {
                *value =
                    Expr::from(ExprKind::WithMetadata(Box::new(read), "{}".into())).alias(name);
            }
        }
        let mut items = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            let new = columns
                .iter()
                .find(|(name, _)| same_name(name, &field.name));
            items.push(new.map_or_else(|| column_at(position), |(_, value)| value.clone()));
        }
        columns.retain(|(name, _)| !fields.iter().any(|field| same_name(name, &field.name)));
        items.extend(columns.into_iter().map(|(_, value)| value));
        Ok(select(items, input))
    }

    #[allow(deprecated, reason = "PySpark 3.5 sends a map")]
    pub(super) fn renamed(&mut self, step: &proto::WithColumnsRenamed) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let listed = step
            .renames
            .iter()
            .map(|rename| (&rename.col_name, &rename.new_col_name));
        let renames: Vec<_> = listed.chain(&step.rename_columns_map).collect();
        let mut items = Vec::new();
        for (position, field) in self.fields(&input)?.iter().enumerate() {
            let mut name = &field.name;
            for &(old, new) in &renames {
                if same_name(name, old) {
                    name = new;
                }
            }
            items.push(renamed(position, &field.name, name));
        }
        Ok(select(items, input))
    }

    pub(super) fn all_renamed(&mut self, step: &proto::ToDf) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let count = self.fields(&input)?.len();
        if count != step.column_names.len() {
            let message = format!(
                "{} names are given for {count} columns.",
                step.column_names.len()
            );
            return Err(Error::new("ASSIGNMENT_ARITY_MISMATCH", message));
        }
        let items = step
            .column_names
            .iter()
            .enumerate()
            .map(|(position, name)| column_at(position).alias(name));
        Ok(select(items.collect(), input))
    }

    /// `DataFrame.to`. Only the changes of type that cannot lose anything are made.
    pub(super) fn conformed(&mut self, step: &proto::ToSchema) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let wanted = types::message_columns(required(step.schema.as_ref(), "schema")?)?;
        let fields = self.fields(&input)?;
        let value = |Field { name, data_type }: &Field| {
            let Some(own) = fields.iter().find(|own| same_name(&own.name, name)) else {
                return Ok(Expr::literal(Scalar::null(data_type.clone())));
            };
            let is_numeric = own.data_type.is_numeric() && data_type.is_numeric();
            let is_spelled = *data_type == SqlType::String && !own.data_type.is_nested();
            if own.data_type != *data_type && !is_numeric && !is_spelled {
                return Err(Error::unsupported(format!(
                    "`to` from {} to {data_type}",
                    own.data_type
                )));
            }
            Ok(Expr::name(name).cast(data_type.clone()))
        };
        let mut items = Vec::new();
        for (field, declared) in &wanted {
            types::check_no_metadata(declared)?;
            items.push(with_metadata(value(field)?, declared).alias(&field.name));
        }
        Ok(select(items, input))
    }

    pub(super) fn without_columns(&mut self, step: &proto::Drop) -> Result<Query> {
        let mut rows = self.input(step.input.as_deref())?;
        for column in self.expressions(&step.columns)? {
            if matches!(column.kind, ExprKind::Name(_) | ExprKind::FrameColumn(..)) {
                rows = edited(rows, ColumnEdit::DropColumn(column));
            }
        }
        // A string is a whole name here, dots and all.
        let names = step
            .column_names
            .iter()
            .map(|name| (name.clone(), vec![name.clone()]));
        Ok(edited(rows, ColumnEdit::Drop(names.collect())))
    }

    pub(super) fn alias(&mut self, step: &proto::SubqueryAlias) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let name = Some(step.alias.clone());
        Ok(Arc::new(Relation::Aliased {
            input,
            name,
            columns: Vec::new(),
            at: At::default(),
        }))
    }

    /// The positions among `fields` of the columns of `input` that `names` mean, or without names,
    /// of all.
    pub(super) fn positions(
        &self,
        input: &Query,
        fields: &[Field],
        names: &[String],
    ) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok((0..fields.len()).collect());
        }
        let mut positions = Vec::new();
        for name in names {
            let parts = name_parts(name)?;
            // Binding gives the errors for a name that is unknown or ambiguous.
            self.fields(&select(
                vec![ExprKind::Name(parts.clone()).into()],
                input.clone(),
            ))?;
            let position = fields
                .iter()
                .position(|field| parts.len() == 1 && same_name(&field.name, &parts[0]));
            positions
                .push(position.ok_or_else(|| {
                    Error::unsupported(format!("the qualified name {name} here"))
                })?);
        }
        Ok(positions)
    }
}
