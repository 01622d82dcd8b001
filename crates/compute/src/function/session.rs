//! Functions about the session and the query itself.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::datetime::{DAY, time_zone_name, zone};
use crate::value::Value;
use crate::{Error, Result, SqlType};

functions! {
    /// Today's date in the session's time zone, as of the statement's start.
    ["current_date", "curdate"] {nulls: IfAny} "()", "current_date() > DATE '2020-01-01'" => "true",
    Scalar(|call| constant(call, SqlType::Date, local_now(call).div_euclid(DAY).into())), |_, _| "current_date()".into();
    /// When the statement started.
    ["current_timestamp", "now"] {nulls: IfAny} "()", "now() = current_timestamp()" => "true",
    Scalar(|call| constant(call, SqlType::Timestamp, call.environment.now.into()));
    /// When the statement started, as a TIMESTAMP_NTZ in the session's time zone.
    ["localtimestamp"] {nulls: IfAny} "()", "typeof(localtimestamp())" => "timestamp_ntz",
    Scalar(|call| constant(call, SqlType::TimestampNtz, local_now(call).into()));
    /// The session's time zone.
    ["current_timezone"] {nulls: IfAny} "()", "length(current_timezone()) > 0" => "true",
    Scalar(|call| constant(call, SqlType::String, time_zone_name(&call.zone()).into()));
    /// The name in the environment variable `SPARK_USER`, or else that of the account which runs the process.
    ["current_user", "session_user", "user"] {nulls: IfAny} "()", "length(current_user()) > 0" => "true",
    Scalar(|call| constant(call, SqlType::String, user_name()?.into()));
    /// A different BIGINT for each row, counted from 0 in the order in which rows are computed.
    ["monotonically_increasing_id"] {nulls: NeverNull, is_deterministic: false}
    "()", "monotonically_increasing_id()" => "0",
    Scalar(|call| {
        let next = AtomicI64::new(0);
        call.takes(&[])?.map(SqlType::BigInt, move |_| next.fetch_add(1, Relaxed).into())
    });
    /// NULL if the condition is true, and otherwise an error.
    ["assert_true"] "(condition[, message])", "assert_true(1 < 2)" => "NULL",
    Scalar(|call| call.takes_some(&[Param::Exact(SqlType::Boolean), STRING], 1)?.with_nulls().try_map(SqlType::Void, |v| {
        if v[0].bool() { Ok(Value::Null) } else { Err(raised(v.get(1).map_or("The condition is not true.", Value::text))) }
    })),
    |name, a| header::with_defaults(name, a, 1, &[&format!("'{}' is not true!", a.concat())]);
    /// Stops the statement with an error.
    ["raise_error"] "(message)", "if(1 < 2, 'fine', raise_error('broken'))" => "fine",
    Scalar(|call| call.takes(&[STRING])?.with_nulls().try_map(SqlType::Void, |v| Err(raised(v[0].text())))),
    |name, a| format!("{name}(USER_RAISED_EXCEPTION, map(errorMessage, {}))", a.concat());
}

fn user_name() -> Result<String> {
    std::env::var("SPARK_USER")
        .or_else(|_| whoami::username())
        .map_err(|error| {
            Error::new(
                "CANNOT_GET_USER_NAME",
                format!("The account that runs this process has no name: {error}."),
            )
            .with_hint("Set the environment variable SPARK_USER.")
        })
}

fn local_now(call: &Call) -> i64 {
    zone::to_local(call.environment.now, &call.zone())
}

fn constant(call: &Call, returns: SqlType, value: Value<'static>) -> Result<BoundScalar> {
    call.takes(&[])?.map(returns, move |_| value.clone())
}

fn raised(message: &str) -> Error {
    Error::new("USER_RAISED_EXCEPTION", message)
}
