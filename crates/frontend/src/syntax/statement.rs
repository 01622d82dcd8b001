//! The statements.

use tenon_plan::{
    ColumnDefinition, DataSource, DatabaseDefinition, IfExists, Labels, ObjectKind, Properties,
    Returns, TableDefinition,
};

use super::{At, Expr, Merge, Query, Travel};

/// The name of a table, a view or the like, perhaps with its database and catalog.
#[derive(Clone, Debug)]
pub struct TableName {
    /// The parts.
    pub parts: Vec<String>,
    /// Where it is written.
    pub at: At,
}

/// Keys and values as they are written.
pub type Options = Vec<(String, String)>;

/// The columns of `PARTITION (…)`, each with its value if it has one.
pub type PartitionSpec = Vec<(String, Option<Expr>)>;

/// A statement.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Statement {
    Query(Query),
    Explain(ExplainMode, Box<Statement>),
    Inquiry(Inquiry),

    CreateDatabase {
        name: TableName,
        existing: IfExists,
        definition: DatabaseDefinition,
    },
    AlterDatabase(TableName, Alteration),
    DropDatabase {
        name: TableName,
        if_exists: bool,
        cascades: bool,
    },
    CreateCatalog(String),
    CreateView(Box<CreateView>),
    CreateTable(Box<CreateTable>),
    /// `ALTER TABLE` or `ALTER VIEW`, and the statements that amount to one.
    Alter {
        name: TableName,
        kind: ObjectKind,
        alteration: Alteration,
    },
    Drop {
        name: TableName,
        kind: ObjectKind,
        if_exists: bool,
    },
    CreateFunction(Box<CreateFunction>),
    DropFunction {
        name: TableName,
        is_temporary: bool,
        if_exists: bool,
    },

    Insert(Box<Insert>),
    /// `FROM … INSERT … INSERT …`.
    Inserts(Vec<Statement>),
    /// `COPY`, or with a format `INSERT OVERWRITE DIRECTORY`.
    Export {
        query: Query,
        path: String,
        directory_format: Option<String>,
        options: Options,
    },
    /// `DataFrame.write` to a folder in an object store, with partitions or beside its files.
    SaveFolder(Box<SaveFolder>),
    Load {
        table: TableName,
        partition: PartitionSpec,
        path: String,
        is_local: bool,
        overwrite: bool,
    },
    Merge(Box<Merge>),
    /// A statement that only a Delta table takes.
    Maintain(TableName, Maintenance),
    Truncate(TableName, PartitionSpec),
    /// `ANALYZE TABLE`, with the columns that it names.
    Analyze {
        table: TableName,
        partition: PartitionSpec,
        columns: Vec<String>,
    },
    AnalyzeDatabase(Option<TableName>),

    Cache {
        name: TableName,
        is_lazy: bool,
        query: Option<Query>,
    },
    Uncache {
        name: TableName,
        if_exists: bool,
    },
    ClearCache,
    Refresh(TableName),
    /// `ADD JAR` and its kin, with the kind of resource.
    AddResource(String),

    Use(TableName),
    UseCatalog(String),
    Show(Show),
    Describe(Describe),
    /// Without a value it shows the setting, and without a key all that are set.
    Set {
        key: Option<String>,
        value: Option<String>,
    },
    Reset(Option<String>),

    Declare {
        names: Vec<TableName>,
        replaces: bool,
        data_type: Option<tenon_compute::SqlType>,
        default: Option<Expr>,
    },
    /// `SET VAR`: the variables, and a query that gives their values.
    Assign(Vec<TableName>, Query),
    DropVariable {
        name: TableName,
        if_exists: bool,
    },
    ExecuteImmediate {
        sql: Expr,
        into: Vec<TableName>,
        using: Vec<Expr>,
    },
}

/// A statement of Tenon's own that asks about rows, and changes nothing.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Inquiry {
    Diagnose {
        /// Without it, the last query is meant.
        subject: Option<Diagnosed>,
        is_extended: bool,
    },
    Summarize(Query),
    Compare(Comparison),
    SuggestJoin([Query; 2]),
}

/// What `DIAGNOSE` is asked of.
#[derive(Clone)]
pub enum Diagnosed {
    /// A query, perhaps that of a write.
    Query(Query),
    /// The join of a `MERGE`, and those in its source.
    Merge(Box<Merge>),
}

/// `COMPARE a WITH b`.
#[derive(Clone)]
pub struct Comparison {
    /// The two.
    pub sides: [Query; 2],
    /// The columns of `USING`.
    pub key: Vec<String>,
    /// By how much floating-point numbers may differ.
    pub tolerance: Option<f64>,
    /// What it gives.
    pub output: ComparisonOutput,
}

/// What `COMPARE` gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ComparisonOutput {
    /// A report.
    Report,
    /// `FAIL ON DIFFERENCE`: a report, or else an error.
    ReportOrError,
    /// `SHOW ROWS`: the rows that differ.
    Rows,
}

/// What is asked of a Delta table's log or files.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Maintenance {
    /// `DESCRIBE HISTORY`, with its `LIMIT`.
    History(Option<u64>),
    /// `DESCRIBE DETAIL`.
    Detail,
    Restore(Travel),
    Optimize {
        filter: Option<Expr>,
        /// The columns of `ZORDER BY`.
        order: Vec<String>,
    },
    Vacuum {
        hours: Option<f64>,
        is_dry_run: bool,
    },
}

/// How much `EXPLAIN` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainMode {
    /// The physical plan.
    Simple,
    /// The logical plan before and after optimising, too.
    Extended,
    /// A numbered outline, then each operator's details.
    Formatted,
    /// The physical plan with what running it measured.
    Analyze,
}

/// How long a view lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// Until it is dropped.
    Stored,
    /// As long as the session.
    Temporary,
    /// The same, in the database `global_temp`.
    Global,
}

/// `CREATE VIEW`.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct CreateView {
    pub name: TableName,
    pub lifetime: Lifetime,
    pub existing: IfExists,
    /// The names that it gives its columns, each with its comment.
    pub columns: Vec<(String, Option<String>)>,
    pub labels: Labels,
    pub body: ViewBody,
}

impl CreateView {
    /// A temporary view of `query`.
    pub fn temporary(name: TableName, existing: IfExists, query: Query) -> Self {
        let body = ViewBody::Query {
            query,
            text: String::new(),
        };
        Self {
            name,
            lifetime: Lifetime::Temporary,
            existing,
            columns: Vec::new(),
            labels: Labels::default(),
            body,
        }
    }
}

/// What a view shows.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum ViewBody {
    Query { query: Query, text: String },
    File(DataSource),
}

/// `CREATE TABLE`.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct CreateTable {
    pub name: TableName,
    pub existing: IfExists,
    /// What it declares. The columns are in the order in which they are written.
    pub table: TableDefinition,
    /// Whether it names a format. If not, the session's default holds, or that of the table which
    /// it is like.
    pub has_format: bool,
    pub partitioned_by: Vec<String>,
    pub body: TableBody,
}

/// Where a new table's columns come from.
#[derive(Clone)]
pub enum TableBody {
    /// They are declared, or else the files at its location have them.
    Declared,
    /// From a query, with its rows.
    Query(Query),
    /// From another table.
    Like(TableName),
}

/// What `ALTER` does.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Alteration {
    Rename(TableName),
    SetProperties(Properties),
    UnsetProperties(Vec<String>),
    SetComment(Option<String>),
    SetOptions(Properties),
    SetLocation(PartitionSpec, String),
    AddColumns(Vec<ColumnDefinition>),
    ChangeColumn(String, ColumnChange),
    RenameColumn {
        from: String,
        to: String,
    },
    DropColumns(Vec<String>),
    /// `ADD CONSTRAINT name CHECK (sql)`.
    AddConstraint {
        name: String,
        sql: String,
    },
    DropConstraint {
        name: String,
        if_exists: bool,
    },
    /// Each partition, with its location if it has one.
    AddPartitions {
        partitions: Vec<(PartitionSpec, Option<String>)>,
        existing: IfExists,
    },
    DropPartitions {
        partitions: Vec<PartitionSpec>,
        if_exists: bool,
    },
    RenamePartition {
        from: PartitionSpec,
        to: PartitionSpec,
    },
    Repair {
        adds: bool,
        drops: bool,
    },
    /// `ALTER VIEW … AS`.
    SetQuery {
        query: Query,
        text: String,
    },
}

/// What `ALTER COLUMN` does.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum ColumnChange {
    Comment(Option<String>),
    Default(Option<String>),
    /// `SET NOT NULL` or `DROP NOT NULL`.
    Require(bool),
    /// A new declaration, which may differ only in its comment.
    Declare(ColumnDefinition),
}

/// `CREATE FUNCTION`.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct CreateFunction {
    pub name: TableName,
    pub is_temporary: bool,
    pub existing: IfExists,
    pub parameters: Vec<ColumnDefinition>,
    /// Absent if it is to be inferred. So are the columns of a table that lists none.
    pub returns: Option<Returns>,
    pub comment: Option<String>,
    /// What follows `RETURN`.
    pub sql: String,
}

/// Rows for a folder of part files.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct SaveFolder {
    pub query: Query,
    pub path: String,
    pub format: String,
    pub options: Options,
    pub partitioned_by: Vec<String>,
    pub overwrites: bool,
}

/// `INSERT INTO` or `INSERT OVERWRITE`.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Insert {
    pub table: TableName,
    /// What becomes of the rows that it has. [`IfExists::Keep`] writes nothing if the partition
    /// exists.
    pub overwrite: Option<IfExists>,
    pub partition: PartitionSpec,
    pub columns: InsertColumns,
    /// `REPLACE WHERE`: the rows that make way for the new ones.
    pub replaces: Option<Expr>,
    /// Whether the table gets the columns that it lacks.
    pub evolves_schema: bool,
    pub query: Query,
}

impl Insert {
    /// `INSERT INTO table query`.
    pub fn new(table: TableName, query: Query) -> Self {
        Self {
            table,
            overwrite: None,
            partition: Vec::new(),
            columns: InsertColumns::ByPosition,
            replaces: None,
            evolves_schema: false,
            query,
        }
    }
}

/// Which of a table's columns the columns of an inserted query go to.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum InsertColumns {
    ByPosition,
    ByName,
    Listed(Vec<String>),
}

/// `SHOW`.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Show {
    /// The names in a database or a catalog that match a pattern.
    Names {
        listing: Listing,
        within: Option<TableName>,
        pattern: Option<String>,
    },
    CurrentNamespace,
    Columns(TableName),
    Partitions(TableName, PartitionSpec),
    /// All properties of a table, or one.
    Properties(TableName, Option<String>),
    CreateTable(TableName),
}

/// What `SHOW` lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Listing {
    Tables,
    Views,
    Functions { built_in: bool, user: bool },
    Databases,
    Catalogs,
}

/// `DESCRIBE`.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Describe {
    Table {
        name: TableName,
        extended: bool,
        partition: PartitionSpec,
    },
    Column(TableName, String),
    Query(Query),
    Function {
        name: String,
        extended: bool,
    },
    Database {
        name: TableName,
        extended: bool,
    },
}
