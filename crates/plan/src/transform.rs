//! A user's function that takes a whole table, and gives another.
//!
//! It reads its input as a stream and gives its rows as one, so neither has to fit in memory. The
//! optimiser knows nothing of what it does, and moves nothing past it.

use std::sync::Arc;

use tenon_compute::{Batch, Result};

use crate::{Attribute, Expr, Nullability};

/// Rows in order. They are computed as they are read.
pub type Batches<'a> = Box<dyn Iterator<Item = Result<Batch>> + Send + 'a>;

/// Makes rows of rows.
pub trait Transformer: Send + Sync {
    /// The rows for `input`. That has the call's arguments, and then a BOOLEAN which is true in the
    /// first row of each partition.
    fn transform<'a>(&'a self, input: Batches<'a>) -> Result<Batches<'a>>;
}

/// The call of a [`Transformer`]. Its input comes sorted by the `partition` keys.
#[derive(Clone)]
pub struct Transform {
    /// The function's name.
    pub name: String,
    /// The function.
    pub transformer: Arc<dyn Transformer>,
    /// Its arguments. A table is all of its columns.
    pub args: Vec<Expr>,
    /// The keys on which the rows of a partition agree.
    pub partition: Vec<Expr>,
    /// The columns given, and what the function declares of each.
    pub columns: Vec<(Attribute, Nullability)>,
}
