//! `observe`. Its metrics are an aggregation of their own, which runs before the action.

use arrow::array::AsArray;
use arrow::datatypes::Float32Type;
use tenon_compute::{Error, Result, Scalar, SqlType, TimeZone, text};
use tenon_frontend::syntax::{FrameId, Query};
use tenon_protocol::execute_plan_response::ObservedMetrics;
use tenon_protocol::expression::Literal;
use tenon_protocol::expression::literal::{self, LiteralType};
use tenon_protocol::{self as proto};

use super::grouping::grouped;
use super::{Lowering, frame_id};
use crate::errors::missing;
use crate::types;

impl Lowering<'_> {
    /// The step's input. The step itself is the frame `id`.
    pub(super) fn observe(
        &mut self,
        step: &proto::CollectMetrics,
        id: Option<FrameId>,
    ) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let metrics = self.expressions(&step.metrics)?;
        let totals = grouped(input.clone(), Vec::new(), metrics, None);
        let fields = self.fields(&totals).map_err(|error| match error.class() {
            "MISSING_GROUP_BY" | "MISSING_AGGREGATION" => Error::new(
                "INVALID_OBSERVED_METRICS.NON_AGGREGATE_FUNC_ARG_IS_ATTRIBUTE",
                "A metric can read a column only within an aggregate.",
            ),
            _ => error,
        })?;
        let plan_id = id.unwrap_or_default();
        if let Some(earlier) = self
            .observed
            .iter()
            .find(|earlier| earlier.name == step.name)
        {
            let message = format!("Two observations are named {}.", step.name);
            let is_same = earlier.plan_id == plan_id;
            return is_same
                .then_some(input)
                .ok_or(Error::new("DUPLICATED_METRICS_NAME", message));
        }
        if !self.wants_rows {
            return Ok(input);
        }
        // The action must see the very rows that the metrics tell of.
        if let Some(input_id) = step.input.as_deref().and_then(frame_id)
            && !self.client.session.caches_frame(input_id)
            && !self.query.is_repeatable(&input)?
        {
            self.client.session.cache_frame(input_id);
            self.held_frames.push(input_id);
        }
        let rows = self
            .values(totals.clone())
            .inspect_err(|_| self.note_failure(&totals))?;
        self.observed.push(ObservedMetrics {
            name: step.name.clone(),
            keys: fields.into_iter().map(|field| field.name).collect(),
            values: rows
                .iter()
                .flatten()
                .map(to_literal)
                .collect::<Result<_>>()?,
            plan_id,
            ..ObservedMetrics::default()
        });
        Ok(input)
    }
}

/// `value` as a message.
fn to_literal(value: &Scalar) -> Result<Literal> {
    let data_type = types::to_message(value.data_type(), &Default::default())?;
    let stored = || value.stored_integer().ok_or_else(|| missing("integer"));
    let shown = || {
        Ok::<_, Error>(
            text::show(value.array(), value.data_type(), &TimeZone::UTC)?
                .value(0)
                .to_string(),
        )
    };
    let literal_type = match value.data_type() {
        _ if value.is_null() => LiteralType::Null(data_type.clone()),
        SqlType::Boolean => LiteralType::Boolean(value.as_bool() == Some(true)),
        SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::BigInt => {
            let number = value.as_i64().unwrap_or_default();
            match value.data_type() {
                SqlType::TinyInt => LiteralType::Byte(number as i32),
                SqlType::SmallInt => LiteralType::Short(number as i32),
                SqlType::Int => LiteralType::Integer(number as i32),
                _ => LiteralType::Long(number),
            }
        }
        SqlType::Float => LiteralType::Float(value.array().as_primitive::<Float32Type>().value(0)),
        SqlType::Double => LiteralType::Double(value.as_f64().unwrap_or_default()),
        &SqlType::Decimal(precision, scale) => LiteralType::Decimal(literal::Decimal {
            value: shown()?,
            precision: Some(precision.into()),
            scale: Some(scale.into()),
        }),
        SqlType::String | SqlType::Collated(_) => LiteralType::String(shown()?),
        SqlType::Binary => LiteralType::Binary(value.array().as_binary_view().value(0).to_vec()),
        SqlType::Date => LiteralType::Date(stored()? as i32),
        SqlType::Timestamp => LiteralType::Timestamp(stored()?),
        SqlType::TimestampNtz => LiteralType::TimestampNtz(stored()?),
        SqlType::DayTimeInterval(..) => LiteralType::DayTimeInterval(stored()?),
        SqlType::Array(element) => {
            let elements = value.array().as_list::<i32>().value(0);
            let literal = |row| to_literal(&Scalar::new((**element).clone(), &elements, row));
            #[allow(deprecated, reason = "PySpark reads the type from there")]
            LiteralType::Array(literal::Array {
                element_type: Some(types::to_message(element, &Default::default())?),
                elements: (0..elements.len()).map(literal).collect::<Result<_>>()?,
            })
        }
        other => {
            return Err(Error::unsupported(format!(
                "an observed metric of type {other}"
            )));
        }
    };
    Ok(Literal {
        literal_type: Some(literal_type),
        data_type: Some(data_type),
    })
}
