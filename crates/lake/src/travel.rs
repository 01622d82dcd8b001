//! Time travel, as the options of a reader ask for it.

use tenon_compute::cast::{CastMode, cast};
use tenon_compute::{Error, Result, Scalar, SqlType, TimeZone, quote_name, quote_text};
use tenon_plan::{AsOf, LakeFormat};

/// The state that `options` choose, or else the one that a statement has `chosen` in another way.
pub fn chosen_by(
    options: &[(String, String)],
    mut chosen: Option<AsOf>,
    format: LakeFormat,
    zone: &TimeZone,
) -> Result<Option<AsOf>> {
    for (name, value) in options {
        let no_time = || {
            let message = format!("{} is no timestamp.", quote_text(value));
            Error::new("INVALID_TIME_TRAVEL_TIMESTAMP_EXPR.OPTION", message)
        };
        let as_of = match (name.to_lowercase().as_str(), format) {
            ("versionasof", _) | ("snapshot-id" | "branch" | "tag", LakeFormat::Iceberg) => {
                AsOf::Version(value.clone())
            }
            ("timestampasof", _) => AsOf::Timestamp(micros(value, zone).ok_or_else(no_time)?),
            ("as-of-timestamp", LakeFormat::Iceberg) => {
                let millis: i64 = value.parse().map_err(|_| no_time())?;
                AsOf::Timestamp(millis.saturating_mul(1000))
            }
            // Scripts pass these to every format. They say nothing that the log does not.
            ("header" | "inferschema" | "mergeschema", _) => continue,
            _ => {
                let what = format!("the option {} for reading {format}", quote_name(name));
                return Err(
                    Error::unsupported(what).with_hint("It takes versionAsOf or timestampAsOf.")
                );
            }
        };
        if chosen.replace(as_of).is_some() {
            let message = "Only one version or timestamp can be given.";
            return Err(Error::new("INVALID_TIME_TRAVEL_SPEC", message));
        }
    }
    Ok(chosen)
}

fn micros(text: &str, zone: &TimeZone) -> Option<i64> {
    let text = Scalar::from(text);
    let time = cast(
        text.array(),
        &SqlType::String,
        &SqlType::Timestamp,
        CastMode::Try,
        zone,
    )
    .ok()?;
    Scalar::new(SqlType::Timestamp, &time, 0).stored_integer()
}
