//! Computing once for each value of a dictionary, which mostly comes with many batches: that of a
//! file's column, or a join's build side.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef};
use tenon_compute::lock;

/// How many dictionaries are remembered. Each thread reads one at a time.
const REMEMBERED: usize = 16;
/// Results are outside the memory limit, so a larger dictionary is left alone.
const MAX_VALUES: usize = 1 << 17;

struct Seen {
    values: ArrayRef,
    rows: usize,
    /// Absent until they have been computed, and `None` within if that failed.
    results: Option<Option<ArrayRef>>,
}

/// The dictionaries that one step has met of late.
#[derive(Default)]
pub struct Dictionaries(Mutex<VecDeque<Seen>>);

impl Dictionaries {
    /// What `compute` gives for `values`, once enough `rows` have come with them to pay for it.
    pub fn results(
        &self,
        values: &ArrayRef,
        rows: usize,
        compute: impl FnOnce() -> Option<ArrayRef>,
    ) -> Option<ArrayRef> {
        if !(1..=MAX_VALUES).contains(&values.len()) {
            return None;
        }
        let is_own = |seen: &Seen| Arc::ptr_eq(&seen.values, values);
        let mut all = lock(&self.0);
        // A dictionary that nothing else holds will not come again.
        all.retain(|seen| Arc::strong_count(&seen.values) > 1);
        let place = all.iter().position(is_own).unwrap_or_else(|| {
            all.truncate(REMEMBERED - 1);
            all.push_front(Seen {
                values: values.clone(),
                rows: 0,
                results: None,
            });
            0
        });
        let seen = &mut all[place];
        seen.rows += rows;
        // A filter makes a new "dictionary" of each batch, with no more rows than values.
        if seen.results.is_some() || seen.rows <= values.len() {
            return seen.results.clone().flatten();
        }
        drop(all);
        let results = compute();
        if let Some(seen) = lock(&self.0).iter_mut().find(|seen| is_own(seen)) {
            seen.results = Some(results.clone());
        }
        results
    }
}
