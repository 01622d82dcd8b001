//! Asking a database: the few pieces that our questions are built from, and their answers by name.

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::AsArray;
use tenon_compute::figures::value_text;
use tenon_compute::{Error, Field, Result, Scalar, SqlType, TimeZone};
use tenon_frontend::bind::{BoundQuery, file_name};
use tenon_frontend::syntax::{
    At, Call, Constraint, Definition, Expr, ExprKind, Grouping, Join, Ordering, Query, Relation,
    Select, SetOperator, WindowSpec,
};
use tenon_plan::JoinKind;

/// What holds the tables: this process, or a cluster.
pub trait Database {
    /// `query` with its names and types settled, and its joins recorded.
    fn bind(&self, query: &Relation) -> Result<BoundQuery>;

    /// The columns of `query`.
    fn fields(&self, query: &Relation) -> Result<Vec<Field>>;

    /// The rows of `query`, which are few.
    fn rows(&self, query: &Relation) -> Result<Vec<Vec<Scalar>>>;

    /// The zone in which timestamps are shown.
    fn time_zone(&self) -> TimeZone;
}

impl dyn Database + '_ {
    /// The rows of `query`, each of whose columns has a name.
    pub(crate) fn ask(&self, query: &Relation) -> Result<Vec<Row>> {
        let names = Rc::new(names_of(query));
        let rows = self.rows(query).map_err(Error::without_position)?;
        let row = |values| Row {
            names: names.clone(),
            values,
        };
        Ok(rows.into_iter().map(row).collect())
    }

    /// The one row of an aggregation without keys.
    pub(crate) fn ask_one(&self, query: &Relation) -> Result<Row> {
        self.ask(query)?
            .pop()
            .ok_or_else(|| Error::internal("A count gave no row."))
    }

    /// One value, or several in parentheses, as messages show them.
    pub(crate) fn text_of(&self, values: &[Scalar]) -> String {
        let zone = self.time_zone();
        let texts: Vec<String> = values
            .iter()
            .map(|value| value_text(value, &zone))
            .collect();
        if texts.len() == 1 {
            texts.concat()
        } else {
            format!("({})", texts.join(", "))
        }
    }
}

fn names_of(query: &Relation) -> Vec<String> {
    let name = |item: &Expr| match &item.kind {
        ExprKind::Alias(_, parts) | ExprKind::Name(parts) => {
            parts.last().cloned().unwrap_or_default()
        }
        _ => String::new(),
    };
    match query {
        Relation::Select(select) => select.items.iter().map(name).collect(),
        Relation::Arranged { input, .. }
        | Relation::Limit { input, .. }
        | Relation::InView(_, input)
        | Relation::With { body: input, .. } => names_of(input),
        _ => Vec::new(),
    }
}

/// A row of an answer.
pub struct Row {
    names: Rc<Vec<String>>,
    pub values: Vec<Scalar>,
}

impl Row {
    pub fn get(&self, name: &str) -> &Scalar {
        let position = self.names.iter().position(|own| own == name);
        &self.values[position.expect("the question has a column of this name")]
    }

    pub fn count(&self, name: &str) -> u128 {
        number(self.get(name))
    }

    /// The members of the struct `name`. NULL has none.
    pub fn members(&self, name: &str) -> Vec<Scalar> {
        members(self.get(name))
    }
}

/// A count, which a sum over no rows gives as NULL, and a product gives as text.
pub fn number(value: &Scalar) -> u128 {
    let count = value.as_i64().map(|count| count as u128);
    count.or_else(|| value.as_str()?.parse().ok()).unwrap_or(0)
}

/// The members of a struct. NULL has none.
pub fn members(value: &Scalar) -> Vec<Scalar> {
    let (SqlType::Struct(fields), false) = (value.data_type(), value.is_null()) else {
        return Vec::new();
    };
    let arrays = value.array().as_struct().columns();
    let member = |(field, array): (&Field, _)| Scalar::new(field.data_type.clone(), array, 0);
    fields.iter().zip(arrays).map(member).collect()
}

pub fn call<const N: usize>(name: &str, args: [Expr; N]) -> Expr {
    Expr::call(name, args.into())
}

/// `table.name`.
pub fn column(table: &str, name: &str) -> Expr {
    ExprKind::Name(vec![table.to_string(), name.to_string()]).into()
}

pub fn count_all() -> Expr {
    call("count", [Expr::star()])
}

pub fn is_null(value: Expr) -> Expr {
    call("isnull", [value])
}

pub fn is_set(value: Expr) -> Expr {
    call("isnotnull", [value])
}

pub fn not(value: Expr) -> Expr {
    call("not", [value])
}

/// The conjunction of `terms`, which is true if there are none.
pub fn all(terms: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::all(terms).unwrap_or(Expr::literal(true))
}

/// The disjunction of `terms`, which is false if there are none.
pub fn any(terms: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::any(terms).unwrap_or(Expr::literal(false))
}

/// A struct of `values`, by which several values pass through `min` or `max` together.
pub fn packed(values: impl IntoIterator<Item = Expr>) -> Expr {
    let named =
        |(value, number): (Expr, usize)| [Expr::literal(format!("m{number}").as_str()), value];
    Expr::call(
        "named_struct",
        values.into_iter().zip(0..).flat_map(named).collect(),
    )
}

pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    ExprKind::Case {
        operand: None,
        branches,
        otherwise: Some(Box::new(otherwise)),
    }
    .into()
}

pub fn try_cast(value: Expr, to: SqlType) -> Expr {
    ExprKind::Cast {
        value: Box::new(value),
        to,
        is_try: true,
    }
    .into()
}

/// The aggregate `name` of `value`, over the rows that pass `filter`.
pub fn aggregate_if(name: &str, value: Expr, filter: Expr) -> Expr {
    let call = Call {
        name: name.to_string(),
        args: vec![value],
        filter: Some(filter),
        ..Call::default()
    };
    ExprKind::Call(Box::new(call)).into()
}

pub fn count_if(filter: Expr) -> Expr {
    call("count_if", [filter])
}

/// The window function `name`.
pub fn over(name: &str, args: Vec<Expr>, window: WindowSpec) -> Expr {
    let call = Call {
        name: name.to_string(),
        args,
        over: Some(window),
        ..Call::default()
    };
    ExprKind::Call(Box::new(call)).into()
}

pub fn window(partition: Vec<Expr>, order: Vec<Ordering>) -> WindowSpec {
    WindowSpec {
        partition,
        order,
        ..WindowSpec::default()
    }
}

pub fn descending(expr: Expr) -> Ordering {
    Ordering {
        expr,
        descending: true,
        nulls_first: false,
    }
}

/// The definition or the table `name`.
pub fn table(name: &str) -> Query {
    Arc::new(Relation::Named(vec![name.to_string()], At::default()))
}

pub fn select(items: impl IntoIterator<Item = Expr>, from: Query) -> Select {
    Select::of(items.into_iter().collect(), from)
}

pub fn all_of(from: Query) -> Select {
    select([Expr::star()], from)
}

/// Clauses that a `SELECT` can be given in a chain.
pub trait Clauses {
    fn filter(self, condition: impl Into<Option<Expr>>) -> Self;
    fn group_by(self, keys: Vec<Expr>) -> Self;
    fn having(self, condition: Expr) -> Self;
    fn qualify(self, condition: Expr) -> Self;
    fn query(self) -> Query;
}

impl Clauses for Select {
    fn filter(self, condition: impl Into<Option<Expr>>) -> Self {
        Self {
            filter: condition.into(),
            ..self
        }
    }

    fn group_by(self, keys: Vec<Expr>) -> Self {
        Self {
            grouping: (!keys.is_empty()).then_some(Grouping::Keys(keys)),
            ..self
        }
    }

    fn having(self, condition: Expr) -> Self {
        Self {
            having: Some(condition),
            ..self
        }
    }

    fn qualify(self, condition: Expr) -> Self {
        Self {
            qualify: Some(condition),
            ..self
        }
    }

    fn query(self) -> Query {
        Arc::new(self.into())
    }
}

pub fn sorted(input: Query, order: impl IntoIterator<Item = Ordering>) -> Query {
    Arc::new(Relation::Arranged {
        input,
        order: order.into_iter().collect(),
        distribution: Vec::new(),
    })
}

pub fn limited(input: Query, rows: usize) -> Query {
    Arc::new(Relation::Limit {
        input,
        count: Some(Expr::literal(rows as i32)),
        offset: None,
    })
}

pub fn aliased(input: Query, name: &str) -> Query {
    renamed(input, name, Vec::new())
}

/// `input AS name(columns)`.
pub fn renamed(input: Query, name: &str, columns: Vec<String>) -> Query {
    Arc::new(Relation::Aliased {
        input,
        name: Some(name.to_string()),
        columns,
        at: At::default(),
    })
}

/// `c0`, `c1` and so on. Columns go by these, since their own names may repeat.
pub fn numbered(prefix: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|number| format!("{prefix}{number}"))
        .collect()
}

pub fn joined(left: Query, kind: JoinKind, right: Query, condition: Option<Expr>) -> Query {
    let constraint = condition.map_or(Constraint::None, Constraint::On);
    Arc::new(
        Join {
            constraint,
            ..Join::new(left, kind, right)
        }
        .into(),
    )
}

pub fn union_all(inputs: Vec<Query>) -> Query {
    Arc::new(Relation::SetOperation {
        operator: SetOperator::Union,
        keeps_repeats: true,
        inputs,
        at: At::default(),
    })
}

pub fn with(definitions: Vec<Definition>, body: Query) -> Query {
    Arc::new(Relation::With { definitions, body })
}

/// The name that qualifies the columns of `relation`, if there is just one.
pub fn name_of(relation: &Relation) -> Option<String> {
    match relation {
        Relation::Named(parts, _) if parts.len() == 2 && parts[1].contains(['/', '.']) => {
            Some(file_name(&parts[1]))
        }
        Relation::Named(parts, _) => parts.last().cloned(),
        Relation::File(source, _) => Some(file_name(&source.path)),
        Relation::Earlier(table, ..) => name_of(table),
        Relation::Aliased { name, .. } => name.clone(),
        _ => None,
    }
}
