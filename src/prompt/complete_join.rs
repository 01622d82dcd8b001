//! The conditions that Tab offers after `ON`. They come from names and types, so no row is read.

use tenon_compute::Field;
use tenon_compute::ddl::parse_type;
use tenon_engine::diagnosis::guess_conditions;
use tenon_frontend::bind::file_name;
use tenon_frontend::lexer::{Kind, lex};

use super::outline::Relation;
use crate::backend::ColumnInfo;
use crate::file_views::spelled;

/// How many are offered.
const MAX_GUESSES: usize = 5;

/// A relation of the join.
pub struct Side {
    /// What qualifies its columns.
    alias: String,
    /// Its table's name, which tells that `customer_id` means the `id` of `customers c`.
    table: String,
    fields: Vec<Field>,
}

impl Side {
    /// `None` if the relation has no name.
    pub fn new(relation: &Relation, columns: Vec<ColumnInfo>) -> Option<Self> {
        let alias = relation.name.clone()?;
        let field =
            |column: ColumnInfo| Some(Field::new(column.name, parse_type(&column.type_name).ok()?));
        Some(Self {
            table: table_name(relation.text).unwrap_or_else(|| alias.clone()),
            alias,
            fields: columns.into_iter().filter_map(field).collect(),
        })
    }
}

/// The likeliest conditions for joining the last of `sides` to one before it.
pub fn conditions(sides: &[Side]) -> Vec<String> {
    let Some((right, lefts)) = sides.split_last() else {
        return Vec::new();
    };
    let mut ranked = Vec::new();
    for left in lefts.iter().rev() {
        let guesses = guess_conditions((&left.table, &left.fields), (&right.table, &right.fields));
        let aliased = guesses
            .iter()
            .map(|guess| requalified(guess, [&left.alias, &right.alias]));
        ranked.extend(aliased.enumerate());
    }
    // Each relation's best guess comes before any second best.
    ranked.sort_by_key(|(rank, _)| *rank);
    let best = ranked.into_iter().take(MAX_GUESSES);
    best.map(|(_, condition)| condition).collect()
}

/// The name of the table or file that `relation` starts with.
fn table_name(relation: &str) -> Option<String> {
    let last = lex(relation)
        .take_while(|lexeme| lexeme.kind != Kind::Space)
        .last()?;
    let text = relation[last.range].trim_matches(['\'', '"', '`']);
    matches!(last.kind, Kind::Word | Kind::QuotedName | Kind::Text).then(|| file_name(text))
}

/// `condition` with its two qualifiers replaced by `aliases`.
fn requalified(condition: &str, aliases: [&str; 2]) -> String {
    let mut aliases = aliases.into_iter();
    let mut text = String::new();
    for lexeme in lex(condition) {
        let is_qualifier = condition[lexeme.range.end..].starts_with('.');
        match is_qualifier.then(|| aliases.next()).flatten() {
            Some(alias) => text += &spelled(alias),
            None => text += &condition[lexeme.range],
        }
    }
    text
}
