//! `spark.catalog`. Each call is a statement, or a query over what one shows.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_compute::{Error, Result, Scalar, SqlType, quote_name, quote_text};
use tenon_frontend::bind::quote_path;
use tenon_frontend::syntax::{
    At, CreateTable, Definition, Expr, Query, Relation, Select, Statement, TableBody, TableName,
};
use tenon_plan::IfExists;
use tenon_protocol::{self as proto, catalog::CatType};

use crate::lower::{Lowering, provided, table_name};
use crate::{types, write};

/// The classes of the errors that say that a name means nothing.
const NOT_FOUND: &[&str] = &[
    "TABLE_OR_VIEW_NOT_FOUND",
    "SCHEMA_NOT_FOUND",
    "UNRESOLVED_ROUTINE",
    "ROUTINE_NOT_FOUND",
];

/// The name that a program gave, as SQL. It may have several parts.
fn name(text: &str) -> Result<String> {
    Ok(quote_path(&table_name(text)?.parts))
}

fn name_in(database: &Option<String>, text: &str) -> Result<String> {
    match database {
        Some(database) => Ok(format!("{}.{}", name(database)?, quote_name(text))),
        None => name(text),
    }
}

fn word_if(is_there: bool, words: &str) -> &str {
    if is_there { words } else { "" }
}

fn like(pattern: &Option<String>) -> String {
    pattern
        .as_ref()
        .map(|pattern| format!("LIKE {}", quote_text(pattern)))
        .unwrap_or_default()
}

fn pairs(keyword: &str, pairs: &BTreeMap<String, String>) -> String {
    let pair =
        |(key, value): (&String, &String)| format!("{} = {}", quote_text(key), quote_text(value));
    let pairs: Vec<String> = pairs.iter().map(pair).collect();
    if pairs.is_empty() {
        String::new()
    } else {
        format!("{keyword} ({})", pairs.join(", "))
    }
}

fn constant(value: Expr) -> Query {
    Arc::new(
        Select {
            items: vec![value.alias("value")],
            ..Select::default()
        }
        .into(),
    )
}

fn exists<T>(outcome: Result<T>) -> Result<bool> {
    match outcome {
        Ok(_) => Ok(true),
        Err(error) if NOT_FOUND.contains(&error.class()) => Ok(false),
        Err(error) => Err(error),
    }
}

pub fn relation_exists(lowering: &Lowering, name: &TableName) -> Result<bool> {
    exists(
        lowering
            .query
            .describe(&Relation::Named(name.parts.clone(), At::default())),
    )
}

/// The rows that answer `call`.
pub fn answer(lowering: &Lowering, call: &CatType) -> Result<Query> {
    let calls = Calls(lowering);
    let succeeds = |sql: String| Ok(constant(Expr::literal(exists(calls.run(&sql))?)));
    let sql = match call {
        CatType::CurrentCatalog(_) => "SELECT current_catalog()".to_string(),
        CatType::CurrentDatabase(_) => "SELECT current_database()".to_string(),
        CatType::SetCurrentCatalog(call) => {
            format!("USE CATALOG {}", quote_name(&call.catalog_name))
        }
        CatType::SetCurrentDatabase(call) => format!("USE {}", name(&call.db_name)?),
        CatType::CreateDatabase(call) => format!(
            "CREATE DATABASE {} {} {}",
            word_if(call.if_not_exists, "IF NOT EXISTS"),
            name(&call.db_name)?,
            pairs("WITH DBPROPERTIES", &call.properties)
        ),
        CatType::DropDatabase(call) => format!(
            "DROP DATABASE {} {} {}",
            word_if(call.if_exists, "IF EXISTS"),
            name(&call.db_name)?,
            word_if(call.cascade, "CASCADE")
        ),
        CatType::DropTable(call) => {
            format!(
                "DROP TABLE {} {}",
                word_if(call.if_exists, "IF EXISTS"),
                name(&call.table_name)?
            )
        }
        CatType::DropView(call) => {
            format!(
                "DROP VIEW {} {}",
                word_if(call.if_exists, "IF EXISTS"),
                name(&call.view_name)?
            )
        }
        CatType::TruncateTable(call) => format!("TRUNCATE TABLE {}", name(&call.table_name)?),
        CatType::AnalyzeTable(call) => format!(
            "ANALYZE TABLE {} COMPUTE STATISTICS",
            name(&call.table_name)?
        ),
        CatType::RecoverPartitions(call) => {
            format!("MSCK REPAIR TABLE {}", name(&call.table_name)?)
        }
        CatType::RefreshTable(call) => format!("REFRESH TABLE {}", name(&call.table_name)?),
        CatType::CacheTable(call) => format!("CACHE LAZY TABLE {}", name(&call.table_name)?),
        CatType::UncacheTable(call) => format!("UNCACHE TABLE {}", name(&call.table_name)?),
        CatType::ClearCache(_) => "CLEAR CACHE".to_string(),
        CatType::ListPartitions(call) => format!("SHOW PARTITIONS {}", name(&call.table_name)?),
        CatType::GetTableProperties(call) => {
            format!("SHOW TBLPROPERTIES {}", name(&call.table_name)?)
        }
        CatType::GetCreateTableString(call) => {
            format!(
                "SHOW CREATE TABLE {} {}",
                name(&call.table_name)?,
                word_if(call.as_serde, "AS SERDE")
            )
        }
        CatType::DatabaseExists(call) => {
            return succeeds(format!("DESCRIBE DATABASE {}", name(&call.db_name)?));
        }
        CatType::TableExists(call) => {
            return succeeds(format!(
                "DESCRIBE TABLE {}",
                name_in(&call.db_name, &call.table_name)?
            ));
        }
        CatType::FunctionExists(call) => {
            return succeeds(format!(
                "DESCRIBE FUNCTION {}",
                name_in(&call.db_name, &call.function_name)?
            ));
        }
        CatType::DropTempView(call) => return calls.drop_temporary("", &call.view_name),
        CatType::DropGlobalTempView(call) => {
            return calls.drop_temporary("global_temp", &call.view_name);
        }
        CatType::ListCatalogs(call) => {
            let shown = calls.run(&format!("SHOW CATALOGS {}", like(&call.pattern)))?;
            return calls.over(shown, "SELECT catalog, CAST(NULL AS STRING) FROM shown");
        }
        CatType::ListDatabases(call) => return calls.databases(&call.pattern),
        CatType::GetDatabase(call) => return calls.database(&name(&call.db_name)?),
        CatType::ListTables(call) => {
            return calls.relations("TABLES", &call.db_name, &call.pattern);
        }
        CatType::ListViews(call) => return calls.relations("VIEWS", &call.db_name, &call.pattern),
        CatType::GetTable(call) => {
            return calls.relation(&name_in(&call.db_name, &call.table_name)?);
        }
        CatType::ListColumns(call) => {
            return calls.columns(&name_in(&call.db_name, &call.table_name)?);
        }
        CatType::CreateTable(call) => return calls.create_table(call),
        CatType::CreateExternalTable(_) => {
            return Err(
                Error::unsupported("catalog.createExternalTable").with_hint("Use createTable.")
            );
        }
        CatType::ListFunctions(_) | CatType::GetFunction(_) => {
            return Err(Error::unsupported("catalog.listFunctions and getFunction")
                .with_hint("Use SHOW FUNCTIONS."));
        }
        CatType::IsCached(call) => {
            let is_cached = lowering.query.is_cached(&table_name(&call.table_name)?)?;
            return Ok(constant(Expr::literal(is_cached)));
        }
        CatType::RefreshByPath(_) => {
            return Err(Error::unsupported("catalog.refreshByPath").with_hint("Use refreshTable."));
        }
    };
    calls.run(&sql)
}

struct Calls<'a>(&'a Lowering<'a>);

impl Calls<'_> {
    /// The rows of the statement `sql`.
    fn run(&self, sql: &str) -> Result<Query> {
        Lowering::outcome_rows(self.0.query.execute(sql)?).map(provided)
    }

    /// The query `sql`, in which `shown` means these rows.
    fn over(&self, shown: Query, sql: &str) -> Result<Query> {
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

    fn create_table(&self, call: &proto::CreateTable) -> Result<Query> {
        let mut table = write::layout(call.source.as_ref(), &call.options);
        if let Some(path) = &call.path {
            table.location = Some(path.clone());
            table.is_external = true;
        }
        if call.schema.is_some()
            && let SqlType::Struct(fields) = types::from_message(call.schema.as_ref())?
        {
            table.columns = fields.iter().cloned().map(Into::into).collect();
        }
        table.labels.comment = call.description.clone();
        let name = table_name(&call.table_name)?;
        let rows = Relation::Named(name.parts.clone(), name.at);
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
        Ok(Arc::new(rows))
    }

    fn drop_temporary(&self, database: &str, view: &str) -> Result<Query> {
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

    fn databases(&self, pattern: &Option<String>) -> Result<Query> {
        let listed = self.cells(&format!("SHOW DATABASES {}", like(pattern)))?;
        let rows = listed.iter().map(|row| self.database(&name(&row[0])?));
        self.all(rows.collect::<Result<_>>()?)
    }

    fn database(&self, name: &str) -> Result<Query> {
        let info = |label: &str| format!("max(if(info_name = '{label}', info_value, NULL))");
        let items = ["Namespace Name", "Catalog Name", "Comment", "Location"]
            .map(info)
            .join(", ");
        self.over(
            self.run(&format!("DESCRIBE DATABASE {name}"))?,
            &format!("SELECT {items} FROM shown"),
        )
    }

    fn relations(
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
    fn relation(&self, name: &str) -> Result<Query> {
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

    fn columns(&self, name: &str) -> Result<Query> {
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
