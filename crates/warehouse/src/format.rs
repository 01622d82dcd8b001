//! Definitions as JSON. `docs/warehouse.md` describes the format.
//!
//! Version 2 only adds members, so the same structures read version 1.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tenon_compute::{Error, Field, Result, ddl};
use tenon_plan::{
    Buckets, ColumnDefinition, DataSource, DatabaseDefinition, Definition, Labels, LakeFormat,
    Length, Namespace, ObjectKind, Origin, Properties, Returns, RoutineDefinition, TableDefinition,
    ViewColumn, ViewDefinition,
};

use crate::journal::failure;

const VERSION: u64 = 2;

/// What the file at `path` holds, if there is one.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        read => read.map_err(failure(path))?,
    };
    let value: serde_json::Value =
        serde_json::from_slice(&bytes).map_err(|cause| damaged(path, &cause.to_string()))?;
    let version = &value["version"];
    if !version
        .as_u64()
        .is_some_and(|version| (1..=VERSION).contains(&version))
    {
        return Err(damaged(
            path,
            &format!(
                "its format has version {version}, and this Tenon reads up to version {VERSION}"
            ),
        ));
    }
    serde_json::from_value(value)
        .map(Some)
        .map_err(|cause| damaged(path, &cause.to_string()))
}

fn damaged(path: &Path, why: &str) -> Error {
    Error::new(
        "INVALID_TABLE_DEFINITION",
        format!("The definition cannot be read: {why}."),
    )
    .in_file(path, None)
}

fn text(content: impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u64,
        #[serde(flatten)]
        content: T,
    }
    let text = serde_json::to_string_pretty(&Versioned {
        version: VERSION,
        content,
    });
    text.map(|text| text + "\n")
        .map_err(|cause| Error::internal(cause.to_string()))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredLabels {
    #[serde(skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    #[serde(skip_serializing_if = "Properties::is_empty")]
    properties: Properties,
}

impl From<Labels> for StoredLabels {
    fn from(
        Labels {
            comment,
            properties,
        }: Labels,
    ) -> Self {
        Self {
            comment,
            properties,
        }
    }
}

impl From<StoredLabels> for Labels {
    fn from(
        StoredLabels {
            comment,
            properties,
        }: StoredLabels,
    ) -> Self {
        Self {
            comment,
            properties,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredColumn {
    name: String,
    #[serde(rename = "type")]
    data_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_length: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_padded: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
}

fn stored_columns(
    columns: impl IntoIterator<Item = impl Into<ColumnDefinition>>,
) -> Vec<StoredColumn> {
    let stored = |ColumnDefinition {
                      field,
                      length,
                      default,
                      comment,
                      is_required: _,
                  }| StoredColumn {
        name: field.name,
        data_type: field.data_type.to_string(),
        max_length: length.map(Length::characters),
        is_padded: matches!(length, Some(Length::Fixed(_))),
        default,
        comment,
    };
    columns.into_iter().map(Into::into).map(stored).collect()
}

fn columns(stored: Vec<StoredColumn>) -> Result<Vec<ColumnDefinition>> {
    let column = |stored: StoredColumn| {
        Ok(ColumnDefinition {
            field: Field::new(stored.name, ddl::parse_type(&stored.data_type)?),
            length: stored.max_length.map(if stored.is_padded {
                Length::Fixed
            } else {
                Length::AtMost
            }),
            default: stored.default,
            comment: stored.comment,
            is_required: false,
        })
    };
    stored.into_iter().map(column).collect()
}

fn fields(stored: Vec<StoredColumn>) -> Result<Vec<Field>> {
    Ok(columns(stored)?
        .into_iter()
        .map(|column| column.field)
        .collect())
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredOrigin {
    /// The catalog and the database.
    namespace: Option<(String, String)>,
    settings: Properties,
    /// The one setting that version 1 kept.
    #[serde(skip_serializing)]
    time_zone: Option<String>,
}

impl From<Origin> for StoredOrigin {
    fn from(
        Origin {
            namespace,
            settings,
        }: Origin,
    ) -> Self {
        Self {
            namespace: Some((namespace.catalog, namespace.database)),
            settings,
            time_zone: None,
        }
    }
}

impl From<StoredOrigin> for Origin {
    fn from(
        StoredOrigin {
            namespace,
            mut settings,
            time_zone,
        }: StoredOrigin,
    ) -> Self {
        settings.extend(time_zone.map(|zone| ("spark.sql.session.timeZone".to_string(), zone)));
        let namespace = namespace.map_or_else(Namespace::default, |(catalog, database)| {
            Namespace { catalog, database }
        });
        Self {
            namespace,
            settings,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredBuckets {
    columns: Vec<String>,
    sorted_by: Vec<String>,
    count: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredTable {
    columns: Vec<StoredColumn>,
    partition_count: Option<usize>,
    format: Option<String>,
    options: Properties,
    is_hive: bool,
    location: Option<String>,
    is_external: bool,
    buckets: Option<StoredBuckets>,
    #[serde(flatten)]
    labels: StoredLabels,
    /// Only in version 1.
    #[serde(skip_serializing)]
    files: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct StoredSource {
    path: String,
    format: Option<String>,
    options: Vec<(String, String)>,
    columns: Option<Vec<StoredColumn>>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum StoredObject {
    Table(StoredTable),
    View {
        query: String,
        /// Each column's name in the query, then in the view.
        columns: Vec<(String, String)>,
        #[serde(default)]
        column_comments: Vec<Option<String>>,
        #[serde(flatten)]
        origin: StoredOrigin,
        #[serde(flatten)]
        labels: StoredLabels,
    },
    Files {
        source: StoredSource,
        is_view: bool,
    },
}

/// A table or a view, as it is stored.
#[derive(Clone, PartialEq)]
pub struct Object {
    pub definition: Definition,
    /// For a table of version 1, the files that hold its rows.
    pub listed_files: Option<Vec<String>>,
}

pub fn read_object(path: &Path) -> Result<Option<Object>> {
    let mut listed_files = None;
    let definition = match read(path)? {
        None => return Ok(None),
        Some(StoredObject::Table(table)) => {
            let has_log = table
                .format
                .as_deref()
                .and_then(LakeFormat::from_name)
                .is_some();
            if !has_log && table.partition_count.unwrap_or(0) >= table.columns.len() {
                return Err(damaged(path, "it leaves the files no column"));
            }
            listed_files = table.files;
            let plain = TableDefinition::new(columns(table.columns)?);
            Definition::Table(TableDefinition {
                partition_count: table.partition_count,
                format: table.format.unwrap_or(plain.format),
                options: table.options,
                is_hive: table.is_hive,
                location: table.location,
                is_external: table.is_external,
                buckets: table.buckets.map(
                    |StoredBuckets {
                         columns,
                         sorted_by,
                         count,
                     }| Buckets {
                        columns,
                        sorted_by,
                        count,
                    },
                ),
                labels: table.labels.into(),
                columns: plain.columns,
                logged_partitioning: Vec::new(),
            })
        }
        Some(StoredObject::View {
            query,
            columns,
            column_comments,
            origin,
            labels,
        }) => {
            let comments = column_comments.into_iter().chain(std::iter::repeat(None));
            let columns = columns
                .into_iter()
                .zip(comments)
                .map(|((source, name), comment)| ViewColumn {
                    source,
                    name,
                    comment,
                });
            Definition::View(ViewDefinition {
                sql: query,
                columns: columns.collect(),
                origin: origin.into(),
                labels: labels.into(),
            })
        }
        Some(StoredObject::Files {
            source:
                StoredSource {
                    path,
                    format,
                    options,
                    columns,
                },
            is_view,
        }) => Definition::Files {
            source: DataSource {
                path,
                format,
                options,
                schema: columns.map(fields).transpose()?,
            },
            kind: if is_view {
                ObjectKind::View
            } else {
                ObjectKind::Table
            },
        },
    };
    Ok(Some(Object {
        definition,
        listed_files,
    }))
}

pub fn object_text(definition: Definition) -> Result<String> {
    text(match definition {
        Definition::Table(table) => StoredObject::Table(StoredTable {
            columns: stored_columns(table.columns),
            partition_count: table.partition_count,
            format: Some(table.format),
            options: table.options,
            is_hive: table.is_hive,
            location: table.location,
            is_external: table.is_external,
            buckets: table.buckets.map(
                |Buckets {
                     columns,
                     sorted_by,
                     count,
                 }| StoredBuckets {
                    columns,
                    sorted_by,
                    count,
                },
            ),
            labels: table.labels.into(),
            files: None,
        }),
        Definition::View(view) => StoredObject::View {
            query: view.sql,
            column_comments: view
                .columns
                .iter()
                .map(|column| column.comment.clone())
                .collect(),
            columns: view
                .columns
                .into_iter()
                .map(|column| (column.source, column.name))
                .collect(),
            origin: view.origin.into(),
            labels: view.labels.into(),
        },
        Definition::Files {
            source:
                DataSource {
                    path,
                    format,
                    options,
                    schema,
                },
            kind,
        } => StoredObject::Files {
            source: StoredSource {
                path,
                format,
                options,
                columns: schema.map(stored_columns),
            },
            is_view: kind == ObjectKind::View,
        },
    })
}

#[derive(Serialize, Deserialize)]
struct StoredDatabase {
    location: Option<String>,
    #[serde(flatten)]
    labels: StoredLabels,
}

pub fn read_database(path: &Path) -> Result<Option<DatabaseDefinition>> {
    Ok(
        read(path)?.map(|StoredDatabase { location, labels }| DatabaseDefinition {
            location,
            labels: labels.into(),
        }),
    )
}

pub fn database_text(
    DatabaseDefinition { location, labels }: DatabaseDefinition,
) -> Result<String> {
    text(StoredDatabase {
        location,
        labels: labels.into(),
    })
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredReturns {
    Scalar(String),
    Table(Vec<StoredColumn>),
}

#[derive(Serialize, Deserialize)]
struct StoredRoutine {
    parameters: Vec<StoredColumn>,
    returns: StoredReturns,
    body: String,
    comment: Option<String>,
    #[serde(flatten)]
    origin: StoredOrigin,
}

pub fn read_routine(path: &Path) -> Result<Option<RoutineDefinition>> {
    let Some(StoredRoutine {
        parameters,
        returns,
        body,
        comment,
        origin,
    }) = read(path)?
    else {
        return Ok(None);
    };
    let returns = match returns {
        StoredReturns::Scalar(name) => Returns::Scalar(ddl::parse_type(&name)?),
        StoredReturns::Table(stored) => Returns::Table(fields(stored)?),
    };
    Ok(Some(RoutineDefinition {
        parameters: columns(parameters)?,
        returns,
        sql: body,
        comment,
        origin: origin.into(),
    }))
}

pub fn routine_text(
    RoutineDefinition {
        parameters,
        returns,
        sql,
        comment,
        origin,
    }: RoutineDefinition,
) -> Result<String> {
    let returns = match returns {
        Returns::Scalar(data_type) => StoredReturns::Scalar(data_type.to_string()),
        Returns::Table(fields) => StoredReturns::Table(stored_columns(fields)),
    };
    text(StoredRoutine {
        parameters: stored_columns(parameters),
        returns,
        body: sql,
        comment,
        origin: origin.into(),
    })
}
