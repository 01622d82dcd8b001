//! Typed expressions over a plan's columns.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use tenon_compute::cast::{self, CastMode};
use tenon_compute::compare::{Comparison, ValueSet};
use tenon_compute::function::{BoundScalar, Environment};
use tenon_compute::{Result, Scalar, SqlType, TextPosition, TimeZone, quote_text, text};

use crate::{Attribute, AttributeSet, Nullabilities, Substitution};

/// An operation on arguments. Every cast is explicit, so the arguments have the types that `op`
/// needs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Expr {
    /// What is done.
    pub op: Op,
    /// What it is done to.
    pub args: Vec<Expr>,
    /// The result's type.
    pub data_type: SqlType,
}

/// The operations. All functions are one of them; the others exist because they guard their
/// arguments or because the optimiser reasons about them.
#[derive(Clone)]
pub enum Op {
    /// A column of the input, or of an enclosing query.
    Column(Attribute),
    /// A constant.
    Literal(Scalar),
    /// A cast to the expression's type.
    Cast(CastMode, TimeZone, CastSite),
    /// A function of the table.
    Call(Arc<Callee>),
    /// A comparison of two arguments of one type.
    Compare(Comparison),
    /// Any number of conjuncts. Each is evaluated only where none before it was false.
    And,
    /// Any number of disjuncts. Each is evaluated only where none before it was true.
    Or,
    /// Negation.
    Not,
    /// `IS NULL`.
    IsNull,
    /// Condition, value, condition, value and so on, then the `ELSE` value.
    Case,
    /// The first argument that is not NULL.
    Coalesce,
    /// `IN` over constants.
    InSet(ArrayRef, Arc<ValueSet>),
    /// A lambda with these parameters, whose one argument is its body.
    Lambda(Vec<Attribute>),
    /// A value, then a lambda of one parameter that reads it. So it is computed once, however often
    /// it is read.
    Let,
}

/// How a cast came to be.
#[derive(Clone, Copy, Default)]
pub struct CastSite {
    /// The place of the cast or of what needed it, for errors.
    pub position: Option<TextPosition>,
    /// Whether the type rules added it.
    pub is_implicit: bool,
}

/// A function bound to its arguments' types.
pub struct Callee {
    /// Calls with equal names, environments, arguments and result types compute the same.
    pub name: String,
    /// The settings that it was bound in, if it may depend on them. A view has its own.
    pub environment: Option<Environment>,
    /// The kernel, and what is known of it.
    pub bound: BoundScalar,
    /// Where the call is written, for errors.
    pub position: Option<TextPosition>,
    /// Whether the type rules added it, in the place of a cast.
    pub is_implicit_cast: bool,
}

impl Expr {
    /// Reads `attribute`.
    pub fn column(attribute: Attribute) -> Self {
        Self {
            data_type: attribute.data_type.clone(),
            op: Op::Column(attribute),
            args: Vec::new(),
        }
    }

    /// A constant.
    pub fn literal(value: impl Into<Scalar>) -> Self {
        let value = value.into();
        Self {
            data_type: value.data_type().clone(),
            op: Op::Literal(value),
            args: Vec::new(),
        }
    }

    /// NULL of this type.
    pub fn null(data_type: SqlType) -> Self {
        Self::literal(Scalar::null(data_type))
    }

    /// `op` on `args`, or its value if that can be known now. What fails is left to fail when a row
    /// reaches it.
    pub fn new(op: Op, args: Vec<Expr>, data_type: SqlType) -> Self {
        let expr = Self {
            op,
            args,
            data_type,
        };
        let is_constant = !matches!(expr.op, Op::Column(_) | Op::Literal(_) | Op::Lambda(_))
            && expr.args.iter().all(|arg| arg.as_literal().is_some())
            && !expr.is_volatile();
        if !is_constant {
            return expr;
        }
        let declared = Nullabilities::of_constants(std::slice::from_ref(&expr));
        let folded = |value: Scalar| Self::literal(value.declaring(declared));
        expr.evaluate().map_or(expr, folded)
    }

    /// A call of a bound function, whose arguments have its types already.
    pub fn call(
        name: &str,
        bound: BoundScalar,
        args: Vec<Expr>,
        position: Option<TextPosition>,
    ) -> Self {
        Self::call_in(None, name, bound, args, position)
    }

    /// As [`Self::call`], for a function whose answers may depend on the `environment` that it was
    /// bound in.
    pub fn call_in(
        environment: Option<Environment>,
        name: &str,
        bound: BoundScalar,
        args: Vec<Expr>,
        position: Option<TextPosition>,
    ) -> Self {
        let data_type = bound.returns.clone();
        let callee = Callee {
            name: name.to_string(),
            environment,
            bound,
            position,
            is_implicit_cast: false,
        };
        Self::new(Op::Call(Arc::new(callee)), args, data_type)
    }

    /// As [`Self::call`], for a function of one argument that the type rules use in the place of a
    /// cast.
    pub fn conversion(
        name: &str,
        bound: BoundScalar,
        value: Expr,
        position: Option<TextPosition>,
    ) -> Self {
        let data_type = bound.returns.clone();
        let callee = Callee {
            name: name.to_string(),
            environment: None,
            bound,
            position,
            is_implicit_cast: true,
        };
        Self::new(Op::Call(Arc::new(callee)), vec![value], data_type)
    }

    /// What this is compared, grouped and sorted by: its collation's key, or else the value itself.
    pub fn collation_key(self) -> Result<Self> {
        if !self.data_type.has_collation() {
            return Ok(self);
        }
        Ok(Self::call(
            "collation_key",
            tenon_compute::function::collation_key(&self.data_type)?,
            vec![self],
            None,
        ))
    }

    /// A comparison of two expressions of one type.
    pub fn compare(self, comparison: Comparison, other: Expr) -> Self {
        Self::new(Op::Compare(comparison), vec![self, other], SqlType::Boolean)
    }

    /// The conjunction of `terms`.
    pub fn and(terms: impl IntoIterator<Item = Expr>) -> Self {
        Self::connective(Op::And, terms)
    }

    /// The disjunction of `terms`.
    pub fn or(terms: impl IntoIterator<Item = Expr>) -> Self {
        Self::connective(Op::Or, terms)
    }

    fn connective(op: Op, terms: impl IntoIterator<Item = Expr>) -> Self {
        let neutral = op == Op::And;
        let mut args = Vec::new();
        for term in terms {
            match term.as_bool() {
                Some(value) if value == neutral => {}
                Some(_) => return term,
                None if term.op == op => args.extend(term.args),
                None => args.push(term),
            }
        }
        match args.len() {
            0 => Self::literal(neutral),
            1 => args.swap_remove(0),
            _ => Self::new(op, args, SqlType::Boolean),
        }
    }

    /// `NOT self`.
    pub fn negated(mut self) -> Self {
        match self.op {
            Op::Not => self.args.swap_remove(0),
            Op::Compare(Comparison::NotEq) => Self {
                op: Op::Compare(Comparison::Eq),
                ..self
            },
            Op::Compare(Comparison::Eq) => Self {
                op: Op::Compare(Comparison::NotEq),
                ..self
            },
            _ => Self::new(Op::Not, vec![self], SqlType::Boolean),
        }
    }

    /// `self IS NULL`.
    pub fn null_test(self) -> Self {
        Self::new(Op::IsNull, vec![self], SqlType::Boolean)
    }

    /// `CASE WHEN … THEN … ELSE otherwise END`, over values of one type.
    pub fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, mut otherwise: Expr) -> Self {
        let mut args = Vec::new();
        for (condition, value) in branches {
            if condition.as_bool() == Some(true) {
                otherwise = value;
                break;
            } else if condition.as_literal().is_none() {
                args.extend([condition, value]);
            }
        }
        if args.is_empty() {
            return otherwise;
        }
        let data_type = otherwise.data_type.clone();
        args.push(otherwise);
        Self {
            op: Op::Case,
            args,
            data_type,
        }
    }

    /// The first of `values`, which have one type, that is not NULL.
    pub fn coalesce(mut values: Vec<Expr>) -> Self {
        if let Some(last) = values
            .iter()
            .position(|value| value.as_literal().is_some_and(|value| !value.is_null()))
        {
            values.truncate(last + 1);
        }
        let data_type = values[0].data_type.clone();
        if values.len() == 1 {
            values.swap_remove(0)
        } else {
            Self::new(Op::Coalesce, values, data_type)
        }
    }

    /// A new column that could hold this expression's values.
    pub fn new_attribute(&self) -> Attribute {
        // A label is made of the labels that it reads, and so would double with each column that is
        // read twice.
        const MAX_LABEL_BYTES: usize = 200;
        let mut label = self.to_string();
        if label.len() > MAX_LABEL_BYTES {
            label.truncate(label.floor_char_boundary(MAX_LABEL_BYTES));
            label.push('…');
        }
        Attribute::new(label, self.data_type.clone())
    }

    /// `body`, in which `parameter` stands for this expression's value.
    pub fn bound_in(self, parameter: Attribute, body: Expr) -> Self {
        let data_type = body.data_type.clone();
        let lambda = Self {
            op: Op::Lambda(vec![parameter]),
            args: vec![body],
            data_type: data_type.clone(),
        };
        Self {
            op: Op::Let,
            args: vec![self, lambda],
            data_type,
        }
    }

    /// The value of an expression that reads no column.
    pub fn evaluate(&self) -> Result<Scalar> {
        crate::eval::evaluate_constant(self)
    }

    /// The column, if this is one.
    pub fn as_column(&self) -> Option<&Attribute> {
        if let Op::Column(attribute) = &self.op {
            Some(attribute)
        } else {
            None
        }
    }

    /// The column whose stored integers this has, perhaps after widening them.
    pub fn as_widened_column(&self) -> Option<&Attribute> {
        let widens = |from: &SqlType, to: &SqlType| {
            from.is_integer() && to.is_integer() && !cast::can_fail(from, to)
        };
        match &self.op {
            Op::Cast(..) if widens(&self.args[0].data_type, &self.data_type) => {
                self.args[0].as_widened_column()
            }
            _ => self.as_column(),
        }
    }

    /// The constant, if this is one.
    pub fn as_literal(&self) -> Option<&Scalar> {
        if let Op::Literal(value) = &self.op {
            Some(value)
        } else {
            None
        }
    }

    /// The constant, if this is TRUE or FALSE.
    pub fn as_bool(&self) -> Option<bool> {
        self.as_literal().and_then(Scalar::as_bool)
    }

    /// The terms that all must hold for this to hold.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self.op {
            Op::And => self.args,
            _ if self.as_bool() == Some(true) => Vec::new(),
            _ => vec![self],
        }
    }

    /// Whether this expression, or one inside it, passes `test`.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.any(test))
    }

    /// The number of operations.
    pub fn size(&self) -> usize {
        1 + self.args.iter().map(Self::size).sum::<usize>()
    }

    /// Calls `visit` with each reading of a column. A lambda's own parameters are not columns.
    pub fn visit_columns(&self, visit: &mut dyn FnMut(&Attribute)) {
        match &self.op {
            Op::Column(attribute) => visit(attribute),
            Op::Lambda(parameters) => self.args[0].visit_columns(&mut |attribute| {
                if !parameters.contains(attribute) {
                    visit(attribute);
                }
            }),
            _ => self.args.iter().for_each(|arg| arg.visit_columns(visit)),
        }
    }

    /// The columns read, each once, in order of appearance.
    pub fn columns(&self) -> Vec<Attribute> {
        Self::columns_of([self])
    }

    /// The columns that any of `exprs` reads, each once, in order of appearance.
    pub fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Attribute> {
        let mut seen = AttributeSet::new();
        let mut columns = Vec::new();
        for expr in exprs {
            expr.visit_columns(&mut |attribute| {
                if seen.insert(attribute.clone()) {
                    columns.push(attribute.clone());
                }
            });
        }
        columns
    }

    /// Whether every column read is in `available`.
    pub fn reads_only(&self, available: &AttributeSet) -> bool {
        let mut all = true;
        self.visit_columns(&mut |attribute| all &= available.contains(attribute));
        all
    }

    /// Whether some column read is in `columns`.
    pub fn reads_any(&self, columns: &AttributeSet) -> bool {
        self.any(&mut |expr| {
            expr.as_column()
                .is_some_and(|attribute| columns.contains(attribute))
        })
    }

    /// Puts what `replacement` gives in the place of each outermost expression for which it gives
    /// something.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) {
        match replacement(self) {
            Some(new) => *self = new,
            None => self
                .args
                .iter_mut()
                .for_each(|arg| arg.replace(replacement)),
        }
    }

    /// Puts expressions in the place of columns.
    pub fn substitute(&mut self, substitution: &Substitution) {
        self.replace(&mut |expr| substitution.get(expr.as_column()?).cloned());
    }

    /// Whether some row could make this raise an error.
    pub fn can_fail(&self) -> bool {
        self.any(&mut Self::op_can_fail)
    }

    pub(crate) fn op_can_fail(&self) -> bool {
        match &self.op {
            Op::Cast(mode, ..) => mode.can_fail(&self.args[0].data_type, &self.data_type),
            Op::Call(callee) => callee.bound.can_fail,
            _ => false,
        }
    }

    /// Whether evaluating this twice for a row could give two values.
    pub fn is_volatile(&self) -> bool {
        self.any(&mut |expr| matches!(&expr.op, Op::Call(callee) if callee.bound.is_volatile))
    }

    pub(crate) fn propagates_null(&self) -> bool {
        match &self.op {
            Op::Cast(..) | Op::Not | Op::InSet(..) => true,
            Op::Compare(comparison) => *comparison != Comparison::NullSafeEq,
            Op::Call(callee) => callee.bound.propagates_null,
            _ => false,
        }
    }

    /// Whether this is surely NULL in a row where all of `columns` are.
    pub fn is_null_without(&self, columns: &AttributeSet) -> bool {
        match &self.op {
            Op::Column(attribute) => columns.contains(attribute),
            Op::Literal(value) => value.is_null(),
            Op::And | Op::Or | Op::Coalesce => {
                self.args.iter().all(|arg| arg.is_null_without(columns))
            }
            _ => self.propagates_null() && self.args.iter().any(|arg| arg.is_null_without(columns)),
        }
    }

    /// Whether this is surely not true in a row where all of `columns` are NULL.
    pub fn rejects_nulls_of(&self, columns: &AttributeSet) -> bool {
        match &self.op {
            Op::And => self.args.iter().any(|arg| arg.rejects_nulls_of(columns)),
            Op::Or => self.args.iter().all(|arg| arg.rejects_nulls_of(columns)),
            Op::Not if self.args[0].op == Op::IsNull => {
                self.args[0].args[0].is_null_without(columns)
            }
            _ => self.is_null_without(columns),
        }
    }
}

impl PartialEq for Op {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Column(a), Self::Column(b)) => a == b,
            (Self::Literal(a), Self::Literal(b)) => a == b,
            (Self::Cast(a, a_zone, _), Self::Cast(b, b_zone, _)) => a == b && a_zone == b_zone,
            (Self::Call(a), Self::Call(b)) => a.name == b.name && a.environment == b.environment,
            (Self::Compare(a), Self::Compare(b)) => a == b,
            (Self::InSet(a, _), Self::InSet(b, _)) => a == b,
            (Self::Lambda(a), Self::Lambda(b)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Eq for Op {}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Column(attribute) => attribute.hash(state),
            Self::Literal(value) => value.hash(state),
            Self::Call(callee) => callee.name.hash(state),
            _ => std::mem::discriminant(self).hash(state),
        }
    }
}

fn write_value(f: &mut fmt::Formatter<'_>, value: &Scalar) -> fmt::Result {
    f.write_str(
        &value
            .as_str()
            .map_or_else(|| text::literal_header(value, &TimeZone::UTC), quote_text),
    )
}

/// The expression as plans show it.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Lists are cut after this many items, so that generated SQL still gives a readable plan.
        const SHOWN: usize = 12;
        let list = |f: &mut fmt::Formatter<'_>, open: &str, separator: &str, close: &str| {
            let mut items: Vec<String> =
                self.args.iter().take(SHOWN).map(Self::to_string).collect();
            items.extend((self.args.len() > SHOWN).then(|| "…".to_string()));
            write!(f, "{open}{}{close}", items.join(separator))
        };
        match &self.op {
            Op::Column(attribute) => attribute.fmt(f),
            Op::Literal(value) => write_value(f, value),
            Op::Cast(CastMode::Strict | CastMode::Legacy, ..) => {
                write!(f, "CAST({} AS {})", self.args[0], self.data_type)
            }
            Op::Cast(CastMode::Try, ..) => {
                write!(f, "TRY_CAST({} AS {})", self.args[0], self.data_type)
            }
            Op::Call(callee)
                if self.args.len() == 2 && !callee.name.starts_with(char::is_alphabetic) =>
            {
                list(f, "(", &format!(" {} ", callee.name), ")")
            }
            Op::Call(callee) => list(f, &format!("{}(", callee.name), ", ", ")"),
            Op::Compare(comparison) => {
                list(f, "", &format!(" {} ", comparison_symbol(*comparison)), "")
            }
            Op::And => list(f, "(", " AND ", ")"),
            Op::Or => list(f, "(", " OR ", ")"),
            Op::Not if self.args[0].op == Op::IsNull => {
                write!(f, "{} IS NOT NULL", self.args[0].args[0])
            }
            Op::Not => list(f, "NOT (", "", ")"),
            Op::IsNull => list(f, "", "", " IS NULL"),
            Op::Coalesce => list(f, "coalesce(", ", ", ")"),
            Op::Lambda(_) => list(f, "… -> ", "", ""),
            Op::Let => write!(f, "({} WHERE it = {})", self.args[1].args[0], self.args[0]),
            Op::Case => {
                f.write_str("CASE")?;
                for branch in self.args.chunks_exact(2).take(SHOWN) {
                    write!(f, " WHEN {} THEN {}", branch[0], branch[1])?;
                }
                write!(f, " ELSE {} END", self.args[self.args.len() - 1])
            }
            Op::InSet(values, _) => {
                write!(f, "{} IN (", self.args[0])?;
                for row in 0..values.len().min(SHOWN) {
                    f.write_str(if row == 0 { "" } else { ", " })?;
                    write_value(f, &Scalar::new(self.args[0].data_type.clone(), values, row))?;
                }
                f.write_str(if values.len() > SHOWN { ", …)" } else { ")" })
            }
        }
    }
}

fn comparison_symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "=",
        Comparison::NotEq => "<>",
        Comparison::Lt => "<",
        Comparison::LtEq => "<=",
        Comparison::Gt => ">",
        Comparison::GtEq => ">=",
        Comparison::NullSafeEq => "<=>",
    }
}
