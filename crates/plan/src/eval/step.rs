//! An expression with its columns turned into positions, and how each operation runs.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::UInt32Type;
use hashbrown::HashMap;
use tenon_compute::function::{Input, Lambda};
use tenon_compute::gather::{gather, set_indexes};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Batch, Column, Error, Result, SqlType, cast, compare};

use super::dictionaries::Dictionaries;
use super::guarded;
use crate::{Attribute, Expr, Op};

pub struct Step {
    action: Action,
    args: Vec<Step>,
    pub data_type: SqlType,
    pub can_fail: bool,
}

enum Action {
    Read(usize),
    /// An operation, and whether it may run on the values of a dictionary in the place of its rows.
    Compute {
        op: Op,
        runs_on_dictionary: bool,
        /// Present if all its arguments but one are literals, so that results can be kept.
        dictionaries: Option<Dictionaries>,
    },
}

pub struct Compiler<'a> {
    positions: HashMap<&'a Attribute, usize>,
    appended: HashMap<&'a Expr, usize>,
    width: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(layout: &'a [Attribute]) -> Self {
        Self {
            positions: layout.iter().zip(0..).collect(),
            appended: HashMap::new(),
            width: layout.len(),
        }
    }

    /// Compiles `expr`, and lets later expressions read its value from the end of the batch.
    pub fn compile_and_append(&mut self, expr: &'a Expr) -> Result<Step> {
        let step = self.compile(expr)?;
        self.appended.insert(expr, self.width);
        self.width += 1;
        Ok(step)
    }

    pub fn compile(&mut self, expr: &'a Expr) -> Result<Step> {
        let data_type = expr.data_type.clone();
        let position = match (self.appended.get(expr), &expr.op) {
            (Some(position), _) => Some(position),
            (None, Op::Column(attribute)) => {
                Some(self.positions.get(attribute).ok_or_else(|| {
                    Error::internal(format!("Column {attribute} is not in the input."))
                })?)
            }
            _ => None,
        };
        if let Some(&position) = position {
            return Ok(Step {
                action: Action::Read(position),
                args: Vec::new(),
                data_type,
                can_fail: false,
            });
        }
        let parameters = if let Op::Lambda(parameters) = &expr.op {
            parameters.as_slice()
        } else {
            &[]
        };
        self.positions.extend(parameters.iter().zip(self.width..));
        self.width += parameters.len();
        let args = expr
            .args
            .iter()
            .map(|arg| self.compile(arg))
            .collect::<Result<Vec<_>>>()?;
        self.width -= parameters.len();
        let can_fail = expr.op_can_fail() || args.iter().any(|arg| arg.can_fail);
        // A dictionary says nothing of rows whose index is NULL.
        let runs_on_dictionary =
            expr.propagates_null() && !expr.is_volatile() && !args.iter().any(Step::is_lambda);
        let varying = expr.args.iter().filter(|arg| arg.as_literal().is_none());
        let dictionaries = (varying.count() == 1).then(Dictionaries::default);
        Ok(Step {
            action: Action::Compute {
                op: expr.op.clone(),
                runs_on_dictionary,
                dictionaries,
            },
            args,
            data_type,
            can_fail,
        })
    }
}

impl Step {
    /// Whether it is a column or a constant that is not nested, and so costs nothing to evaluate.
    pub fn is_at_hand(&self) -> bool {
        self.data_type != SqlType::Void
            && !self.data_type.to_arrow().is_nested()
            && matches!(
                self.action,
                Action::Read(_)
                    | Action::Compute {
                        op: Op::Literal(_),
                        ..
                    }
            )
    }

    /// Whether it is the constant NULL.
    pub fn is_null(&self) -> bool {
        matches!(&self.action, Action::Compute { op: Op::Literal(value), .. } if value.is_null())
    }
}

/// The rows of a batch that reach a step.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    batch: &'a Batch,
    selection: Option<&'a UInt32Array>,
}

impl<'a> Rows<'a> {
    pub fn all(batch: &'a Batch) -> Self {
        Self {
            batch,
            selection: None,
        }
    }

    pub fn count(self) -> usize {
        self.selection.map_or(self.batch.rows, UInt32Array::len)
    }

    fn in_batch(self, indexes: UInt32Array) -> UInt32Array {
        self.selection.map_or(indexes.clone(), |selection| {
            gather(selection, &indexes)
                .as_primitive::<UInt32Type>()
                .clone()
        })
    }

    /// Evaluates `step` for those of these rows whose bit is set.
    pub fn evaluate_where(self, step: &Step, wanted: &BooleanBuffer) -> Result<Column> {
        if wanted.count_set_bits() == wanted.len() {
            return step.evaluate(self);
        }
        step.evaluate(Rows {
            batch: self.batch,
            selection: Some(&self.in_batch(set_indexes(wanted).into())),
        })
    }
}

/// Whether computing on the column's values is less work than computing on its rows.
pub fn is_dictionary(column: &Column) -> bool {
    matches!(column, Column::Indexed(values, indexes) if (1..=indexes.len() / 2).contains(&values.len()))
}

impl Step {
    pub fn evaluate(&self, rows: Rows) -> Result<Column> {
        let count = rows.count();
        let op = match &self.action {
            Action::Read(position) => {
                let column = &rows.batch.columns[*position];
                return Ok(rows
                    .selection
                    .map_or_else(|| column.clone(), |selection| column.select(selection)));
            }
            _ if count == 0 => {
                return Ok(arrow::array::new_empty_array(&self.data_type.to_arrow()).into());
            }
            Action::Compute { op, .. } => op,
        };
        match op {
            Op::Literal(value) => return Ok(value.to_column(count)),
            Op::And | Op::Or => return guarded::connective(&self.args, *op == Op::Or, rows),
            Op::Case => return guarded::case(&self.args, rows),
            Op::Coalesce => return guarded::coalesce(&self.args, rows),
            Op::Let => {
                let value = self.args[0].evaluate(rows)?;
                let mut batch = rows
                    .selection
                    .map_or_else(|| rows.batch.clone(), |rows_in| rows.batch.select(rows_in));
                batch.columns.push(value);
                return self.args[1].args[0].evaluate(Rows::all(&batch));
            }
            Op::IsNull => {
                let validity = self.args[0].evaluate(rows)?.validity();
                let is_null = validity
                    .map_or_else(|| BooleanBuffer::new_unset(count), |valid| !valid.inner());
                return Ok(Column::Flat(Arc::new(BooleanArray::from(is_null))));
            }
            _ => {}
        }
        let values = self.args.iter().filter(|arg| !arg.is_lambda());
        let columns = values
            .map(|arg| arg.evaluate(rows))
            .collect::<Result<Vec<_>>>()?;
        if let Some(results) = self.on_dictionary(&columns, rows) {
            return Ok(results);
        }
        let columns: Vec<Column> = columns.into_iter().map(Column::gathered).collect();
        self.compute(op, &columns, count, rows).map(Column::Flat)
    }

    /// The results, if the only one of `columns` that varies is a dictionary that is worth computing on.
    fn on_dictionary(&self, columns: &[Column], rows: Rows) -> Option<Column> {
        let Action::Compute {
            op,
            runs_on_dictionary: true,
            dictionaries,
        } = &self.action
        else {
            return None;
        };
        let mut varying = columns
            .iter()
            .filter(|column| !matches!(column, Column::Constant(..)));
        let (Some(only @ Column::Indexed(values, indexes)), None) =
            (varying.next(), varying.next())
        else {
            return None;
        };
        // A dictionary may hold values that no row has. If one fails, the rows decide.
        let compute = || {
            let of_values = |column: &Column| match column {
                Column::Constant(value, _) => Column::Constant(value.clone(), values.len()),
                _ => Column::Flat(values.clone()),
            };
            let columns: Vec<Column> = columns.iter().map(of_values).collect();
            self.compute(op, &columns, values.len(), rows).ok()
        };
        let results = match dictionaries {
            Some(dictionaries) => dictionaries.results(values, indexes.len(), compute),
            None => is_dictionary(only).then(compute).flatten(),
        };
        Some(Column::Indexed(results?, indexes.clone()))
    }

    fn is_lambda(&self) -> bool {
        matches!(
            self.action,
            Action::Compute {
                op: Op::Lambda(_),
                ..
            }
        )
    }

    fn compute(&self, op: &Op, columns: &[Column], count: usize, rows: Rows) -> Result<ArrayRef> {
        Ok(match op {
            Op::Cast(mode, zone, site) => cast::cast(
                &columns[0].to_array(),
                &self.args[0].data_type,
                &self.data_type,
                *mode,
                zone,
            )
            .map_err(|error| error.at(site.position))?,
            Op::Compare(comparison) => {
                Arc::new(compare::compare(*comparison, &columns[0], &columns[1])?)
            }
            Op::Not => Arc::new(arrow::compute::not(columns[0].to_array().as_boolean())?),
            Op::InSet(_, set) => Arc::new(set.contains(&columns[0].to_array())?),
            Op::Call(callee) => {
                let bodies = self
                    .args
                    .iter()
                    .filter(|arg| arg.is_lambda())
                    .map(|lambda| {
                        move |owners: &UInt32Array, parameters: &[ArrayRef]| {
                            checkpoint();
                            let mut batch = rows.batch.select(&rows.in_batch(owners.clone()));
                            batch
                                .columns
                                .extend(parameters.iter().cloned().map(Column::Flat));
                            Ok(lambda.args[0].evaluate(Rows::all(&batch))?.to_array())
                        }
                    });
                let bodies: Vec<_> = bodies.collect();
                let lambdas: Vec<Lambda> = bodies.iter().map(|body| body as Lambda).collect();
                (callee.bound.kernel)(&Input {
                    columns,
                    rows: count,
                    lambdas: &lambdas,
                })
                .map_err(|error| error.at(callee.position))?
            }
            _ => {
                return Err(Error::internal(
                    "A lambda stands outside a function's arguments.",
                ));
            }
        })
    }
}
