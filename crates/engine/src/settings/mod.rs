//! Settings. One of Spark's is implemented, accepted because it only tunes a cluster, or refused.

mod foreign;
pub mod machine;
mod paths;

use std::collections::BTreeMap;
use std::path::PathBuf;

use tenon_compute::cast::StoreAssignment;
use tenon_compute::{BATCH_ROWS, Error, Result, Semantics, TimeZone, datetime, nearest_names};
use tenon_files::FileFormat;
use tenon_frontend::secrets::{self, redact};
use tenon_frontend::syntax::Context;
use tenon_plan::{LakeFormat, Namespace, Properties, Side};

use crate::Runtime;
use foreign::Treatment;
use paths::PathMap;
use tenon_compute::figures;
use tenon_exec::Tuning;
use tenon_exec::planner::PlannerSettings;

const MAX_THREADS: usize = 1024;

#[derive(Clone)]
pub struct Settings {
    /// What the user has set.
    pub values: BTreeMap<String, String>,
    pub time_zone: TimeZone,
    pub semantics: Semantics,
    pub warehouse: PathBuf,
    pub paths: PathMap,
    /// Whether `INSERT OVERWRITE` keeps the partitions that get no rows.
    pub overwrites_dynamically: bool,
    /// The format of a table or a reader that names none.
    pub default_format: &'static str,
    /// Whether every write to a Delta table adds the columns that it lacks.
    pub evolves_schemas: bool,
    /// Whether `VACUUM` refuses to keep less than the table's retention.
    pub checks_retention: bool,
    pub planner: PlannerSettings,
    pub tuning: Tuning,
    pub memory_limit: usize,
    pub threads: usize,
    pub temp_dir: PathBuf,
    pub warns: bool,
    pub optimizes: bool,
}

/// A setting that Tenon implements.
struct Setting {
    key: &'static str,
    /// What it takes.
    takes: &'static str,
    apply: fn(&mut Settings, &str) -> Option<()>,
    /// The value while the user has not set it.
    default: fn(&Settings) -> String,
}

/// The settings that decide what a query means. A view or a function keeps those of the session
/// that made it.
const KEPT_BY_VIEWS: &[&str] = &[
    "spark.sql.session.timeZone",
    "spark.sql.ansi.enabled",
    "spark.sql.legacy.timeParserPolicy",
];

const BOOLEAN: &str = "true or false";
const LIMIT: &str = "a number, or -1 for no limit";

fn limit(text: &str) -> Option<u64> {
    if text == "-1" {
        Some(u64::MAX)
    } else {
        text.parse().ok()
    }
}

fn boolean(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

fn format_name(text: &str) -> Option<&'static str> {
    let plain = FileFormat::from_name(text).map(FileFormat::name);
    plain.or(LakeFormat::from_name(text).map(LakeFormat::name))
}

/// A size as Spark reads it: a number of bytes, perhaps with a unit that goes by 1,024.
fn size(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|prefix| *prefix == unit.trim_end_matches('b').trim_end_matches('i'))?;
    Some((number.trim().parse::<f64>().ok()? * 1024_f64.powi(power as i32)) as i64)
}

macro_rules! setting {
    ($key:literal, $takes:expr, $($field:ident).+ = $parse:expr, $default:expr) => {
        Setting {
            key: $key,
            takes: $takes,
            apply: |settings, text| $parse(text).map(|value| settings.$($field).+ = value),
            default: $default,
        }
    };
}

fn count_up_to(most: usize) -> impl Fn(&str) -> Option<usize> {
    move |text| text.parse().ok().filter(|count| (1..=most).contains(count))
}

/// Reads one of some words, in any letter case.
fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Option<T> {
    move |text| {
        choices
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(text))
            .map(|(_, choice)| *choice)
    }
}

const STORE_ASSIGNMENTS: &[(&str, StoreAssignment)] = &[
    ("ansi", StoreAssignment::Ansi),
    ("legacy", StoreAssignment::Legacy),
    ("strict", StoreAssignment::Strict),
];

const IMPLEMENTED: &[Setting] = &[
    setting!(
        "spark.sql.session.timeZone",
        "a zone such as Europe/Paris or +01:00",
        time_zone = |text| datetime::parse_time_zone(text).ok(),
        |s| datetime::time_zone_name(&s.time_zone)
    ),
    setting!(
        "spark.sql.ansi.enabled",
        BOOLEAN,
        semantics.is_ansi = boolean,
        |_| "true".into()
    ),
    setting!(
        "spark.sql.legacy.timeParserPolicy",
        "CORRECTED or LEGACY",
        semantics.has_legacy_patterns = one_of(&[("corrected", false), ("legacy", true)]),
        |_| "CORRECTED".into()
    ),
    setting!(
        "spark.sql.storeAssignmentPolicy",
        "ANSI, LEGACY or STRICT",
        semantics.store_assignment = one_of(STORE_ASSIGNMENTS),
        |_| "ANSI".into()
    ),
    setting!(
        "spark.sql.warehouse.dir",
        "a folder on this machine",
        warehouse = |text| tenon_files::resolve_path(text)
            .ok()
            .filter(|path| !tenon_files::is_url(path)),
        |s| s.warehouse.display().to_string()
    ),
    setting!(
        "spark.sql.sources.partitionOverwriteMode",
        "STATIC or DYNAMIC",
        overwrites_dynamically = |text: &str| ["static", "dynamic"]
            .iter()
            .position(|mode| mode.eq_ignore_ascii_case(text))
            .map(|mode| mode == 1),
        |_| "STATIC".into()
    ),
    setting!(
        "spark.sql.sources.default",
        "a format such as parquet or delta",
        default_format = format_name,
        |_| "parquet".into()
    ),
    setting!(
        "spark.databricks.delta.schema.autoMerge.enabled",
        BOOLEAN,
        evolves_schemas = boolean,
        |_| "false".into()
    ),
    setting!(
        "spark.databricks.delta.retentionDurationCheck.enabled",
        BOOLEAN,
        checks_retention = boolean,
        |_| "true".into()
    ),
    setting!(
        "tenon.pathMap",
        "pairs such as dbfs:/mnt/raw=sample, with commas between",
        paths = PathMap::parse,
        |_| String::new()
    ),
    setting!(
        "spark.sql.autoBroadcastJoinThreshold",
        "a size such as 10MB, or -1",
        planner.broadcast_threshold = |text| size(text).map(Some),
        |_| "10MB".into()
    ),
    setting!(
        "spark.sql.shuffle.partitions",
        "a positive number",
        planner.shuffle_partitions = |text| count_up_to(usize::MAX)(text).map(Some),
        |_| "200".into()
    ),
    setting!(
        "spark.sql.join.preferSortMergeJoin",
        BOOLEAN,
        planner.prefers_merge = |text| boolean(text).map(Some),
        |_| "true".into()
    ),
    setting!(
        "spark.sql.crossJoin.enabled",
        BOOLEAN,
        planner.allows_cross_joins = boolean,
        |_| "true".into()
    ),
    setting!(
        "spark.sql.cteRecursionLevelLimit",
        LIMIT,
        planner.recursion_levels = limit,
        |s| s.planner.recursion_levels.to_string()
    ),
    setting!(
        "spark.sql.cteRecursionRowLimit",
        LIMIT,
        planner.recursion_rows = limit,
        |s| s.planner.recursion_rows.to_string()
    ),
    setting!(
        "tenon.memoryLimit",
        "a size of at least 1MB, such as 2GB",
        memory_limit = |text| size(text)
            .filter(|&size| size >= 1 << 20)
            .map(|size| size as usize),
        |s| figures::bytes(s.memory_limit as f64)
    ),
    setting!(
        "tenon.threads",
        "a number from 1 to 1024",
        threads = count_up_to(MAX_THREADS),
        |s| s.threads.to_string()
    ),
    setting!(
        "tenon.tempDir",
        "a folder that exists",
        temp_dir = |text| Some(PathBuf::from(text)).filter(|path| path.is_dir()),
        |s| s.temp_dir.display().to_string()
    ),
    setting!("tenon.warnings", BOOLEAN, warns = boolean, |_| "true"
        .into()),
    setting!(
        "tenon.debug.optimizer",
        BOOLEAN,
        optimizes = boolean,
        |_| "true".into()
    ),
    setting!(
        "tenon.debug.batchRows",
        "a number from 1 to 8192",
        tuning.batch_rows = count_up_to(BATCH_ROWS),
        |_| { BATCH_ROWS.to_string() }
    ),
    setting!(
        "tenon.debug.forceSpill",
        BOOLEAN,
        tuning.forces_spill = boolean,
        |_| "false".into()
    ),
    setting!(
        "tenon.debug.collideHashes",
        BOOLEAN,
        tuning.collides_hashes = boolean,
        |_| "false".into()
    ),
    setting!(
        "tenon.debug.buildSide",
        "left or right",
        planner.forced_build_side = |text| Side::BOTH
            .into_iter()
            .find(|side| side.to_string() == text)
            .map(Some),
        |_| "auto".into()
    ),
];

fn implemented(key: &str) -> Option<&'static Setting> {
    IMPLEMENTED
        .iter()
        .find(|setting| setting.key.eq_ignore_ascii_case(key))
}

/// The names of the settings that Tenon implements.
pub fn setting_names() -> impl Iterator<Item = &'static str> {
    IMPLEMENTED.iter().map(|setting| setting.key)
}

impl Settings {
    /// The defaults for a session of `runtime`.
    pub fn within(runtime: &Runtime) -> Self {
        Self {
            values: BTreeMap::new(),
            time_zone: TimeZone::system(),
            semantics: Semantics::default(),
            warehouse: "spark-warehouse".into(),
            paths: PathMap::default(),
            overwrites_dynamically: false,
            default_format: FileFormat::Parquet.name(),
            evolves_schemas: false,
            checks_retention: true,
            planner: PlannerSettings::default(),
            tuning: Tuning {
                batch_rows: BATCH_ROWS,
                forces_spill: false,
                collides_hashes: false,
            },
            memory_limit: runtime.memory().limit(),
            threads: runtime.threads(),
            temp_dir: machine::spill_folder(),
            warns: true,
            optimizes: true,
        }
    }

    /// These settings with those that a session is `given`. What Java's options say gives way to
    /// what is set by name.
    pub fn starting_with(self, given: &[(&str, &str)]) -> Result<Self> {
        let mut settings = self;
        let (java, named): (Vec<_>, Vec<_>) = given
            .iter()
            .partition(|(key, _)| foreign::treatment(key) == Treatment::JavaOptions);
        for (key, options) in java {
            for (key, value) in foreign::java_settings(options)? {
                settings.set(&key, &value)?;
            }
            settings.values.insert(key.to_string(), options.to_string());
        }
        named
            .into_iter()
            .try_for_each(|(key, value)| settings.set(key, value))?;
        Ok(settings)
    }

    /// Takes back `key`, or all settings, to what they are in `initial`.
    pub fn reset(&self, key: Option<&str>, initial: &Self) -> Result<Self> {
        let mut settings = initial.clone();
        for (other, value) in &self.values {
            if key.is_some_and(|key| Self::canonical(key) != other)
                && initial.values.get(other) != Some(value)
            {
                settings.set(other, value)?;
            }
        }
        Ok(settings)
    }

    /// What a query in `namespace` depends on, without parameters or anything temporary.
    pub fn context(&self, namespace: Namespace) -> Context {
        Context {
            time_zone: self.time_zone.clone(),
            semantics: self.semantics,
            parameters: BTreeMap::new(),
            namespace,
            sees_temporary: false,
        }
    }

    /// The values of those settings that a view keeps.
    pub fn origin_settings(&self) -> Properties {
        KEPT_BY_VIEWS
            .iter()
            .filter_map(|key| Some((key.to_string(), self.get(key)?)))
            .collect()
    }

    /// These settings with the values that a view has `kept`. One that it lacks was at its default
    /// then.
    pub fn as_at(&self, kept: &Properties) -> Result<Self> {
        let mut settings = self.clone();
        for setting in KEPT_BY_VIEWS.iter().filter_map(|key| implemented(key)) {
            settings.set(
                setting.key,
                &kept
                    .get(setting.key)
                    .cloned()
                    .unwrap_or_else(|| (setting.default)(self)),
            )?;
        }
        Ok(settings)
    }

    /// The properties that every new Delta table starts with.
    pub fn delta_defaults(&self) -> Properties {
        let property = |(key, value): (&String, &String)| {
            let name = key.strip_prefix("spark.databricks.delta.properties.defaults.")?;
            Some((
                format!("delta.{name}"),
                value.trim_matches(['\'', '"']).to_string(),
            ))
        };
        self.values.iter().filter_map(property).collect()
    }

    /// Whether Hive may write a table without a value for any partition column.
    pub fn allows_hive_dynamic_partitions(&self) -> bool {
        let keys = [
            "hive.exec.dynamic.partition.mode",
            "spark.hadoop.hive.exec.dynamic.partition.mode",
        ];
        keys.iter()
            .find_map(|key| self.values.get(*key))
            .is_some_and(|mode| !mode.trim().eq_ignore_ascii_case("strict"))
    }

    /// `text` without the values of the settings that hold secrets. A variable can carry one into a
    /// plan.
    pub fn hide_secrets(&self, text: String) -> String {
        let secrets = self
            .values
            .iter()
            .filter(|(key, value)| secrets::is_secret(key, value));
        secrets.fold(secrets::hide_url_secrets(&text), |text, (_, secret)| {
            text.replace(secret.trim_matches(['\'', '"']), secrets::REDACTED)
        })
    }

    /// The one spelling of `key`. As in Spark, `hivevar:x` is `x`.
    pub fn canonical(key: &str) -> &str {
        let key = key.strip_prefix("hivevar:").unwrap_or(key);
        implemented(key).map_or(key, |setting| setting.key)
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let key = Self::canonical(key);
        let unknown = |what: &str| {
            format!(
                "{key} {what}. Did you mean {}?",
                nearest_names(key, setting_names(), 1).concat()
            )
        };
        if key.is_empty() || key.contains(char::is_whitespace) {
            return Err(Error::new(
                "INVALID_SET_SYNTAX",
                "Write SET key=value, SET key, or SET alone.",
            ));
        } else if let Some(setting) = implemented(key) {
            let bare = value.trim().trim_matches(['\'', '"']);
            (setting.apply)(self, bare).ok_or_else(|| {
                Error::new(
                    "INVALID_CONF_VALUE",
                    format!(
                        "{} takes {}, not '{}'.",
                        setting.key,
                        setting.takes,
                        redact(key, bare)
                    ),
                )
            })?;
        } else if key.starts_with("tenon.") {
            return Err(Error::new("SQL_CONF_NOT_FOUND", unknown("is no setting")));
        } else {
            match foreign::treatment(key) {
                Treatment::Fixed(only) if !only.eq_ignore_ascii_case(value.trim()) => {
                    return Err(Error::unsupported(format!("{key}={}", redact(key, value)))
                        .with_hint(format!(
                            "It would change answers. Tenon always behaves as with {only}."
                        )));
                }
                Treatment::Refused => {
                    let why = "is not supported, and might change answers";
                    return Err(Error::new("UNSUPPORTED_FEATURE", unknown(why)));
                }
                Treatment::JavaOptions => {
                    let message = format!("{key} takes effect only at the start.");
                    return Err(Error::new("CANNOT_MODIFY_CONFIG", message)
                        .with_hint("Give it with --conf."));
                }
                Treatment::Fixed(_) | Treatment::Inert => {}
            }
        }
        self.values.insert(key.to_string(), value.to_string());
        Ok(())
    }

    pub fn get(&self, key: &str) -> Option<String> {
        let default = || match (implemented(key), foreign::treatment(key)) {
            (Some(setting), _) => Some((setting.default)(self)),
            (None, Treatment::Fixed(value)) => Some(value.to_string()),
            _ => None,
        };
        self.values
            .get(Self::canonical(key))
            .cloned()
            .or_else(default)
    }
}
