//! `spark.catalog`. Each call is a statement, or a query over what one shows.

mod calls;

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_compute::{Result, quote_name, quote_text};
use tenon_frontend::bind::quote_path;
use tenon_frontend::syntax::{Expr, FrameId, Query, Select};
use tenon_protocol::{self as proto, catalog::CatType};

use crate::lower::{Lowering, table_name};
use calls::Calls;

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

/// The rows that answer `call`, which is the frame `id`.
pub fn answer(lowering: &Lowering, call: &CatType, id: Option<FrameId>) -> Result<Query> {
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
        CatType::CreateTable(call) => return calls.create_table(id, call),
        CatType::CreateExternalTable(call) => {
            return calls.create_table(
                id,
                &proto::CreateTable {
                    table_name: call.table_name.clone(),
                    path: call.path.clone(),
                    source: call.source.clone(),
                    description: None,
                    schema: call.schema.clone(),
                    options: call.options.clone(),
                },
            );
        }
        CatType::ListFunctions(call) => return calls.functions(&call.db_name, &call.pattern),
        CatType::GetFunction(call) => {
            return calls.function(&name_in(&call.db_name, &call.function_name)?);
        }
        CatType::IsCached(call) => {
            let is_cached = lowering.query.is_cached(&table_name(&call.table_name)?)?;
            return Ok(constant(Expr::literal(is_cached)));
        }
        CatType::RefreshByPath(call) => {
            lowering.query.refresh_path(&call.path)?;
            return Ok(constant(Expr::literal(true)));
        }
    };
    calls.run(&sql)
}
