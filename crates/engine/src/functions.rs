//! Functions that a program adds to a session.

use std::sync::Arc;

use arrow::array::ArrayRef;
use tenon_compute::function::{BoundScalar, Call, Input, ScalarFunction};
use tenon_compute::{Column, Error, Result, SqlType, cast, lock};

use crate::Session;

type Body = Arc<dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync>;

struct UserFunction {
    parameters: Vec<SqlType>,
    returns: SqlType,
    body: Body,
}

impl Session {
    /// Lets statements call `name`. `body` takes a batch's arguments, cast to `parameters`, and
    /// gives a value of type `returns` for each row. Equal arguments must give equal results.
    pub fn register_function(
        &self,
        name: &str,
        parameters: Vec<SqlType>,
        returns: SqlType,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) {
        let function = UserFunction {
            parameters,
            returns,
            body: Arc::new(body),
        };
        self.register_scalar_function(name, Arc::new(function));
    }

    /// Whether a program has added a function `name`, which is in lower case.
    pub(crate) fn has_function(&self, name: &str) -> bool {
        lock(&self.0.functions).contains_key(name)
            || lock(&self.0.table_functions).contains_key(name)
    }
}

impl ScalarFunction for UserFunction {
    fn bind(&self, call: &Call) -> Result<BoundScalar> {
        if call.arguments.len() != self.parameters.len() {
            let message = format!(
                "{} takes {} arguments, not {}.",
                call.name,
                self.parameters.len(),
                call.arguments.len()
            );
            return Err(Error::new("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", message));
        }
        let mut pairs = call
            .arguments
            .iter()
            .map(|argument| &argument.data_type)
            .zip(&self.parameters);
        if let Some((given, wanted)) = pairs.find(|(given, wanted)| !cast::can_cast(given, wanted))
        {
            let message = format!("{} takes {wanted}, not {given}.", call.name);
            return Err(Error::new(
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                message,
            ));
        }
        let name = call.name.to_string();
        let body = self.body.clone();
        let layout = self.returns.to_arrow();
        let kernel = move |input: &Input| {
            let result = body(
                &input
                    .columns
                    .iter()
                    .map(Column::to_array)
                    .collect::<Vec<_>>(),
            )?;
            if result.len() != input.rows || *result.data_type() != layout {
                let given = format!("{} values of {}", result.len(), result.data_type());
                let message = format!("{name} gave {given}, for {} rows of {layout}.", input.rows);
                return Err(Error::new("FAILED_EXECUTE_UDF", message));
            }
            Ok(result)
        };
        Ok(BoundScalar {
            argument_types: self.parameters.clone(),
            returns: self.returns.clone(),
            kernel: Arc::new(kernel),
            can_fail: true,
            propagates_null: false,
            is_volatile: false,
            header: None,
        })
    }
}
