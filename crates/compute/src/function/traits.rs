//! What sets a function apart beyond its types. The binder and the planner ask these, and never a
//! function's name.

use arrow::compute::SortOptions;

use super::{BoundAggregate, Call};
use crate::Result;

/// What becomes of a row whose value a function cannot compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EvalMode {
    /// It raises an error.
    Ansi,
    /// It gives NULL, as the `try_` functions do. A wrong pattern, or a limit of Tenon's, is still
    /// an error.
    Try,
    /// It raises an error in ANSI mode, and otherwise gives NULL.
    BySession,
}

/// When Spark's schema calls a function's result, and its parts, nullable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    /// Always.
    MaybeNull,
    /// Never.
    NeverNull,
    /// If an argument is nullable.
    IfAny,
    /// The same in ANSI mode, and otherwise always.
    IfAnyInAnsi,
    /// If an argument is, or one of its elements.
    IfAnyElement,
    /// If the first argument is.
    IfFirst,
    /// If all arguments are.
    IfAll,
    /// If an argument is. Its parts are those of the first.
    LikeFirst,
    /// If an argument is. Its parts are those of all arguments.
    LikeAll,
    /// If an argument is. It is an array without NULL.
    FilledArray,
    /// If the first argument is. Its parts are the values of the lambda.
    Mapped,
    /// If the map is. Its keys are the values of the lambda.
    MappedKeys,
    /// If the map is. Its values are those of the lambda.
    MappedValues,
    /// Always. Its parts are those of the first argument's elements.
    OneElement,
    /// If the array or one of its arrays is. Its elements are theirs.
    Flattened,
    /// If the count is. Its elements are the first argument.
    Repeated,
    /// If the map is. It is an array of its keys, which Spark calls nullable.
    MapKeys,
    /// The same of its values.
    MapValues,
    /// If the map is. It is an array with a struct of each key and value.
    MapEntries,
    /// If the array or one of its entries is. It is the reverse of `MapEntries`.
    MapOfEntries,
    /// If an argument is. They are an array of keys and one of values.
    MapOfArrays,
    /// Never. It is an array of the argument's values other than NULL.
    Collected,
    /// Never. It is an array of the arguments.
    ArrayOfArguments,
    /// Never. It is a struct of the arguments.
    StructOfArguments,
    /// Never. The arguments are names, each followed by its member.
    StructOfPairs,
    /// Never. The arguments are keys, each followed by its value.
    MapOfPairs,
    /// For a generator: its last column is as the argument's elements, and the others are never.
    Elements,
    /// For a generator: its columns are as the members of the argument's elements.
    Members,
}

/// The properties of one entry of the function table. An entry names those that differ from
/// [`Traits::DEFAULT`].
#[derive(Clone, Copy)]
pub struct Traits {
    /// Whether a bad value is an error or NULL.
    pub mode: EvalMode,
    /// When its result is nullable.
    pub nulls: Nulls,
    /// Whether equal arguments always give equal results. Not so for `rand`.
    pub is_deterministic: bool,
    /// Whether the front end builds it from several uses of its first argument, which must be
    /// computed only once.
    pub repeats_first_argument: bool,
    /// Whether it may stand in a `VALUES` list. Spark does not take `nullif` and its like for
    /// constants.
    pub is_allowed_in_values: bool,
    /// Whether it is a window function, which needs an `OVER`.
    pub needs_window: bool,
    /// Whether it runs only with `spark.sql.timeType.enabled`.
    pub needs_time_type: bool,
    /// For a generator: whether a row that gives none is kept with NULLs, as by `explode_outer`.
    pub is_outer: bool,
    /// For an aggregate: whether it counts rows, and so takes `*`, and needs no argument that is
    /// never NULL.
    pub counts_rows: bool,
    /// For an aggregate: whether it adds its values up, so that rows which a join repeats distort
    /// it.
    pub adds_values: bool,
    /// For one of those: whether it then divides by their number, and so may be meant to weigh
    /// repeated rows more.
    pub is_average: bool,
    /// For an aggregate: whether a row that comes twice gives the same result as if it came once.
    pub ignores_repeats: bool,
    /// For an aggregate: whether its result depends on the order in which its rows come.
    pub depends_on_order: bool,
    /// For an aggregate or a window function: whether it takes `IGNORE NULLS` and `RESPECT NULLS`.
    pub takes_ignore_nulls: bool,
    /// For an aggregate: whether its window may have neither `ORDER BY` nor a frame.
    pub needs_whole_partition: bool,
    /// For an aggregate: how it takes `WITHIN GROUP (ORDER BY …)`, if it does.
    pub within_group: Option<WithinGroup>,
}

impl Traits {
    /// Those of an ordinary function.
    pub const DEFAULT: Self = Self {
        mode: EvalMode::Ansi,
        nulls: Nulls::MaybeNull,
        is_deterministic: true,
        repeats_first_argument: false,
        is_allowed_in_values: true,
        needs_window: false,
        needs_time_type: false,
        is_outer: false,
        counts_rows: false,
        adds_values: false,
        is_average: false,
        ignores_repeats: false,
        depends_on_order: false,
        takes_ignore_nulls: false,
        needs_whole_partition: false,
        within_group: None,
    };
}

/// The form `f(arguments) WITHIN GROUP (ORDER BY keys)` of an aggregate.
#[derive(Clone, Copy)]
pub struct WithinGroup {
    /// Checks a call whose last arguments are the keys, given the order of each key.
    pub bind: fn(&Call, &[SortOptions]) -> Result<BoundAggregate>,
    /// How the order appears in the column's header.
    pub header: OrderHeader,
}

/// The ways in which Spark spells the keys of `WITHIN GROUP` in a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderHeader {
    /// With the direction and the place of NULLs, after the function's first name, whichever was
    /// used.
    Full,
    /// With only a `DESC`, if there is one.
    Short,
    /// With a `DESC` just if there is none.
    Reversed,
}
