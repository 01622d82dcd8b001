//! What `COMPARE` found, for people and for programs.

use tenon_compute::Result;
use tenon_compute::figures::counted;
use tenon_frontend::syntax::{Expr, Query, identifier};

use crate::ask::call;
use crate::constants::{array, number, table, text, texts};
use crate::wrap::Page;

const COLUMNS: &str = "is_same BOOLEAN, same_rows BIGINT, changed_rows BIGINT, left_only_rows BIGINT, \
    right_only_rows BIGINT, left_only_example STRING, right_only_example STRING, \
    left_repeated_keys BIGINT, right_repeated_keys BIGINT, \
    changed_columns ARRAY<STRUCT<column: STRING, rows: BIGINT, example: STRING>>, \
    schema_differences ARRAY<STRING>";

/// Some rows or keys, and one of them.
#[derive(Default)]
pub struct Rows {
    pub count: u128,
    pub example: Option<String>,
}

pub struct ChangedColumn {
    pub name: String,
    pub rows: u128,
    pub example: String,
}

#[derive(Default)]
pub struct Outcome {
    /// What the sides are called.
    pub names: [String; 2],
    pub schema_differences: Vec<String>,
    pub same: u128,
    /// The pairs that differ outside their key.
    pub changed: u128,
    pub changed_columns: Vec<ChangedColumn>,
    /// The rows that only one side has.
    pub only: [Rows; 2],
    /// The keys that a side has more than once.
    pub repeats: [Rows; 2],
}

impl Rows {
    fn such_as(&self) -> String {
        let example = self.example.as_ref().filter(|example| !example.is_empty());
        example
            .map(|example| format!(", such as {example}"))
            .unwrap_or_default()
    }
}

impl Outcome {
    pub fn is_same(&self) -> bool {
        self.schema_differences.is_empty()
            && self.changed + self.only[0].count + self.only[1].count == 0
    }

    /// The report's sentences, each with its indentation. The verdict comes first.
    pub fn sentences(&self) -> Vec<(usize, String)> {
        let [left, right] = &self.names;
        let same = counted(self.same, "row");
        let mut lines = Vec::new();
        if self.is_same() {
            lines.push((
                0,
                format!("No difference: {left} and {right} have the same {same}."),
            ));
        } else {
            lines.push((0, format!("Different: {left} and {right} agree in {same}.")));
        }
        lines.extend(
            self.schema_differences
                .iter()
                .map(|difference| (2, difference.clone())),
        );
        for (name, rows) in self
            .names
            .iter()
            .zip(&self.only)
            .filter(|(_, rows)| rows.count > 0)
        {
            lines.push((
                2,
                format!(
                    "Only {name} has {}{}.",
                    counted(rows.count, "row"),
                    rows.such_as()
                ),
            ));
        }
        if self.changed > 0 {
            lines.push((2, format!("{} changed.", counted(self.changed, "row"))));
        }
        for ChangedColumn {
            name,
            rows,
            example,
        } in &self.changed_columns
        {
            lines.push((
                4,
                format!(
                    "{} in {}, such as {example}.",
                    identifier(name),
                    counted(*rows, "row")
                ),
            ));
        }
        for (name, keys) in self
            .names
            .iter()
            .zip(&self.repeats)
            .filter(|(_, keys)| keys.count > 0)
        {
            let repeats = counted(keys.count, "key");
            lines.push((
                2,
                format!(
                    "{name} repeats {repeats}{}. Their rows were paired in sorted order.",
                    keys.such_as()
                ),
            ));
        }
        lines
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        self.sentences()
            .iter()
            .for_each(|(indent, sentence)| page.add(*indent, sentence));
        page.0
    }

    /// One row.
    pub fn as_data(&self) -> Result<Query> {
        let column = |column: &ChangedColumn| {
            call(
                "struct",
                [
                    text(&*column.name),
                    number(column.rows),
                    text(&*column.example),
                ],
            )
        };
        let mut row = vec![
            Expr::literal(self.is_same()),
            number(self.same),
            number(self.changed),
        ];
        row.extend(self.only.iter().map(|rows| number(rows.count)));
        row.extend(self.only.iter().map(|rows| text(rows.example.as_deref())));
        row.extend(self.repeats.iter().map(|keys| number(keys.count)));
        row.extend([
            array(self.changed_columns.iter().map(column)),
            texts(&self.schema_differences),
        ]);
        table(COLUMNS, [row])
    }
}
