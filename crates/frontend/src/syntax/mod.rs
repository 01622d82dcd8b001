//! The syntax tree: what was written, in Spark's terms, before any name or type is looked up. SQL
//! text and DataFrames both become this, and it prints as SQL again.

mod data_frame;
mod merge;
mod print;
mod print_query;
mod statement;

use std::sync::{Arc, OnceLock};

pub use data_frame::name_parts;
pub use merge::*;
pub use print::identifier;
pub use statement::*;
use tenon_compute::{Scalar, SqlType, TextPosition};
use tenon_plan::{DataSource, JoinKind, Namespace, Table};

/// Where something is written. Equal syntax is equal wherever it stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct At(pub Option<TextPosition>);

impl PartialEq for At {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// An expression.
#[derive(Clone, PartialEq)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// Where it is.
    pub at: At,
}

/// The forms of expression.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub enum ExprKind {
    /// A column, perhaps qualified, perhaps followed by struct members.
    Name(Vec<String>),
    Literal(Scalar),
    /// `DATE '…'` or a timestamp, whose value depends on the session.
    TypedText(String, String),
    /// `:name`.
    Parameter(String),
    Star {
        qualifier: Vec<String>,
        except: Vec<Vec<String>>,
    },
    /// A function or an operator. Operators have Spark's function names: `+`, `=`, `and`, `isnull`,
    /// `in`, `like`.
    Call(Box<Call>),
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Cast {
        value: Box<Expr>,
        to: SqlType,
        is_try: bool,
    },
    /// `(a, b)`.
    Row(Vec<Expr>),
    Member(Box<Expr>, String),
    Subscript(Box<Expr>, Box<Expr>),
    /// `variant:path`, with the path as it is written, such as `items[0].name`.
    VariantPath(Box<Expr>, String),
    Lambda(Vec<String>, Box<Expr>),
    /// `value AS name`, or `generator AS (a, b)`.
    Alias(Box<Expr>, Vec<String>),
    /// `name => value`.
    NamedArgument(String, Box<Expr>),
    Subquery(Query),
    Exists(Query),
    InQuery(Box<Expr>, Query),
    /// `frame["name"]`: a column of this DataFrame, perhaps followed by struct members.
    FrameColumn(FrameId, Vec<String>),
    /// `frame["*"]`.
    FrameStar(FrameId),
    /// The input's column at this position, from 0. A DataFrame's columns may share a name.
    ColumnAt(usize),
    /// A struct with a member set to a value, or without that member.
    WithMember(Box<Expr>, String, Option<Box<Expr>>),
    /// A value, whose column gets this metadata. That is JSON.
    WithMetadata(Box<Expr>, Arc<str>),
    /// `TABLE(query)`, as the argument of a table function.
    Table(Box<TableArgument>),
}

/// Rows that a table function takes as a whole.
#[derive(Clone, PartialEq)]
pub struct TableArgument {
    /// The rows.
    pub query: Query,
    /// The function is called anew for each value of these. Without any, all rows go together.
    pub partition: Vec<Expr>,
    /// The order within a partition.
    pub order: Vec<Ordering>,
}

/// What tells a DataFrame from the others of its program.
pub type FrameId = i64;

/// A call.
#[derive(Clone, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Call {
    /// In lower case.
    pub name: String,
    pub args: Vec<Expr>,
    pub is_distinct: bool,
    pub filter: Option<Expr>,
    pub ignore_nulls: Option<bool>,
    pub within_group: Vec<Ordering>,
    pub over: Option<WindowSpec>,
}

/// One key of `ORDER BY`.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Ordering {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// What follows `OVER`.
#[derive(Clone, Default, PartialEq)]
#[allow(missing_docs)]
pub struct WindowSpec {
    /// A window of the `WINDOW` clause, in which case the rest is empty.
    pub name: Option<String>,
    pub partition: Vec<Expr>,
    pub order: Vec<Ordering>,
    pub frame: Option<Frame>,
}

/// The rows of its partition that a window function sees.
#[derive(Clone, PartialEq)]
pub struct Frame {
    /// Whether it says `RANGE` rather than `ROWS`.
    pub is_range: bool,
    /// The start and the end.
    pub bounds: [FrameBound; 2],
}

/// One end of a frame. No distance means unbounded.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub enum FrameBound {
    Preceding(Option<Box<Expr>>),
    CurrentRow,
    Following(Option<Box<Expr>>),
}

/// A relation that others can hold cheaply.
pub type Query = Arc<Relation>;

/// Something that gives rows.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Relation {
    Named(Vec<String>, At),
    File(DataSource, At),
    /// An earlier state of a named table, or of the one at a path.
    Earlier(Query, Travel, At),
    /// Rows that a program handed over.
    Rows(ProvidedRows),
    Values(Vec<Vec<Expr>>),
    /// `range(10)` or a generator. An outer one keeps, with NULLs, a row that it gives nothing for.
    Function {
        name: String,
        args: Vec<Expr>,
        is_outer: bool,
        at: At,
    },
    /// A subquery in `FROM`, or a relation with an alias. Qualifiers from inside do not show
    /// through it.
    Aliased {
        input: Query,
        name: Option<String>,
        columns: Vec<String>,
        at: At,
    },
    /// A query that is read as if it stood in a view. SQL has no way to say this.
    InView(Context, Query),
    /// A DataFrame, which later steps may name columns by.
    Frame(FrameId, Query),
    Join(Box<Join>),
    Pivot {
        input: Query,
        aggregates: Vec<Expr>,
        columns: Vec<Expr>,
        values: Vec<Expr>,
    },
    Unpivot {
        input: Query,
        values: Vec<String>,
        name: String,
        columns: Vec<Expr>,
        include_nulls: bool,
    },
    Select(Box<Select>),
    Edited(Box<Edited>),
    /// `input |> step`.
    Pipe {
        input: Query,
        step: PipeStep,
        at: At,
    },
    SetOperation {
        operator: SetOperator,
        keeps_repeats: bool,
        inputs: Vec<Query>,
        at: At,
    },
    /// `ORDER BY` and `SORT BY`, `DISTRIBUTE BY`, or both as `CLUSTER BY`.
    Arranged {
        input: Query,
        order: Vec<Ordering>,
        distribution: Vec<Expr>,
    },
    Limit {
        input: Query,
        count: Option<Expr>,
        offset: Option<Expr>,
    },
    With {
        definitions: Vec<Definition>,

        body: Query,
    },
}

/// Which of a table's states is meant.
#[derive(Clone, PartialEq)]
pub enum Travel {
    /// `VERSION AS OF`.
    Version(String),
    /// `TIMESTAMP AS OF`.
    Timestamp(Expr),
}

/// The steps of a pipe that no clause has. They keep the names of the tables before them in sight.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub enum PipeStep {
    /// It has no `FROM`.
    Select(Box<Select>),
    Extend(Vec<Expr>),
    Set(Vec<(String, Expr)>),
    Drop(Vec<String>),
    Where(Expr),
    /// The keys may have aliases.
    Aggregate {
        items: Vec<Expr>,
        keys: Vec<Expr>,
    },
}

/// A DataFrame's step that changes a few columns and leaves the rest. As a `SELECT` it would have
/// to list them all.
#[derive(Clone)]
pub struct Edited {
    /// The rows before the step.
    pub input: Query,
    /// What it changes.
    pub edit: ColumnEdit,
    /// The select list that does the same. A diagnosis has the binder fill it in, to print the
    /// query as SQL.
    pub select_list: OnceLock<Vec<Expr>>,
}

impl PartialEq for Edited {
    fn eq(&self, other: &Self) -> bool {
        self.input == other.input && self.edit == other.edit
    }
}

/// What a DataFrame's step does to the columns.
#[derive(Clone, PartialEq)]
pub enum ColumnEdit {
    /// Gives the column of this name this value, or adds it at the end.
    Set(String, Expr),
    /// Removes columns. Each has its name as it is given, and that name's parts.
    Drop(Vec<(String, Vec<String>)>),
    /// Removes the one column that this means, if any.
    DropColumn(Expr),
}

/// What the names and values of a query depend on. A view keeps that of the session which made it.
#[derive(Clone, PartialEq)]
pub struct Context {
    /// The time zone.
    pub time_zone: tenon_compute::TimeZone,
    /// ANSI mode and its like.
    pub semantics: tenon_compute::Semantics,
    /// The values of `:name`.
    pub parameters: std::collections::BTreeMap<String, Scalar>,
    /// Where a table's name of one part is looked up.
    pub namespace: Namespace,
    /// Whether temporary views hide tables of their names. They do not from a stored view.
    pub sees_temporary: bool,
}

/// A table that has no name in SQL.
#[derive(Clone)]
pub struct ProvidedRows(pub Arc<dyn Table>);

impl PartialEq for ProvidedRows {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// One entry of `WITH`.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Definition {
    pub name: String,
    pub columns: Vec<String>,
    pub query: Query,
    /// Whether its `WITH` says `RECURSIVE`, so that its name means itself within it.
    pub is_recursive: bool,
    /// Its `MAX RECURSION LEVEL`.
    pub max_levels: Option<u64>,
    pub at: At,
}

/// `UNION`, `INTERSECT` or `EXCEPT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

/// A join as written.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Join {
    pub sides: [Query; 2],
    pub kind: JoinKind,
    /// Whether it says `CROSS JOIN`.
    pub is_cross: bool,
    pub is_lateral: bool,
    pub constraint: Constraint,
    pub closest: Option<Closest>,
    pub at: At,
}

/// Which of a left row's matches a join keeps, if not all.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Closest {
    /// `ASOF`, with its `MATCH_CONDITION`.
    AsOf(Expr),
    /// `NEAREST … BY DISTANCE`, or if `descending` by `SIMILARITY`.
    Nearest {
        is_exact: bool,
        count: usize,
        descending: bool,
        rank: Expr,
    },
}

/// What pairs a join's rows.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Constraint {
    None,
    On(Expr),
    Using(Vec<String>),
    Natural,
}

/// `SELECT` up to and including `QUALIFY`.
#[derive(Clone, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Select {
    /// Each is a name or a call.
    pub hints: Vec<Expr>,
    pub is_distinct: bool,
    pub items: Vec<Expr>,
    pub from: Option<Query>,
    pub filter: Option<Expr>,
    pub grouping: Option<Grouping>,
    pub having: Option<Expr>,
    pub windows: Vec<(String, WindowSpec)>,
    pub qualify: Option<Expr>,
}

/// `GROUP BY`.
#[derive(Clone, PartialEq)]
pub enum Grouping {
    /// `ALL`.
    All,
    /// These expressions.
    Keys(Vec<Expr>),
    /// Grouping sets, which `ROLLUP` and `CUBE` are short for: all expressions, and each set's
    /// places among them.
    Sets(Vec<Expr>, Vec<Vec<usize>>),
}

impl From<ExprKind> for Expr {
    fn from(kind: ExprKind) -> Self {
        Self {
            kind,
            at: At::default(),
        }
    }
}

impl Expr {
    /// The function or operator `name` on `args`.
    pub fn call(name: &str, args: Vec<Expr>) -> Self {
        ExprKind::Call(Box::new(Call {
            name: name.to_string(),
            args,
            ..Call::default()
        }))
        .into()
    }

    /// The conjunction of `terms`, if there are any.
    pub fn all(terms: impl IntoIterator<Item = Expr>) -> Option<Self> {
        Self::chain("and", terms)
    }

    /// The disjunction of `terms`, if there are any.
    pub fn any(terms: impl IntoIterator<Item = Expr>) -> Option<Self> {
        Self::chain("or", terms)
    }

    fn chain(operator: &str, terms: impl IntoIterator<Item = Expr>) -> Option<Self> {
        let mut terms: Vec<Expr> = terms.into_iter().collect();
        if terms.len() > 1 {
            Some(Self::call(operator, terms))
        } else {
            terms.pop()
        }
    }

    /// The column of this one-part name.
    pub fn name(name: &str) -> Self {
        ExprKind::Name(vec![name.to_string()]).into()
    }

    /// A constant.
    pub fn literal(value: impl Into<Scalar>) -> Self {
        ExprKind::Literal(value.into()).into()
    }

    /// `*`.
    pub fn star() -> Self {
        ExprKind::Star {
            qualifier: Vec::new(),
            except: Vec::new(),
        }
        .into()
    }

    /// `self AS name`.
    pub fn alias(self, name: &str) -> Self {
        Self {
            at: self.at,
            kind: ExprKind::Alias(Box::new(self), vec![name.to_string()]),
        }
    }

    /// `CAST(self AS to)`.
    pub fn cast(self, to: SqlType) -> Self {
        ExprKind::Cast {
            value: Box::new(self),
            to,
            is_try: false,
        }
        .into()
    }

    /// The same, placed at `at`.
    pub fn at(self, at: At) -> Self {
        Self { at, ..self }
    }

    /// The call, if this is one of `name`.
    pub fn as_call(&self, name: &str) -> Option<&Call> {
        if let ExprKind::Call(call) = &self.kind {
            Some(&**call).filter(|call| call.name == name)
        } else {
            None
        }
    }

    /// The name, if this is one of a single part.
    pub fn as_word(&self) -> Option<&str> {
        if let ExprKind::Name(parts) = &self.kind
            && let [word] = parts.as_slice()
        {
            Some(word)
        } else {
            None
        }
    }

    /// The first of this expression and those inside it that passes `test`. Subqueries are not
    /// entered.
    pub fn find(&self, test: &impl Fn(&Expr) -> bool) -> Option<&Expr> {
        let inner: Vec<&Expr> = match &self.kind {
            _ if test(self) => return Some(self),
            ExprKind::Call(call) => call.args.iter().collect(),
            ExprKind::Row(members) => members.iter().collect(),
            ExprKind::Case {
                operand,
                branches,
                otherwise,
            } => {
                let branches = branches.iter().flat_map(|(when, then)| [when, then]);
                operand
                    .as_deref()
                    .into_iter()
                    .chain(branches)
                    .chain(otherwise.as_deref())
                    .collect()
            }
            ExprKind::VariantPath(value, _) => vec![value],
            ExprKind::Subscript(value, index) => vec![value, index],
            ExprKind::Cast { value, .. }
            | ExprKind::Member(value, _)
            | ExprKind::Lambda(_, value)
            | ExprKind::Alias(value, _)
            | ExprKind::NamedArgument(_, value)
            | ExprKind::WithMetadata(value, _)
            | ExprKind::InQuery(value, _) => vec![value],
            _ => Vec::new(),
        };
        inner.into_iter().find_map(|expr| expr.find(test))
    }

    /// The expression without its alias.
    pub fn unaliased(&self) -> &Expr {
        if let ExprKind::Alias(value, _) = &self.kind {
            value
        } else {
            self
        }
    }

    /// The operands of `AND`, or the expression alone.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        self.as_call("and").map_or_else(
            || vec![self],
            |call| call.args.iter().flat_map(Self::conjuncts).collect(),
        )
    }
}

impl Definition {
    /// `name AS (query)`.
    pub fn new(name: &str, query: Query) -> Self {
        let name = name.to_string();
        Self {
            name,
            columns: Vec::new(),
            query,
            is_recursive: false,
            max_levels: None,
            at: At::default(),
        }
    }
}

impl Ordering {
    /// Ascending, with NULL first.
    pub fn ascending(expr: Expr) -> Self {
        Self {
            expr,
            descending: false,
            nulls_first: true,
        }
    }
}

impl Join {
    /// A join of this `kind` that has no condition, and no place in a statement.
    pub fn new(left: Query, kind: JoinKind, right: Query) -> Self {
        Self {
            sides: [left, right],
            kind,
            is_cross: false,
            is_lateral: false,
            constraint: Constraint::None,
            closest: None,
            at: At::default(),
        }
    }
}

impl From<Join> for Relation {
    fn from(join: Join) -> Self {
        Self::Join(Box::new(join))
    }
}

impl From<Select> for Relation {
    fn from(select: Select) -> Self {
        Self::Select(Box::new(select))
    }
}

impl Select {
    /// `SELECT items FROM from`.
    pub fn of(items: Vec<Expr>, from: Query) -> Self {
        Self {
            items,
            from: Some(from),
            ..Self::default()
        }
    }
}
