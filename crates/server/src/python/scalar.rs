//! Functions that give a value for each row or group. They are called a batch at a time.

use std::sync::Arc;

use serde_json::json;
use tenon_compute::function::{BoundScalar, Call, Input, ScalarFunction};
use tenon_compute::{Batch, Column, Error, Field, Result, SqlType};
use tenon_protocol::{CommonInlineUserDefinedFunction as Udf, batches};

use super::{Pickled, python_udf};
use crate::client::Client;
use crate::types;

/// PySpark's numbers for the kinds of function that give a value for each row.
const SCALAR_KINDS: &[i32] = &[100, 101, 200, 204, 250, 251];
/// Its numbers for those that give a value for each group.
const AGGREGATE_KINDS: &[i32] = &[202, 217, 252, 254];

#[derive(Clone)]
struct PythonFunction {
    pickled: Pickled,
    returns: SqlType,
    is_deterministic: bool,
    name: String,
    /// For each argument, its keyword if it has one.
    keywords: Vec<Option<String>>,
}

/// `spark.udf.register`.
pub fn register(client: &Client, function: &Udf) -> Result<()> {
    let python = PythonFunction::new(client, function)?;
    client
        .session
        .register_scalar_function(&function.function_name, Arc::new(python));
    Ok(())
}

/// Makes a function that stands in an expression one of the session's, and gives its name there.
pub fn register_inline(client: &Client, function: &Udf) -> Result<String> {
    let python = PythonFunction::new(client, function)?;
    let name = python
        .pickled
        .inline_name((&python.name, python.is_deterministic));
    client
        .session
        .register_scalar_function(&name, Arc::new(python));
    Ok(name)
}

impl PythonFunction {
    fn new(client: &Client, function: &Udf) -> Result<Self> {
        let python = python_udf(function)?;
        if !SCALAR_KINDS.contains(&python.eval_type) && !AGGREGATE_KINDS.contains(&python.eval_type)
        {
            let message = format!(
                "{} gives rows, and cannot stand in an expression.",
                function.function_name
            );
            return Err(Error::new("INVALID_UDF_EVAL_TYPE", message));
        }
        Ok(Self {
            pickled: Pickled::of_udf(client, python),
            returns: types::from_message(python.output_type.as_ref())?,
            is_deterministic: function.deterministic,
            name: function.function_name.clone(),
            keywords: Vec::new(),
        })
    }
}

impl ScalarFunction for PythonFunction {
    fn bind(&self, call: &Call) -> Result<BoundScalar> {
        let argument_types: Vec<SqlType> = call
            .arguments
            .iter()
            .map(|argument| argument.data_type.clone())
            .collect();
        let parameter =
            |(number, own): (usize, &SqlType)| Field::new(format!("_{number}"), own.clone());
        let parameters: Vec<Field> = argument_types.iter().enumerate().map(parameter).collect();
        let result = [Field::new("result", self.returns.clone())];
        let zone = call.environment.time_zone.clone();
        let schema = batches::schema(&parameters, &zone)?;
        let function = self.clone();
        let kernel = move |input: &Input| {
            let batch = Batch::from_arrays(input.columns.iter().map(Column::to_array), input.rows);
            let rows = batches::encode(&schema, &[batch])?;
            let details = json!({ "keywords": function.keywords });
            let (_, answer) = function
                .pickled
                .start("scalar", details, vec![rows], &zone)?;
            let [values] = answer.into_result()?;
            let batches = batches::decode(&values, &result)?;
            let arrays: Vec<_> = batches.iter().flat_map(Batch::to_arrays).collect();
            let arrays: Vec<_> = arrays.iter().map(AsRef::as_ref).collect();
            Ok(arrow::compute::concat(&arrays)?)
        };
        Ok(BoundScalar {
            argument_types,
            returns: self.returns.clone(),
            kernel: Arc::new(kernel),
            can_fail: true,
            propagates_null: false,
            is_volatile: !self.is_deterministic,
            header: None,
        })
    }

    fn is_aggregate(&self) -> bool {
        AGGREGATE_KINDS.contains(&self.pickled.kind)
    }

    fn with_keywords(&self, keywords: &[Option<String>]) -> Option<Arc<dyn ScalarFunction>> {
        Some(Arc::new(Self {
            keywords: keywords.to_vec(),
            ..self.clone()
        }))
    }

    fn header(&self, _: &str, arguments: &[String]) -> String {
        let spelled = |(position, argument): (usize, &String)| match self.keywords.get(position) {
            Some(Some(keyword)) => format!("{keyword} => {argument}"),
            _ => argument.clone(),
        };
        let arguments: Vec<String> = arguments.iter().enumerate().map(spelled).collect();
        format!("{}({})", self.name, arguments.join(", "))
    }
}
