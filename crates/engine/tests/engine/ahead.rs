//! Parts of a plan that run ahead of their turn change nothing but the time.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use tenon_engine::provider::{Numbered, QueryContext, ScanRequest, Source, Table, TableStatistics};
use tenon_engine::{Batch, Field, Result, SqlType};

use super::{error_class, rows, session_alone};

/// A table of one morsel, which gives a row only if another such is read at the same time.
struct Meeting {
    arrivals: Arc<(Mutex<usize>, Condvar)>,
    fields: Vec<Field>,
    statistics: TableStatistics,
}

impl Table for Meeting {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn statistics(&self) -> &TableStatistics {
        &self.statistics
    }

    fn scan<'a>(&'a self, _: ScanRequest, _: &QueryContext) -> Result<Box<dyn Source + 'a>> {
        let morsel = |_| {
            let (count, arrived) = &*self.arrivals;
            let mut count = count.lock().unwrap();
            *count += 1;
            arrived.notify_all();
            let patience = Duration::from_secs(60);
            let waited = arrived.wait_timeout_while(count, patience, |count| *count < 2);
            let rows = usize::from(!waited.unwrap().1.timed_out());
            std::iter::once(Ok(Batch::from_arrays([], rows)))
        };
        Ok(Box::new(Numbered::new(1, morsel)))
    }
}

#[test]
fn independent_inputs_are_read_side_by_side() {
    for sql in [
        "SELECT count(*) FROM (SELECT 1 FROM a UNION ALL SELECT 1 FROM b)",
        "SELECT (SELECT count(*) FROM a) + (SELECT count(*) FROM b)",
    ] {
        let session = session_alone(3, &[]);
        let arrivals = Arc::default();
        for name in ["a", "b"] {
            let table = Meeting {
                arrivals: Arc::clone(&arrivals),
                fields: vec![Field::new("id", SqlType::BigInt)],
                statistics: TableStatistics {
                    rows: 50_000,
                    columns: Vec::new(),
                },
            };
            session.register_table(name, Arc::new(table));
        }
        assert_eq!(rows(&session, sql), ["2"], "{sql}");
    }
}

#[test]
fn the_branches_of_a_union_keep_their_order_and_their_last_digits() {
    let branch = |number: i64| format!("SELECT id + {number} * 20000 AS n FROM range(20000)");
    let all = (0..6).map(branch).collect::<Vec<_>>().join(" UNION ALL ");
    let sum: f64 = (0..120_000).map(|n| 1.0 / f64::from(n + 1)).sum();
    let sampled: Vec<String> = (0..120_000).step_by(5000).map(|n| n.to_string()).collect();
    let session = session_alone(3, &[]);
    for _ in 0..10 {
        let total = rows(&session, &format!("SELECT sum(1D / (n + 1)) FROM ({all})"));
        assert_eq!(total[0].parse(), Ok(sum));
        let sql = format!("SELECT n FROM ({all}) WHERE n % 5000 = 0");
        assert_eq!(rows(&session, &sql), sampled);
    }
}

#[test]
fn an_error_counts_only_if_the_rows_are_needed() {
    let session = session_alone(3, &[]);
    let failing = "SELECT sum(1 div (id - 7)) FROM range(20000)";
    let slow = "SELECT count(*) FROM range(300000) WHERE hash(id) = hash(id) OR id > 0";
    for _ in 0..5 {
        let both = format!("{slow} UNION ALL {failing}");
        assert_eq!(error_class(&session, &both), "DIVIDE_BY_ZERO");
        assert_eq!(
            rows(&session, &format!("SELECT * FROM ({both}) LIMIT 1")),
            ["300000"]
        );
    }
}
