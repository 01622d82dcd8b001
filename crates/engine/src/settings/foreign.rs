//! The settings of Spark, Hadoop, Hive and Java that Tenon does not implement. None may be ignored
//! if it could change a result, so each is accepted only at its default, accepted because it only
//! tunes a cluster, or refused.

use tenon_compute::{Error, Result};

/// What becomes of a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// It changes no result. It is kept, since any setting is also a variable.
    Inert,
    /// It changes results, and Tenon has only this value.
    Fixed(&'static str),
    /// It might change results.
    Refused,
    /// It holds the options of the driver's Java, among which may be other settings.
    JavaOptions,
}

/// Settings under `spark.sql.` that change answers, each with the one value that Tenon has.
const FIXED: &[(&str, &str)] = &[
    ("ansi.doubleQuotedIdentifiers", "false"),
    ("ansi.enforceReservedKeywords", "false"),
    ("ansi.relationPrecedence", "false"),
    ("caseSensitive", "false"),
    (
        "catalog.spark_catalog",
        "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    ),
    ("decimalOperations.allowPrecisionLoss", "true"),
    ("extensions", "io.delta.sql.DeltaSparkSessionExtension"),
    ("files.ignoreCorruptFiles", "false"),
    ("files.ignoreMissingFiles", "false"),
    ("function.concatBinaryAsString", "false"),
    ("function.eltOutputAsString", "false"),
    ("groupByAliases", "true"),
    ("groupByOrdinal", "true"),
    ("mapKeyDedupPolicy", "EXCEPTION"),
    ("orderByOrdinal", "true"),
    ("parquet.binaryAsString", "false"),
    ("parquet.int96AsTimestamp", "true"),
    ("parquet.mergeSchema", "false"),
    ("parser.escapedStringLiterals", "false"),
    ("parser.quotedRegexColumnNames", "false"),
    ("timestampType", "TIMESTAMP_LTZ"),
];

/// How the settings under `spark.sql.` start that only tune a cluster, or that the shell reads.
const TUNING: &[&str] = &[
    "adaptive.",
    "broadcastTimeout",
    "bucketing.",
    "catalogImplementation",
    "cbo.",
    "cli.print.header",
    "codegen.",
    "constraintPropagation.",
    "debug.",
    "exchange.",
    "execution.",
    "files.maxPartition",
    "files.maxRecordsPerFile",
    "files.minPartitionNum",
    "files.openCostInBytes",
    "hive.convert",
    "hive.filesourcePartitionFileCacheSize",
    "hive.metastorePartitionPruning",
    "hive.thriftServer.",
    "inMemoryColumnarStorage.",
    "join.",
    "leafNodeDefaultParallelism",
    "maxPlanStringLength",
    "objectHashAggregate.",
    "optimizer.",
    "orc.",
    "parquet.aggregatePushdown",
    "parquet.columnarReaderBatchSize",
    "parquet.compression.",
    "parquet.enable",
    "parquet.filterPushdown",
    "planChangeLog.",
    "repl.",
    "shuffle",
    "sort.",
    "sortMergeJoinExec.",
    "sources.bucketing.",
    "sources.parallelPartitionDiscovery.",
    "statistics.",
    "subexpressionElimination.",
    "thriftServer.",
    "timeType.enabled",
    "ui.",
    "variable.substitute",
    "windowExec.",
];

/// The same as [`FIXED`], for Spark's other settings and for Hadoop's and Hive's.
const FIXED_ELSEWHERE: &[(&str, &str)] = &[
    (
        "spark.redaction.regex",
        "(?i)secret|password|token|access[.]?key",
    ),
    ("spark.files.ignoreCorruptFiles", "false"),
    ("spark.files.ignoreMissingFiles", "false"),
    ("fs.defaultFS", "file:///"),
    ("fs.default.name", "file:///"),
    (
        "hive.exec.default.partition.name",
        "__HIVE_DEFAULT_PARTITION__",
    ),
    ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true"),
];

/// How the settings outside `spark.sql.` start that choose which files are read, how they are read
/// or protected, where tables are kept, or the driver's time zone.
const REFUSED_ELSEWHERE: &[&str] = &[
    "fs.permissions.",
    "hive.metastore.uris",
    "hive.metastore.warehouse.",
    "mapred.input.pathFilter.",
    "mapreduce.input.pathFilter.",
    "orc.encrypt",
    "orc.mask",
    "parquet.crypto.",
    "parquet.encryption.",
    "parquet.private.read.filter.",
    "parquet.read.filter",
    "spark.databricks.delta.commitInfo.",
    "spark.databricks.delta.constraints.",
    "spark.databricks.delta.formatCheck.",
    "spark.databricks.delta.replaceWhere.",
    "spark.databricks.delta.resolveMergeUpdateStructsByName.",
    "spark.databricks.delta.write.txn",
    "spark.kubernetes.driverEnv.TZ",
    "spark.redaction.",
    "spark.yarn.appMasterEnv.TZ",
    "textinputformat.record.delimiter",
];

/// The system properties that change how Java spells and reads text, each with the value that Tenon
/// has.
const FIXED_PROPERTIES: &[(&str, &str)] = &[
    ("file.encoding", "UTF-8"),
    ("user.country", "US"),
    ("user.language", "en"),
];

fn value_in(table: &[(&str, &'static str)], key: &str) -> Option<&'static str> {
    table
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(key))
        .map(|(_, value)| *value)
}

/// What becomes of `key`, which is none of the settings that Tenon implements.
pub fn treatment(key: &str) -> Treatment {
    if let Some(name) = key.strip_prefix("spark.sql.") {
        let is_tuning = TUNING.iter().any(|start| name.starts_with(start));
        let otherwise = if is_tuning {
            Treatment::Inert
        } else {
            Treatment::Refused
        };
        return value_in(FIXED, name).map_or(otherwise, Treatment::Fixed);
    }
    let name = key.strip_prefix("spark.hadoop.").unwrap_or(key);
    match value_in(FIXED_ELSEWHERE, name) {
        Some(value) => Treatment::Fixed(value),
        None if REFUSED_ELSEWHERE
            .iter()
            .any(|start| name.starts_with(start)) =>
        {
            Treatment::Refused
        }
        None if matches!(
            key,
            "spark.driver.extraJavaOptions" | "spark.driver.defaultJavaOptions"
        ) =>
        {
            Treatment::JavaOptions
        }
        None => Treatment::Inert,
    }
}

/// The settings that the `-D` properties among Java's `options` amount to.
pub fn java_settings(options: &str) -> Result<Vec<(String, String)>> {
    let unclosed = || {
        Error::new(
            "INVALID_CONF_VALUE",
            "A quote in Java's options is not closed.",
        )
    };
    let mut settings = Vec::new();
    for word in shlex::split(options).ok_or_else(unclosed)? {
        let Some((name, value)) = word
            .strip_prefix("-D")
            .and_then(|property| property.split_once('='))
        else {
            continue;
        };
        if let Some(only) =
            value_in(FIXED_PROPERTIES, name).filter(|only| !only.eq_ignore_ascii_case(value))
        {
            return Err(Error::unsupported(&word)
                .with_hint(format!("Tenon always behaves as with {only}.")));
        }
        if name == "user.timezone" {
            // It is only the default of the session's zone.
            settings.insert(
                0,
                ("spark.sql.session.timeZone".to_string(), value.to_string()),
            );
        } else {
            settings.push((name.to_string(), value.to_string()));
        }
    }
    Ok(settings)
}
