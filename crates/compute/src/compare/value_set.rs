//! Looking values up in a list of constants, as `IN` does.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use hashbrown::HashSet;

use super::has_order;
use crate::gather::INLINE_BYTES;
use crate::gather::{stored_integers, test_each};
use crate::value::{Reader, Value};
use crate::{Column, Result};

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
    const MAX_COMPARED: usize = 4;

    /// The set of the array's values.
    pub fn new(values: &ArrayRef) -> Result<Self> {
        let nulls = values.logical_nulls();
        let rows =
            (0..values.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        let short_texts = values.as_string_view_opt().filter(|texts| {
            texts
                .lengths()
                .all(|length| length as usize <= INLINE_BYTES)
        });
        let members = if values.len() <= Self::MAX_COMPARED {
            Members::Few(rows.map(|row| values.slice(row, 1)).collect())
        } else if let Some(integers) = stored_integers(values) {
            Members::Integers(rows.map(|row| integers[row]).collect())
        } else if let Some(texts) = short_texts {
            Members::ShortTexts(rows.map(|row| texts.views()[row]).collect())
        } else {
            let reader = Reader::new(values);
            Members::Any(rows.map(|row| reader.get(row).owned()).collect())
        };
        Ok(Self {
            members,
            has_null: values.logical_null_count() > 0,
        })
    }

    /// `value IN (...)` for each value, which has the set's type. NULL in the set turns false into
    /// NULL.
    pub fn contains(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let rows = values.len();
        let found = match &self.members {
            Members::Few(members) => {
                members
                    .iter()
                    .try_fold(BooleanBuffer::new_unset(rows), |found, member| {
                        has_order(
                            values,
                            &Column::Constant(member.clone(), rows),
                            Ordering::Equal,
                        )
                        .map(|equal| &found | &equal)
                    })?
            }
            Members::Integers(members) => {
                let integers = stored_integers(values).expect("the values have the set's type");
                test_each(&integers, |value| members.contains(&value))
            }
            Members::ShortTexts(members) => test_each(values.as_string_view().views(), |view| {
                members.contains(&view)
            }),
            Members::Any(members) => {
                let reader = Reader::new(values);
                let members: &HashSet<Value> = members;
                BooleanBuffer::collect_bool(rows, |row| members.contains(&reader.get(row)))
            }
        };
        let known = self.has_null.then(|| NullBuffer::new(found.clone()));
        Ok(BooleanArray::new(
            found,
            NullBuffer::union(values.logical_nulls().as_ref(), known.as_ref()),
        ))
    }
}
