//! Evaluating expressions over batches. The optimiser uses this to fold constants, and operators
//! for all else.

mod dictionaries;
mod guarded;
mod step;

use arrow::buffer::BooleanBuffer;
use hashbrown::HashMap;
use tenon_compute::{Batch, Result, Scalar};

use crate::{Attribute, Expr, Op};
pub use dictionaries::Dictionaries;
use step::{Rows, Step};

/// Expressions ready to run on batches of a given layout.
pub struct Projection {
    /// What several expressions need, computed once and appended to the batch.
    common: Vec<Step>,
    outputs: Vec<Step>,
}

impl Projection {
    /// Prepares `exprs` for batches that hold the columns of `layout`.
    pub fn new<'a>(
        exprs: impl IntoIterator<Item = &'a Expr>,
        layout: &[Attribute],
    ) -> Result<Self> {
        let exprs: Vec<&Expr> = exprs.into_iter().collect();
        let mut uses = HashMap::new();
        for expr in exprs.iter().filter(|expr| expr.as_column().is_none()) {
            count_uses(expr, &mut uses);
        }
        let mut repeated: Vec<&Expr> = uses
            .into_iter()
            .filter(|(_, count)| *count > 1)
            .map(|(expr, _)| expr)
            .collect();
        // Smaller ones first, so that each finds its own parts computed already.
        repeated.sort_by_cached_key(|expr| expr.size());
        let mut compiler = step::Compiler::new(layout);
        let common = repeated
            .into_iter()
            .map(|expr| compiler.compile_and_append(expr))
            .collect::<Result<_>>()?;
        Ok(Self {
            common,
            outputs: exprs
                .into_iter()
                .map(|expr| compiler.compile(expr))
                .collect::<Result<_>>()?,
        })
    }

    /// The expressions' values for each row of `batch`.
    pub fn evaluate(&self, batch: &Batch) -> Result<Batch> {
        let mut batch = std::borrow::Cow::Borrowed(batch);
        for step in &self.common {
            let column = step.evaluate(Rows::all(&batch))?;
            let column = if step::is_dictionary(&column) {
                column
            } else {
                column.gathered()
            };
            batch.to_mut().columns.push(column);
        }
        let columns = self
            .outputs
            .iter()
            .map(|step| step.evaluate(Rows::all(&batch)))
            .collect::<Result<_>>()?;
        Ok(Batch {
            columns,
            rows: batch.rows,
        })
    }
}

/// Counts the parts of `expr` that every row reaches.
fn count_uses<'a>(expr: &'a Expr, uses: &mut HashMap<&'a Expr, usize>) {
    if matches!(expr.op, Op::Literal(_) | Op::Lambda(_)) {
        return;
    }
    if !expr.is_volatile() {
        let count = uses.entry(expr).or_default();
        *count += 1;
        if *count > 1 {
            return;
        }
    }
    let guards = matches!(expr.op, Op::And | Op::Or | Op::Case | Op::Coalesce);
    expr.args
        .iter()
        .take(if guards { 1 } else { usize::MAX })
        .for_each(|arg| count_uses(arg, uses));
}

/// Conditions that must all be true, ready to run on batches of a given layout.
pub struct Predicate(Vec<Step>);

impl Predicate {
    /// Prepares `conjuncts` for batches that hold the columns of `layout`.
    pub fn new(conjuncts: &[Expr], layout: &[Attribute]) -> Result<Self> {
        let mut compiler = step::Compiler::new(layout);
        conjuncts
            .iter()
            .map(|conjunct| compiler.compile(conjunct))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Which rows of `batch` pass. A conjunct that can fail sees only the rows that passed those
    /// before it.
    pub fn test(&self, batch: &Batch) -> Result<BooleanBuffer> {
        guarded::all_true(&self.0, Rows::all(batch))
    }
}

pub(crate) fn evaluate_constant(expr: &Expr) -> Result<Scalar> {
    let one_row = Batch {
        columns: Vec::new(),
        rows: 1,
    };
    let column = step::Compiler::new(&[])
        .compile(expr)?
        .evaluate(Rows::all(&one_row))?;
    Ok(Scalar::new(expr.data_type.clone(), &column.to_array(), 0))
}
