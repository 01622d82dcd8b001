//! Drafts: a table that is new, or that has other columns or properties than its last version.

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::json;
use tenon_compute::{Error, Field, QueryContext, Result, SqlType, quote_name};
use tenon_files::is_hidden;
use tenon_files::storage::Entry;
use tenon_plan::{ColumnDefinition, Properties, TableDefinition};
use uuid::Uuid;

use super::actions::{Metadata, millis};
use super::handlers::Folder;
use super::properties::{self, MAPPING_MODE, MAX_COLUMN_ID};
use super::schema::{self, Column, Mapping};
use super::{DeltaTable, Parts};

/// What Parquet's schemas cannot have in a name, to Spark.
const INVALID_IN_NAMES: &str = " ,;{}()\n\t=";

/// A change of a table's columns or properties.
#[allow(missing_docs)]
pub enum Alteration {
    AddColumns(Vec<ColumnDefinition>),
    /// Adds those of these columns, and of the members of their structs, that the table lacks.
    Evolve(Vec<Field>),
    /// Gives the column at this position another comment, default or `NOT NULL`.
    Declare(usize, ColumnDefinition),
    RenameColumn(usize, String),
    DropColumns(Vec<usize>),
    SetComment(Option<String>),
    SetProperties(Properties),
    UnsetProperties(Vec<String>),
}

impl DeltaTable {
    /// A table without rows at `path`. It takes the place of the one that is `replaced`, whose
    /// history it continues.
    pub fn draft(
        path: &str,
        table: &TableDefinition,
        replaced: Option<&Self>,
        context: &QueryContext,
    ) -> Result<Arc<Self>> {
        let folder = Folder::at(path, context)?;
        match replaced {
            Some(old) => old.check_writable()?,
            None => check_empty(&folder)?,
        }
        let mut metadata = Metadata {
            id: replaced.map_or_else(|| Uuid::new_v4().to_string(), |old| old.metadata.id.clone()),
            name: None,
            description: table.labels.comment.clone(),
            format: json!({"provider": "parquet", "options": {}}),
            schema_string: String::new(),
            partition_columns: table.logged_partitioning.clone(),
            created_time: Some(millis(SystemTime::now())),
            configuration: Properties::new(),
        };
        let is_lasting = |key: &str| properties::is_lasting(key) || key == MAPPING_MODE;
        let old_properties = replaced
            .iter()
            .flat_map(|old| old.metadata.configuration.clone());
        metadata
            .configuration
            .extend(old_properties.filter(|(key, _)| is_lasting(key)));
        let mut protocol = replaced.map(|old| old.protocol.clone()).unwrap_or_default();
        for (key, value) in &table.labels.properties {
            properties::set(&mut metadata, &mut protocol, key, value)?;
        }
        let parts = Parts {
            folder,
            base: replaced.and_then(|old| old.base.clone()),
            has_base_rows: false,
            metadata,
            protocol,
        };
        let columns = table
            .columns
            .iter()
            .map(Column::new)
            .collect::<Result<_>>()?;
        parts.with_columns(columns, true, context)
    }

    /// The draft that `alteration` makes of this table.
    pub fn altered(&self, alteration: Alteration, context: &QueryContext) -> Result<Arc<Self>> {
        let mut parts = Parts {
            folder: self.folder.clone(),
            base: self.base.clone(),
            has_base_rows: self.has_base_rows,
            metadata: self.metadata.clone(),
            protocol: self.protocol.clone(),
        };
        let metadata = &mut parts.metadata;
        let mut columns = self.layout.columns.clone();
        match alteration {
            Alteration::AddColumns(added) => {
                for column in &added {
                    check_addable(column)?;
                    columns.push(Column::new(column)?);
                }
            }
            Alteration::Evolve(fields) => schema::evolve(&mut columns, &fields)?,
            Alteration::Declare(position, definition) => columns[position].declare(&definition),
            Alteration::RenameColumn(position, name) => {
                self.check_mapped("DELTA_UNSUPPORTED_RENAME_COLUMN")?;
                if let Some(level) = self
                    .partitioned_by()
                    .iter()
                    .position(|own| *own == position)
                {
                    metadata.partition_columns[level] = name.clone();
                }
                columns[position].name = name;
            }
            Alteration::DropColumns(positions) => {
                self.check_mapped("DELTA_UNSUPPORTED_DROP_COLUMN")?;
                if positions
                    .iter()
                    .any(|position| self.partitioned_by().contains(position))
                {
                    let message = "A partition column cannot be dropped.";
                    return Err(Error::new(
                        "DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN",
                        message,
                    ));
                }
                let kept = columns
                    .into_iter()
                    .enumerate()
                    .filter(|(at, _)| !positions.contains(at));
                columns = kept.map(|(_, column)| column).collect();
            }
            Alteration::SetComment(comment) => metadata.description = comment,
            Alteration::SetProperties(given) => {
                for (key, value) in &given {
                    properties::set(metadata, &mut parts.protocol, key, value)?;
                }
            }
            Alteration::UnsetProperties(keys) => {
                let is_unset = |own: &String| keys.iter().any(|key| key.eq_ignore_ascii_case(own));
                metadata
                    .configuration
                    .retain(|own, _| own == MAX_COLUMN_ID || !is_unset(own));
            }
        }
        let was_mapped = self.layout.mapping != Mapping::None;
        let mapping = properties::mapping(&parts.metadata.configuration)?;
        if mapping != self.layout.mapping && (was_mapped || mapping == Mapping::Id) {
            let message =
                format!("{MAPPING_MODE} of a table that exists can only go from none to name.");
            return Err(Error::new(
                "DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE",
                message,
            ));
        }
        if columns == self.layout.columns && mapping == self.layout.mapping {
            return Self::of_parts(parts, context).map(Arc::new);
        }
        parts.with_columns(columns, was_mapped, context)
    }

    fn check_mapped(&self, class: &str) -> Result<()> {
        if self.layout.mapping != Mapping::None {
            return Ok(());
        }
        Err(
            Error::new(class, "The files know this table's columns by their names.").with_hint(
                format!("First say ALTER TABLE … SET TBLPROPERTIES ('{MAPPING_MODE}' = 'name')."),
            ),
        )
    }
}

impl Parts {
    /// The draft with these `columns`, and the protocol that they need. Those that are not mapped
    /// yet get physical names of their own if they `are_new`, and otherwise keep their names.
    fn with_columns(
        mut self,
        mut columns: Vec<Column>,
        are_new: bool,
        context: &QueryContext,
    ) -> Result<Arc<DeltaTable>> {
        let configuration = &mut self.metadata.configuration;
        if properties::mapping(configuration)? == Mapping::None {
            check_names(&mut columns)?;
        } else {
            self.protocol.require("columnMapping")?;
            let mut last_id = configuration
                .get(MAX_COLUMN_ID)
                .and_then(|id| id.parse().ok())
                .unwrap_or(0);
            schema::visit(&mut columns, &mut |column| {
                last_id = column.id().unwrap_or(0).max(last_id)
            });
            schema::visit(&mut columns, &mut |column| {
                if column.id().is_none() {
                    last_id += 1;
                    let name = if are_new {
                        format!("col-{}", Uuid::new_v4())
                    } else {
                        column.name.clone()
                    };
                    column.map_to(last_id, name);
                }
            });
            configuration.insert(MAX_COLUMN_ID.to_string(), last_id.to_string());
        }
        for column in &columns {
            let definition = column.definition()?;
            let has = |wanted: SqlType| definition.field.data_type.contains(&|own| *own == wanted);
            if has(SqlType::TimestampNtz) {
                self.protocol.require("timestampNtz")?;
            }
            if has(SqlType::Variant) && !self.protocol.has("variantType-preview") {
                self.protocol.require("variantType")?;
            }
            if definition.default.is_some() && !self.protocol.has("allowColumnDefaults") {
                let message = "A DEFAULT needs the table feature allowColumnDefaults.";
                return Err(Error::new(
                    "WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED",
                    message,
                )
                .with_hint(
                    "Add TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported').",
                ));
            }
        }
        self.metadata.schema_string = schema::to_text(columns);
        let table = DeltaTable::of_parts(self, context)?;
        table.check_partitioning()?;
        Ok(Arc::new(table))
    }
}

impl DeltaTable {
    fn check_partitioning(&self) -> Result<()> {
        let fields = &self.layout.fields;
        if self.partitioned_by().len() == fields.len() {
            let message = "A table needs a column beside those of its partitions.";
            return Err(Error::new(
                "DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION",
                message,
            ));
        }
        for Field { name, data_type } in self.partitioned_by().iter().map(|&column| &fields[column])
        {
            if data_type.is_nested() || *data_type == SqlType::Variant {
                let message = format!(
                    "{} is {data_type}, which cannot name a partition.",
                    quote_name(name)
                );
                return Err(Error::new("DELTA_INVALID_PARTITION_COLUMN_TYPE", message));
            }
        }
        Ok(())
    }
}

fn check_addable(column: &ColumnDefinition) -> Result<()> {
    let name = quote_name(&column.field.name);
    if column.is_required {
        let message =
            format!("{name} cannot be added as NOT NULL: the rows that are there have no value.");
        return Err(Error::new("DELTA_OPERATION_NOT_ALLOWED", message));
    }
    if column.default.is_some() {
        let class = "WRONG_COLUMN_DEFAULTS_FOR_DELTA_ALTER_TABLE_ADD_COLUMN_NOT_SUPPORTED";
        return Err(
            Error::new(class, format!("{name} cannot be added with a DEFAULT."))
                .with_hint("Add it, and then say ALTER COLUMN … SET DEFAULT."),
        );
    }
    Ok(())
}

fn check_names(columns: &mut [Column]) -> Result<()> {
    let mut invalid = Vec::new();
    schema::visit(columns, &mut |column| {
        if column.name.contains(|c| INVALID_IN_NAMES.contains(c)) {
            invalid.push(quote_name(&column.name));
        }
    });
    if invalid.is_empty() {
        return Ok(());
    }
    let message = format!(
        "Delta takes no space and none of ,;{{}}()= in a name, as in {}.",
        invalid.join(", ")
    );
    Err(
        Error::new("DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES", message).with_hint(format!(
            "Rename it with AS, or add TBLPROPERTIES ('{MAPPING_MODE}' = 'name')."
        )),
    )
}

/// Refuses a folder with files of others, which `VACUUM` would delete. An empty log shows that they
/// are those of a `CREATE` that was killed.
fn check_empty(folder: &Folder) -> Result<()> {
    let storage = &*folder.storage;
    let entries = match storage.metadata(&folder.path)? {
        None => Vec::new(),
        Some(Entry::Folder(_)) if folder.has_log_folder()? => Vec::new(),
        Some(Entry::Folder(_)) => storage.list(&folder.path)?,
        Some(other) => vec![other],
    };
    let names = entries
        .iter()
        .filter_map(|entry| entry.path().file_name()?.to_str());
    if let Some(name) = names.filter(|name| !is_hidden(name)).min() {
        let message = format!("The folder for the new table is not empty: it holds {name}.");
        let error = Error::new("DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION", message);
        return Err(error
            .with_hint("Choose another name or place.")
            .in_file(&folder.path, None));
    }
    let above = storage.real_path(&folder.path);
    above
        .parent()
        .map_or(Ok(()), |parent| tenon_files::check_logs(storage, parent))
}
