//! Storing a struct by the names of its members, where a cast goes by their positions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::datatypes::DataType;
use tenon_compute::function::{BoundScalar, Input};
use tenon_compute::{Error, Field, Result, SqlType, quote_name};
use tenon_plan::Expr;

use super::{BoundQuery, same_name};

/// `value`, with the members of its structs in the order in which `column` has them. One that it
/// lacks is NULL if it `may_lack` any.
pub(super) fn in_order_of(value: Expr, column: &Field, may_lack: bool) -> Result<Expr> {
    let returns = arranged_type(&value.data_type, &column.data_type, &column.name, may_lack)?;
    if returns == value.data_type {
        return Ok(value);
    }
    let layout = returns.to_arrow();
    let bound = BoundScalar {
        argument_types: vec![value.data_type.clone()],
        returns,
        kernel: Arc::new(move |input: &Input| arranged(&input.columns[0].to_array(), &layout)),
        can_fail: false,
        propagates_null: true,
        is_volatile: false,
        header: None,
    };
    Ok(Expr::call("members_by_name", bound, vec![value], None))
}

impl BoundQuery {
    /// Puts the members of the structs in the column at `position` in the order in which `column`
    /// has them. One that is missing is NULL if it `may_lack` any.
    pub fn arrange_members(
        mut self,
        position: usize,
        column: &Field,
        may_lack: bool,
    ) -> Result<Self> {
        let value = in_order_of(self.columns[position].1.expr(), column, may_lack)?;
        if value.as_column().is_none() {
            let attribute = value.new_attribute();
            self.plan = self.plan.extend(vec![(attribute.clone(), value)]);
            self.columns[position].1 = attribute;
        }
        Ok(self)
    }
}

/// `given` with the members of `stored`, each of the type that it has in `given`.
fn arranged_type(given: &SqlType, stored: &SqlType, path: &str, may_lack: bool) -> Result<SqlType> {
    let inner = |given, stored| arranged_type(given, stored, path, may_lack);
    let (own, wanted) = match (given, stored) {
        (SqlType::Array(given), SqlType::Array(stored)) => {
            return inner(given, stored).map(SqlType::array);
        }
        (SqlType::Map(given_key, given), SqlType::Map(stored_key, stored)) => {
            return Ok(SqlType::map(
                inner(given_key, stored_key)?,
                inner(given, stored)?,
            ));
        }
        (SqlType::Struct(own), SqlType::Struct(wanted)) => (own, wanted),
        _ => return Ok(given.clone()),
    };
    let mut members = Vec::new();
    for member in wanted.iter() {
        let path = format!("{path}.{}", member.name);
        members.push(
            match own.iter().find(|own| same_name(&own.name, &member.name)) {
                Some(own) => Field::new(
                    &own.name,
                    arranged_type(&own.data_type, &member.data_type, &path, may_lack)?,
                ),
                None if may_lack => member.clone(),
                None => {
                    let message = format!("The query gives no value for {}.", quote_name(&path));
                    return Err(Error::new(
                        "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_FIND_DATA",
                        message,
                    ));
                }
            },
        );
    }
    if let Some(extra) = own
        .iter()
        .find(|own| members.iter().all(|member| member.name != own.name))
    {
        let message = format!(
            "{} has no member {}.",
            quote_name(path),
            quote_name(&extra.name)
        );
        return Err(Error::new(
            "INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_STRUCT_FIELDS",
            message,
        ));
    }
    Ok(SqlType::Struct(members.into()))
}

fn arranged(array: &ArrayRef, layout: &DataType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match layout {
        _ if array.data_type() == layout => array.clone(),
        DataType::List(item) => {
            let lists = array.as_list::<i32>();
            let values = arranged(lists.values(), item.data_type())?;
            Arc::new(ListArray::try_new(
                item.clone(),
                lists.offsets().clone(),
                values,
                nulls,
            )?)
        }
        DataType::Map(pair, is_sorted) => {
            let maps = array.as_map();
            let entries = arranged(&(Arc::new(maps.entries().clone()) as _), pair.data_type())?;
            let entries = entries.as_struct().clone();
            Arc::new(MapArray::try_new(
                pair.clone(),
                maps.offsets().clone(),
                entries,
                nulls,
                *is_sorted,
            )?)
        }
        DataType::Struct(members) => {
            let mut values = Vec::new();
            for member in members {
                values.push(match array.as_struct().column_by_name(member.name()) {
                    Some(own) => arranged(own, member.data_type())?,
                    None => new_null_array(member.data_type(), array.len()),
                });
            }
            Arc::new(StructArray::try_new_with_length(
                members.clone(),
                values,
                nulls,
                array.len(),
            )?)
        }
        _ => array.clone(),
    })
}
