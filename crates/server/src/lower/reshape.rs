//! `transpose` and `freqItems`. Both read their input here, and give constants.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use tenon_compute::{Error, Field, Result, Scalar, SqlType};
use tenon_frontend::bind::same_name;
use tenon_frontend::syntax::{At, Expr, ExprKind, Ordering, Query, Relation, Select};
use tenon_plan::Nullability;
use tenon_protocol as proto;

use super::expression::named;
use super::rows::filtered;
use super::{Lowering, column_at, select};
use crate::types;

/// The most rows that become columns. This is Spark's default too.
const MAX_TRANSPOSED_ROWS: usize = 500;
/// The share of the rows from which a value is frequent, unless the program names one.
const DEFAULT_SUPPORT: f64 = 0.01;
const MIN_SUPPORT: f64 = 1e-4;

fn invalid_index() -> Error {
    Error::new(
        "TRANSPOSE_INVALID_INDEX_COLUMN",
        "The index of transpose must be one column, of a type that is not nested.",
    )
}

impl Lowering<'_> {
    pub(super) fn transpose(&mut self, step: &proto::Transpose) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let fields = self.fields(&input)?;
        let index = self.index_position(&input, &fields, &step.index_columns)?;
        let others: Vec<usize> = (0..fields.len())
            .filter(|&position| position != index)
            .collect();
        let common = self.common_type(others.iter().map(|&position| &fields[position]))?;

        let sorted = Relation::Arranged {
            input: filtered(input, Expr::call("isnotnull", vec![column_at(index)])),
            order: vec![Ordering::ascending(column_at(index))],
            distribution: Vec::new(),
        };
        let mut items = vec![column_at(index).cast(SqlType::String)];
        items.extend(
            others
                .iter()
                .map(|&position| column_at(position).cast(common.clone())),
        );
        let rows = self.values(Arc::new(Relation::Limit {
            input: select(items, Arc::new(sorted)),
            count: Some(Expr::literal(MAX_TRANSPOSED_ROWS as i32 + 1)),
            offset: None,
        }))?;
        if rows.len() > MAX_TRANSPOSED_ROWS {
            let message = format!("transpose takes at most {MAX_TRANSPOSED_ROWS} rows.");
            return Err(Error::new("TRANSPOSE_EXCEED_ROW_LIMIT", message));
        }

        let mut names = vec!["key".to_string()];
        names.extend(
            rows.iter()
                .map(|row| row[0].as_str().unwrap_or_default().to_string()),
        );
        if others.is_empty() {
            let column =
                |name: &String| (Field::new(name, SqlType::String), Nullability::default());
            let empty = types::table(names.iter().map(column).collect(), Vec::new());
            return Ok(Arc::new(Relation::provided(empty)));
        }
        let transposed = |(number, &position): (usize, &usize)| {
            let key = Scalar::from(fields[position].name.as_str());
            let cells = rows
                .iter()
                .map(|row| row[number + 1].clone().declaring(Nullability::default()));
            [key].into_iter().chain(cells).map(Expr::literal).collect()
        };
        Ok(Arc::new(Relation::Aliased {
            input: Arc::new(Relation::Values(
                others.iter().enumerate().map(transposed).collect(),
            )),
            name: None,
            columns: names,
            at: At::default(),
        }))
    }

    /// The position of the column whose values become names. Without a `given` one, it is the first.
    fn index_position(
        &mut self,
        input: &Query,
        fields: &[Field],
        given: &[proto::Expression],
    ) -> Result<usize> {
        let position = match self.expressions(given)?.as_slice() {
            [] => Some(0),
            [column] if matches!(column.kind, ExprKind::Name(_) | ExprKind::FrameColumn(..)) => {
                let found = self.fields(&select(vec![column.clone()], input.clone()))?;
                fields
                    .iter()
                    .position(|field| same_name(&field.name, &found[0].name))
            }
            _ => None,
        };
        let is_atomic = |&position: &usize| {
            fields
                .get(position)
                .is_some_and(|field| !field.data_type.is_nested())
        };
        position.filter(is_atomic).ok_or_else(invalid_index)
    }

    fn common_type<'f>(&self, mut fields: impl Iterator<Item = &'f Field>) -> Result<SqlType> {
        let coercion = self.query.context().semantics.coercion();
        fields.try_fold(SqlType::Void, |common, field| {
            coercion
                .wider_without_strings(&common, &field.data_type)
                .ok_or_else(|| {
                    let message = format!(
                        "transpose would put {common} and {} in one column.",
                        field.data_type
                    );
                    Error::new("TRANSPOSE_NO_LEAST_COMMON_TYPE", message)
                })
        })
    }

    pub(super) fn frequent_items(&mut self, step: &proto::StatFreqItems) -> Result<Query> {
        let support = step.support.unwrap_or(DEFAULT_SUPPORT);
        if !(MIN_SUPPORT..=1.0).contains(&support) {
            let message = format!("The support must be from {MIN_SUPPORT} to 1, and is {support}.");
            return Err(Error::new("INVALID_FRACTION", message));
        }
        let input = self.input(step.input.as_deref())?;
        let columns = step
            .cols
            .iter()
            .map(|name| named(name))
            .collect::<Result<_>>()?;
        let chosen = select(columns, input);
        let fields = self.fields(&chosen)?;
        let mut counters = vec![FrequentItems::new(support); fields.len()];
        if self.wants_rows {
            self.rows(chosen)?.for_each(|batch| {
                for ((counter, array), field) in
                    counters.iter_mut().zip(batch.to_arrays()).zip(&fields)
                {
                    for row in 0..batch.rows {
                        counter.add(Scalar::new(field.data_type.clone(), &array, row));
                    }
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        let mut items = Vec::new();
        for ((counter, field), name) in counters.into_iter().zip(fields).zip(&step.cols) {
            // The NULL gives the array its type, even if there is no item.
            let mut elements = vec![Expr::literal(Scalar::null(field.data_type))];
            elements.extend(counter.counts.into_keys().map(Expr::literal));
            let bounds = [2, elements.len() as i32 - 1].map(Expr::literal);
            let slice = [vec![Expr::call("array", elements)], bounds.into()].concat();
            items.push(Expr::call("slice", slice).alias(&format!("{name}_freqItems")));
        }
        Ok(Arc::new(
            Select {
                items,
                ..Select::default()
            }
            .into(),
        ))
    }
}

/// Misra and Gries' summary. It holds each value that has more than a share of the rows, and
/// perhaps others.
#[derive(Clone)]
struct FrequentItems {
    capacity: usize,
    counts: HashMap<Scalar, u64>,
}

impl FrequentItems {
    fn new(share: f64) -> Self {
        Self {
            capacity: (1.0 / share) as usize,
            counts: HashMap::new(),
        }
    }

    fn add(&mut self, value: Scalar) {
        if self.counts.len() < self.capacity || self.counts.contains_key(&value) {
            *self.counts.entry(value).or_default() += 1;
            return;
        }
        self.counts.retain(|_, count| {
            *count -= 1;
            *count > 0
        });
    }
}
