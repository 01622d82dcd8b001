//! Errors as PySpark expects them. It picks its exception's type by the name of the Java class that
//! Spark would throw.

use std::collections::HashMap;

use tenon_compute::Error;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// gRPC carries a message in a header, twice, and clients take about 8 KB of headers.
const MAX_MESSAGE_BYTES: usize = 1800;

/// The class of an exception that a user's Python function raised.
pub const PYTHON_EXCEPTION: &str = "PYTHON_EXCEPTION";

/// When an error arose.
#[derive(Clone, Copy)]
pub enum Phase {
    /// While names and types were checked.
    Analysis,
    /// While rows were computed.
    Execution,
}

/// The Java exceptions that are no matter of the phase, each with the error classes that it has.
const EXCEPTIONS: &[(&str, &[&str])] = &[
    (
        "org.apache.spark.sql.catalyst.parser.ParseException",
        &[
            "PARSE_SYNTAX_ERROR",
            "PARSE_EMPTY_STATEMENT",
            "INVALID_TYPED_LITERAL",
            "UNSUPPORTED_DATATYPE",
        ],
    ),
    (
        "java.lang.ArithmeticException",
        &[
            "ARITHMETIC_OVERFLOW",
            "BINARY_ARITHMETIC_OVERFLOW",
            "CAST_OVERFLOW",
            "CAST_OVERFLOW_IN_TABLE_INSERT",
            "DATETIME_OVERFLOW",
            "DIVIDE_BY_ZERO",
            "INTERVAL_ARITHMETIC_OVERFLOW",
            "INTERVAL_DIVIDED_BY_ZERO",
            "NUMERIC_VALUE_OUT_OF_RANGE",
            "REMAINDER_BY_ZERO",
        ],
    ),
    ("java.lang.NumberFormatException", &["CAST_INVALID_INPUT"]),
    (
        "java.lang.ArrayIndexOutOfBoundsException",
        &["INVALID_ARRAY_INDEX", "INVALID_ARRAY_INDEX_IN_ELEMENT_AT"],
    ),
    (
        "java.time.DateTimeException",
        &["CANNOT_PARSE_TIMESTAMP", "DATETIME_FIELD_OUT_OF_BOUNDS"],
    ),
    (
        "java.lang.IllegalArgumentException",
        &[
            "INVALID_CONF_VALUE",
            "INVALID_FRACTION",
            "COGROUP_KEY_COUNT_MISMATCH",
        ],
    ),
    (
        "java.lang.UnsupportedOperationException",
        &["UNSUPPORTED_FEATURE"],
    ),
    (
        "org.apache.spark.SparkNoSuchElementException",
        &["SQL_CONF_NOT_FOUND"],
    ),
    (
        "org.apache.spark.SparkException",
        &["OPERATION_CANCELED", "INTERNAL_ERROR"],
    ),
    (
        "org.apache.spark.api.python.PythonException",
        &[PYTHON_EXCEPTION],
    ),
];

fn exception(error: &Error, phase: Phase) -> &'static str {
    let class = error.class().split('.').next().unwrap_or_default();
    let listed = EXCEPTIONS
        .iter()
        .find(|(_, classes)| classes.contains(&class));
    match (listed, phase) {
        (Some((exception, _)), _) => exception,
        (None, Phase::Analysis) => "org.apache.spark.sql.AnalysisException",
        (None, Phase::Execution) => "org.apache.spark.SparkRuntimeException",
    }
}

/// `text`, without its middle if it is too long. The end of a traceback says most.
fn shortened(text: String) -> String {
    if text.len() <= MAX_MESSAGE_BYTES {
        return text;
    }
    let start = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - MAX_MESSAGE_BYTES / 2)..];
    format!("{start} … {end}")
}

/// The status that makes PySpark raise `error`.
pub fn status(error: &Error, phase: Phase) -> Status {
    let exception = exception(error, phase);
    let metadata = HashMap::from([
        (
            "classes".to_string(),
            serde_json::json!([exception]).to_string(),
        ),
        ("errorClass".to_string(), error.class().to_string()),
    ]);
    let details = ErrorDetails::with_error_info(exception, "org.apache.spark", metadata);
    Status::with_error_details(Code::Internal, shortened(error.to_string()), details)
}

/// A message that lacks a part which the protocol requires.
pub fn missing(what: &str) -> Error {
    Error::new("INVALID_PLAN_INPUT", format!("The request has no {what}."))
}

/// The part of a message that the protocol requires.
pub fn required<'a, T>(part: Option<&'a T>, what: &str) -> Result<&'a T, Error> {
    part.ok_or_else(|| missing(what))
}
