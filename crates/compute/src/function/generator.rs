//! Functions that give any number of rows for each row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, UInt32Array};

use super::access::{COLLECTION, element_type, entry_types, member, offsets};
use super::signature::*;
use super::{BoundGenerator, Call, Input};
use crate::gather::gather;
use crate::value::{Builder, Value, for_each_row};
use crate::{Field, Result, SqlType};

functions! {
    /// A row for each element, as `col`, or each entry, as `key` and `value`.
    ["explode"] {nulls: Elements} "(array_or_map)", "explode(array(7))" => "7", Generator(|call| explode(call, false));
    /// As `explode`, with a row of NULLs where that gives none.
    ["explode_outer"] {is_outer: true} "(array_or_map)", "explode_outer(array())" => "NULL",
    Generator(|call| explode(call, false));
    /// As `explode`, with the position from 0 as `pos` before the other columns.
    ["posexplode"] {nulls: Elements}
    "(array_or_map)", "pos FROM (SELECT posexplode(array(7)))" => "0", Generator(|call| explode(call, true));
    /// As `posexplode`, with a row of NULLs where that gives none.
    ["posexplode_outer"] {is_outer: true} "(array_or_map)", "pos FROM (SELECT posexplode_outer(array()))" => "NULL",
    Generator(|call| explode(call, true));
    /// A row for each struct of an array, with a column for each field.
    ["inline"] {nulls: Members} "(structs)", "inline(array(named_struct('a', 7)))" => "7", Generator(inline);
    /// As `inline`, with a row of NULLs where that gives none.
    ["inline_outer"] {is_outer: true} "(structs)", "inline_outer(CAST(NULL AS ARRAY<STRUCT<a: INT>>))" => "NULL",
    Generator(inline);
    /// The values, dealt into `n` rows from left to right.
    ["stack"] "(n, value, ...)", "sum(col1) FROM (SELECT stack(2, 'a', 1, 'b', 2))" => "3", Generator(stack);
}

impl Signature {
    pub(super) fn generate(
        self,
        call: &Call,
        fields: Vec<Field>,
        kernel: impl Fn(&Input) -> Result<(Vec<u32>, Vec<ArrayRef>)> + Send + Sync + 'static,
    ) -> Result<BoundGenerator> {
        let is_outer = call.traits().is_outer;
        Ok(BoundGenerator {
            argument_types: self.types,
            fields,
            kernel: Arc::new(kernel),
            is_outer,
        })
    }

    /// A generator of `count` rows for each row, whose values `deal` gives from left to right.
    pub(super) fn generate_rows(
        self,
        call: &Call,
        (fields, count): (Vec<Field>, usize),
        deal: for<'a> fn(&'a [Value<'a>]) -> Vec<Value<'a>>,
    ) -> Result<BoundGenerator> {
        self.generate(call, fields.clone(), move |input| {
            let total = limited(
                (input.rows * count) as u64,
                10 * MAX_ELEMENTS,
                "rows for a batch",
            )?;
            let mut columns: Vec<Builder> = fields
                .iter()
                .map(|field| Builder::new(&field.data_type, total))
                .collect();
            for_each_row(input.columns, input.rows, |_, arguments| {
                let values = deal(arguments);
                (0..count * fields.len()).for_each(|i| {
                    columns[i % fields.len()].push(values.get(i).unwrap_or(&Value::Null))
                });
                Ok(())
            })?;
            let owners = (0..total).map(|made| (made / count) as u32).collect();
            Ok((
                owners,
                columns
                    .into_iter()
                    .map(Builder::finish)
                    .collect::<Result<_>>()?,
            ))
        })
    }
}

/// The elements of a batch's collections, one after another.
struct Elements {
    /// The row that each is from.
    owners: Vec<u32>,
    /// Its position in that row's collection.
    positions: Vec<i32>,
    /// One array of values, or for maps the keys and the values.
    values: Vec<ArrayRef>,
}

fn unnest(input: &Input) -> Elements {
    let collections = input.columns[0].to_array();
    let mut owners = Vec::new();
    let mut positions = Vec::new();
    let mut indexes = Vec::new();
    for (row, ends) in offsets(&collections)
        .windows(2)
        .enumerate()
        .filter(|(row, _)| collections.is_valid(*row))
    {
        positions.extend(0..ends[1] - ends[0]);
        indexes.extend(ends[0] as u32..ends[1] as u32);
        owners.resize(indexes.len(), row as u32);
    }
    let values = match collections.as_map_opt() {
        Some(maps) => maps.entries().columns(),
        None => std::slice::from_ref(collections.as_list::<i32>().values()),
    };
    let indexes = UInt32Array::from(indexes);
    Elements {
        owners,
        positions,
        values: values
            .iter()
            .map(|values| gather(values, &indexes))
            .collect(),
    }
}

fn explode(call: &Call, has_position: bool) -> Result<BoundGenerator> {
    let mut fields = Vec::from_iter(has_position.then(|| Field::new("pos", SqlType::Int)));
    match (call.type_at(0), entry_types(call.type_at(0))) {
        (SqlType::Map(..), [key, value]) => {
            fields.extend([Field::new("key", key), Field::new("value", value)])
        }
        (array, _) => fields.push(Field::new("col", element_type(array))),
    }
    call.takes(&[COLLECTION])?
        .generate(call, fields, move |input| {
            let Elements {
                owners,
                positions,
                values,
            } = unnest(input);
            let positions = has_position.then(|| Arc::new(Int32Array::from(positions)) as ArrayRef);
            Ok((owners, positions.into_iter().chain(values).collect()))
        })
}

fn inline(call: &Call) -> Result<BoundGenerator> {
    let signature = call.takes(&[ARRAY])?;
    let SqlType::Struct(fields) = element_type(call.type_at(0)) else {
        return Err(call.mismatch("UNEXPECTED_INPUT_TYPE", "the elements must be structs"));
    };
    signature.generate(call, fields.to_vec(), move |input| {
        let Elements {
            owners,
            values: structs,
            ..
        } = unnest(input);
        Ok((
            owners,
            (0..fields.len())
                .map(|index| member(&structs[0], index))
                .collect::<Result<_>>()?,
        ))
    })
}

fn stack(call: &Call) -> Result<BoundGenerator> {
    call.count(2..=usize::MAX)?;
    let count = limited(call.constant(0, &INTEGER)?.int(), MAX_ELEMENTS, "rows")?;
    if count == 0 {
        return Err(call.mismatch("VALUE_OUT_OF_RANGE", "the number of rows must be positive"));
    }
    let types = call.types();
    let width = (types.len() - 1).div_ceil(count);
    let field = |column: usize| {
        let mut known = types[1 + column..]
            .iter()
            .step_by(width)
            .filter(|found| **found != SqlType::Void);
        let first = known.next().unwrap_or(&SqlType::Void);
        match known.all(|other| other == first) {
            true => Ok(Field::new(format!("col{column}"), first.clone())),
            false => Err(call.mismatch(
                "STACK_COLUMN_DIFF_TYPES",
                format!("the values of column {column} differ in type"),
            )),
        }
    };
    let fields = (0..width).map(field).collect::<Result<_>>()?;
    call.cast_to(types)
        .generate_rows(call, (fields, count), |v| v[1..].to_vec())
}
