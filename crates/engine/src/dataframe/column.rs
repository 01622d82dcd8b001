//! Expressions for DataFrames.

use tenon_compute::{Error, Result, Scalar, ddl};
use tenon_frontend::parse::parse_expression;
use tenon_frontend::syntax::{Call, Expr, ExprKind, Ordering, WindowSpec, name_parts};

/// An expression over the columns of a DataFrame. `+`, `-`, `*`, `/`, `%` and `!` work on it.
///
/// Where a method takes another operand, a number or a `bool` is a literal. A string is a column's
/// name, so text needs [`lit`].
#[derive(Clone)]
#[must_use]
pub struct Column(pub(super) Result<Expr>);

/// The column of this name. A dot qualifies it, as in `o.id`, unless the name is in backticks. `*`
/// and `o.*` are all columns.
pub fn col(name: &str) -> Column {
    Column(name_parts(name).map(|mut parts| {
        let is_star = name.ends_with('*') && parts.pop_if(|last| last == "*").is_some();
        let kind = if is_star {
            ExprKind::Star {
                qualifier: parts,
                except: Vec::new(),
            }
        } else {
            ExprKind::Name(parts)
        };
        kind.into()
    }))
}

/// A constant.
pub fn lit(value: impl Into<Scalar>) -> Column {
    Column(Ok(Expr::literal(value)))
}

/// An expression in SQL, such as `amount * 1.2 AS gross`.
pub fn expr(sql: &str) -> Column {
    Column(crate::on_large_stack(|| parse_expression(sql)))
}

/// A call of any SQL function, such as `call("upper", ["name"])` or
/// `call("round", [col("price"), lit(1)])`.
pub fn call(function: &str, arguments: impl IntoIterator<Item = impl Into<Column>>) -> Column {
    Column(super::exprs(arguments).map(|arguments| Expr::call(&function.to_lowercase(), arguments)))
}

/// `count(*)`.
pub fn count_all() -> Column {
    call("count", ["*"])
}

/// `value` where `condition` holds, and NULL elsewhere. [`Column::when`] and [`Column::otherwise`]
/// go on from it.
pub fn when(condition: Column, value: impl Into<Column>) -> Column {
    Column(Ok(ExprKind::Case {
        operand: None,
        branches: Vec::new(),
        otherwise: None,
    }
    .into()))
    .when(condition, value)
}

impl From<&str> for Column {
    fn from(name: &str) -> Self {
        col(name)
    }
}

macro_rules! literals {
    ($($native:ty),*) => {$(
        impl From<$native> for Column {
            fn from(value: $native) -> Self {
                lit(value)
            }
        }
    )*};
}

literals!(bool, i32, i64, f64, Scalar);

macro_rules! binary {
    ($($method:ident => $operator:literal),* $(,)?) => {$(
        #[doc = concat!("SQL's `self ", $operator, " other`.")]
        pub fn $method(self, other: impl Into<Column>) -> Self {
            call($operator, [self, other.into()])
        }
    )*};
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $operator:literal),*) => {$(
        impl<T: Into<Column>> std::ops::$name<T> for Column {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                call($operator, [self, other.into()])
            }
        }
    )*};
}

arithmetic!(Add add "+", Sub sub "-", Mul mul "*", Div div "/", Rem rem "%");

impl std::ops::Not for Column {
    type Output = Self;

    fn not(self) -> Self {
        call("not", [self])
    }
}

impl std::ops::Neg for Column {
    type Output = Self;

    fn neg(self) -> Self {
        call("-", [self])
    }
}

impl Column {
    binary!(eq => "=", ne => "!=", lt => "<", le => "<=", gt => ">", ge => ">=", eq_null_safe => "<=>", and => "AND", or => "OR");

    /// Whether this is NULL.
    pub fn is_null(self) -> Self {
        call("isnull", [self])
    }

    /// Whether this is not NULL.
    pub fn is_not_null(self) -> Self {
        call("isnotnull", [self])
    }

    /// Whether this is one of the constants in `values`.
    pub fn isin(self, values: impl IntoIterator<Item = impl Into<Scalar>>) -> Self {
        let operands: Vec<Self> = std::iter::once(self)
            .chain(values.into_iter().map(lit))
            .collect();
        if operands.len() == 1 {
            lit(false)
        } else {
            call("in", operands)
        }
    }

    /// Whether this lies between `low` and `high`, both included.
    pub fn between(self, low: impl Into<Column>, high: impl Into<Column>) -> Self {
        call("between", [self, low.into(), high.into()])
    }

    /// Whether this matches the `LIKE` pattern.
    pub fn like(self, pattern: &str) -> Self {
        call("like", [self, lit(pattern)])
    }

    /// This as the type that SQL spells `to`, such as `decimal(8, 2)`.
    pub fn cast(self, to: &str) -> Self {
        Self(
            self.0
                .and_then(|value| Ok(value.cast(ddl::parse_type(to)?))),
        )
    }

    /// This under a name.
    pub fn alias(self, name: &str) -> Self {
        Self(self.0.map(|value| value.alias(name)))
    }

    /// Changes an expression that `method` applies to, and fails for any other.
    fn amend(self, method: &str, change: impl FnOnce(&mut ExprKind) -> Option<Result<()>>) -> Self {
        let misplaced = || {
            Err(Error::new(
                "INVALID_COLUMN_METHOD",
                format!("{method}() does not apply to this expression."),
            ))
        };
        Self(self.0.and_then(|mut expr| {
            change(&mut expr.kind)
                .unwrap_or_else(misplaced)
                .map(|()| expr)
        }))
    }

    /// A further branch, after [`when`].
    pub fn when(self, condition: Column, value: impl Into<Column>) -> Self {
        self.amend("when", |kind| {
            let ExprKind::Case {
                branches,
                otherwise: None,
                operand: None,
            } = kind
            else {
                return None;
            };
            Some(condition.0.and_then(|condition| {
                value
                    .into()
                    .0
                    .map(|value| branches.push((condition, value)))
            }))
        })
    }

    /// The value where no branch of [`when`] holds.
    pub fn otherwise(self, value: impl Into<Column>) -> Self {
        self.amend("otherwise", |kind| {
            let ExprKind::Case {
                otherwise: otherwise @ None,
                ..
            } = kind
            else {
                return None;
            };
            Some(
                value
                    .into()
                    .0
                    .map(|value| *otherwise = Some(Box::new(value))),
            )
        })
    }

    fn amend_call(self, method: &str, change: impl FnOnce(&mut Call) -> Result<()>) -> Self {
        self.amend(method, |kind| {
            if let ExprKind::Call(call) = kind {
                Some(change(call))
            } else {
                None
            }
        })
    }

    /// This aggregate call, over each value once.
    pub fn distinct(self) -> Self {
        self.amend_call("distinct", |call| {
            call.is_distinct = true;
            Ok(())
        })
    }

    /// This call as a window function.
    pub fn over(self, window: Window) -> Self {
        self.amend_call("over", |call| {
            window.0.map(|window| call.over = Some(window))
        })
    }

    /// Ascending, with NULL first.
    pub fn asc(self) -> SortOrder {
        SortOrder(self.0.map(Ordering::ascending))
    }

    /// Descending, with NULL last.
    pub fn desc(self) -> SortOrder {
        SortOrder(self.0.map(|expr| Ordering {
            expr,
            descending: true,
            nulls_first: false,
        }))
    }
}

/// One key of an order.
#[derive(Clone)]
#[must_use]
pub struct SortOrder(pub(super) Result<Ordering>);

impl SortOrder {
    /// With NULL before all values.
    pub fn nulls_first(self) -> Self {
        Self(self.0.map(|key| Ordering {
            nulls_first: true,
            ..key
        }))
    }

    /// With NULL after all values.
    pub fn nulls_last(self) -> Self {
        Self(self.0.map(|key| Ordering {
            nulls_first: false,
            ..key
        }))
    }
}

impl<T: Into<Column>> From<T> for SortOrder {
    fn from(column: T) -> Self {
        column.into().asc()
    }
}

/// The rows that a window function sees. For a frame, write the call with [`expr`].
#[derive(Clone)]
#[must_use]
pub struct Window(Result<WindowSpec>);

impl Window {
    /// The rows that agree on `keys`.
    pub fn partition_by(keys: impl IntoIterator<Item = impl Into<Column>>) -> Self {
        Self(super::exprs(keys).map(|partition| WindowSpec {
            partition,
            ..WindowSpec::default()
        }))
    }

    /// The same, in this order.
    pub fn order_by(self, keys: impl IntoIterator<Item = impl Into<SortOrder>>) -> Self {
        Self(self.0.and_then(|spec| {
            Ok(WindowSpec {
                order: keys
                    .into_iter()
                    .map(|key| key.into().0)
                    .collect::<Result<_>>()?,
                ..spec
            })
        }))
    }
}
