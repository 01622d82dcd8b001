//! Aggregates that keep the values.

use std::cmp::Ordering;

use arrow::compute::SortOptions;
use hashbrown::HashMap;

use super::fold::State;
use crate::function::signature::*;
use crate::function::{BoundAggregate, Call, OrderHeader, WithinGroup, header};
use crate::value::{Value, canonical};
use crate::{Result, SqlType};

functions! {
    /// An array of the values that are not NULL.
    ["collect_list", "array_agg"] {nulls: Collected, depends_on_order: true}
    "(x)", "collect_list(x) FROM VALUES (2), (NULL), (2) t(x)" => "[2, 2]",
    Aggregate(|call| {
        let returns = SqlType::array(call.type_at(0).clone());
        call.takes(&[ANY])?.fold(returns, Rows::default(), |rows| Ok(Value::List(rows.values.clone())))
    }),
    |_, arguments| header::plain("collect_list", arguments);
    /// An array of the distinct values that are not NULL.
    ["collect_set"] {nulls: Collected, ignores_repeats: true} "(x)", "collect_set(x) FROM VALUES (2), (NULL), (2) t(x)" => "[2]",
    Aggregate(|call| collect_set(call.takes(&[WITHOUT_MAPS])?, SqlType::array(call.type_at(0).clone()), false));
    /// An array of the distinct elements of the arrays.
    ["collect_union"] {nulls: NeverNull}
    "(array)", "collect_union(x) FROM VALUES (array(1, 2)), (array(2, 3)) t(x)" => "[1, 2, 3]",
    Aggregate(|call| call.takes(&[WITHOUT_MAPS]).and(collect_set(call.takes(&[ARRAY])?, call.type_at(0).clone(), true)));
    /// The values joined by a separator. `WITHIN GROUP (ORDER BY ...)` gives their order.
    ["listagg", "string_agg"] {depends_on_order: true, within_group: Some(WithinGroup { bind: listagg, header: OrderHeader::Full })} "(x[, separator])",
    "listagg(x, '+') WITHIN GROUP (ORDER BY x) FROM VALUES ('b'), ('a') t(x)" => "a+b",
    Aggregate(|call| listagg(call, &[])), |name, a| header::with_defaults(name, a, 1, &["NULL"]);
}

const WITHOUT_MAPS: Param = Param::Family(
    "free of maps",
    |found| !found.contains(&|inner| matches!(inner, SqlType::Map(..))),
    |_| None,
);

/// The values of all rows, one row after another.
#[derive(Clone, Default)]
struct Rows {
    values: Vec<Value<'static>>,
    bytes: usize,
}

impl State for Rows {
    fn add(&mut self, row: &[Value]) {
        self.bytes += row.iter().map(Value::size).sum::<usize>();
        self.values.extend(row.iter().map(Value::owned));
    }

    fn merge(&mut self, later: &Self) {
        self.add(&later.values);
    }

    fn heap_bytes(&self) -> usize {
        self.bytes + (self.values.capacity() - self.values.len()) * size_of::<Value>()
    }
}

/// The distinct values, each with its place in the order of arrival.
#[derive(Clone)]
struct Distinct {
    places: HashMap<Value<'static>, usize>,
    bytes: usize,
    takes_arrays: bool,
}

impl Distinct {
    fn insert(&mut self, value: &Value) {
        let known: &HashMap<Value, usize> = &self.places;
        if !value.is_null() && !known.contains_key(value) {
            let value = if let Value::Double(number) = value {
                canonical(*number).into()
            } else {
                value.owned()
            };
            self.bytes += 2 * value.size();
            self.places.insert(value, self.places.len());
        }
    }

    fn in_order(&self) -> impl Iterator<Item = &Value<'static>> {
        let mut entries: Vec<_> = self.places.iter().collect();
        entries.sort_unstable_by_key(|(_, place)| **place);
        entries.into_iter().map(|(value, _)| value)
    }
}

impl State for Distinct {
    fn add(&mut self, row: &[Value]) {
        (if self.takes_arrays {
            row[0].list()
        } else {
            row
        })
        .iter()
        .for_each(|value| self.insert(value));
    }

    fn merge(&mut self, later: &Self) {
        later.in_order().for_each(|value| self.insert(value));
    }

    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

fn collect_set(
    signature: Signature,
    returns: SqlType,
    takes_arrays: bool,
) -> Result<BoundAggregate> {
    let empty = Distinct {
        places: HashMap::new(),
        bytes: 0,
        takes_arrays,
    };
    signature.fold(returns, empty, |distinct| {
        Ok(distinct.in_order().cloned().collect())
    })
}

/// Compares two rows by their last values, which are the sort keys that `order` describes.
fn compare_keys(a: &[Value], b: &[Value], order: &[SortOptions]) -> Ordering {
    crate::interrupt::checkpoint();
    let keys = a.iter().zip(b).skip(a.len() - order.len()).zip(order);
    keys.fold(Ordering::Equal, |so_far, ((a, b), key)| {
        let is_reversed = if a.is_null() || b.is_null() {
            !key.nulls_first
        } else {
            key.descending
        };
        so_far.then_with(|| if is_reversed { b.cmp(a) } else { a.cmp(b) })
    })
}

fn listagg(call: &Call, order: &[SortOptions]) -> Result<BoundAggregate> {
    let width = call.arguments.len();
    let order = order.to_vec();
    let own = Call {
        arguments: &call.arguments[..width - order.len()],
        ..*call
    };
    let returns = own.coerce(0, &STRING_OR_BINARY)?;
    let mut types = own
        .takes_some(&[STRING_OR_BINARY, Param::Coercible(returns.clone())], 1)?
        .types;
    let separator = own
        .optional_constant(1, &Param::Coercible(returns.clone()))?
        .unwrap_or_default();
    for position in own.arguments.len()..width {
        types.push(call.coerce(position, &ORDERABLE)?);
    }
    let is_binary = returns == SqlType::Binary;
    call.cast_to(types)
        .with_nulls()
        .fold(returns, Rows::default(), move |state| {
            let mut rows: Vec<&[Value]> = state
                .values
                .chunks(width)
                .filter(|row| !row[0].is_null())
                .collect();
            rows.sort_by(|a, b| compare_keys(a, b, &order));
            let values = rows.iter().map(|row| &row[0]);
            Ok(match is_binary {
                _ if rows.is_empty() => Value::Null,
                true => values
                    .map(Value::bytes)
                    .collect::<Vec<_>>()
                    .join(separator.bytes())
                    .into(),
                false => values
                    .map(Value::text)
                    .collect::<Vec<_>>()
                    .join(separator.text())
                    .into(),
            })
        })
}

/// Pairs of a value and a key, among which are the `count` with the most extreme keys.
#[derive(Clone)]
struct Top {
    rows: Rows,
    count: usize,
    is_descending: bool,
}

impl Top {
    fn best(&self) -> Vec<&[Value<'static>]> {
        let mut pairs: Vec<_> = self.rows.values.chunks(2).collect();
        let order = SortOptions {
            descending: self.is_descending,
            nulls_first: false,
        };
        pairs.sort_by(|a, b| compare_keys(a, b, &[order]));
        pairs.truncate(self.count);
        pairs
    }
}

impl State for Top {
    fn add(&mut self, row: &[Value]) {
        if !row[1].is_null() {
            self.rows.add(&row[..2]);
        }
        if self.rows.values.len() > 4 * self.count {
            let mut kept = Rows::default();
            self.best().into_iter().for_each(|pair| kept.add(pair));
            self.rows = kept;
        }
    }

    fn merge(&mut self, later: &Self) {
        later.rows.values.chunks(2).for_each(|pair| self.add(pair));
    }

    fn heap_bytes(&self) -> usize {
        self.rows.heap_bytes()
    }
}

/// `min_by` and `max_by` for several rows.
pub fn top(signature: Signature, count: usize, is_descending: bool) -> Result<BoundAggregate> {
    let returns = SqlType::array(signature.types[0].clone());
    signature.with_nulls().fold(
        returns,
        Top {
            rows: Rows::default(),
            count,
            is_descending,
        },
        |top| {
            let best = top.best();
            Ok(if best.is_empty() {
                Value::Null
            } else {
                best.iter().map(|pair| pair[0].clone()).collect()
            })
        },
    )
}
