//! What `CREATE` declares, as a catalog keeps it.

use std::collections::BTreeMap;

use tenon_compute::{Field, SqlType};

use super::{Namespace, ObjectKind};

/// The properties of an object, or the options of a format, by their keys.
pub type Properties = BTreeMap<String, String>;

/// How the keys of the properties start that hold a Delta table's `CHECK` constraints.
pub const CONSTRAINT_PREFIX: &str = "delta.constraints.";

/// What people have noted about an object. It changes no result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// Its `TBLPROPERTIES` or `DBPROPERTIES`.
    pub properties: Properties,
}

/// A database.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseDefinition {
    /// The folder in which its new tables keep their rows. Without one, the catalog chooses.
    pub location: Option<String>,
    /// Its comment and properties.
    pub labels: Labels,
}

/// Files to read as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataSource {
    /// A file, a glob or a folder.
    pub path: String,
    /// The name after `USING`, which brings Spark's defaults. Without one, the files are worked
    /// out.
    pub format: Option<String>,
    /// Names and values. Names ignore letter case.
    pub options: Vec<(String, String)>,
    /// The declared columns.
    pub schema: Option<Vec<Field>>,
}

impl DataSource {
    /// Whatever is at `path`.
    pub fn at(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            format: None,
            options: Vec::new(),
            schema: None,
        }
    }
}

/// What a view or a function keeps of the session that made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Where its names of one part are looked up.
    pub namespace: Namespace,
    /// The settings that decide what it means, such as the time zone.
    pub settings: Properties,
}

/// A column of a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewColumn {
    /// Its name in the view's query.
    pub source: String,
    /// Its name in the view.
    pub name: String,
    /// Its `COMMENT`.
    pub comment: Option<String>,
}

/// A view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewDefinition {
    /// The query.
    pub sql: String,
    /// The columns that the query had when the view was made.
    pub columns: Vec<ViewColumn>,
    /// The session then.
    pub origin: Origin,
    /// Its comment and properties.
    pub labels: Labels,
}

/// The declared length of a column of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// `CHAR(n)`: shorter values are padded with spaces.
    Fixed(u32),
    /// `VARCHAR(n)`.
    AtMost(u32),
}

impl Length {
    /// The `n`.
    pub fn characters(self) -> u32 {
        let (Self::Fixed(characters) | Self::AtMost(characters)) = self;
        characters
    }
}

/// A declared column of a table, or a parameter of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnDefinition {
    /// Its name and type.
    pub field: Field,
    /// Its length, if it is a `CHAR` or a `VARCHAR`.
    pub length: Option<Length>,
    /// Its `DEFAULT`, as SQL.
    pub default: Option<String>,
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// Whether it is `NOT NULL`. As in Spark, a table of plain files does not keep that.
    pub is_required: bool,
}

impl From<Field> for ColumnDefinition {
    fn from(field: Field) -> Self {
        Self {
            field,
            length: None,
            default: None,
            comment: None,
            is_required: false,
        }
    }
}

impl ColumnDefinition {
    /// The type as it was declared, in SQL.
    pub fn type_name(&self) -> String {
        match self.length {
            Some(Length::Fixed(characters)) => format!("CHAR({characters})"),
            Some(Length::AtMost(characters)) => format!("VARCHAR({characters})"),
            None => self.field.data_type.to_string(),
        }
    }
}

/// `CLUSTERED BY … INTO … BUCKETS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buckets {
    /// The columns that choose a row's bucket.
    pub columns: Vec<String>,
    /// The columns of `SORTED BY`.
    pub sorted_by: Vec<String>,
    /// How many buckets there are.
    pub count: u64,
}

/// The formats in which a log says which files make up a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LakeFormat {
    /// Delta Lake.
    Delta,
    /// Apache Iceberg.
    Iceberg,
}

impl LakeFormat {
    /// The format that `USING name` means, if it is one of these.
    pub fn from_name(name: &str) -> Option<Self> {
        let all = [Self::Delta, Self::Iceberg];
        all.into_iter()
            .find(|format| format.name().eq_ignore_ascii_case(name))
    }

    /// The name that `USING` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Delta => "delta",
            Self::Iceberg => "iceberg",
        }
    }
}

impl std::fmt::Display for LakeFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Delta => "Delta",
            Self::Iceberg => "Iceberg",
        })
    }
}

/// A table of files. Of one that has a log, a catalog keeps only the format and the place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableDefinition {
    /// The columns. Those of the partitions come last.
    pub columns: Vec<ColumnDefinition>,
    /// How many columns `PARTITIONED BY` names. It is unknown for a table from a format that did
    /// not record it.
    pub partition_count: Option<usize>,
    /// The partition columns of a table that has a log, where they may stand anywhere.
    pub logged_partitioning: Vec<String>,
    /// The files' format, by its name after `USING`.
    pub format: String,
    /// The format's options.
    pub options: Properties,
    /// Whether it was made with Hive's syntax, which has its own rules for overwriting.
    pub is_hive: bool,
    /// Where the files are. Without it, the catalog chooses.
    pub location: Option<String>,
    /// Whether the files outlive the table.
    pub is_external: bool,
    /// Its buckets.
    pub buckets: Option<Buckets>,
    /// Its comment and properties.
    pub labels: Labels,
}

impl TableDefinition {
    /// A plain table of Parquet files.
    pub fn new(columns: Vec<ColumnDefinition>) -> Self {
        Self {
            columns,
            partition_count: Some(0),
            logged_partitioning: Vec::new(),
            format: "parquet".to_string(),
            options: Properties::new(),
            is_hive: false,
            location: None,
            is_external: false,
            buckets: None,
            labels: Labels::default(),
        }
    }

    /// The names and types of all columns.
    pub fn fields(&self) -> Vec<Field> {
        self.columns
            .iter()
            .map(|column| column.field.clone())
            .collect()
    }

    /// Its format, if it has a log.
    pub fn lake_format(&self) -> Option<LakeFormat> {
        LakeFormat::from_name(&self.format)
    }

    /// The columns that `PARTITIONED BY` names, in either kind of table.
    pub fn partitioned_by(&self) -> Vec<&ColumnDefinition> {
        let named = |name: &String| {
            self.columns
                .iter()
                .find(|column| column.field.name == *name)
        };
        let logged = self.logged_partitioning.iter().filter_map(named);
        logged.chain(self.partition_columns()).collect()
    }

    /// The columns that the files hold.
    pub fn data_columns(&self) -> &[ColumnDefinition] {
        &self.columns[..self.columns.len() - self.partition_count.unwrap_or(0)]
    }

    /// The columns whose values name the folders.
    pub fn partition_columns(&self) -> &[ColumnDefinition] {
        &self.columns[self.data_columns().len()..]
    }
}

/// A table or a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// A table.
    Table(TableDefinition),
    /// A query.
    View(ViewDefinition),
    /// A name for files whose columns are worked out at each use.
    Files {
        /// The files.
        source: DataSource,
        /// Whether it was made as a table or as a view.
        kind: ObjectKind,
    },
}

impl Definition {
    /// Whether it counts as a table or as a view.
    pub fn kind(&self) -> ObjectKind {
        match self {
            Self::Table(_) => ObjectKind::Table,
            Self::View(_) => ObjectKind::View,
            Self::Files { kind, .. } => *kind,
        }
    }
}

/// What a function gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Returns {
    /// One value.
    Scalar(SqlType),
    /// Rows.
    Table(Vec<Field>),
}

/// A function that is written in SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutineDefinition {
    /// Its parameters.
    pub parameters: Vec<ColumnDefinition>,
    /// Its result.
    pub returns: Returns,
    /// What follows `RETURN`.
    pub sql: String,
    /// Its `COMMENT`.
    pub comment: Option<String>,
    /// The session that made it.
    pub origin: Origin,
}
