//! From checked arguments to a kernel.
//!
//! A function's rule reads as one chain: it checks the call, says what else is true of it, and
//! gives the computation.
//!
//! ```text
//! call.takes(&[STRING, INT])?                       // a Signature
//!     .compute(SqlType::Int, |v| …v.text(0)…)       // the result's type, and the value for one row
//! ```
//!
//! The last link depends on the result:
//!
//! | Result | Link |
//! |---|---|
//! | a number, date, time or boolean | `compute` |
//! | a new string | `write` |
//! | a part of a string argument | `cut` |
//! | anything else, more slowly | `map` |
//! | whole arrays at once | `kernel` |
//!
//! The form for one row never sees a NULL argument unless it asks to, and in a `try_` function its
//! errors become NULL. This module also gathers what such rules need, so that they import it whole.

use std::sync::Arc;

use arrow::array::ArrayRef;

pub use super::limits::*;
pub use super::param::*;
use super::typed::NullRules;
pub use super::typed::Row;
use super::{BoundScalar, EvalMode, Header, Input, Traits};
use crate::value::{Builder, Value, for_each_row};
use crate::{Result, SqlType};

/// A loop over whole arrays, which gives up on any batch that it cannot be sure of.
type FastPath = Box<dyn Fn(&Input) -> Option<ArrayRef> + Send + Sync>;

/// Checked arguments, on their way to a kernel or an accumulator.
#[derive(Default)]
pub struct Signature {
    pub types: Vec<SqlType>,
    pub is_try: bool,
    pub sees_nulls: bool,
    gives_null: bool,
    cannot_fail: bool,
    is_volatile: bool,
    header: Option<Header>,
    fast_path: Option<FastPath>,
}

impl Signature {
    /// A signature of these types, with the default traits.
    pub fn new(types: Vec<SqlType>) -> Self {
        Self {
            types,
            ..Self::default()
        }
    }

    /// Runs the function on rows with a NULL argument too. Otherwise they give NULL.
    pub fn with_nulls(self) -> Self {
        Self {
            sees_nulls: true,
            ..self
        }
    }

    /// Says whether no value of the arguments raises an error, which lets the optimiser move the
    /// call.
    pub fn cannot_fail_if(self, cannot_fail: bool) -> Self {
        Self {
            cannot_fail,
            ..self
        }
    }

    /// Says whether a row's error becomes NULL, as it does in a `try_` function anyway.
    pub fn gives_null_if(self, gives_null: bool) -> Self {
        Self { gives_null, ..self }
    }

    /// Takes over what a function's traits say of its kernel.
    pub fn with_traits(self, traits: &Traits) -> Self {
        Self {
            is_try: traits.mode == EvalMode::Try,
            is_volatile: !traits.is_deterministic,
            ..self
        }
    }

    /// Spells the call in its own way. A `try_` form keeps its name.
    pub fn spelled(self, header: Header) -> Self {
        Self {
            header: (!self.is_try).then_some(header),
            ..self
        }
    }

    /// Adds a loop over whole arrays, which is tried first on each batch.
    pub fn with_fast_path(
        self,
        fast_path: impl Fn(&Input) -> Option<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self {
            fast_path: Some(Box::new(fast_path)),
            ..self
        }
    }

    pub(super) fn null_rules(&self) -> NullRules {
        NullRules {
            sees_nulls: self.sees_nulls,
            gives_null: self.is_try || self.gives_null,
        }
    }

    /// A function of one row's values that never fails.
    pub fn map(
        self,
        returns: SqlType,
        function: impl for<'a> Fn(&'a [Value<'a>]) -> Value<'a> + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        self.cannot_fail_if(true)
            .try_map(returns, move |values| Ok(function(values)))
    }

    /// A function of one row's values.
    pub fn try_map(
        self,
        returns: SqlType,
        function: impl for<'a> Fn(&'a [Value<'a>]) -> Result<Value<'a>> + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        self.row_by_row(returns, Box::new(function))
    }

    fn row_by_row(self, returns: SqlType, function: Box<RowFunction>) -> Result<BoundScalar> {
        let data_type = returns.clone();
        let NullRules {
            sees_nulls,
            gives_null,
        } = self.null_rules();
        let has_any_size =
            returns.to_arrow().primitive_width().is_none() && returns != SqlType::Boolean;
        self.kernel(returns, move |input| {
            let mut results = Builder::new(&data_type, input.rows);
            let mut bytes = 0;
            let nulls = input.validity().filter(|_| !sees_nulls);
            for_each_row(input.columns, input.rows, |row, values| {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    results.push(&Value::Null);
                    return Ok(());
                }
                // The result is read where it lies: moving it costs more than most functions do.
                match &function(values) {
                    Ok(result) => {
                        bytes += if has_any_size { result.size() } else { 0 };
                        if bytes > MAX_BATCH_BYTES {
                            limited(bytes as u64, MAX_BATCH_BYTES, "bytes in a batch")?;
                        }
                        results.push(result);
                    }
                    Err(error) if gives_null && error.yields_to_try() => results.push(&Value::Null),
                    Err(error) => return Err(error.clone()),
                }
                Ok(())
            })?;
            results.finish()
        })
    }

    /// A function of whole columns, which deals with NULL itself.
    pub fn kernel(
        self,
        returns: SqlType,
        kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        let fast_path = self.fast_path;
        Ok(BoundScalar {
            argument_types: self.types,
            returns,
            kernel: Arc::new(move |input| {
                fast_path
                    .as_ref()
                    .and_then(|run| run(input))
                    .map_or_else(|| kernel(input), Ok)
            }),
            can_fail: !self.cannot_fail,
            propagates_null: !self.sees_nulls,
            is_volatile: self.is_volatile,
            header: self.header,
        })
    }
}

type RowFunction = dyn for<'a> Fn(&'a [Value<'a>]) -> Result<Value<'a>> + Send + Sync;
