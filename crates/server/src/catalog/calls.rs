//! The calls that take more than one statement, or whose rows differ from what it shows.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_compute::{Error, Result, Scalar, SqlType, function, lock, quote_name, quote_text};
use tenon_frontend::bind::quote_path;
use tenon_frontend::syntax::{
    At, CreateTable, Definition, Expr, FrameId, Query, Relation, Statement, TableBody,
};
use tenon_plan::{ColumnDefinition, IfExists};
use tenon_protocol as proto;

use super::{constant, like, name, word_if};
use crate::lower::{Lowering, table_name};
use crate::python::INLINE_PREFIX;
use crate::{schema_text, types, write};

pub struct Calls<'a>(pub &'a Lowering<'a>);

impl Calls<'_> {
    /// The rows of the statement `sql`.
    pub fn run(&self, sql: &str) -> Result<Query> {
        let rows = self.0.query.execute(sql)?.into_table()?;
        Ok(Arc::new(Relation::provided(rows)))
    }

    /// The query `sql`, in which `shown` means these rows.
    pub fn over(&self, shown: Query, sql: &str) -> Result<Query> {
        let definitions = vec![Definition::new("shown", shown)];
        Ok(Arc::new(Relation::With {
            definitions,
            body: tenon_frontend::parse::parse_query(sql)?,
        }))
    }

    /// The cells of the statement `sql`, as text.
    fn cells(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        let text = |value: &Scalar| value.as_str().unwrap_or_default().to_string();
        let rows = self.0.values(self.run(sql)?)?;
        Ok(rows
            .iter()
            .map(|row| row.iter().map(text).collect())
            .collect())
    }

    /// Makes the table, and gives its rows. The client sends the frame `id` again to read those.
    pub fn create_table(&self, id: Option<FrameId>, call: &proto::CreateTable) -> Result<Query> {
        let name = table_name(&call.table_name)?;
        let rows = Arc::new(Relation::Named(name.parts.clone(), name.at));
        let created = &self.0.client.created_tables;
        if id.is_some_and(|id| lock(created).contains(&id)) {
            return Ok(rows);
        }
        let mut table = write::layout(self.0, call.source.as_ref(), &call.options);
        if let Some(path) = &call.path {
            table.location = Some(path.clone());
            table.is_external = true;
        }
        for (field, declared) in call
            .schema
            .as_ref()
            .map(types::message_columns)
            .transpose()?
            .unwrap_or_default()
        {
            table.columns.push(ColumnDefinition {
                comment: schema_text::comment(&declared),
                ..field.into()
            });
        }
        table.labels.comment = call.description.clone();
        let create = CreateTable {
            name,
            existing: IfExists::Fail,
            table,
            has_format: true,
            partitioned_by: Vec::new(),
            body: TableBody::Declared,
        };
        self.0
            .query
            .execute_statement(Statement::CreateTable(Box::new(create)))?;
        lock(created).extend(id);
        Ok(rows)
    }

    pub fn drop_temporary(&self, database: &str, view: &str) -> Result<Query> {
        let within = word_if(!database.is_empty(), "IN global_temp");
        let listed = self.cells(&format!("SHOW VIEWS {within}"))?;
        let is_there = listed
            .iter()
            .any(|row| row[0] == database && row[1].eq_ignore_ascii_case(view));
        if is_there {
            let qualifier = word_if(!database.is_empty(), "global_temp.");
            self.run(&format!("DROP VIEW {qualifier}{}", quote_name(view)))?;
        }
        Ok(constant(Expr::literal(is_there)))
    }

    pub fn databases(&self, pattern: &Option<String>) -> Result<Query> {
        let listed = self.cells(&format!("SHOW DATABASES {}", like(pattern)))?;
        let rows = listed.iter().map(|row| self.database(&name(&row[0])?));
        self.all(rows.collect::<Result<_>>()?)
    }

    pub fn database(&self, name: &str) -> Result<Query> {
        let info = |label: &str| format!("max(if(info_name = '{label}', info_value, NULL))");
        let items = ["Namespace Name", "Catalog Name", "Comment", "Location"]
            .map(info)
            .join(", ");
        self.over(
            self.run(&format!("DESCRIBE DATABASE {name}"))?,
            &format!("SELECT {items} FROM shown"),
        )
    }

    pub fn relations(
        &self,
        kind: &str,
        database: &Option<String>,
        pattern: &Option<String>,
    ) -> Result<Query> {
        let within = match database {
            Some(database) => format!("IN {}", name(database)?),
            None => String::new(),
        };
        let mut rows = Vec::new();
        for row in self.cells(&format!("SHOW {kind} {within} {}", like(pattern)))? {
            let is_temporary = row[0].is_empty();
            rows.push(self.relation(&quote_path(&row[usize::from(is_temporary)..2]))?);
        }
        self.all(rows)
    }

    /// What `getTable` tells. A temporary view has no details.
    pub fn relation(&self, name: &str) -> Result<Query> {
        let described = self.cells(&format!("DESCRIBE TABLE EXTENDED {name}"))?;
        let details = described
            .iter()
            .skip_while(|row| row[0] != "# Detailed Table Information");
        let details: BTreeMap<&str, &str> = details
            .map(|row| (row[0].as_str(), row[1].as_str()))
            .collect();
        let detail = |label: &str| {
            details
                .get(label)
                .map_or("CAST(NULL AS STRING)".to_string(), |text| quote_text(text))
        };
        let parts = table_name(name)?.parts;
        let (own, qualifier) = parts
            .split_last()
            .ok_or_else(|| Error::internal("A name is empty."))?;
        let items = if details.contains_key("Database") {
            let [table, catalog, database, comment, kind] =
                ["Table", "Catalog", "Database", "Comment", "Type"].map(detail);
            format!("{table}, {catalog}, array({database}), {comment}, {kind}, false")
        } else {
            let qualifier: Vec<String> = qualifier.iter().map(|part| quote_text(part)).collect();
            let namespace = format!("CAST(array({}) AS ARRAY<STRING>)", qualifier.join(", "));
            format!(
                "{}, CAST(NULL AS STRING), {namespace}, CAST(NULL AS STRING), 'TEMPORARY', true",
                quote_text(own)
            )
        };
        tenon_frontend::parse::parse_query(&format!("SELECT {items}"))
    }

    pub fn columns(&self, name: &str) -> Result<Query> {
        let described = self.cells(&format!("DESCRIBE TABLE EXTENDED {name}"))?;
        let columns = self
            .0
            .query
            .describe(&Relation::Named(table_name(name)?.parts, At::default()))?;
        let (own, rest) = described.split_at(columns.len());
        let partitions: Vec<_> = rest
            .iter()
            .take_while(|row| !row[0].is_empty())
            .map(|row| &row[0])
            .collect();
        let buckets = rest
            .iter()
            .find(|row| row[0] == "Bucket Columns")
            .map_or("", |row| row[1].as_str());
        let mut rows = Vec::new();
        for (row, (_, nulls)) in own.iter().zip(columns) {
            let text = |cell: &String| Expr::literal(cell.as_str());
            let comment = if row[2].is_empty() {
                Expr::literal(Scalar::null(SqlType::String))
            } else {
                text(&row[2])
            };
            let flags = [
                !nulls.is_filled,
                partitions.contains(&&row[0]),
                buckets.contains(&quote_name(&row[0])),
                false,
            ];
            let cells = [text(&row[0]), comment, text(&row[1])].into_iter();
            rows.push(cells.chain(flags.map(Expr::literal)).collect());
        }
        Ok(Arc::new(Relation::Values(rows)))
    }

    pub fn functions(&self, database: &Option<String>, pattern: &Option<String>) -> Result<Query> {
        let within = database.as_deref().map(name).transpose()?;
        let within = within
            .map(|database| format!("IN {database}"))
            .unwrap_or_default();
        let mut listed = self.cells(&format!("SHOW FUNCTIONS {within} {}", like(pattern)))?;
        listed.retain(|row| !row[0].starts_with(INLINE_PREFIX));
        if listed.is_empty() {
            return self.all(Vec::new());
        }
        let rows = listed.iter().map(|row| function_row(&row[0]));
        Ok(Arc::new(Relation::Values(rows.collect())))
    }

    pub fn function(&self, name: &str) -> Result<Query> {
        let described = self.cells(&format!("DESCRIBE FUNCTION {name}"))?;
        let full_name = described
            .iter()
            .find_map(|row| row[0].strip_prefix("Function:"));
        let row = function_row(full_name.unwrap_or(name).trim());
        Ok(Arc::new(Relation::Values(vec![row])))
    }

    /// The rows of `queries`, in their order.
    fn all(&self, queries: Vec<Query>) -> Result<Query> {
        let mut rows = Vec::new();
        for query in queries {
            for row in self.0.values(query)? {
                rows.push(row.into_iter().map(Expr::literal).collect());
            }
        }
        if rows.is_empty() {
            return tenon_frontend::parse::parse_query("SELECT '' LIMIT 0");
        }
        Ok(Arc::new(Relation::Values(rows)))
    }
}

/// What `getFunction` tells of the function that `SHOW FUNCTIONS` lists under `name`. No function
/// here has a Java class.
fn function_row(name: &str) -> Vec<Expr> {
    let (catalog, database, own) = match name.split('.').collect::<Vec<_>>()[..] {
        [catalog, database, own] => (Some(catalog), Some(database), own),
        _ => (None, None, name),
    };
    let namespace = match database {
        Some(database) => Expr::call("array", vec![Expr::literal(database)]),
        None => Expr::literal(Scalar::null(SqlType::array(SqlType::String))),
    };
    let description = match function::lookup(name) {
        Some(entry) => format!("{name}{} - {}", entry.signature, entry.doc),
        None => "N/A.".to_string(),
    };
    vec![
        Expr::literal(own),
        Expr::literal(catalog),
        namespace,
        Expr::literal(description.as_str()),
        Expr::literal(None::<&str>),
        Expr::literal(database.is_none()),
    ]
}
