//! Reading a timestamp on the clocks of another time zone.

use super::date_shift::in_range;
use super::prepared::Prepared;
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::datetime::{parse_time_zone, zone};
use crate::{Result, SqlType, TimeZone};

functions! {
    /// What clocks in `zone` show when those in UTC show the timestamp.
    ["from_utc_timestamp"] "(timestamp, zone)", "from_utc_timestamp('2024-07-01 12:00:00', 'Europe/Paris')" => "2024-07-01 14:00:00",
    Scalar(|call| rezone(call, |instant, zone| Some(zone::to_local(instant, zone))));
    /// What clocks in UTC show when those in `zone` show the timestamp.
    ["to_utc_timestamp"] "(timestamp, zone)", "to_utc_timestamp('2024-01-01 12:00:00', 'Asia/Kolkata')" => "2024-01-01 06:30:00",
    Scalar(|call| rezone(call, zone::to_instant));
    /// A TIMESTAMP_NTZ of one zone, by default the session's, as that of another.
    ["convert_timezone"] "([from, ]to, timestamp)", "convert_timezone('UTC', '+09:00', '2024-01-01 20:00:00')" => "2024-01-02 05:00:00",
    Scalar(convert_timezone),
    |name, a| if a.len() == 2 { format!("{name}(current_timezone(), {})", a.join(", ")) } else { header::plain(name, a) };
}

fn rezone(call: &Call, convert: fn(i64, &TimeZone) -> Option<i64>) -> Result<BoundScalar> {
    let zones = Prepared::new(call, 1, parse_time_zone);
    let signature = call.takes(&[TIMESTAMP, STRING])?;
    signature.compute(SqlType::Timestamp, move |v| {
        zones.with(v.text(1), |zone| in_range(convert(v.int(0), zone)))
    })
}

fn convert_timezone(call: &Call) -> Result<BoundScalar> {
    call.count(2..=3)?;
    let last = call.arguments.len() - 1;
    let session = call.zone();
    let [sources, targets] =
        [0, last - 1].map(|position| Prepared::new(call, position, parse_time_zone));
    call.takes(&[STRING, STRING, TIMESTAMP_NTZ][2 - last..])?
        .compute(SqlType::TimestampNtz, move |v| {
            let instant = |source: &TimeZone| Ok(zone::to_instant(v.int(last), source));
            let instant = if last == 1 {
                instant(&session)?
            } else {
                sources.with(v.text(0), instant)?
            };
            targets.with(v.text(last - 1), |target| {
                in_range(instant.map(|instant| zone::to_local(instant, target)))
            })
        })
}
