//! The function table. Operators such as `+` and `=` are entries too.
//!
//! An entry holds all that there is to know of a function: its names, its documentation, an
//! example, its [`Traits`], and the rule that binds a call. The manual's page of functions is
//! generated from the table, and a test runs each example.
//!
//! ```text
//! /// The number of bytes.
//! ["octet_length"] "(str)", "octet_length('naïve')" => "6",
//! Scalar(|call| call.takes(&[STRING_OR_BINARY])?.map(SqlType::Int, |v| v[0].bytes().len().into()));
//! ```
//!
//! *Binding* happens once, before any row is read. The rule gets a [`Call`], which has the
//! arguments' types and the values of those that are constant. It gives back the types to cast the
//! arguments to, the result's type, and a [`Kernel`] that computes a batch. Whatever can be
//! prepared, such as a compiled pattern, is captured by the kernel.
//!
//! To add a function, write an entry in the `functions!` block of the module for its subject.
//! `signature` explains the rule, and a new module is listed in `table`.

#[macro_use]
mod table;

mod access;
mod aggregate;
mod arithmetic;
mod array;
mod bitmap;
mod bitwise;
mod call;
mod case;
mod charset;
mod collated;
mod construct;
mod csv;
mod date_arithmetic;
mod date_convert;
mod date_make;
mod date_parts;
mod date_shift;
mod date_zone;
mod encoding;
mod encryption;
mod exact_number;
mod format;
mod generator;
mod hash;
mod header;
mod higher_order;
mod json;
mod like;
mod limits;
mod map;
mod math;
mod number_picture;
mod options;
mod param;
mod prepared;
mod random;
mod regexp;
mod rounding;
mod search;
mod sequence;
mod session;
mod signature;
mod string;
mod syntax;
mod time;
mod traits;
mod typed;
mod url;
mod variant;
mod variant_edit;
mod vector;

use std::any::Any;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};

pub use access::{field, subscript};
pub use aggregate::ordered_aggregate;
pub use collated::{bind_collated, check_collations, collation_key, unifies_collations};
pub use exact_number::exact_number;
pub use table::{all, lookup, sections};
pub use traits::{EvalMode, Nulls, OrderHeader, Traits, WithinGroup};

use crate::{Column, Field, Result, Scalar, Semantics, SqlType, TimeZone};

/// One entry of the table.
pub struct Function {
    /// The name in lower case, then any other names.
    pub names: &'static [&'static str],
    /// The arguments, as in `(str, pos[, len])`.
    pub signature: &'static str,
    /// What it does, in one sentence.
    pub doc: &'static str,
    /// A query, and the one value that Spark shows for it.
    pub example: (&'static str, &'static str),
    /// Spells a call in a column header, unless [`BoundScalar::header`] does.
    pub header: Header,
    /// What sets it apart beyond its types.
    pub traits: Traits,
    /// What sort of function it is.
    pub kind: Kind,
}

/// Spells a call as Spark does in a column header, given the name used and the arguments'
/// spellings.
pub type Header = fn(&str, &[String]) -> String;

/// The sorts of function, each with the rule that checks a call's types.
#[derive(Clone, Copy)]
pub enum Kind {
    /// One value for each row.
    Scalar(fn(&Call) -> Result<BoundScalar>),
    /// A scalar function that takes lambdas.
    HigherOrder {
        /// The types of the parameters of the lambda that follows the call's arguments so far. The
        /// lambda declares this many parameters. It is passed all that are listed, even if it names
        /// only the first.
        parameters: fn(&Call, usize) -> Result<Vec<SqlType>>,
        /// Checks the whole call, in which a lambda has the type of its body.
        bind: fn(&Call) -> Result<BoundScalar>,
    },
    /// One value for each group of rows.
    Aggregate(fn(&Call) -> Result<BoundAggregate>),
    /// Any number of rows for each row, as `explode` gives.
    Generator(fn(&Call) -> Result<BoundGenerator>),
    /// Built by the front end, because it guards its operands (`if`, `coalesce`) or reads other
    /// rows (`rank`).
    Syntax,
}

/// A scalar function that is not in the table, but added to a session.
pub trait ScalarFunction: Send + Sync {
    /// Checks a call's types.
    fn bind(&self, call: &Call) -> Result<BoundScalar>;

    /// Whether it gives one value for a group of rows. Its only argument is then an array, with a
    /// struct of each row's arguments.
    fn is_aggregate(&self) -> bool {
        false
    }

    /// The function for a call whose arguments have these names, if it takes any by name.
    fn with_keywords(&self, _keywords: &[Option<String>]) -> Option<Arc<dyn ScalarFunction>> {
        None
    }

    /// How a header spells its call, given the name used and the spellings of the `arguments`.
    fn header(&self, name: &str, arguments: &[String]) -> String {
        format!("{name}({})", arguments.join(", "))
    }
}

/// The settings that a function's answer may depend on.
#[derive(Clone, Debug, PartialEq)]
pub struct Environment {
    /// `spark.sql.session.timeZone`.
    pub time_zone: TimeZone,
    /// When the statement began, in microseconds since 1970.
    pub now: i64,
    /// ANSI mode and its like.
    pub semantics: Semantics,
}

/// A call whose types are to be checked.
pub struct Call<'a> {
    /// The name used, in lower case.
    pub name: &'a str,
    /// The arguments.
    pub arguments: &'a [Argument],
    /// The session's settings.
    pub environment: &'a Environment,
}

/// What is known of an argument before the query runs.
#[derive(Clone, Debug)]
pub struct Argument {
    /// Its type.
    pub data_type: SqlType,
    /// Its value, if it is the same for all rows.
    pub constant: Option<Scalar>,
    /// Whether it is written as a literal. Spark gives an integer literal beside a decimal its
    /// least precision.
    pub is_literal: bool,
    /// Its name, if it is a column, a field or has an alias.
    pub name: Option<String>,
}

/// Computes a scalar function for a batch.
pub type Kernel = Arc<dyn Fn(&Input) -> Result<ArrayRef> + Send + Sync>;

/// Evaluates a lambda's body. For each evaluation it takes the batch's row that supplies outer
/// columns, and a value of each parameter.
pub type Lambda<'a> = &'a dyn Fn(&UInt32Array, &[ArrayRef]) -> Result<ArrayRef>;

/// A kernel's input.
pub struct Input<'a> {
    /// The arguments other than lambdas, of the bound types. Each is flat or constant.
    pub columns: &'a [Column],
    /// The number of rows, at least one.
    pub rows: usize,
    /// The lambdas among the arguments.
    pub lambdas: &'a [Lambda<'a>],
}

/// A scalar call that passed its type check.
#[derive(Clone)]
pub struct BoundScalar {
    /// The type that the caller casts each argument to.
    pub argument_types: Vec<SqlType>,
    /// The result's type.
    pub returns: SqlType,
    /// Computes the result.
    pub kernel: Kernel,
    /// Whether some value of the arguments raises an error.
    pub can_fail: bool,
    /// Whether a NULL in any argument always gives NULL.
    pub propagates_null: bool,
    /// Whether equal arguments may give different results, as for `rand`.
    pub is_volatile: bool,
    /// The call's spelling where it depends on the types: `day + 1` is `date_add(day, 1)`.
    pub header: Option<Header>,
}

/// An aggregate call that passed its type check.
#[derive(Clone)]
pub struct BoundAggregate {
    /// The type that the caller casts each argument to.
    pub argument_types: Vec<SqlType>,
    /// The result's type.
    pub returns: SqlType,
    /// Makes a state that holds no groups.
    pub accumulator: Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
}

/// Which group each row of a batch belongs to.
#[derive(Clone, Copy)]
pub enum Groups<'a> {
    /// This many rows, all in group 0.
    Single(usize),
    /// A group number for each row.
    Each(&'a [u32]),
}

/// The running state of one aggregate, for many groups.
pub trait Accumulator: Any + Send + Sync {
    /// Adds empty groups until there are `groups`.
    fn grow(&mut self, groups: usize);

    /// Adds rows, in order. The arguments may be flat, constant or indexed.
    fn update(&mut self, groups: Groups, arguments: &[Column]) -> Result<()>;

    /// Adds group `from[i]` of `other`, a state of the same call, to group `into[i]`, as later
    /// rows.
    fn merge(&mut self, other: &dyn Accumulator, from: &[u32], into: &[u32]) -> Result<()>;

    /// Gives each group in turn the rows of the one before it, as earlier rows, unless it `restarts`.
    /// That has an entry for each group but the first. States that may be large do nothing, and
    /// say `false`.
    fn carry(&mut self, _restarts: &[bool]) -> bool {
        false
    }

    /// The results of the groups in `groups`. The state stays usable.
    fn results(&self, groups: std::ops::Range<usize>) -> Result<ArrayRef>;

    /// The bytes held, roughly, and in constant time.
    fn bytes(&self) -> usize;

    /// The same state, if it adds doubles. Its last digits then depend on the order of the
    /// additions.
    fn as_rounding(&mut self) -> Option<&mut dyn Rounding> {
        None
    }
}

/// An aggregate of doubles, which gives Spark's last digits over a window only if it takes a
/// frame's rows one by one.
pub trait Rounding {
    /// Runs `steps` on group 0, and gives the result after each. A row with a NULL is passed over.
    fn run_steps(
        &mut self,
        steps: &[FrameStep],
        arguments: &[arrow::array::Float64Array],
    ) -> Result<ArrayRef>;
}

/// What turns one frame of a window into the next.
pub struct FrameStep {
    /// Whether the rows added so far are forgotten first.
    pub restarts: bool,
    /// The rows to add.
    pub rows: std::ops::Range<usize>,
}

/// Gives the rows that a generator makes of a batch: for each, the row it came from (ascending),
/// and its values.
pub type GeneratorKernel = Arc<dyn Fn(&Input) -> Result<(Vec<u32>, Vec<ArrayRef>)> + Send + Sync>;

/// A generator call that passed its type check.
#[derive(Clone)]
pub struct BoundGenerator {
    /// The type that the caller casts each argument to.
    pub argument_types: Vec<SqlType>,
    /// The columns made, under their default names.
    pub fields: Vec<Field>,
    /// Computes the rows.
    pub kernel: GeneratorKernel,
    /// Whether a row that gives none is kept with NULLs, as for `explode_outer`. The caller does
    /// the padding.
    pub is_outer: bool,
}
