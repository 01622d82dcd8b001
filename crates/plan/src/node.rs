//! The relational operations that a logical plan is made of.

use std::fmt;
use std::sync::Arc;

use arrow::compute::SortOptions;
use tenon_compute::function::BoundGenerator;

use crate::{
    AggregateCall, Attribute, Closest, Expr, Hint, Join, JoinKind, Substitution, Table, Transform,
    Version, Window, WriteTarget,
};

/// The relational operations.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Node {
    Scan(Scan),
    /// `count` numbers from `start` on.
    Range {
        column: Attribute,
        start: i64,
        step: i64,
        count: u64,
    },
    /// The rows for which all conjuncts hold.
    Filter(Vec<Expr>),
    Project(Vec<(Attribute, Expr)>),
    Join(Box<Join>),
    Aggregate {
        keys: Vec<(Attribute, Expr)>,
        calls: Vec<(Attribute, AggregateCall)>,
    },
    Window(Window),
    Sort(Vec<SortKey>),
    Limit {
        offset: u64,
        count: Option<u64>,
    },
    /// The rows of all inputs, each through its own projection.
    Union(Branches),
    /// The rows of the one input, once through each projection.
    Expand(Branches),
    Generate(Generate),
    Transform(Transform),
    Hint(Hint),
    /// Writes the rows of the one input, and gives none. It stands only at the top of a plan.
    Write(Write),
    /// Computes the first input once, for references within the second, whose rows it gives.
    With(SharedId),
    /// The rows of the first input, and then those of the second for as long as it gives any. Each
    /// time, references within the second read the rows of the time before.
    Recursion(Recursion),
    /// The rows of an enclosing `With` or `Recursion`: each column of its definition, and the id
    /// that it has here.
    Reference {
        id: SharedId,
        columns: Vec<(Attribute, Attribute)>,
    },
}

/// The name of a `With`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SharedId {
    number: u64,
    /// What plans call it.
    pub label: Arc<str>,
}

impl SharedId {
    /// A name that differs from every other.
    pub fn new(label: &str) -> Self {
        Self {
            number: crate::attribute::next_id(),
            label: label.into(),
        }
    }
}

/// A reading of a table.
#[derive(Clone)]
pub struct Scan {
    /// The table.
    pub table: Arc<dyn Table>,
    /// What the query calls it.
    pub name: String,
    /// The columns read, each with its position in the table.
    pub columns: Vec<(usize, Attribute)>,
}

/// A write.
#[derive(Clone)]
pub struct Write {
    /// Where the rows go.
    pub target: Arc<dyn WriteTarget>,
    /// The value of each of the target's columns.
    pub values: Vec<Expr>,
    /// The versions of the data that the rows are computed from.
    pub read: Vec<Arc<dyn Version>>,
}

/// Several projections onto the same columns.
#[derive(Clone)]
pub struct Branches {
    /// The columns given.
    pub columns: Vec<Attribute>,
    /// For each branch, an expression for each column.
    pub rows: Vec<Vec<Expr>>,
}

/// A recursive definition of `WITH`.
#[derive(Clone)]
pub struct Recursion {
    /// What its references call it.
    pub id: SharedId,
    /// The projections of its two inputs. References read their columns.
    pub branches: Branches,
    /// Its `MAX RECURSION LEVEL`.
    pub max_levels: Option<u64>,
}

/// A generator, whose rows are each joined to the input row that made them.
#[derive(Clone)]
pub struct Generate {
    /// The function's name.
    pub name: String,
    /// The function.
    pub generator: BoundGenerator,
    /// Its arguments, of the bound types.
    pub args: Vec<Expr>,
    /// The columns added.
    pub columns: Vec<Attribute>,
}

/// One key of an ordering.
#[derive(Clone, PartialEq, Eq)]
pub struct SortKey {
    /// The value.
    pub expr: Expr,
    /// Its direction, and the place of NULL.
    pub options: SortOptions,
}

impl SortKey {
    /// Ascending, with NULL first.
    pub fn ascending(expr: Expr) -> Self {
        Self {
            expr,
            options: SortOptions {
                descending: false,
                nulls_first: true,
            },
        }
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nulls = match (self.options.descending, self.options.nulls_first) {
            (true, true) => " NULLS FIRST",
            (false, false) => " NULLS LAST",
            _ => "",
        };
        write!(
            f,
            "{}{}{nulls}",
            self.expr,
            if self.options.descending { " DESC" } else { "" }
        )
    }
}

impl Node {
    /// Calls `visit` with each expression.
    pub fn visit_expressions_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        match self {
            Self::Filter(exprs)
            | Self::Generate(Generate { args: exprs, .. })
            | Self::Write(Write { values: exprs, .. }) => exprs.iter_mut().for_each(visit),
            Self::Project(columns) => columns.iter_mut().for_each(|(_, expr)| visit(expr)),
            Self::Join(join) => {
                let keys = join.keys.iter_mut().flat_map(|key| &mut key.sides);
                let ranked = join
                    .closest
                    .as_deref_mut()
                    .into_iter()
                    .flat_map(Closest::expressions_mut);
                keys.chain(&mut join.residual).chain(ranked).for_each(visit)
            }
            Self::Aggregate { keys, calls } => {
                keys.iter_mut().for_each(|(_, expr)| visit(expr));
                calls
                    .iter_mut()
                    .flat_map(|(_, call)| call.expressions_mut())
                    .for_each(visit);
            }
            Self::Window(window) => window.visit_expressions_mut(visit),
            Self::Transform(Transform {
                args, partition, ..
            }) => args.iter_mut().chain(partition).for_each(visit),
            Self::Sort(keys) => keys.iter_mut().for_each(|key| visit(&mut key.expr)),
            Self::Union(branches)
            | Self::Expand(branches)
            | Self::Recursion(Recursion { branches, .. }) => {
                branches.rows.iter_mut().flatten().for_each(visit)
            }
            Self::Hint(Hint {
                kind: crate::HintKind::Partitions { keys, .. },
                ..
            }) => keys.iter_mut().for_each(visit),
            Self::Scan(_)
            | Self::Range { .. }
            | Self::Limit { .. }
            | Self::Hint(_)
            | Self::With(_)
            | Self::Reference { .. } => {}
        }
    }

    /// Whether some expression passes `test`.
    pub fn any_expression(&mut self, mut test: impl FnMut(&Expr) -> bool) -> bool {
        let mut found = false;
        self.visit_expressions_mut(&mut |expr| found = found || test(expr));
        found
    }

    /// Puts expressions in the place of the columns that this node reads.
    pub fn substitute(&mut self, substitution: &Substitution) {
        self.visit_expressions_mut(&mut |expr| expr.substitute(substitution));
    }

    /// The columns that this node lists as its own.
    pub(crate) fn defined_mut(&mut self) -> Vec<&mut Attribute> {
        match self {
            Self::Scan(scan) => scan.columns.iter_mut().map(|(_, column)| column).collect(),
            Self::Range { column, .. } => vec![column],
            Self::Transform(call) => call.columns.iter_mut().map(|(column, _)| column).collect(),
            Self::Project(columns) => columns.iter_mut().map(|(column, _)| column).collect(),
            Self::Join(join) => {
                if let JoinKind::Mark(mark) = &mut join.kind {
                    vec![mark]
                } else {
                    Vec::new()
                }
            }
            Self::Aggregate { keys, calls } => keys
                .iter_mut()
                .map(|(key, _)| key)
                .chain(calls.iter_mut().map(|(result, _)| result))
                .collect(),
            Self::Window(window) => window
                .functions
                .iter_mut()
                .map(|(column, _)| column)
                .collect(),
            Self::Union(Branches { columns, .. })
            | Self::Expand(Branches { columns, .. })
            | Self::Recursion(Recursion {
                branches: Branches { columns, .. },
                ..
            })
            | Self::Generate(Generate { columns, .. }) => columns.iter_mut().collect(),
            Self::Reference { columns, .. } => {
                columns.iter_mut().map(|(_, column)| column).collect()
            }
            Self::Filter(_)
            | Self::Sort(_)
            | Self::Limit { .. }
            | Self::Hint(_)
            | Self::With(_)
            | Self::Write(_) => Vec::new(),
        }
    }
}
