//! DataFrames. Each method builds the syntax tree that the same SQL has, so both go through one set
//! of name and type rules.

mod actions;
mod column;
mod sources;
mod writer;

use std::str::FromStr;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use actions::BatchStream;
pub use column::{Column, SortOrder, Window, call, col, count_all, expr, lit, when};
use tenon_compute::{Error, Result};
use tenon_frontend::bind::Parameters;
use tenon_frontend::syntax::{
    At, ColumnEdit, Constraint, Edited, Expr, ExprKind, FrameId, Join, Query, Relation, Select,
    SetOperator, name_parts,
};
use tenon_plan::JoinKind;
pub use writer::DataFrameWriter;

use crate::Session;

/// A query that has not run yet.
///
/// Methods that make another DataFrame never fail. A mistake shows when an action such as
/// [`DataFrame::show`] or [`DataFrame::schema`] is called.
#[derive(Clone)]
#[must_use]
pub struct DataFrame {
    session: Session,
    /// By this its columns are told from those of other DataFrames.
    id: FrameId,
    query: Result<Query>,
    parameters: Parameters,
}

/// The seven joins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinType {
    /// The pairs that match.
    Inner,
    /// The pairs, and left rows without a match.
    Left,
    /// The pairs, and right rows without a match.
    Right,
    /// The pairs, and rows of both sides without a match.
    Full,
    /// Every pair, or with a condition the same as `Inner`.
    Cross,
    /// Left rows that have a match, each once.
    LeftSemi,
    /// Left rows that have none.
    LeftAnti,
}

/// Reads Spark's spellings, such as `left_outer`, `leftsemi` and `outer`.
impl FromStr for JoinType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().replace('_', "").as_str() {
            "inner" => Self::Inner,
            "left" | "leftouter" => Self::Left,
            "right" | "rightouter" => Self::Right,
            "full" | "fullouter" | "outer" => Self::Full,
            "cross" => Self::Cross,
            "semi" | "leftsemi" => Self::LeftSemi,
            "anti" | "leftanti" => Self::LeftAnti,
            _ => {
                let error = Error::new(
                    "UNSUPPORTED_JOIN_TYPE",
                    format!("There is no join type '{name}'."),
                );
                return Err(
                    error.with_hint("Use inner, left, right, full, cross, left_semi or left_anti.")
                );
            }
        })
    }
}

/// What pairs the rows of a join: the name of a column that both sides have, several of them, or a
/// condition.
pub struct JoinOn(Result<Constraint>);

impl From<Column> for JoinOn {
    fn from(condition: Column) -> Self {
        Self(condition.0.map(Constraint::On))
    }
}

impl From<&[&str]> for JoinOn {
    fn from(names: &[&str]) -> Self {
        let names = Some(names.iter().map(ToString::to_string).collect::<Vec<_>>())
            .filter(|names| !names.is_empty());
        Self(names.map(Constraint::Using).ok_or_else(|| {
            Error::new("NO_JOIN_COLUMNS", "The join names no column.")
                .with_hint("For every pair, use cross_join.")
        }))
    }
}

impl<const N: usize> From<[&str; N]> for JoinOn {
    fn from(names: [&str; N]) -> Self {
        names.as_slice().into()
    }
}

impl From<&str> for JoinOn {
    fn from(name: &str) -> Self {
        [name].into()
    }
}

/// `frame`, marked as the side of its next join that is built and shared by all threads.
pub fn broadcast(frame: &DataFrame) -> DataFrame {
    frame.hint("broadcast")
}

fn exprs(columns: impl IntoIterator<Item = impl Into<Column>>) -> Result<Vec<Expr>> {
    columns.into_iter().map(|column| column.into().0).collect()
}

impl DataFrame {
    fn new(session: Session, relation: Result<Relation>, parameters: Parameters) -> Self {
        static NEXT_ID: AtomicI64 = AtomicI64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let query = relation.map(|relation| Arc::new(Relation::Frame(id, Arc::new(relation))));
        Self {
            session,
            id,
            query,
            parameters,
        }
    }

    fn derive(&self, build: impl FnOnce(Query) -> Result<Relation>) -> Self {
        let relation = self.query.clone().and_then(build);
        Self::new(self.session.clone(), relation, self.parameters.clone())
    }

    /// This DataFrame's own column `name`, or with `*` all of them. Later steps tell it from a
    /// column of the same name that another DataFrame brought.
    ///
    /// ```
    /// use tenon_engine::{JoinType, Session};
    ///
    /// let session = Session::new();
    /// let (few, many) = (session.range(2), session.range(5));
    /// let joined = many.join(&few, many.col("id").eq(few.col("id")), JoinType::Left);
    /// assert_eq!(joined.filter(few.col("id").is_null()).count()?, 3);
    /// # Ok::<(), tenon_engine::Error>(())
    /// ```
    pub fn col(&self, name: &str) -> Column {
        if name == "*" {
            return Column(Ok(ExprKind::FrameStar(self.id).into()));
        }
        Column(name_parts(name).map(|parts| ExprKind::FrameColumn(self.id, parts).into()))
    }

    /// `SELECT *` of this, after `change`.
    fn select_all(&self, change: impl FnOnce(&mut Select) -> Result<()>) -> Self {
        self.derive(|input| {
            let mut select = Select::of(vec![Expr::star()], input);
            change(&mut select).map(|()| select.into())
        })
    }

    fn combine(&self, other: &Self, build: impl FnOnce([Query; 2]) -> Result<Relation>) -> Self {
        let mut combined = self.derive(|left| {
            let differs = |(name, value)| self.parameters.get(name).is_some_and(|own| own != value);
            if !Arc::ptr_eq(&self.session.0, &other.session.0) {
                return Err(Error::new(
                    "SESSION_NOT_SAME",
                    "The two DataFrames belong to different sessions.",
                ));
            } else if let Some((name, _)) = other
                .parameters
                .iter()
                .find(|&parameter| differs(parameter))
            {
                return Err(Error::new(
                    "PARAMETER_CONFLICT",
                    format!("The two DataFrames give :{name} different values."),
                )
                .with_hint("Rename one."));
            }
            build([left, other.query.clone()?])
        });
        combined.parameters.extend(other.parameters.clone());
        combined
    }

    /// Joins with `right`. By column names the key comes once, as with `USING`. By a condition both
    /// keys stay.
    ///
    /// ```
    /// use tenon_engine::{JoinType, Session, col};
    ///
    /// let session = Session::new();
    /// let (few, many) = (session.range(2).alias("few"), session.range(5).alias("many"));
    /// assert_eq!(many.join(&few, "id", JoinType::LeftAnti).count()?, 3);
    /// assert_eq!(many.join(&few, col("many.id").gt(col("few.id")), "inner".parse()?).count()?, 7);
    /// # Ok::<(), tenon_engine::Error>(())
    /// ```
    pub fn join(&self, right: &Self, on: impl Into<JoinOn>, how: JoinType) -> Self {
        let kind = match how {
            JoinType::Inner | JoinType::Cross => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
            JoinType::LeftSemi => JoinKind::Semi,
            JoinType::LeftAnti => JoinKind::Anti,
        };
        let constraint = on.into().0;
        let is_cross = how == JoinType::Cross;
        self.combine(right, |sides| {
            Ok(Relation::Join(Box::new(Join {
                sides,
                closest: None,
                kind,
                is_cross,
                is_lateral: false,
                constraint: constraint?,
                at: At::default(),
            })))
        })
    }

    /// Every pair of a row of this and one of `right`.
    pub fn cross_join(&self, right: &Self) -> Self {
        self.join(right, JoinOn(Ok(Constraint::None)), JoinType::Cross)
    }

    /// The same rows under a name, so that `col("name.column")` tells the sides of a join apart.
    pub fn alias(&self, name: &str) -> Self {
        self.derive(|input| {
            Ok(Relation::Aliased {
                input,
                name: Some(name.to_string()),
                columns: Vec::new(),
                at: At::default(),
            })
        })
    }

    /// These columns. A string is a column's name, or `*`.
    pub fn select(&self, columns: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        self.derive(|input| Ok(Select::of(exprs(columns)?, input).into()))
    }

    /// The rows for which `condition` is true.
    pub fn filter(&self, condition: Column) -> Self {
        self.select_all(|select| condition.0.map(|condition| select.filter = Some(condition)))
    }

    /// With a column `name` that holds `value`: in the place of one of that name, or else at the
    /// end.
    pub fn with_column(&self, name: &str, value: Column) -> Self {
        self.edited(
            value
                .0
                .map(|value| ColumnEdit::Set(name.to_string(), value)),
        )
    }

    /// Without the columns of these names, which may be qualified. As in Spark, a name that no
    /// column has is passed over.
    pub fn drop<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Self {
        let with_parts = |name: &str| {
            let parts = name_parts(name).unwrap_or_else(|_| vec![name.to_string()]);
            (name.to_string(), parts)
        };
        self.edited(Ok(ColumnEdit::Drop(
            names.into_iter().map(with_parts).collect(),
        )))
    }

    /// Without this one column, as in `joined.drop_column(right.col("id"))`.
    pub fn drop_column(&self, column: Column) -> Self {
        self.edited(column.0.map(ColumnEdit::DropColumn))
    }

    fn edited(&self, edit: Result<ColumnEdit>) -> Self {
        self.derive(|input| {
            Ok(Relation::Edited(Box::new(Edited {
                input,
                edit: edit?,
                select_list: OnceLock::new(),
            })))
        })
    }

    /// Groups the rows by `keys`, for [`GroupedData::agg`] or [`GroupedData::count`].
    pub fn group_by(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> GroupedData {
        GroupedData {
            input: self.clone(),
            keys: exprs(keys),
        }
    }

    /// One row, of these aggregates over all rows.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Column>) -> Self {
        self.group_by([""; 0]).agg(aggregates)
    }

    /// Each row once.
    pub fn distinct(&self) -> Self {
        self.derive(|input| Ok(Relation::distinct(input)))
    }

    /// One row for each value of `keys`, whichever it is. Without keys, the same as
    /// [`DataFrame::distinct`].
    pub fn drop_duplicates(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        match exprs(keys) {
            Ok(keys) if keys.is_empty() => self.distinct(),
            keys => self.derive(|input| Ok(Relation::deduplicated(input, keys?))),
        }
    }

    /// The rows in this order. A string or a column sorts ascending; see also [`Column::desc`].
    pub fn order_by(&self, keys: impl IntoIterator<Item = impl Into<SortOrder>>) -> Self {
        let order = keys
            .into_iter()
            .map(|key| key.into().0)
            .collect::<Result<_>>();
        self.derive(|input| {
            Ok(Relation::Arranged {
                input,
                order: order?,
                distribution: Vec::new(),
            })
        })
    }

    /// The first `rows` rows.
    pub fn limit(&self, rows: usize) -> Self {
        let count = i32::try_from(rows).map_or_else(|_| Expr::literal(rows as i64), Expr::literal);
        self.derive(|input| {
            Ok(Relation::Limit {
                input,
                count: Some(count),
                offset: None,
            })
        })
    }

    /// The rows of both, matched by position. As in PySpark, repeats stay.
    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |inputs| {
            Ok(Relation::SetOperation {
                operator: SetOperator::Union,
                keeps_repeats: true,
                inputs: inputs.into(),
                at: At::default(),
            })
        })
    }

    /// Gives the next join a hint about this side: `broadcast`, `merge`, `shuffle_hash`,
    /// `shuffle_replicate_nl`, `allow_repeats`, `assert_unique` or `assert_matched`.
    pub fn hint(&self, name: &str) -> Self {
        self.with_hint(name, Ok(Vec::new()))
    }

    /// Sets the number of partitions for a shuffled join or a write that follows, and the columns
    /// that decide a row's.
    pub fn repartition(
        &self,
        partitions: u16,
        keys: impl IntoIterator<Item = impl Into<Column>>,
    ) -> Self {
        self.with_hint(
            "repartition",
            exprs(keys).map(|keys| [vec![Expr::literal(i32::from(partitions))], keys].concat()),
        )
    }

    fn with_hint(&self, name: &str, arguments: Result<Vec<Expr>>) -> Self {
        self.select_all(|select| {
            arguments.map(|arguments| {
                select
                    .hints
                    .push(Expr::call(&name.to_lowercase(), arguments))
            })
        })
    }
}

/// Rows and the keys that they are grouped by.
#[must_use]
pub struct GroupedData {
    input: DataFrame,
    keys: Result<Vec<Expr>>,
}

impl GroupedData {
    /// A row for each group: its keys, then these aggregates.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Column>) -> DataFrame {
        self.input.derive(|input| {
            let keys = self.keys.clone()?;
            Ok(Relation::grouped(input, keys, exprs(aggregates)?, None))
        })
    }

    /// A row for each group: its keys, then its number of rows as `count`.
    pub fn count(&self) -> DataFrame {
        self.agg([count_all().alias("count")])
    }
}
