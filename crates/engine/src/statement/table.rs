//! Creating tables: checking what they declare, and working out what they leave unsaid.

use std::path::{Path, PathBuf};

use tenon_compute::{Collation, Error, Result, SqlType, quote_name};
use tenon_files::FileFormat;
use tenon_frontend::bind::{BoundQuery, same_name};
use tenon_frontend::secrets::{is_secret, url_secrets};
use tenon_frontend::syntax::{CreateTable, PartitionSpec, Relation, TableBody, TableName};
use tenon_plan::{
    CONSTRAINT_PREFIX, ColumnDefinition, DataSource, Definition, IfExists, ObjectChange,
    Properties, TableDefinition,
};

use super::{change_object, check_unique, delta, partition};
use crate::names::{self, FullName, Lookup};
use crate::pipeline;
use crate::query::Query;

/// The table option that says how `INSERT OVERWRITE` treats partitions.
pub const OVERWRITE_MODE: &str = "partitionOverwriteMode";
/// The properties that are really options of a format: each with that format, and the option's
/// name.
const FORMAT_PROPERTIES: [(&str, &str, &str); 3] = [
    ("parquet.compression", "parquet", "compression"),
    ("orc.compress", "orc", "compression"),
    (
        "serialization.null.format",
        "hivetext",
        "serialization.null.format",
    ),
];
/// The properties that Spark keeps for itself.
const RESERVED: [&str; 5] = ["provider", "location", "path", "owner", "external"];
/// How the properties start that would change what a table holds, or who can read it.
const MEANINGFUL: [&str; 9] = [
    "delta.",
    "parquet.encryption",
    "parquet.column.index",
    "orc.encrypt",
    "orc.mask",
    "orc.force",
    "serialization.",
    "spark.",
    "option.",
];

/// Refuses to store a password or a key.
pub fn check_secrets(properties: &Properties) -> Result<()> {
    match properties.iter().find(|(key, value)| is_secret(key, value)) {
        Some((key, _)) => Err(Error::unsupported(format!(
            "storing {}, which looks like a secret",
            quote_name(key)
        ))),
        None => Ok(()),
    }
}

/// Refuses to store a `text` that has a signed URL in it.
pub fn check_unsigned(text: &str) -> Result<()> {
    match url_secrets(text).next() {
        Some(_) => Err(Error::unsupported("storing a URL that has a secret in it")
            .with_hint("Use a temporary view.")),
        None => Ok(()),
    }
}

/// Lets the properties of `table` that are options act, and refuses those that Tenon would have to
/// ignore.
pub fn apply_properties(query: &Query, table: &mut TableDefinition) -> Result<()> {
    check_secrets(&table.labels.properties)?;
    for (key, value) in &table.labels.properties {
        let name = key.to_lowercase();
        let is_acid = name == "transactional" && value.eq_ignore_ascii_case("true");
        if let Some((_, format, option)) = FORMAT_PROPERTIES.iter().find(|(own, ..)| *own == name) {
            if *format == table.format {
                table.options.insert(option.to_string(), value.clone());
            }
        } else if name.starts_with(CONSTRAINT_PREFIX) {
            let message = "Only a Delta table has CHECK constraints.";
            return Err(Error::new("UNSUPPORTED_FEATURE.TABLE_OPERATION", message)
                .with_hint("Say USING delta."));
        } else if is_acid
            || RESERVED.contains(&name.as_str())
            || MEANINGFUL.iter().any(|start| name.starts_with(start))
        {
            return Err(Error::unsupported(format!(
                "the property {}",
                quote_name(key)
            )));
        } else if name.starts_with("skip.") && value != "0" {
            query.note(format!(
                "Spark reads the lines that {key} has Hive skip, and so does Tenon. USING csv has the option header."
            ));
        }
    }
    FileFormat::named(&table.format)?
        .options_for_reading(&table.options)
        .map(drop)
}

/// The absolute path that `LOCATION 'path'` means. As in Spark, a relative one is within the folder
/// `base`, unless it names something that exists in the working folder.
pub fn located(query: &Query, path: &str, base: &Path) -> Result<String> {
    let path = query.settings.paths.local(path);
    let here = tenon_files::resolve_path(&path)?;
    if tenon_files::is_url(&here) {
        check_unsigned(&path)?;
        return Ok(here.to_string_lossy().into_owned());
    }
    let is_relative =
        Path::new(&path).is_relative() && here.ends_with(path.trim_start_matches("./"));
    let is_here = !is_relative || here.exists() || tenon_files::is_glob(&path);
    let absolute: PathBuf = if is_here {
        here
    } else {
        tenon_files::resolve_path(&base.join(&path).to_string_lossy())?
    };
    Ok(absolute
        .components()
        .collect::<PathBuf>()
        .to_string_lossy()
        .into_owned())
}

/// As [`located`], for `what` the warehouse writes itself, which it can do only on this machine.
pub fn located_here(query: &Query, path: &str, base: &Path, what: &str) -> Result<String> {
    let location = located(query, path, base)?;
    if tenon_files::is_url(&location) {
        return Err(Error::unsupported(format!("{what} at a URL"))
            .with_hint("Give the URL to a table as its LOCATION, or set tenon.pathMap."));
    }
    Ok(location)
}

/// The folder of the database that `name` is in.
pub fn database_folder(query: &Query, name: &FullName) -> Result<PathBuf> {
    let database = &name.object.database;
    let stored = names::catalog(query, &name.catalog)
        .map(|catalog| catalog.database(database))
        .transpose()?
        .flatten();
    let usual = || {
        names::warehouse(query)
            .catalog(&name.catalog)
            .map(|catalog| catalog.database_folder(database))
    };
    Ok(stored
        .and_then(|database| database.location)
        .map(PathBuf::from)
        .or_else(usual)
        .unwrap_or_default())
}

/// The columns of `query` as a table's.
pub fn columns_of(query: &BoundQuery) -> Vec<ColumnDefinition> {
    let column =
        |(field, (_, attribute)): (_, &(String, tenon_plan::Attribute))| ColumnDefinition {
            length: attribute.length,
            ..ColumnDefinition::from(field)
        };
    query
        .fields()
        .into_iter()
        .zip(&query.columns)
        .map(column)
        .collect()
}

pub fn place_of(columns: &[ColumnDefinition], name: &str, role: &str) -> Result<usize> {
    columns
        .iter()
        .position(|column| same_name(&column.field.name, name))
        .ok_or_else(|| {
            Error::new(
                "COLUMN_NOT_DEFINED_IN_TABLE",
                format!(
                    "The table has no column {} to be {role} by.",
                    quote_name(name)
                ),
            )
        })
}

/// Moves the columns that `table` is `partitioned_by` to its end, if they can name partitions.
pub fn put_partitions_last(table: &mut TableDefinition, partitioned_by: &[String]) -> Result<()> {
    check_unique(table.columns.iter().map(|column| &column.field.name))?;
    check_unique(partitioned_by)?;
    for name in partitioned_by {
        let column = table
            .columns
            .remove(place_of(&table.columns, name, "partitioned")?);
        let data_type = &column.field.data_type;
        if data_type.is_nested()
            || matches!(
                data_type,
                SqlType::Binary
                    | SqlType::Collated(_)
                    | SqlType::CalendarInterval
                    | SqlType::Variant
                    | SqlType::Void
            )
        {
            let message = format!(
                "{} is {data_type}, which cannot name a partition.",
                quote_name(name)
            );
            return Err(Error::new("INVALID_PARTITION_COLUMN_DATA_TYPE", message));
        }
        table.columns.push(column);
    }
    table.partition_count = Some(partitioned_by.len());
    if table.data_columns().is_empty() {
        return Err(Error::new(
            "ALL_PARTITION_COLUMNS_NOT_ALLOWED",
            "A table needs a column beside those of its partitions.",
        ));
    }
    Ok(())
}

/// `table`, checked, with the columns that it is `partitioned_by` last, and its location absolute.
pub fn settled(
    query: &Query,
    name: &FullName,
    mut table: TableDefinition,
    partitioned_by: &[String],
) -> Result<TableDefinition> {
    put_partitions_last(&mut table, partitioned_by)?;
    let is_indeterminate = |inner: &SqlType| *inner == SqlType::Collated(Collation::INDETERMINATE);
    if let Some(column) = table
        .columns
        .iter()
        .find(|column| column.field.data_type.contains(&is_indeterminate))
    {
        let message = format!(
            "{} comes from columns of different collations.",
            quote_name(&column.field.name)
        );
        return Err(
            Error::new("INDETERMINATE_COLLATION_IN_SCHEMA", message).with_hint("Add a COLLATE.")
        );
    }
    for name in table
        .buckets
        .iter()
        .flat_map(|buckets| buckets.columns.iter().chain(&buckets.sorted_by))
    {
        place_of(table.data_columns(), name, "bucketed")?;
    }
    if table.format == "opencsv" {
        // That SerDe gives strings, whatever is declared.
        let count = table.data_columns().len();
        for column in &mut table.columns[..count] {
            column.field.data_type = SqlType::String;
            column.length = None;
        }
    }
    let lookup = Lookup::new(query);
    table
        .columns
        .iter()
        .try_for_each(|column| lookup.binder().check_time_type(&column.field.data_type))?;
    table
        .columns
        .iter()
        .try_for_each(|column| lookup.binder().default_value(column).map(drop))?;
    lookup.check_storable("table")?;
    apply_properties(query, &mut table)?;
    let base = database_folder(query, name)?;
    table.location = table
        .location
        .map(|path| located(query, &path, &base))
        .transpose()?;
    Ok(table)
}

/// `create` with the session's default format, if it names none and is like no other table.
pub fn with_format(query: &Query, mut create: CreateTable) -> CreateTable {
    if !create.has_format && !matches!(create.body, TableBody::Like(_)) {
        create.table.format = query.settings.default_format.to_string();
    }
    create
}

/// Makes a table that gets no rows from a query.
pub fn create(query: &Query, create: CreateTable) -> Result<()> {
    let mut create = with_format(query, create);
    let (full, catalog) = names::place_for(query, &create.name)?;
    if create.existing == IfExists::Keep && catalog.kind(&full.object)?.is_some() {
        return Ok(());
    }
    if let TableBody::Like(source) = &create.body {
        (create.table, create.partitioned_by) =
            like(query, create.table, source, create.has_format)?;
    }
    if create.table.lake_format().is_some() {
        let at = create.name.at;
        return delta::create(query, create).map_err(|error| error.at(at.0));
    }
    let CreateTable {
        name,
        existing,
        mut table,
        mut partitioned_by,
        ..
    } = create;
    let mut finds_partitions = false;
    if table.columns.is_empty() {
        (table.columns, partitioned_by) =
            inferred(query, &full, &table).map_err(|error| error.at(name.at.0))?;
        finds_partitions = !partitioned_by.is_empty();
    }
    let table =
        settled(query, &full, table, &partitioned_by).map_err(|error| error.at(name.at.0))?;
    let is_missing = |path: &&String| !Path::new(path).exists() && !tenon_files::is_glob(path);
    if table.location.as_ref().is_some_and(tenon_files::is_url) {
        // There all folders count, without being made partitions.
        finds_partitions = false;
    } else if let Some(path) = table.location.as_ref().filter(is_missing) {
        query.note(format!(
            "{path} does not exist yet, so the table has no rows."
        ));
    } else if table.is_external && !partitioned_by.is_empty() {
        let until = if finds_partitions {
            "On a cluster, the"
        } else {
            "The"
        };
        query.note(format!(
            "{until} folders of {} count only after MSCK REPAIR TABLE or ADD PARTITION.",
            quote_name(&full.object.name)
        ));
    }
    change_object(
        query,
        &name,
        ObjectChange::Create(Definition::Table(table), existing),
    )?;
    if finds_partitions {
        change_object(
            query,
            &name,
            ObjectChange::Repair {
                adds: true,
                drops: false,
            },
        )
    } else {
        Ok(())
    }
}

/// The columns that the files of `table` have, and the names of those among them that folders give.
fn inferred(
    query: &Query,
    name: &FullName,
    table: &TableDefinition,
) -> Result<(Vec<ColumnDefinition>, Vec<String>)> {
    let no_columns = || {
        Error::new(
            "UNABLE_TO_INFER_SCHEMA",
            "A table needs columns, a query, or the path of files.",
        )
    };
    let path = located(
        query,
        table.location.as_ref().ok_or_else(no_columns)?,
        &database_folder(query, name)?,
    )?;
    let is_folder =
        Path::new(&path).is_dir() || (tenon_files::is_url(&path) && !tenon_files::is_glob(&path));
    let options = FileFormat::named(&table.format)?.options_for_reading(&table.options)?;
    let files = names::open_files(
        query,
        &DataSource {
            path,
            format: Some(table.format.clone()),
            options,
            schema: None,
        },
    )?;
    let partitioned_by = files
        .partition_fields()
        .iter()
        .filter(|_| is_folder)
        .map(|field| field.name.clone())
        .collect();
    Ok((
        files.fields().iter().cloned().map(Into::into).collect(),
        partitioned_by,
    ))
}

/// `table` with the columns and the layout of `source`, and the names of its partition columns.
fn like(
    query: &Query,
    table: TableDefinition,
    source: &TableName,
    has_format: bool,
) -> Result<(TableDefinition, Vec<String>)> {
    let Some(Definition::Table(model)) =
        names::definition(query, &names::existing(query, source)?)?
    else {
        let columns = columns_of(&pipeline::bind(
            query,
            &Relation::Named(source.parts.clone(), source.at),
        )?);
        return Ok((TableDefinition { columns, ..table }, Vec::new()));
    };
    let partitioned_by = model
        .partitioned_by()
        .iter()
        .map(|column| column.field.name.clone())
        .collect();
    let table = TableDefinition {
        columns: model.columns,
        buckets: model.buckets,
        ..table
    };
    if has_format {
        return Ok((table, partitioned_by));
    }
    Ok((
        TableDefinition {
            format: model.format,
            options: model.options,
            is_hive: model.is_hive,
            ..table
        },
        partitioned_by,
    ))
}

/// `ANALYZE TABLE`. Statistics come from the files at each query, so this only checks its names.
pub fn analyze(
    query: &Query,
    name: &TableName,
    partition: &PartitionSpec,
    columns: &[String],
) -> Result<()> {
    let table = partition::stored_table(query, name)?;
    partition::pattern(query, &table, partition)?;
    match columns
        .iter()
        .find(|name| place_of(&table.columns, name, "analysed").is_err())
    {
        Some(name) => Err(Error::new(
            "COLUMN_NOT_FOUND",
            format!("The table has no column {}.", quote_name(name)),
        )),
        None => Ok(()),
    }
}
