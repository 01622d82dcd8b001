//! The table properties that start with `delta.`. Each has its effect, only tunes, or is refused.

use jiff::SignedDuration;
use tenon_compute::{Error, Result, quote_name, quote_text};
use tenon_plan::{CONSTRAINT_PREFIX, Properties};

use super::actions::Metadata;
use super::protocol::Protocol;
use super::schema::Mapping;

pub const APPEND_ONLY: &str = "delta.appendOnly";
pub const CHANGE_DATA_FEED: &str = "delta.enableChangeDataFeed";
pub const IN_COMMIT_TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
pub const MAPPING_MODE: &str = "delta.columnMapping.mode";
pub const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
const CHECKPOINT_INTERVAL: &str = "delta.checkpointInterval";
const INDEXED_COLUMNS: &str = "delta.dataSkippingNumIndexedCols";
const RETENTION: &str = "delta.deletedFileRetentionDuration";
const READER_VERSION: &str = "delta.minReaderVersion";
const WRITER_VERSION: &str = "delta.minWriterVersion";
const FEATURE_PREFIX: &str = "delta.feature.";

/// The switches, each with the feature that it turns on.
const SWITCHES: [(&str, &str); 4] = [
    (APPEND_ONLY, "appendOnly"),
    (CHANGE_DATA_FEED, "changeDataFeed"),
    ("delta.enableDeletionVectors", "deletionVectors"),
    ("delta.enableTypeWidening", "typeWidening"),
];

/// The others that can be set. Those after the first four change no result: they tune other
/// writers, or let them be less strict or less patient than Tenon is.
const OTHERS: &[&str] = &[
    MAPPING_MODE,
    CHECKPOINT_INTERVAL,
    INDEXED_COLUMNS,
    RETENTION,
    "delta.autoOptimize.autoCompact",
    "delta.autoOptimize.optimizeWrite",
    "delta.checkpoint.writeStatsAsJson",
    "delta.checkpoint.writeStatsAsStruct",
    "delta.dataSkippingStatsColumns",
    "delta.enableExpiredLogCleanup",
    "delta.isolationLevel",
    "delta.logRetentionDuration",
    "delta.randomizeFilePrefixes",
    "delta.randomPrefixLength",
    "delta.targetFileSize",
    "delta.tuneFileSizesForRewrites",
];

fn invalid(key: &str, value: &str, wanted: &str) -> Error {
    let message = format!("{key} takes {wanted}, not {}.", quote_text(value));
    Error::new("DELTA_INVALID_TABLE_PROPERTY", message)
}

fn number<T: std::str::FromStr>(properties: &Properties, key: &str, default: T) -> Result<T> {
    properties.get(key).map_or(Ok(default), |value| {
        value
            .trim()
            .parse()
            .map_err(|_| invalid(key, value, "a number"))
    })
}

/// Whether the property `key` outlasts `RESTORE` and `REPLACE`. No id is ever given twice, and the
/// times of commits go on as they began.
pub fn is_lasting(key: &str) -> bool {
    key == MAX_COLUMN_ID
        || key == IN_COMMIT_TIMESTAMPS
        || key.starts_with("delta.inCommitTimestamp")
}

pub fn mapping(properties: &Properties) -> Result<Mapping> {
    let mode = properties.get(MAPPING_MODE).map(|mode| mode.to_lowercase());
    match mode.as_deref() {
        None | Some("none") => Ok(Mapping::None),
        Some("name") => Ok(Mapping::Name),
        Some("id") => Ok(Mapping::Id),
        Some(other) => Err(invalid(MAPPING_MODE, other, "none, name or id")),
    }
}

/// After how many commits a checkpoint is due.
pub fn checkpoint_interval(properties: &Properties) -> Result<std::num::NonZeroU64> {
    const DEFAULT: std::num::NonZeroU64 = std::num::NonZeroU64::new(10).unwrap();
    number(properties, CHECKPOINT_INTERVAL, DEFAULT)
}

/// Of how many columns the log keeps statistics.
pub fn indexed_columns(properties: &Properties) -> Result<usize> {
    let count: i32 = number(properties, INDEXED_COLUMNS, 32)?;
    Ok(usize::try_from(count).unwrap_or(usize::MAX))
}

/// How long the files of old versions must be kept.
pub fn retention(properties: &Properties) -> Result<SignedDuration> {
    let text = properties
        .get(RETENTION)
        .map_or("1 week".to_string(), |text| text.to_lowercase());
    let span = text
        .trim()
        .trim_start_matches("interval")
        .trim()
        .parse::<jiff::Span>();
    let duration =
        span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let duration = duration.ok().filter(|duration| !duration.is_negative());
    duration.ok_or_else(|| invalid(RETENTION, &text, "a time such as 'interval 7 days'"))
}

/// Sets one property, and makes `protocol` demand what it needs.
pub fn set(metadata: &mut Metadata, protocol: &mut Protocol, key: &str, value: &str) -> Result<()> {
    let lower = key.to_lowercase();
    let is_key = |own: &str| own.eq_ignore_ascii_case(key);
    let version = || {
        value
            .trim()
            .parse()
            .map_err(|_| invalid(key, value, "a number"))
    };
    let key = if !lower.starts_with("delta.") {
        key
    } else if is_key(READER_VERSION) {
        return protocol.require_versions(version()?, 1);
    } else if is_key(WRITER_VERSION) {
        return protocol.require_versions(1, version()?);
    } else if let Some(feature) = lower.strip_prefix(FEATURE_PREFIX) {
        if !["supported", "enabled"].contains(&value.to_lowercase().as_str()) {
            return Err(invalid(key, value, "supported"));
        }
        return protocol.require(feature);
    } else if lower.starts_with(CONSTRAINT_PREFIX) {
        protocol.require("checkConstraints")?;
        lower.as_str()
    } else if let Some((own, feature)) = SWITCHES.iter().find(|(own, _)| is_key(own)) {
        let is_on: bool = value
            .to_lowercase()
            .parse()
            .map_err(|_| invalid(key, value, "true or false"))?;
        if is_on {
            protocol.require(feature)?;
        }
        *own
    } else if let Some(own) = OTHERS.iter().find(|own| is_key(own)) {
        *own
    } else {
        return Err(Error::unsupported(format!(
            "the property {}",
            quote_name(key)
        )));
    };
    let properties = &mut metadata.configuration;
    properties.insert(key.to_string(), value.to_string());
    checkpoint_interval(properties)?;
    indexed_columns(properties)?;
    retention(properties).map(drop)
}

/// The properties as Spark shows them, with the protocol among them.
pub fn shown(metadata: &Metadata, protocol: &Protocol) -> Properties {
    let mut properties = metadata.configuration.clone();
    properties.insert(
        READER_VERSION.to_string(),
        protocol.min_reader_version.to_string(),
    );
    properties.insert(
        WRITER_VERSION.to_string(),
        protocol.min_writer_version.to_string(),
    );
    let listed = protocol.listed_features().iter();
    properties
        .extend(listed.map(|name| (format!("{FEATURE_PREFIX}{name}"), "supported".to_string())));
    properties
}
