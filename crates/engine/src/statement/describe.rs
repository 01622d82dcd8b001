//! `DESCRIBE`.

use tenon_compute::{Error, Result, function, lock, quote_name};
use tenon_frontend::bind::{Body, same_name, suggestion};
use tenon_frontend::syntax::{Describe, PartitionSpec, Relation, TableName};
use tenon_plan::{
    ColumnDefinition, Definition, Labels, Namespace, Properties, Returns, TableDefinition,
};

use super::{partition, table};
use crate::names::{self, FullName, Key};
use crate::outcome::Rows;
use crate::pipeline;
use crate::query::Query;

const COLUMN_HEADERS: [&str; 3] = ["col_name", "data_type", "comment"];

/// Names and values.
type Details = Vec<(String, String)>;
type Row = [Option<String>; 3];

pub fn describe(query: &Query, what: Describe) -> Result<Rows> {
    match what {
        Describe::Query(relation) => {
            let columns = table::columns_of(&pipeline::bind(query, &relation)?);
            Ok(Rows::of_text(
                COLUMN_HEADERS,
                columns.iter().map(column_row),
            ))
        }
        Describe::Table {
            name,
            extended,
            partition,
        } => relation(query, &name, extended, &partition),
        Describe::Column(table, name) => {
            let column = columns(query, &table)?
                .into_iter()
                .find(|column| same_name(&column.field.name, &name));
            let missing = || {
                Error::new(
                    "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                    format!("The table has no column {}.", quote_name(&name)),
                )
            };
            let values = column_row(&column.ok_or_else(missing)?);
            Ok(info(COLUMN_HEADERS.into_iter().zip(values).map(
                |(name, value)| (name, value.unwrap_or("NULL".to_string())),
            )))
        }
        Describe::Function { name, extended } => Ok(Rows::of_text(
            ["function_desc"],
            function(query, &name.to_lowercase(), extended)?
                .into_iter()
                .map(|line| [Some(line)]),
        )),
        Describe::Database { name, extended } => database(query, &name, extended),
    }
}

fn info<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> Rows {
    Rows::of_text(
        ["info_name", "info_value"],
        rows.into_iter()
            .map(|(name, value)| [Some(name.to_string()), Some(value)]),
    )
}

fn type_name(column: &ColumnDefinition) -> String {
    if column.length.is_some() {
        column.type_name().to_lowercase()
    } else {
        column.field.data_type.catalog_name()
    }
}

fn column_row(column: &ColumnDefinition) -> Row {
    [
        Some(column.field.name.clone()),
        Some(type_name(column)),
        column.comment.clone(),
    ]
}

fn text_row(texts: [&str; 3]) -> Row {
    texts.map(|text| Some(text.to_string()))
}

/// The columns of the table or view `name`. Those of a stored table are known without its files.
fn columns(query: &Query, name: &TableName) -> Result<Vec<ColumnDefinition>> {
    let key = names::find(query, &name.parts, &query.context)?;
    let comments = match key
        .map(|key| names::definition(query, &key))
        .transpose()?
        .flatten()
    {
        Some(Definition::Table(table)) => return Ok(table.columns),
        Some(Definition::View(view)) => view
            .columns
            .into_iter()
            .map(|column| column.comment)
            .collect(),
        _ => Vec::new(),
    };
    let mut columns = table::columns_of(&pipeline::bind(
        query,
        &Relation::Named(name.parts.clone(), name.at),
    )?);
    columns
        .iter_mut()
        .zip(comments)
        .for_each(|(column, comment)| column.comment = comment);
    Ok(columns)
}

fn relation(query: &Query, name: &TableName, extended: bool, spec: &PartitionSpec) -> Result<Rows> {
    let columns = columns(query, name)?;
    let mut rows: Vec<Row> = columns.iter().map(column_row).collect();
    let Some(key) = names::find(query, &name.parts, &query.context)? else {
        return Ok(Rows::of_text(COLUMN_HEADERS, rows));
    };
    let definition = names::definition(query, &key)?;
    if let Some(Definition::Table(table)) = &definition
        && !table.partitioned_by().is_empty()
    {
        rows.extend(
            [
                ["# Partition Information", "", ""],
                ["# col_name", "data_type", "comment"],
            ]
            .map(text_row),
        );
        rows.extend(table.partitioned_by().into_iter().map(column_row));
    }
    let mut section = |title: &str, added: Vec<Row>| {
        if !added.is_empty() {
            rows.extend(
                [["", "", ""], [title, "", ""]]
                    .map(text_row)
                    .into_iter()
                    .chain(added),
            );
        }
    };
    let detail_rows = |details: Details| {
        details
            .iter()
            .map(|(name, value)| text_row([name, value, ""]))
            .collect()
    };
    if !spec.is_empty() {
        let details = partition_details(query, name, spec)?;
        section(
            "# Detailed Partition Information",
            detail_rows(if extended { details } else { Vec::new() }),
        );
    }
    if extended {
        section(
            "# Detailed Table Information",
            detail_rows(details(query, &key, definition)?),
        );
    }
    let default = |column: &ColumnDefinition| {
        Some(text_row([
            &column.field.name,
            &type_name(column),
            column.default.as_ref()?,
        ]))
    };
    section(
        "# Column Default Values",
        columns.iter().filter_map(default).collect(),
    );
    Ok(Rows::of_text(COLUMN_HEADERS, rows))
}

fn partition_details(query: &Query, name: &TableName, spec: &PartitionSpec) -> Result<Details> {
    let table = partition::stored_table(query, name)?;
    let wanted = partition::single(query, &table, spec)?;
    let (full, catalog) = names::place_for(query, name)?;
    let found = catalog
        .partitions(&full.object)?
        .into_iter()
        .find(|partition| partition.values == wanted.values);
    let found = found
        .ok_or_else(|| Error::new("PARTITIONS_NOT_FOUND", "The table has no such partition."))?;
    let own_name = found.name(table.partition_columns());
    let usual = format!("{}/{own_name}", location(query, &full, &table)?);
    let location = found.location.map_or(usual, |path| format!("file:{path}"));
    Ok(vec![
        (
            "Partition Values".to_string(),
            format!("[{}]", own_name.replace('/', ", ")),
        ),
        ("Location".to_string(), location),
    ])
}

fn location(query: &Query, name: &FullName, table: &TableDefinition) -> Result<String> {
    let usual = table::database_folder(query, name)?
        .join(&name.object.name)
        .display()
        .to_string();
    Ok(tenon_files::with_scheme(
        table.location.as_ref().unwrap_or(&usual),
    ))
}

fn bracketed(items: impl IntoIterator<Item = String>) -> Option<String> {
    let items: Vec<String> = items.into_iter().collect();
    (!items.is_empty()).then(|| format!("[{}]", items.join(", ")))
}

fn listed(properties: &Properties) -> Option<String> {
    bracketed(
        properties
            .iter()
            .map(|(key, value)| format!("{key}={value}")),
    )
}

fn details(query: &Query, key: &Key, definition: Option<Definition>) -> Result<Details> {
    let mut details: Vec<(&str, Option<String>)> = match key {
        Key::Stored(full) => ["Catalog", "Database", "Table"]
            .into_iter()
            .zip(full.parts().into_iter().map(Some))
            .collect(),
        _ => vec![("Name", Some(key.qualifier().join(".")))],
    };
    let label_rows = |labels: &Labels| {
        [
            ("Comment", labels.comment.clone()),
            ("Table Properties", listed(&labels.properties)),
        ]
    };
    match (&definition, key) {
        (Some(Definition::Table(table)), Key::Stored(full)) => {
            let buckets = table.buckets.as_ref();
            let names = |names: &[String]| bracketed(names.iter().map(|name| quote_name(name)));
            details.extend([
                (
                    "Type",
                    Some(
                        if table.is_external {
                            "EXTERNAL"
                        } else {
                            "MANAGED"
                        }
                        .to_string(),
                    ),
                ),
                (
                    "Provider",
                    Some(if table.is_hive { "hive" } else { &table.format }.to_string()),
                ),
                (
                    "Num Buckets",
                    buckets.map(|buckets| buckets.count.to_string()),
                ),
                (
                    "Bucket Columns",
                    buckets.and_then(|buckets| names(&buckets.columns)),
                ),
                (
                    "Sort Columns",
                    buckets.and_then(|buckets| names(&buckets.sorted_by)),
                ),
            ]);
            details.extend(label_rows(&table.labels));
            details.extend([
                ("Location", Some(location(query, full, table)?)),
                ("Storage Properties", listed(&table.options)),
            ]);
        }
        (Some(Definition::View(view)), _) => {
            details.extend([
                ("Type", Some("VIEW".to_string())),
                ("View Text", Some(view.sql.clone())),
            ]);
            details.extend(label_rows(&view.labels));
        }
        _ => {}
    }
    let mut details: Details = details
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_string(), value?)))
        .collect();
    let mut more = match names::open(query, key)? {
        Some(Body::Table(table)) => table.details(),
        Some(Body::View(view)) => vec![("View Text".to_string(), view.query.as_query())],
        None => Vec::new(),
    };
    more.retain(|(name, _)| details.iter().all(|(own, _)| own != name));
    details.extend(more);
    let is_cached = lock(&query.session.0.temporaries).caches.contains_key(key);
    details.push(("Cached".to_string(), is_cached.to_string()));
    Ok(details)
}

fn function(query: &Query, name: &str, extended: bool) -> Result<Vec<String>> {
    if query.session.has_function(name) {
        return Ok(vec![format!("Function: {name}"), "Usage: N/A.".to_string()]);
    }
    if let Some(entry) = function::lookup(name) {
        let mut lines = vec![
            format!("Function: {name}"),
            format!("Usage: {name}{} - {}", entry.signature, entry.doc),
        ];
        lines.extend(
            extended.then(|| format!("Example: {} gives {}", entry.example.0, entry.example.1)),
        );
        return Ok(lines);
    }
    let parts: Vec<String> = name.split('.').map(str::to_string).collect();
    let (full_name, routine) =
        names::find_routine(query, &parts, &query.context)?.ok_or_else(|| {
            let names = function::all()
                .flat_map(|entry| entry.names)
                .map(|name| name.to_string());
            Error::new(
                "UNRESOLVED_ROUTINE",
                format!("Tenon has no function {name}.{}", suggestion(name, names)),
            )
        })?;
    let (kind, results) = match &routine.returns {
        Returns::Scalar(data_type) => ("SCALAR", vec![data_type.to_string()]),
        Returns::Table(fields) => (
            "TABLE",
            fields
                .iter()
                .map(|field| format!("{} {}", field.name, field.data_type))
                .collect(),
        ),
    };
    let parameters = routine
        .parameters
        .iter()
        .map(|parameter| format!("{} {}", parameter.field.name, parameter.type_name()));
    let mut parts = vec![
        ("Function:", vec![full_name.join(".")]),
        ("Type:", vec![kind.to_string()]),
        (
            "Input:",
            if routine.parameters.is_empty() {
                vec!["()".to_string()]
            } else {
                parameters.collect()
            },
        ),
        ("Returns:", results),
    ];
    if extended {
        parts.extend([
            ("Comment:", routine.comment.into_iter().collect()),
            ("Body:", vec![routine.sql]),
        ]);
    }
    let lines = |(title, values): (&'static str, Vec<String>)| {
        std::iter::once(title)
            .chain(std::iter::repeat(""))
            .zip(values)
            .map(|(title, value)| format!("{title:<9} {value}"))
    };
    Ok(parts.into_iter().flat_map(lines).collect())
}

fn database(query: &Query, name: &TableName, extended: bool) -> Result<Rows> {
    let (namespace, catalog) = names::existing_database(query, name)?;
    let Labels {
        comment,
        properties,
    } = catalog
        .database(&namespace.database)?
        .unwrap_or_default()
        .labels;
    let within = FullName::complete(&[String::new()], &namespace)
        .ok_or_else(|| names::no_database(&name.parts))?;
    let is_default = namespace.database == Namespace::default().database;
    let comment = comment.or(is_default.then(|| "default database".to_string()));
    let mut rows = vec![
        ("Catalog Name", namespace.catalog),
        ("Namespace Name", namespace.database),
        ("Comment", comment.unwrap_or_default()),
        (
            "Location",
            format!("file:{}", table::database_folder(query, &within)?.display()),
        ),
        ("Owner", std::env::var("USER").unwrap_or_default()),
    ];
    let pairs: Vec<String> = properties
        .iter()
        .map(|(key, value)| format!("({key},{value})"))
        .collect();
    rows.extend(extended.then(|| {
        (
            "Properties",
            if pairs.is_empty() {
                String::new()
            } else {
                format!("({})", pairs.join(", "))
            },
        )
    }));
    Ok(info(rows))
}
