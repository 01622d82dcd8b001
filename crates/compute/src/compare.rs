//! Comparing values as Spark does: NaN equals NaN and is greater than any other number, -0.0 equals 0.0, and
//! inside an array or a struct NULL is a value like any other, and the least.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, ListArray, MapArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::cmp;
use arrow::datatypes::{ArrowNativeType, DataType, Float32Type, Float64Type};
use hashbrown::HashSet;

use crate::gather::{gather, raw_values, stored_integers, test_each};
use crate::value::{Reader, Value, canonical, for_each_row};
use crate::{Column, Result};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    /// `<=>`, for which NULL equals NULL.
    NullSafeEq,
}

impl Comparison {
    /// The operator that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            same => same,
        }
    }

    /// The order to test for, and whether the answer is the opposite of the test's.
    fn test(self) -> (Ordering, bool) {
        match self {
            Self::Eq | Self::NullSafeEq => (Ordering::Equal, false),
            Self::NotEq => (Ordering::Equal, true),
            Self::Lt => (Ordering::Less, false),
            Self::GtEq => (Ordering::Less, true),
            Self::Gt => (Ordering::Greater, false),
            Self::LtEq => (Ordering::Greater, true),
        }
    }
}

/// Compares two columns of one type, row by row.
pub fn compare(op: Comparison, left: &Column, right: &Column) -> Result<BooleanArray> {
    if matches!(left, Column::Constant(..)) && !matches!(right, Column::Constant(..)) {
        return compare(op.swapped(), right, left);
    }
    let rows = left.rows();
    if let (Column::Indexed(values, indexes), Column::Constant(constant, _)) = (left, right)
        && values.len() <= rows / 2
        && op != Comparison::NullSafeEq
    {
        let answers = compare(op, &Column::Flat(values.clone()), &Column::Constant(constant.clone(), values.len()))?;
        return Ok(gather(&answers, indexes).as_boolean().clone());
    }
    let (left, right) = (Column::Flat(left.to_array()), right.clone().gathered());
    let (order, is_negated) = op.test();
    let holds = has_order(left.values(), &right, order)?;
    let holds = if is_negated { !&holds } else { holds };
    let (left, right) = (left.validity(), right.validity());
    if op != Comparison::NullSafeEq {
        return Ok(BooleanArray::new(holds, NullBuffer::union(left.as_ref(), right.as_ref())));
    }
    let [left, right] = [left, right].map(|valid| valid.map_or(BooleanBuffer::new_set(rows), NullBuffer::into_inner));
    Ok((&(&holds & &(&left & &right)) | &!&(&left | &right)).into())
}

/// Where `left` stands in this order to `right`. The bit for a NULL is arbitrary.
fn has_order(left: &ArrayRef, right: &Column, order: Ordering) -> Result<BooleanBuffer> {
    fn against<T: ArrowNativeType>(values: &ArrayRef, constant: &ArrayRef, order: Ordering) -> BooleanBuffer {
        let (values, constant) = (raw_values::<T>(values), raw_values::<T>(constant)[0]);
        match order {
            Ordering::Equal => test_each(&values, |value| value == constant),
            Ordering::Less => test_each(&values, |value| value < constant),
            // The negation counts NaN as greater.
            Ordering::Greater => !&test_each(&values, |value| value <= constant),
        }
    }
    let (layout, is_constant) = (left.data_type(), matches!(right, Column::Constant(..)));
    if layout.is_nested() || layout.is_null() {
        let mut holds = Vec::with_capacity(left.len());
        for_each_row(&[Column::Flat(left.clone()), right.clone()], left.len(), |_, pair| {
            holds.push(pair[0].cmp(&pair[1]) == order);
            Ok(())
        })?;
        return Ok(holds.into());
    }
    let right = right.values();
    match layout.primitive_width().filter(|_| is_constant) {
        Some(8) if layout.is_floating() && !raw_values::<f64>(right)[0].is_nan() => {
            return Ok(against::<f64>(left, right, order));
        }
        Some(4) if !layout.is_floating() => return Ok(against::<i32>(left, right, order)),
        Some(8) if !layout.is_floating() => return Ok(against::<i64>(left, right, order)),
        _ => {}
    }
    // On normalised numbers, Arrow's total order is Spark's.
    let (left, right) = (normalize(left), normalize(right));
    let right: &dyn Datum = if is_constant { &arrow::array::Scalar::new(&right) } else { &right };
    let kernel = match order {
        Ordering::Equal => cmp::eq,
        Ordering::Less => cmp::lt,
        Ordering::Greater => cmp::gt,
    };
    Ok(kernel(&left, right)?.into_parts().0)
}

/// The values with one NaN for all and 0.0 for -0.0, at any depth, so that equal values have equal bytes.
pub fn normalize(array: &ArrayRef) -> ArrayRef {
    fn normalize_struct(array: &StructArray) -> StructArray {
        let members = array.columns().iter().map(normalize).collect();
        StructArray::try_new_with_length(array.fields().clone(), members, array.nulls().cloned(), array.len())
            .expect("only numbers have changed")
    }
    let nulls = array.nulls().cloned();
    match array.data_type() {
        DataType::Float64 => Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical)),
        DataType::Float32 => {
            let canonical = |value: f32| if value.is_nan() { f32::NAN } else { value + 0.0 };
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(canonical))
        }
        layout if !has_several_forms(layout) => array.clone(),
        DataType::List(field) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::new(field.clone(), list.offsets().clone(), normalize(list.values()), nulls))
        }
        DataType::Map(field, _) => {
            let map = array.as_map();
            let entries = in_key_order(&normalize_struct(map.entries()), map.value_offsets());
            Arc::new(MapArray::new(field.clone(), map.offsets().clone(), entries, nulls, false))
        }
        _ => Arc::new(normalize_struct(array.as_struct())),
    }
}

/// `entries` with those of each map sorted by key, so that equal maps group together.
fn in_key_order(entries: &StructArray, offsets: &[i32]) -> StructArray {
    let keys = entries.column(0);
    let compare = arrow::array::make_comparator(keys, keys, Default::default()).expect("keys can be ordered");
    let mut order: Vec<u32> = (0..entries.len() as u32).collect();
    for bounds in offsets.windows(2) {
        order[bounds[0] as usize..bounds[1] as usize].sort_by(|&a, &b| compare(a as usize, b as usize));
    }
    crate::gather::gather(entries, &order.into()).as_struct().clone()
}

fn has_several_forms(layout: &DataType) -> bool {
    match layout {
        DataType::Map(..) => true,
        DataType::List(field) => has_several_forms(field.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| has_several_forms(field.data_type())),
        _ => layout.is_floating(),
    }
}

/// The constants of an `IN` list.
#[derive(Debug)]
pub struct ValueSet {
    members: Members,
    has_null: bool,
}

#[derive(Debug)]
enum Members {
    /// So few that comparing with each is quicker than hashing.
    Few(Vec<ArrayRef>),
    Integers(HashSet<i64>),
    /// Strings of at most twelve bytes, whose views hold all of them.
    ShortTexts(HashSet<u128>),
    Any(HashSet<Value<'static>>),
}

impl ValueSet {
    const MOST_COMPARED: usize = 4;

    /// The set of the array's values.
    pub fn new(values: &ArrayRef) -> Result<Self> {
        let nulls = values.logical_nulls();
        let rows = (0..values.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        let short_texts = values.as_string_view_opt().filter(|texts| texts.lengths().all(|length| length <= 12));
        let members = if values.len() <= Self::MOST_COMPARED {
            Members::Few(rows.map(|row| values.slice(row, 1)).collect())
        } else if let Some(integers) = stored_integers(values) {
            Members::Integers(rows.map(|row| integers[row]).collect())
        } else if let Some(texts) = short_texts {
            Members::ShortTexts(rows.map(|row| texts.views()[row]).collect())
        } else {
            let reader = Reader::new(values);
            Members::Any(rows.map(|row| reader.get(row).owned()).collect())
        };
        Ok(Self { members, has_null: values.logical_null_count() > 0 })
    }

    /// `value IN (...)` for each value, which has the set's type. NULL in the set turns false into NULL.
    pub fn contains(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let rows = values.len();
        let found = match &self.members {
            Members::Few(members) => members.iter().try_fold(BooleanBuffer::new_unset(rows), |found, member| {
                has_order(values, &Column::Constant(member.clone(), rows), Ordering::Equal).map(|equal| &found | &equal)
            })?,
            Members::Integers(members) => {
                let integers = stored_integers(values).expect("the values have the set's type");
                test_each(&integers, |value| members.contains(&value))
            }
            Members::ShortTexts(members) => test_each(values.as_string_view().views(), |view| members.contains(&view)),
            Members::Any(members) => {
                let (reader, members): (_, &HashSet<Value>) = (Reader::new(values), members);
                BooleanBuffer::collect_bool(rows, |row| members.contains(&reader.get(row)))
            }
        };
        let known = self.has_null.then(|| NullBuffer::new(found.clone()));
        Ok(BooleanArray::new(found, NullBuffer::union(values.logical_nulls().as_ref(), known.as_ref())))
    }
}
