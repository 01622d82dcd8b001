//! `SHOW`, and `SET` without a value.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringViewArray};
use tenon_compute::{Error, Result, SqlType, function, lock, quote_if_needed, quote_text};
use tenon_frontend::secrets::redact;
use tenon_frontend::syntax::{At, Listing, Relation, Show, TableName};
use tenon_plan::{
    ColumnDefinition, Definition, Labels, MemoryTable, Namespace, ObjectKind, Properties,
    TableDefinition, ViewDefinition,
};

use super::partition;
use crate::names::{self, GLOBAL_DATABASE};
use crate::outcome::Rows;
use crate::pipeline;
use crate::query::Query;
use crate::settings::{Settings, setting_names};

pub fn show(query: &Query, what: Show) -> Result<Rows> {
    let column = |header: &str, values: Vec<String>| {
        Rows::of_text([header], values.into_iter().map(|value| [Some(value)]))
    };
    Ok(match what {
        Show::Names {
            listing,
            within,
            pattern,
        } => names(query, listing, within, pattern.as_deref())?,
        Show::CurrentNamespace => {
            let Namespace { catalog, database } = query.context.namespace.clone();
            Rows::of_text(["catalog", "namespace"], [[Some(catalog), Some(database)]])
        }
        Show::Columns(name) => {
            let fields = pipeline::fields(query, &Relation::Named(name.parts, name.at))?;
            column(
                "col_name",
                fields.into_iter().map(|field| field.name).collect(),
            )
        }
        Show::Partitions(name, spec) => {
            let table = partition::stored_table(query, &name)?;
            partition::check_partitioned(
                &table,
                "INVALID_PARTITION_OPERATION.PARTITION_SCHEMA_IS_EMPTY",
            )?;
            let pattern = partition::pattern(query, &table, &spec)?;
            let (full, catalog) = names::place_for(query, &name)?;
            let partitions = catalog
                .partitions(&full.object)?
                .into_iter()
                .filter(|partition| pattern.matches(partition));
            let mut names: Vec<String> = partitions
                .map(|partition| partition.name(table.partition_columns()))
                .collect();
            names.sort_unstable();
            column("partition", names)
        }
        Show::Properties(name, key) => properties(query, &name, key)?,
        Show::CreateTable(name) => {
            let key = names::existing(query, &name)?;
            let path = key
                .qualifier()
                .iter()
                .map(|part| quote_if_needed(part))
                .collect::<Vec<_>>();
            let lines = match names::definition(query, &key)? {
                Some(Definition::Table(table)) => create_table(&path.join("."), &table),
                Some(Definition::View(view)) => create_view(&path[1..].join("."), &view),
                _ => {
                    return Err(Error::new(
                        "EXPECT_PERMANENT_VIEW_NOT_TEMP",
                        "This needs a stored table, or a stored view of a query.",
                    ));
                }
            };
            column("createtab_stmt", vec![lines.join("\n") + "\n"])
        }
    })
}

/// One setting, or all that are set, or with `-v` all that Tenon implements.
pub fn settings(settings: &Settings, key: Option<String>) -> Rows {
    let keys: Vec<String> = match key {
        Some(key) if key == "-v" => setting_names().map(str::to_string).collect(),
        Some(key) => vec![key],
        None => settings.values.keys().cloned().collect(),
    };
    let row = |key: String| {
        let value = settings
            .get(&key)
            .map_or("<undefined>".to_string(), |value| {
                redact(&key, &value).to_string()
            });
        [Some(key), Some(value)]
    };
    Rows::of_text(["key", "value"], keys.into_iter().map(row))
}

/// Spark's patterns for names: `*` stands for anything, and `|` separates alternatives.
fn matches(name: &str, pattern: &str) -> bool {
    pattern.trim().to_lowercase().split('|').any(|alternative| {
        let mut parts = alternative.split('*');
        let rest = name.strip_prefix(parts.next().unwrap_or_default());
        let Some(last) = parts.next_back() else {
            return rest == Some("");
        };
        rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
            .is_some_and(|rest| rest.ends_with(last))
    })
}

fn names(
    query: &Query,
    listing: Listing,
    within: Option<TableName>,
    pattern: Option<&str>,
) -> Result<Rows> {
    let is_wanted = |name: &str| {
        pattern.is_none_or(|pattern| matches(name.rsplit('.').next().unwrap_or(name), pattern))
    };
    let sorted = |header: &str, mut names: Vec<String>| {
        names.sort_unstable();
        Ok(Rows::of_text(
            [header],
            names
                .into_iter()
                .filter(|name| is_wanted(name))
                .map(|name| [Some(name)]),
        ))
    };
    let namespace = match &within {
        None => query.context.namespace.clone(),
        Some(name) if listing == Listing::Databases => Namespace {
            catalog: name.parts.join(".").to_lowercase(),
            ..Namespace::default()
        },
        Some(name) if name.parts.join(".").eq_ignore_ascii_case(GLOBAL_DATABASE) => {
            names::place_of_database(query, name)?.0
        }
        Some(name) => names::existing_database(query, name)?.0,
    };
    let (_, catalog) = names::place_of_database(
        query,
        &TableName {
            parts: vec![namespace.catalog.clone(), namespace.database.clone()],
            at: At::default(),
        },
    )?;
    let header =
        match listing {
            Listing::Functions { built_in, user } => {
                let mut all: Vec<String> = function::all()
                    .flat_map(|entry| entry.names)
                    .filter(|_| built_in)
                    .map(|name| name.to_string())
                    .collect();
                if user {
                    all.extend(lock(&query.session.0.functions).keys().cloned());
                    all.extend(lock(&query.session.0.table_functions).keys().cloned());
                    all.extend(lock(&query.session.0.temporaries).routines.keys().cloned());
                    let stored = catalog.routines(&namespace.database)?;
                    all.extend(stored.iter().map(|name| {
                        format!("{}.{}.{name}", namespace.catalog, namespace.database)
                    }));
                }
                return sorted("function", all);
            }
            Listing::Databases => return sorted("namespace", catalog.databases()?),
            Listing::Catalogs => return sorted("catalog", names::catalog_names(query)),
            Listing::Tables => "tableName",
            Listing::Views => "viewName",
        };
    let mut tables = names::list(query, &namespace)?;
    tables.retain(|table| {
        is_wanted(&table.name) && (table.kind == ObjectKind::View || listing == Listing::Tables)
    });
    let text = |values: Vec<&str>| Arc::new(StringViewArray::from(values)) as ArrayRef;
    let are_temporary: BooleanArray = tables
        .iter()
        .map(|table| Some(table.is_temporary))
        .collect();
    let columns = vec![
        (
            "namespace",
            SqlType::String,
            text(tables.iter().map(|table| table.database.as_str()).collect()),
        ),
        (
            header,
            SqlType::String,
            text(tables.iter().map(|table| table.name.as_str()).collect()),
        ),
        ("isTemporary", SqlType::Boolean, Arc::new(are_temporary)),
    ];
    Ok(MemoryTable::of_columns(columns).into())
}

fn properties(query: &Query, name: &TableName, key: Option<String>) -> Result<Rows> {
    let found = names::existing(query, name)?;
    let mut properties = match names::definition(query, &found)? {
        Some(Definition::Table(table)) => {
            let options = table
                .options
                .into_iter()
                .filter(|_| !table.is_hive)
                .map(|(key, value)| (format!("option.{key}"), value));
            options.chain(table.labels.properties).collect()
        }
        Some(Definition::View(view)) => view.labels.properties,
        _ => Properties::new(),
    };
    if let Some(key) = key {
        let missing = || {
            format!(
                "Table {} does not have property: {key}",
                found.qualifier().join(".")
            )
        };
        properties = [(key.clone(), properties.remove(&key).unwrap_or_else(missing))].into();
    }
    Ok(Rows::of_text(
        ["key", "value"],
        properties
            .into_iter()
            .map(|(key, value)| [Some(key), Some(value)]),
    ))
}

/// `keyword (` with one of `items` on each line after it, unless there are none.
fn block(keyword: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let items: Vec<String> = items.into_iter().collect();
    (!items.is_empty()).then(|| format!("{keyword} (\n  {})", items.join(",\n  ")))
}

fn pairs(keyword: &str, properties: &Properties) -> Option<String> {
    block(
        keyword,
        properties
            .iter()
            .map(|(key, value)| format!("{} = {}", quote_text(key), quote_text(value))),
    )
}

fn comment(comment: &Option<String>) -> String {
    comment
        .as_ref()
        .map(|text| format!(" COMMENT {}", quote_text(text)))
        .unwrap_or_default()
}

fn label_lines(labels: &Labels) -> [Option<String>; 2] {
    [
        labels
            .comment
            .as_ref()
            .map(|_| comment(&labels.comment).trim_start().to_string()),
        pairs("TBLPROPERTIES", &labels.properties),
    ]
}

fn create_table(name: &str, table: &TableDefinition) -> Vec<String> {
    let column = |column: &ColumnDefinition| {
        let collation = if column.field.data_type == SqlType::String {
            " COLLATE UTF8_BINARY"
        } else {
            ""
        };
        let default = column
            .default
            .as_ref()
            .map(|sql| format!(" DEFAULT {sql}"))
            .unwrap_or_default();
        let not_null = if column.is_required { " NOT NULL" } else { "" };
        format!(
            "{} {}{collation}{not_null}{default}{}",
            quote_if_needed(&column.field.name),
            column.type_name(),
            comment(&column.comment)
        )
    };
    let names = |keyword: &str, names: &[String]| {
        let names: Vec<String> = names.iter().map(|name| quote_if_needed(name)).collect();
        (!names.is_empty()).then(|| format!("{keyword} ({})", names.join(", ")))
    };
    let partitioned_by: Vec<String> = table
        .partitioned_by()
        .iter()
        .map(|column| column.field.name.clone())
        .collect();
    let [comment, properties] = label_lines(&table.labels);
    let buckets = table.buckets.as_ref();
    let serde = tenon_frontend::parse::serde_of(&table.format).filter(|_| table.is_hive);
    let lines = [
        block(
            &format!("CREATE TABLE {name}"),
            table.columns.iter().map(column),
        ),
        Some(serde.map_or(format!("USING {}", table.format), |serde| {
            format!("ROW FORMAT SERDE '{serde}'")
        })),
        pairs(
            if serde.is_some() {
                "WITH SERDEPROPERTIES"
            } else {
                "OPTIONS"
            },
            &table.options,
        ),
        serde
            .filter(|_| matches!(table.format.as_str(), "parquet" | "orc"))
            .map(|_| format!("STORED AS {}", table.format)),
        names("PARTITIONED BY", &partitioned_by),
        buckets.and_then(|buckets| names("CLUSTERED BY", &buckets.columns)),
        buckets.and_then(|buckets| names("SORTED BY", &buckets.sorted_by)),
        buckets.map(|buckets| format!("INTO {} BUCKETS", buckets.count)),
        comment,
        table
            .location
            .as_ref()
            .filter(|_| table.is_external)
            .map(|path| format!("LOCATION {}", quote_text(&tenon_files::with_scheme(path)))),
        properties,
    ];
    lines.into_iter().flatten().collect()
}

fn create_view(name: &str, view: &ViewDefinition) -> Vec<String> {
    let columns = view
        .columns
        .iter()
        .map(|column| quote_if_needed(&column.name) + &comment(&column.comment));
    let end = [
        "WITH SCHEMA COMPENSATION".to_string(),
        format!("AS {}", view.sql),
    ];
    block(&format!("CREATE VIEW {name}"), columns)
        .into_iter()
        .chain(label_lines(&view.labels).into_iter().flatten())
        .chain(end)
        .collect()
}
