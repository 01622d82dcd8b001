//! Relations that make their own rows: `VALUES`, `range` and generators.

use std::sync::Arc;

use arrow::array::Array;
use tenon_compute::function::Kind;
use tenon_compute::{BATCH_ROWS, Batch, Error, Field, Result, Scalar, SqlType, quote_name};
use tenon_plan::{Attribute, Expr, Generate, MemoryTable, Node, Nullabilities, Op, Plan};

use super::block::{Block, Clause};
use super::expression::Value;
use super::placement::{not_constant, outer_column_in};
use super::scope::Scope;
use super::user_function::as_table;
use super::{Binder, Bound};
use crate::syntax::{self, At};

impl Binder<'_> {
    pub(super) fn values(&mut self, rows: &[Vec<syntax::Expr>]) -> Result<Bound> {
        let Some(width) = rows.first().map(Vec::len) else {
            return Err(Error::new("PARSE_SYNTAX_ERROR", "VALUES needs a row."));
        };
        if let Some(row) = rows.iter().find(|row| row.len() != width) {
            let message = format!(
                "This row has {} values, and the first has {width}.",
                row.len()
            );
            return Err(
                Error::new("INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH", message)
                    .at(row.first().and_then(|cell| self.place(cell.at))),
            );
        }
        let bind_column = |binder: &mut Self, column: usize| {
            rows.iter()
                .map(|row| binder.cell(&row[column]))
                .collect::<Result<Vec<Value>>>()
        };
        let (columns, _) = self.within(
            Block {
                clause: Clause::Values,
                ..Block::default()
            },
            |binder| {
                (0..width)
                    .map(|column| bind_column(binder, column))
                    .collect::<Result<Vec<_>>>()
            },
        )?;
        let mut fields = Vec::new();
        let mut exprs = Vec::new();
        for (column, values) in columns.into_iter().enumerate() {
            let name = format!("col{}", column + 1);
            let coercion = self.coercion();
            let widen = |common: SqlType, value: &Value| {
                coercion.wider_without_strings(&common, value.data_type())
            };
            let Some(common) = values.iter().try_fold(SqlType::Void, widen) else {
                let message = format!(
                    "The values of {} have types that do not go together.",
                    quote_name(&name)
                );
                return Err(Error::new(
                    "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE",
                    message,
                )
                .at(self.place(rows[0][column].at)));
            };
            exprs.push(
                values
                    .into_iter()
                    .zip(rows)
                    .map(|(value, row)| self.cast(value.expr, &common, row[column].at))
                    .collect::<Vec<Expr>>(),
            );
            fields.push(Field::new(name, common));
        }
        let mut arrays = Vec::new();
        for column in &exprs {
            let values = column
                .iter()
                .map(|expr| {
                    expr.as_literal()
                        .cloned()
                        .map_or_else(|| expr.evaluate(), Ok)
                })
                .collect::<Result<Vec<Scalar>>>()?;
            arrays.push(arrow::compute::concat(
                &values
                    .iter()
                    .map(|value| &**value.array())
                    .collect::<Vec<&dyn Array>>(),
            )?);
        }
        let batches = Batch::from_arrays(arrays, rows.len())
            .into_pieces(BATCH_ROWS)
            .collect();
        let declared = exprs
            .iter()
            .map(|column| Nullabilities::of_constants(column))
            .collect();
        let plan = Plan::scan(
            Arc::new(MemoryTable::new(fields, batches).declaring(declared)),
            "VALUES",
        );
        Ok(Bound {
            scope: Scope::of(plan.output()),
            plan,
        })
    }

    fn cell(&mut self, cell: &syntax::Expr) -> Result<Value> {
        let value = self.expression(cell)?;
        if value
            .expr
            .any(&mut |part| matches!(part.op, Op::Lambda(_)) || part.as_column().is_some())
            || value.expr.is_volatile()
        {
            return Err(not_constant(&value.text).at(self.place(cell.at)));
        }
        Ok(value)
    }

    pub(super) fn table_function(
        &mut self,
        name: &str,
        args: &[syntax::Expr],
        is_outer: bool,
        at: At,
    ) -> Result<Bound> {
        if name == "range" {
            return self.range(args);
        }
        if let Some(table) = args.iter().find_map(as_table)
            && let Some(function) = self.resolver.table_function(name)
        {
            return self.user_transform(&*function, name, args, table);
        }
        if let Some(routine) = self.routine(name)? {
            return self.routine_rows(&routine, args, at);
        }
        let input = Bound {
            plan: Plan::one_row(),
            scope: Scope::default(),
        };
        let (plan, scope) = self.generated(input, name, args, is_outer, at)?;
        Ok(Bound { plan, scope })
    }

    /// The rows of `input`, each joined to those that a generator makes of it, and the generator's
    /// columns.
    pub(super) fn generated(
        &mut self,
        input: Bound,
        name: &str,
        args: &[syntax::Expr],
        is_outer: bool,
        at: At,
    ) -> Result<(Plan, Scope)> {
        let (generator, block) = self.within(Block::over(input.scope), |binder| {
            binder.generator(name, args, is_outer, at)
        })?;
        let scope = Scope::of(generator.columns.clone());
        Ok((
            block
                .attach(input.plan, Expr::columns_of(&generator.args), None)?
                .under(Node::Generate(generator)),
            scope,
        ))
    }

    pub(super) fn generator(
        &mut self,
        name: &str,
        args: &[syntax::Expr],
        is_outer: bool,
        at: At,
    ) -> Result<Generate> {
        if let Some(function) = self.resolver.table_function(name) {
            return self.user_generator(&*function, name, args);
        }
        let Some(Kind::Generator(bind)) =
            tenon_compute::function::lookup(name).map(|entry| entry.kind)
        else {
            let message = format!(
                "Tenon has no function {} that gives rows.",
                quote_name(name)
            );
            return Err(
                Error::new("UNRESOLVABLE_TABLE_VALUED_FUNCTION", message).at(self.place(at))
            );
        };
        let by_position = super::named::by_position(name, args)?;
        let args = by_position.as_deref().unwrap_or(args);
        let args = self.inside(
            |block| &mut block.in_generator,
            |binder| binder.arguments(args),
        )?;
        if !self.block().scope.columns.is_empty()
            && args.iter().any(|arg| self.reads_outer(&arg.expr))
        {
            return Err(outer_column_in("a generator over a table's rows").at(self.place(at)));
        }
        self.with_call(name, &args, tenon_compute::function::check_collations)?;
        let mut generator = self
            .with_call(name, &args, bind)
            .map_err(|error| error.at(self.place(at)))?;
        generator.is_outer |= is_outer;
        let columns = generator
            .fields
            .iter()
            .map(|field| Attribute::new(&*field.name, field.data_type.clone()))
            .collect();
        Ok(Generate {
            name: name.to_string(),
            args: self.cast_arguments(args, &generator.argument_types, at),
            generator,
            columns,
        })
    }

    fn range(&mut self, args: &[syntax::Expr]) -> Result<Bound> {
        let mut numbers = Vec::new();
        for arg in args {
            let value = self.constant(arg, "An argument of range")?;
            let is_number = value.data_type().is_numeric() || *value.data_type() == SqlType::String;
            let number = if is_number {
                self.cast(Expr::literal(value), &SqlType::BigInt, arg.at)
                    .evaluate()?
                    .as_i64()
            } else {
                None
            };
            numbers.push(number.ok_or_else(|| {
                Error::new("UNEXPECTED_INPUT_TYPE", "range takes integers.").at(self.place(arg.at))
            })?);
        }
        let (start, end, step) = match numbers[..] {
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [_, _, 0, ..] => {
                return Err(Error::new(
                    "FAILED_FUNCTION_CALL",
                    "The step of range cannot be 0.",
                ));
            }
            [start, end, step] | [start, end, step, _] => (start, end, step),
            _ => {
                return Err(Error::new(
                    "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                    "range takes ([start,] end[, step[, partitions]]).",
                ));
            }
        };
        let count = if (end > start) == (step > 0) {
            end.abs_diff(start).div_ceil(step.unsigned_abs())
        } else {
            0
        };
        let column = Attribute::new("id", SqlType::BigInt);
        Ok(Bound {
            scope: Scope::of([column.clone()]),
            plan: Plan::leaf(Node::Range {
                column,
                start,
                step,
                count,
            }),
        })
    }
}
