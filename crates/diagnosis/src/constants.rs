//! Results that are known already, as queries of constants. Whoever asked makes rows of them.

use tenon_compute::{Result, Scalar, SqlType, ddl};
use tenon_frontend::syntax::{Expr, Query, Select};

use crate::ask::{Clauses, union_all};

pub fn text<'a>(text: impl Into<Option<&'a str>>) -> Expr {
    Expr::literal(
        text.into()
            .map_or_else(|| Scalar::null(SqlType::String), Scalar::from),
    )
}

/// A product of two counts does not fit a BIGINT, so this is text until its column casts it.
pub fn number(number: impl Into<Option<u128>>) -> Expr {
    text(number.into().map(|number| number.to_string()).as_deref())
}

pub fn array(items: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::call("array", items.into_iter().collect())
}

pub fn texts<'a>(texts: impl IntoIterator<Item = &'a String>) -> Expr {
    array(texts.into_iter().map(|item| text(item.as_str())))
}

/// The query that gives `rows`, cast to the `columns` that this DDL declares.
pub fn table(columns: &str, rows: impl IntoIterator<Item = Vec<Expr>>) -> Result<Query> {
    let fields = ddl::parse_schema(columns)?;
    let select = |row: Vec<Expr>| {
        let cells = row.into_iter().zip(&fields);
        let items =
            cells.map(|(cell, field)| cell.cast(field.data_type.clone()).alias(&field.name));
        Select {
            items: items.collect(),
            ..Select::default()
        }
    };
    // A first query without rows gives the columns even where there are no rows.
    let nulls = vec![Expr::literal(Scalar::null(SqlType::Void)); fields.len()];
    let none = select(nulls).filter(Expr::literal(false));
    let selects = std::iter::once(none).chain(rows.into_iter().map(select));
    Ok(union_all(selects.map(Clauses::query).collect()))
}
