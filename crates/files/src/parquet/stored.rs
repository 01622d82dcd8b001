//! The layouts in which Spark stores the types that Parquet lacks, or has in another form.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field as ArrowField, FieldRef, Schema, TimeUnit};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{LogicalType, Repetition};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};
use tenon_compute::datetime::time::DEFAULT_PRECISION;
use tenon_compute::{Result, SqlType};

use crate::native::reshape;
use crate::variant;

/// `array` as it is stored: intervals as integers, times in microseconds where those do, and
/// variants as structs.
pub(super) fn to_stored(array: &ArrayRef, data_type: &SqlType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (data_type, array.data_type()) {
        (SqlType::YearMonthInterval(..), _) => reshape(array, &SqlType::Int)?,
        (SqlType::DayTimeInterval(..), _) => reshape(array, &SqlType::BigInt)?,
        (SqlType::Time(..=DEFAULT_PRECISION), _) => {
            cast(array, &DataType::Time64(TimeUnit::Microsecond))?
        }
        (SqlType::Variant, _) => variant::to_stored(array)?,
        (SqlType::Array(element), DataType::List(field)) => {
            let lists = array.as_list::<i32>();
            let values = to_stored(lists.values(), element)?;
            Arc::new(ListArray::try_new(
                holding(field, &values),
                lists.offsets().clone(),
                values,
                nulls,
            )?)
        }
        (SqlType::Map(key, value), DataType::Map(field, _)) => {
            let maps = array.as_map();
            let entries = stored_members(maps.entries(), [&**key, &**value].into_iter())?;
            Arc::new(MapArray::try_new(
                holding(field, &entries),
                maps.offsets().clone(),
                entries,
                nulls,
                false,
            )?)
        }
        (SqlType::Struct(members), _) => Arc::new(stored_members(
            array.as_struct(),
            members.iter().map(|member| &member.data_type),
        )?),
        _ => array.clone(),
    })
}

fn stored_members<'a>(
    structs: &StructArray,
    types: impl Iterator<Item = &'a SqlType>,
) -> Result<StructArray> {
    let members = structs
        .columns()
        .iter()
        .zip(types)
        .map(|(member, data_type)| to_stored(member, data_type));
    let members = members.collect::<Result<Vec<_>>>()?;
    let fields = structs
        .fields()
        .iter()
        .zip(&members)
        .map(|(field, member)| holding(field, member))
        .collect();
    Ok(StructArray::try_new(
        fields,
        members,
        structs.nulls().cloned(),
    )?)
}

/// `field` with the layout of `values`.
fn holding(field: &ArrowField, values: &dyn Array) -> FieldRef {
    Arc::new(field.clone().with_data_type(values.data_type().clone()))
}

/// The Parquet schema for stored arrays, which marks the variants as such.
pub(super) fn parquet_schema(schema: &Schema) -> ParquetResult<SchemaDescriptor> {
    let plain = ArrowSchemaConverter::new().convert(schema)?;
    Ok(SchemaDescriptor::new(with_variants_marked(
        &plain.root_schema_ptr(),
    )?))
}

fn with_variants_marked(node: &TypePtr) -> ParquetResult<TypePtr> {
    let Node::GroupType { basic_info, fields } = node.as_ref() else {
        return Ok(node.clone());
    };
    // A member of a struct can always be NULL, so only a variant has a required one of this name.
    let is_metadata = |field: &TypePtr| {
        field.name() == "metadata" && field.get_basic_info().repetition() == Repetition::REQUIRED
    };
    if fields.iter().any(is_metadata) {
        let group = Node::group_type_builder(node.name()).with_repetition(basic_info.repetition());
        return group
            .with_id(basic_info.has_id().then(|| basic_info.id()))
            .with_logical_type(Some(LogicalType::variant(Some(1))))
            .with_fields(fields.clone())
            .build()
            .map(Arc::new);
    }
    let fields = fields
        .iter()
        .map(with_variants_marked)
        .collect::<ParquetResult<_>>()?;
    Ok(Arc::new(Node::GroupType {
        basic_info: basic_info.clone(),
        fields,
    }))
}
