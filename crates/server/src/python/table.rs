//! Functions that give rows. The worker asks for its input as it needs it, and is asked for its
//! rows as the query needs them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, new_empty_array};
use arrow::datatypes::{Int32Type, SchemaRef};
use serde_json::{Value, json};
use tenon_compute::function::{BoundGenerator, Environment, Input};
use tenon_compute::{Batch, Column, Error, Field, Result, Scalar, SqlType, TimeZone};
use tenon_frontend::bind::{BoundTransform, Passed, PassedValue, TableFunction};
use tenon_frontend::parse::parse_expression;
use tenon_frontend::syntax::{Expr, Ordering};
use tenon_plan::{Batches, Transformer};
use tenon_protocol::common_inline_user_defined_table_function::Function;
use tenon_protocol::{CommonInlineUserDefinedTableFunction as Udtf, batches};

use super::{Answer, Lease, Pickled};
use crate::client::Client;
use crate::errors::required;
use crate::types;

/// A UDTF, or the function of `mapInPandas` and its kin.
pub struct PythonTableFunction {
    pub(super) pickled: Pickled,
    /// The columns that it gives, unless its `analyze` chooses them for each call.
    pub columns: Option<Vec<types::Column>>,
    /// For `applyInPandas` and its kin, which of the input's columns are what.
    pub layout: Value,
}

/// `spark.udtf.register`.
pub fn register_table_function(client: &Client, function: &Udtf) -> Result<()> {
    let python = Arc::new(PythonTableFunction::of_udtf(client, function)?);
    client
        .session
        .register_table_function(&function.function_name, python);
    Ok(())
}

/// Makes a UDTF that a DataFrame calls one of the session's, and gives its name there.
pub fn register_inline_table_function(client: &Client, function: &Udtf) -> Result<String> {
    Ok(PythonTableFunction::of_udtf(client, function)?.register_inline(client))
}

/// What a function has chosen for one call.
struct Analysis {
    columns: Vec<types::Column>,
    arrangement: Option<(Vec<Expr>, Vec<Ordering>)>,
    /// The result of `analyze`, pickled, or nothing.
    state: Vec<u8>,
}

impl PythonTableFunction {
    fn of_udtf(client: &Client, function: &Udtf) -> Result<Self> {
        let Function::PythonUdtf(python) = required(function.function.as_ref(), "function")?;
        Ok(Self {
            pickled: Pickled {
                command: python.command.as_slice().into(),
                kind: python.eval_type,
                version: python.python_ver.clone(),
                workers: client.workers.clone(),
            },
            columns: python
                .return_type
                .as_ref()
                .map(types::message_columns)
                .transpose()?,
            layout: Value::Null,
        })
    }

    /// Makes this one of the session's functions, and gives its name there.
    pub(super) fn register_inline(self, client: &Client) -> String {
        let name = self
            .pickled
            .inline_name(format!("{:?} {}", self.columns, self.layout));
        client
            .session
            .register_table_function(&name, Arc::new(self));
        name
    }

    /// What the worker is told of a call's `arguments`.
    fn details(&self, arguments: &[Passed]) -> Value {
        let described = |argument: &Passed| match &argument.value {
            PassedValue::Table(fields) => {
                json!({ "keyword": argument.keyword, "table_width": fields.len() })
            }
            PassedValue::Scalar(value) => {
                json!({ "keyword": argument.keyword, "is_constant": value.constant.is_some() })
            }
        };
        let arguments: Vec<Value> = arguments.iter().map(described).collect();
        json!({ "arguments": arguments, "layout": self.layout })
    }

    fn analyze(&self, arguments: &[Passed], zone: &TimeZone) -> Result<Analysis> {
        if let Some(columns) = &self.columns {
            return Ok(Analysis {
                columns: columns.clone(),
                arrangement: None,
                state: Vec::new(),
            });
        }
        let (fields, constants): (Vec<_>, Vec<_>) = flattened(arguments).into_iter().unzip();
        let row = Batch::from_arrays(constants.iter().map(|value| value.array().clone()), 1);
        let row = batches::encode(&batches::schema(&fields, zone)?, &[row])?;
        let (_, answer) =
            self.pickled
                .start("analyze", self.details(arguments), vec![row], zone)?;
        let [chosen, state] = answer.into_result()?;
        let chosen: Value = serde_json::from_slice(&chosen).map_err(Error::internal)?;
        Ok(Analysis {
            columns: types::json_columns(&chosen["schema"])?,
            arrangement: arrangement(&chosen)?,
            state,
        })
    }

    /// The call with these `arguments`. If it `tells_owners`, each row has one more column, with
    /// the number of the input row that made it.
    fn call(
        &self,
        arguments: &[Passed],
        analysis: &Analysis,
        zone: &TimeZone,
        tells_owners: bool,
    ) -> Result<PythonCall> {
        let mut input: Vec<Field> = flattened(arguments)
            .into_iter()
            .map(|(field, _)| field)
            .collect();
        input.push(Field::new("starts_partition", SqlType::Boolean));
        let mut output = types::fields(&analysis.columns);
        let no_rows = batches::encode(&batches::schema(&output, zone)?, &[])?;
        output.extend(tells_owners.then(|| Field::new("owner", SqlType::Int)));
        let mut details = self.details(arguments);
        details["tells_owners"] = tells_owners.into();
        Ok(PythonCall {
            pickled: self.pickled.clone(),
            details,
            data: vec![no_rows, analysis.state.clone()],
            input: batches::schema(&input, zone)?,
            output,
            zone: zone.clone(),
        })
    }
}

/// The columns in which `arguments` travel, each with its value if that is constant, or else NULL.
fn flattened(arguments: &[Passed]) -> Vec<(Field, Scalar)> {
    let mut columns = Vec::new();
    for (number, argument) in arguments.iter().enumerate() {
        match &argument.value {
            PassedValue::Table(fields) => {
                let unknown =
                    |field: &Field| (field.clone(), Scalar::null(field.data_type.clone()));
                columns.extend(fields.iter().map(unknown));
            }
            PassedValue::Scalar(value) => {
                let unknown = || Scalar::null(value.data_type.clone());
                let field = Field::new(format!("_{number}"), value.data_type.clone());
                columns.push((field, value.constant.clone().unwrap_or_else(unknown)));
            }
        }
    }
    columns
}

/// The partitions and the order that `analyze` has `chosen`, if any.
fn arrangement(chosen: &Value) -> Result<Option<(Vec<Expr>, Vec<Ordering>)>> {
    let items = |name: &str| chosen[name].as_array().into_iter().flatten();
    let parsed = |sql: &Value| parse_expression(sql.as_str().unwrap_or_default());
    let partition: Vec<Expr> = items("partition").map(parsed).collect::<Result<_>>()?;
    let mut order = Vec::new();
    for key in items("order") {
        order.push(Ordering {
            expr: parsed(&key["sql"])?,
            descending: key["ascending"] == false,
            nulls_first: key["nulls_first"] == true,
        });
    }
    let has_chosen = chosen["is_single"] == true || !partition.is_empty() || !order.is_empty();
    Ok(has_chosen.then_some((partition, order)))
}

impl TableFunction for PythonTableFunction {
    fn bind_generator(
        &self,
        arguments: &[Passed],
        environment: &Environment,
    ) -> Result<BoundGenerator> {
        let analysis = self.analyze(arguments, &environment.time_zone)?;
        let call = self.call(arguments, &analysis, &environment.time_zone, true)?;
        let argument_types = flattened(arguments)
            .into_iter()
            .map(|(field, _)| field.data_type);
        Ok(BoundGenerator {
            argument_types: argument_types.collect(),
            fields: types::fields(&analysis.columns),
            kernel: Arc::new(move |input: &Input| call.generate(input)),
            is_outer: false,
        })
    }

    fn bind_transform(
        &self,
        arguments: &[Passed],
        environment: &Environment,
    ) -> Result<BoundTransform> {
        let analysis = self.analyze(arguments, &environment.time_zone)?;
        let call = self.call(arguments, &analysis, &environment.time_zone, false)?;
        Ok(BoundTransform {
            columns: analysis.columns,
            transformer: Arc::new(call),
            arrangement: analysis.arrangement,
        })
    }
}

/// A call that is ready to run.
struct PythonCall {
    pickled: Pickled,
    details: Value,
    data: Vec<Vec<u8>>,
    input: SchemaRef,
    output: Vec<Field>,
    zone: TimeZone,
}

impl PythonCall {
    /// The rows for one batch, which is a partition of its own, and the row that each came from.
    fn generate(&self, input: &Input) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let starts: BooleanArray = (0..input.rows).map(|row| Some(row == 0)).collect();
        let arguments = input.columns.iter().map(Column::to_array);
        let batch = Batch::from_arrays(arguments.chain([Arc::new(starts) as ArrayRef]), input.rows);
        let rows = self.transform(Box::new(std::iter::once(Ok(batch))))?;
        let rows = rows.collect::<Result<Vec<Batch>>>()?;
        let mut columns = Vec::new();
        for (position, field) in self.output.iter().enumerate() {
            let mut pieces = vec![new_empty_array(&field.data_type.to_arrow())];
            pieces.extend(rows.iter().map(|batch| batch.columns[position].to_array()));
            let pieces: Vec<_> = pieces.iter().map(AsRef::as_ref).collect();
            columns.push(arrow::compute::concat(&pieces)?);
        }
        let owners = columns
            .pop()
            .ok_or_else(|| Error::internal("Rows lack their owners."))?;
        let owners = owners.as_primitive::<Int32Type>().values().iter();
        Ok((owners.map(|&owner| owner as u32).collect(), columns))
    }
}

impl Transformer for PythonCall {
    fn transform<'a>(&'a self, input: Batches<'a>) -> Result<Batches<'a>> {
        let (lease, answer) =
            self.pickled
                .start("table", self.details.clone(), self.data.clone(), &self.zone)?;
        let [] = answer.into_result()?;
        Ok(Box::new(Output {
            call: self,
            lease: Some(lease),
            input,
            waiting: Vec::new().into_iter(),
        }))
    }
}

/// The rows of a running call.
struct Output<'a> {
    call: &'a PythonCall,
    /// It is gone once the call has ended.
    lease: Option<Lease>,
    input: Batches<'a>,
    waiting: std::vec::IntoIter<Batch>,
}

impl Output<'_> {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        while self.waiting.len() == 0 {
            let Some(mut lease) = self.lease.take() else {
                return Ok(None);
            };
            let mut answer = lease.ask(vec![b"next".into()])?;
            while let Answer::WantsInput = answer {
                let batch = self.input.next().transpose()?;
                let rows = batch.map(|batch| batches::encode(&self.call.input, &[batch]));
                answer = lease.ask(vec![rows.transpose()?.unwrap_or_default()])?;
            }
            let [rows] = answer.into_result()?;
            if !rows.is_empty() {
                self.waiting = batches::decode(&rows, &self.call.output)?.into_iter();
                self.lease = Some(lease);
            }
        }
        Ok(self.waiting.next())
    }
}

impl Iterator for Output<'_> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
