//! `union`, `intersect` and `except`, and matching columns by name.

use std::sync::Arc;

use tenon_compute::{Error, Field, Result, Scalar, SqlType, quote_name};
use tenon_frontend::bind::same_name;
use tenon_frontend::syntax::{At, Expr, ExprKind, Query, Relation, SetOperator};
use tenon_protocol::{self as proto, set_operation::SetOpType};

use super::{Lowering, column_at, select};
use crate::errors::missing;

impl Lowering<'_> {
    pub(super) fn set_operation(&mut self, step: &proto::SetOperation) -> Result<Query> {
        let operator = match step.set_op_type() {
            SetOpType::Union => SetOperator::Union,
            SetOpType::Intersect => SetOperator::Intersect,
            SetOpType::Except => SetOperator::Except,
            SetOpType::Unspecified => return Err(missing("set operation")),
        };
        let mut inputs = [
            self.input(step.left_input.as_deref())?,
            self.input(step.right_input.as_deref())?,
        ];
        if step.by_name() {
            inputs = self.aligned_by_name(inputs, step.allow_missing_columns())?;
        }
        let keeps_repeats = step.is_all();
        Ok(Arc::new(Relation::SetOperation {
            operator,
            keeps_repeats,
            inputs: inputs.into(),
            at: At::default(),
        }))
    }

    /// Both inputs with the left one's columns in its order, and then those that only the right one
    /// has.
    pub fn aligned_by_name(
        &self,
        [left, right]: [Query; 2],
        allows_missing: bool,
    ) -> Result<[Query; 2]> {
        let left_fields = self.fields(&left)?;
        let right_fields = self.fields(&right)?;
        check_distinct(&left_fields)?;
        check_distinct(&right_fields)?;
        let null =
            |field: &Field| Expr::literal(Scalar::null(field.data_type.clone())).alias(&field.name);

        let mut left_items = Vec::new();
        let mut right_items = Vec::new();
        for (position, field) in left_fields.iter().enumerate() {
            match position_of(&right_fields, &field.name) {
                Some(right_position) => {
                    let other = &right_fields[right_position];
                    left_items.push(aligned(position, field, other, true, allows_missing)?);
                    right_items.push(aligned(
                        right_position,
                        other,
                        field,
                        false,
                        allows_missing,
                    )?);
                }
                None if allows_missing => {
                    left_items.push(column_at(position));
                    right_items.push(null(field));
                }
                None => {
                    let message = format!(
                        "The other DataFrame has no column {}.",
                        quote_name(&field.name)
                    );
                    return Err(Error::new("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", message));
                }
            }
        }
        for (position, field) in right_fields.iter().enumerate() {
            if position_of(&left_fields, &field.name).is_none() {
                right_items.push(column_at(position));
                left_items.extend(allows_missing.then(|| null(field)));
            }
        }
        Ok([select(left_items, left), select(right_items, right)])
    }
}

fn position_of(fields: &[Field], name: &str) -> Option<usize> {
    fields.iter().position(|field| same_name(&field.name, name))
}

fn check_distinct(fields: &[Field]) -> Result<()> {
    for (position, field) in fields.iter().enumerate() {
        if position_of(fields, &field.name) != Some(position) {
            let message = format!("Two columns are named {}.", quote_name(&field.name));
            return Err(Error::new("COLUMN_ALREADY_EXISTS", message));
        }
    }
    Ok(())
}

/// The type `own`, with the members that its structs need to meet `other` by position: those of the
/// left side in their order, and then those that only the right has.
fn aligned_type(
    own: &SqlType,
    other: &SqlType,
    is_left: bool,
    allows_missing: bool,
) -> Result<SqlType> {
    let (own, other) = match (own, other) {
        (SqlType::Array(own), SqlType::Array(other)) => {
            return aligned_type(own, other, is_left, allows_missing).map(SqlType::array);
        }
        (SqlType::Struct(own), SqlType::Struct(other)) => (own, other),
        _ => return Ok(own.clone()),
    };
    let (left, right) = if is_left { (own, other) } else { (other, own) };
    let only_right = right
        .iter()
        .filter(|member| position_of(left, &member.name).is_none());
    let mut members = Vec::new();
    for member in left.iter().chain(only_right) {
        let type_in =
            |fields: &[Field]| Some(fields[position_of(fields, &member.name)?].data_type.clone());
        let data_type = match (type_in(own), type_in(other)) {
            (Some(own), Some(other)) => aligned_type(&own, &other, is_left, allows_missing)?,
            _ if allows_missing => member.data_type.clone(),
            _ => {
                let message = format!(
                    "Only one of the structs has a member {}.",
                    quote_name(&member.name)
                );
                return Err(Error::new("FIELD_NOT_FOUND", message));
            }
        };
        members.push(Field::new(&member.name, data_type));
    }
    Ok(SqlType::Struct(members.into()))
}

/// `value`, which is of the type `from`, with its structs rearranged as in `to`. Members that it
/// lacks are NULL.
fn rearranged(value: Expr, from: &SqlType, to: &SqlType) -> Expr {
    let null = |data_type: &SqlType| Expr::literal(Scalar::null(data_type.clone()));
    match (from, to) {
        _ if from == to => value,
        (SqlType::Array(from), SqlType::Array(to)) => {
            let element = rearranged(Expr::name("element"), from, to);
            let lambda = ExprKind::Lambda(vec!["element".to_string()], Box::new(element));
            Expr::call("transform", vec![value, lambda.into()])
        }
        (SqlType::Struct(own), SqlType::Struct(wanted)) => {
            let member = |wanted: &Field| {
                let Some(position) = position_of(own, &wanted.name) else {
                    return null(&wanted.data_type).alias(&wanted.name);
                };
                let read = ExprKind::Member(Box::new(value.clone()), wanted.name.clone());
                rearranged(read.into(), &own[position].data_type, &wanted.data_type)
                    .alias(&wanted.name)
            };
            let members = Expr::call("struct", wanted.iter().map(member).collect());
            Expr::call(
                "if",
                vec![Expr::call("isnull", vec![value]), null(to), members],
            )
        }
        _ => value,
    }
}

/// The column at `position`, which is `own`, made to meet `other`.
fn aligned(
    position: usize,
    own: &Field,
    other: &Field,
    is_left: bool,
    allows_missing: bool,
) -> Result<Expr> {
    let to = aligned_type(&own.data_type, &other.data_type, is_left, allows_missing)?;
    if to == own.data_type {
        return Ok(column_at(position));
    }
    Ok(rearranged(column_at(position), &own.data_type, &to).alias(&own.name))
}
