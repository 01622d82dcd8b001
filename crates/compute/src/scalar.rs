//! One typed value.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int32Array, Int64Array, StringViewArray,
};
use arrow::datatypes::{DataType, Float32Type, Float64Type};

use crate::{Column, Nullability, SqlType, gather};

/// A value, or NULL, of a SQL type.
#[derive(Clone, Debug)]
pub struct Scalar {
    data_type: SqlType,
    array: ArrayRef,
    /// What Spark's schema says of the expression that it is the value of, if it is that of one.
    declared: Option<Arc<Nullability>>,
}

impl Scalar {
    /// The value in `row` of `array`, which stores `data_type`.
    pub fn new(data_type: SqlType, array: &ArrayRef, row: usize) -> Self {
        Self {
            data_type,
            array: array.slice(row, 1),
            declared: None,
        }
    }

    /// The value of `data_type` that the integer `stored` stands for, if the type is stored so and
    /// can hold it.
    pub fn from_stored_integer(data_type: &SqlType, stored: i64) -> Option<Self> {
        let layout = data_type.to_arrow();
        let array = match layout.primitive_width().filter(|_| !layout.is_floating())? {
            _ if data_type.is_integer() => return Some(stored.into()),
            4 => crate::value::from_raw(vec![i32::try_from(stored).ok()?], None, &layout),
            8 => crate::value::from_raw(vec![stored], None, &layout),
            _ => return None,
        };
        Some(Self::new(data_type.clone(), &array, 0))
    }

    /// NULL of this type.
    pub fn null(data_type: SqlType) -> Self {
        Self {
            array: arrow::array::new_null_array(&data_type.to_arrow(), 1),
            data_type,
            declared: None,
        }
    }

    /// The same value, of which a schema is to say this.
    pub fn declaring(self, declared: Nullability) -> Self {
        Self {
            declared: Some(Arc::new(declared)),
            ..self
        }
    }

    /// What a schema says of it. That of `CAST('1' AS INT)` is nullable, although it is not NULL.
    pub fn nullability(&self) -> Nullability {
        let mut known = self
            .declared
            .as_deref()
            .cloned()
            .unwrap_or(Nullability::filled_if(true));
        known.is_filled &= !self.is_null();
        known
    }

    /// The value's type.
    pub fn data_type(&self) -> &SqlType {
        &self.data_type
    }

    /// The value as an array of one row.
    pub fn array(&self) -> &ArrayRef {
        &self.array
    }

    /// The value repeated `rows` times.
    pub fn to_column(&self, rows: usize) -> Column {
        Column::Constant(self.array.clone(), rows)
    }

    /// Whether the value is NULL.
    pub fn is_null(&self) -> bool {
        self.array.logical_null_count() == 1
    }

    /// The value of a BOOLEAN that is not NULL.
    pub fn as_bool(&self) -> Option<bool> {
        self.array
            .as_boolean_opt()
            .filter(|_| !self.is_null())
            .map(|array| array.value(0))
    }

    /// The value of a STRING that is not NULL.
    pub fn as_str(&self) -> Option<&str> {
        self.array
            .as_string_view_opt()
            .filter(|_| !self.is_null())
            .map(|array| array.value(0))
    }

    /// The value of an integer that is not NULL.
    pub fn as_i64(&self) -> Option<i64> {
        self.stored_integer()
            .filter(|_| self.data_type.is_integer())
    }

    /// The integer that stores the value: days for a date, unscaled digits for a short decimal, and
    /// so on.
    pub fn stored_integer(&self) -> Option<i64> {
        gather::stored_integers(&self.array)
            .filter(|_| !self.is_null())
            .map(|values| values[0])
    }

    /// The value of a FLOAT or DOUBLE that is not NULL.
    pub fn as_f64(&self) -> Option<f64> {
        match self.array.data_type() {
            _ if self.is_null() => None,
            DataType::Float32 => Some(self.array.as_primitive::<Float32Type>().value(0).into()),
            DataType::Float64 => Some(self.array.as_primitive::<Float64Type>().value(0)),
            _ => None,
        }
    }
}

/// Equality of spelling, for matching expressions: NULL equals NULL, and 0.0 differs from -0.0.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.data_type == other.data_type && *self.array == *other.array
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (
            self.stored_integer(),
            self.as_str(),
            self.as_f64().map(f64::to_bits),
        )
            .hash(state);
    }
}

macro_rules! scalar_from {
    ($($native:ty => $sql:ident in $array:ty),*) => {$(
        impl From<$native> for Scalar {
            fn from(value: $native) -> Self {
                Self { data_type: SqlType::$sql, array: Arc::new(<$array>::from(vec![value])), declared: None }
            }
        }
    )*};
}

scalar_from!(
    bool => Boolean in BooleanArray,
    i32 => Int in Int32Array,
    i64 => BigInt in Int64Array,
    f64 => Double in Float64Array,
    &str => String in StringViewArray
);

/// `None` is a NULL that has no type yet.
impl<T: Into<Scalar>> From<Option<T>> for Scalar {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(|| Self::null(SqlType::Void), Into::into)
    }
}
