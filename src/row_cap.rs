//! Which rows of a large result a screen gets.

use std::collections::VecDeque;

use tenon_compute::Batch;

/// The most rows that are shown of a result's end.
const MAX_LAST_ROWS: u64 = 20;

/// Lets the first rows through, and holds back those that may follow them. These are the last ones
/// if the result's end is reached, and otherwise the next ones.
pub struct RowCap {
    first_rows: u64,
    last_rows: u64,
    pub seen: u64,
    next: Vec<Batch>,
    last: VecDeque<Batch>,
}

impl RowCap {
    /// Shows `room` rows in all.
    pub fn new(room: u64, shows_last: bool) -> Self {
        let last_rows = if shows_last {
            MAX_LAST_ROWS.min(room / 2)
        } else {
            0
        };
        Self {
            first_rows: room - last_rows,
            last_rows,
            seen: 0,
            next: Vec::new(),
            last: VecDeque::new(),
        }
    }

    /// Whether more rows have come than are shown.
    pub fn is_exceeded(&self) -> bool {
        self.seen > self.first_rows + self.last_rows
    }

    /// Counts `batch`, and gives the part of it that is to be shown at once.
    pub fn admit(&mut self, batch: Batch) -> Option<Batch> {
        let rows_below =
            |limit: u64| limit.saturating_sub(self.seen).min(batch.rows as u64) as usize;
        let first = rows_below(self.first_rows);
        let next = rows_below(self.first_rows + self.last_rows) - first;
        self.seen += batch.rows as u64;
        if first == batch.rows {
            return Some(batch);
        }
        if next > 0 {
            self.next.push(batch.slice(first, next));
        }
        self.keep_last(&batch);
        (first > 0).then(|| batch.slice(0, first))
    }

    fn keep_last(&mut self, batch: &Batch) {
        let wanted = self.last_rows as usize;
        self.last.push_back(batch.clone());
        let mut held: usize = self.last.iter().map(|batch| batch.rows).sum();
        while held > wanted
            && let Some(oldest) = self.last.pop_front()
        {
            let dropped = oldest.rows.min(held - wanted);
            held -= dropped;
            if dropped < oldest.rows {
                self.last
                    .push_front(oldest.slice(dropped, oldest.rows - dropped));
            }
        }
    }

    /// The rows that are still to be shown, and how many of them come after a gap.
    pub fn rest(self, is_whole: bool) -> (Vec<Batch>, u64) {
        if is_whole && self.is_exceeded() {
            (self.last.into(), self.last_rows)
        } else {
            (self.next, 0)
        }
    }
}
