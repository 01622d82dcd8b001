//! `groupBy`, `rollup`, `cube`, `pivot` and `unpivot`.

use std::sync::Arc;

use tenon_compute::{Error, Result, Scalar};
use tenon_frontend::bind::same_name;
use tenon_frontend::syntax::{Call, Expr, ExprKind, Ordering, Query, Relation};
use tenon_protocol::{self as proto, aggregate::GroupType};

use super::literal::literal;
use super::{Lowering, column_at, select};
use crate::errors::required;

/// The most values that a pivot finds for itself. This is Spark's default too.
const MAX_PIVOT_VALUES: usize = 10_000;
/// The most keys of a cube, which has a grouping set for each choice of them.
const MAX_CUBE_KEYS: usize = 12;

/// `keys` and `aggregates` for each group of `input`. Without `sets`, there is one set of all keys.
pub fn grouped(
    input: Query,
    keys: Vec<Expr>,
    aggregates: Vec<Expr>,
    sets: Option<Vec<Vec<usize>>>,
) -> Query {
    Arc::new(Relation::grouped(input, keys, aggregates, sets))
}

impl Lowering<'_> {
    pub(super) fn aggregate(&mut self, step: &proto::Aggregate) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let keys = self.expressions(&step.grouping_expressions)?;
        let aggregates = self.expressions(&step.aggregate_expressions)?;
        let count = keys.len();
        let sets = match step.group_type() {
            GroupType::Groupby | GroupType::Unspecified => None,
            GroupType::Rollup => Some(
                (0..=count)
                    .rev()
                    .map(|length| (0..length).collect())
                    .collect(),
            ),
            GroupType::Cube if count > MAX_CUBE_KEYS => {
                return Err(Error::unsupported(format!(
                    "a cube of more than {MAX_CUBE_KEYS} columns"
                )));
            }
            GroupType::Cube => {
                let chosen = |bits: usize| (0..count).filter(|key| bits >> key & 1 == 1).collect();
                Some((0..1 << count).rev().map(chosen).collect())
            }
            GroupType::GroupingSets => Some(self.grouping_sets(step, &keys)?),
            GroupType::Pivot => {
                return self.pivot(
                    input,
                    keys,
                    aggregates,
                    required(step.pivot.as_ref(), "pivot")?,
                );
            }
        };
        Ok(grouped(input, keys, aggregates, sets))
    }

    fn grouping_sets(&mut self, step: &proto::Aggregate, keys: &[Expr]) -> Result<Vec<Vec<usize>>> {
        let position = |member: &Expr| {
            let position = keys
                .iter()
                .position(|key| key.to_string() == member.to_string());
            position.ok_or_else(|| {
                Error::unsupported(format!("a grouping set with {member}, which is no key"))
            })
        };
        let mut sets = Vec::new();
        for set in &step.grouping_sets {
            let members = self.expressions(&set.grouping_set)?;
            sets.push(members.iter().map(position).collect::<Result<_>>()?);
        }
        Ok(sets)
    }

    /// The distinct values of `column`, in order.
    pub(super) fn distinct_values(&self, input: &Query, column: &Expr) -> Result<Vec<Scalar>> {
        let distinct = grouped(input.clone(), vec![column.clone()], Vec::new(), None);
        let order = vec![Ordering::ascending(column_at(0))];
        let sorted = Relation::Arranged {
            input: select(vec![Expr::star()], distinct),
            order,
            distribution: Vec::new(),
        };
        let count = Some(Expr::literal(MAX_PIVOT_VALUES as i32 + 1));
        let values = self.values(Arc::new(Relation::Limit {
            input: Arc::new(sorted),
            count,
            offset: None,
        }))?;
        if values.len() > MAX_PIVOT_VALUES {
            return Err(Error::unsupported(format!(
                "a pivot over more than {MAX_PIVOT_VALUES} values"
            )));
        }
        Ok(values.into_iter().flatten().collect())
    }

    /// SQL's `PIVOT` groups by all columns that it does not read. So its input has the keys, the
    /// pivot's column and the aggregates' arguments, and no other.
    fn pivot(
        &mut self,
        input: Query,
        keys: Vec<Expr>,
        mut aggregates: Vec<Expr>,
        pivot: &proto::aggregate::Pivot,
    ) -> Result<Query> {
        let column = self.operand(pivot.col.as_ref())?;
        let values = if pivot.values.is_empty() {
            self.distinct_values(&input, &column)?
                .into_iter()
                .map(Expr::literal)
                .collect()
        } else {
            pivot.values.iter().map(literal).collect::<Result<_>>()?
        };
        let headers = self.fields(&grouped(
            input.clone(),
            Vec::new(),
            aggregates.clone(),
            None,
        ))?;
        let mut items = keys;
        let pivoted = hoisted(column, &mut items);
        for (aggregate, header) in aggregates.iter_mut().zip(headers) {
            let mut value = aggregate.unaliased().clone();
            hoist_columns(&mut value, &mut items);
            *aggregate = value.alias(&header.name);
        }
        Ok(Arc::new(Relation::Pivot {
            input: select(items, input),
            aggregates,
            columns: vec![pivoted],
            values,
        }))
    }

    pub(super) fn unpivot(&mut self, step: &proto::Unpivot) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let ids = self.expressions(&step.ids)?;
        let values = match &step.values {
            Some(listed) => self.expressions(&listed.values)?,
            None => {
                let id_fields = self.fields(&select(ids.clone(), input.clone()))?;
                let mut others = self.fields(&input)?;
                others.retain(|field| !id_fields.iter().any(|id| same_name(&id.name, &field.name)));
                others.iter().map(|field| Expr::name(&field.name)).collect()
            }
        };
        if values.is_empty() {
            return Err(Error::new(
                "UNPIVOT_REQUIRES_VALUE_COLUMNS",
                "unpivot needs a column of values.",
            ));
        }
        let headers = self.fields(&select(values.clone(), input.clone()))?;
        let mut items = ids;
        let mut columns = Vec::new();
        for (value, header) in values.into_iter().zip(headers) {
            columns.push(hoisted(value, &mut items).alias(&header.name));
        }
        Ok(Arc::new(Relation::Unpivot {
            input: select(items, input),
            values: vec![step.value_column_name.clone()],
            name: step.variable_column_name.clone(),
            columns,
            include_nulls: true,
        }))
    }
}

/// Adds `value` to the select list `items` under a name of its own, and gives that name.
fn hoisted(value: Expr, items: &mut Vec<Expr>) -> Expr {
    let name = format!("tenon_operand_{}", items.len());
    items.push(value.unaliased().clone().alias(&name));
    Expr::name(&name)
}

/// Makes `expr` read each of its columns from an item of its own among `items`.
fn hoist_columns(expr: &mut Expr, items: &mut Vec<Expr>) {
    match &mut expr.kind {
        ExprKind::Literal(_) | ExprKind::Star { .. } => {}
        ExprKind::Call(call) => {
            let Call { args, filter, .. } = &mut **call;
            args.iter_mut()
                .chain(filter)
                .for_each(|arg| hoist_columns(arg, items));
        }
        ExprKind::Cast { value, .. } => hoist_columns(value, items),
        _ => *expr = hoisted(expr.clone(), items),
    }
}
