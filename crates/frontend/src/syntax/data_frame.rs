//! The steps that Rust's DataFrames and PySpark's share, as the syntax that does the same.

use std::sync::Arc;

use tenon_compute::{Error, Result};
use tenon_plan::Table;

use super::{
    Call, Expr, ExprKind, Grouping, Ordering, ProvidedRows, Query, Relation, Select, WindowSpec,
};

/// The parts of a name such as ``a.`b.c` ``. Unlike in SQL, a part needs no backticks for a space
/// or a keyword.
pub fn name_parts(name: &str) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut is_quoted = false;
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '`' if !(is_quoted && characters.next_if_eq(&'`').is_some()) => is_quoted = !is_quoted,
            '.' if !is_quoted => parts.push(std::mem::take(&mut part)),
            _ => part.push(character),
        }
    }
    parts.push(part);
    if is_quoted || (parts.len() > 1 && parts.iter().any(String::is_empty)) {
        let message =
            format!("The name {name} has an empty part, or a backtick that is never closed.");
        return Err(Error::new("INVALID_ATTRIBUTE_NAME_SYNTAX", message));
    }
    Ok(parts)
}

impl Relation {
    /// The rows of `table`, which has no name.
    pub fn provided(table: impl Table) -> Self {
        Self::Rows(ProvidedRows(Arc::new(table)))
    }

    /// What this is, apart from being a DataFrame.
    pub fn unframed(&self) -> &Self {
        match self {
            Self::Frame(_, step) => step.unframed(),
            other => other,
        }
    }

    /// `keys` and `aggregates` for each group of `input`. Without `sets`, there is one set of all
    /// keys.
    pub fn grouped(
        input: Query,
        keys: Vec<Expr>,
        aggregates: Vec<Expr>,
        sets: Option<Vec<Vec<usize>>>,
    ) -> Self {
        // By position, so that an alias or a constant among the keys means what the select list
        // has.
        let positions: Vec<Expr> = (1..=keys.len() as i32).map(Expr::literal).collect();
        let grouping = match sets {
            Some(sets) => Grouping::Sets(positions, sets),
            None => Grouping::Keys(positions),
        };
        let mut select = Select::of([keys, aggregates].concat(), input);
        select.grouping = Some(grouping);
        select.into()
    }

    /// Each row of `input` once.
    pub fn distinct(input: Query) -> Self {
        let mut select = Select::of(vec![Expr::star()], input);
        select.is_distinct = true;
        select.into()
    }

    /// One row of `input` for each value of `keys`.
    pub fn deduplicated(input: Query, keys: Vec<Expr>) -> Self {
        // `row_number` needs an order, and any will do.
        let any_key = keys.first().cloned().unwrap_or_else(|| Expr::literal(true));
        let window = WindowSpec {
            partition: keys,
            order: vec![Ordering::ascending(any_key)],
            ..WindowSpec::default()
        };
        let number = ExprKind::Call(Box::new(Call {
            name: "row_number".to_string(),
            over: Some(window),
            ..Call::default()
        }));
        let mut select = Select::of(vec![Expr::star()], input);
        select.qualify = Some(Expr::call("=", vec![number.into(), Expr::literal(1)]));
        select.into()
    }
}
