//! The aggregates of vectors. They compute in FLOAT, as Spark's do.

use super::fold::State;
use crate::function::vector::{VECTOR, dimension_mismatch};
use crate::function::{BoundAggregate, Call};
use crate::value::Value;
use crate::{Result, SqlType};

functions! {
    /// The sum at each position of vectors of one length. A vector that holds a NULL is skipped.
    ["vector_sum"] {adds_values: true} "(vector)",
    "vector_sum(v) FROM VALUES (array(1F, 5F)), (array(2F, 0F)) t(v)" => "[3.0, 5.0]", Aggregate(|call| bind(call, false));
    /// The mean at each position of vectors of one length. A vector that holds a NULL is skipped.
    ["vector_avg"] {adds_values: true, is_average: true} "(vector)",
    "vector_avg(v) FROM VALUES (array(1F, 5F)), (array(2F, 0F)) t(v)" => "[1.5, 2.5]", Aggregate(|call| bind(call, true));
}

#[derive(Clone, Default)]
struct Vectors {
    is_mean: bool,
    count: u64,
    /// The sums or the means so far.
    elements: Vec<f32>,
    /// The first length that differed from that of `elements`.
    bad_length: Option<usize>,
}

fn bind(call: &Call, is_mean: bool) -> Result<BoundAggregate> {
    let name = call.name.to_string();
    let empty = Vectors {
        is_mean,
        ..Vectors::default()
    };
    call.takes(&[VECTOR])?.fold(
        SqlType::array(SqlType::Float),
        empty,
        move |state| match state.bad_length {
            Some(length) => Err(dimension_mismatch(&name, state.elements.len(), length)),
            None if state.count == 0 => Ok(Value::Null),
            None => Ok(state.elements.iter().copied().map(f64::from).collect()),
        },
    )
}

impl Vectors {
    /// Takes the sum or the mean of `count` more vectors.
    fn include(&mut self, vector: impl ExactSizeIterator<Item = f32>, count: u64) {
        let is_first = self.count == 0;
        self.count += count;
        if is_first {
            self.elements.extend(vector);
        } else if vector.len() != self.elements.len() {
            self.bad_length.get_or_insert(vector.len());
        } else if self.is_mean {
            let weight = count as f32 / self.count as f32;
            self.elements
                .iter_mut()
                .zip(vector)
                .for_each(|(mean, next)| *mean += (next - *mean) * weight);
        } else {
            self.elements
                .iter_mut()
                .zip(vector)
                .for_each(|(sum, next)| *sum += next);
        }
    }
}

impl State for Vectors {
    fn add(&mut self, row: &[Value]) {
        let vector = row[0].list();
        if !vector.iter().any(Value::is_null) {
            self.include(vector.iter().map(|element| element.double() as f32), 1);
        }
    }

    fn merge(&mut self, later: &Self) {
        if later.count > 0 {
            self.include(later.elements.iter().copied(), later.count);
            self.bad_length = self.bad_length.or(later.bad_length);
        }
    }

    fn heap_bytes(&self) -> usize {
        self.elements.capacity() * size_of::<f32>()
    }
}
