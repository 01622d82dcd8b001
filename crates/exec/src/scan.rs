//! Where rows come from: tables, ranges, and results that several parts of a plan share.

use std::ops::Bound;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use tenon_compute::source::{ColumnBounds, ScanRequest};
use tenon_compute::{BATCH_ROWS, Batch, Result, Scalar};
use tenon_plan::{Attribute, Expr, SharedId, Table, column_bounds};

use super::filter::KeyFilter;
use super::scan_filter::RowFilter;
use super::{Context, Flow, Operator, Sink, lock};

pub struct Scan {
    table: Arc<dyn Table>,
    /// Every column that the plan knows, with its position in the table.
    known: Vec<(usize, Attribute)>,
    request: ScanRequest,
}

impl Scan {
    /// Reads the columns of `layout`, in the rows for which `conjuncts` hold.
    pub fn new(scan: &tenon_plan::Scan, conjuncts: &[Expr], layout: &[Attribute]) -> Result<Self> {
        let mut scan = Self {
            table: scan.table.clone(),
            known: scan.columns.clone(),
            request: ScanRequest::default(),
        };
        scan.request.columns = scan.positions(layout);
        let last_failing = conjuncts.iter().rposition(Expr::can_fail);
        let mut place = 0;
        for group in conjuncts.chunk_by(|a, b| a.columns() == b.columns()) {
            let columns = group[0].columns();
            let is_guard = Some(place) <= last_failing;
            place += group.len();
            let positions = scan.positions(&columns);
            let filter = RowFilter::of_conjuncts(group, &columns, positions, is_guard)?;
            scan.request.filters.push(Arc::new(filter));
        }
        for (column, [low, high]) in conjuncts.iter().filter_map(column_bounds) {
            let bounds = |column| ColumnBounds {
                column,
                low: low.cloned(),
                high: high.cloned(),
            };
            scan.request
                .bounds
                .extend(scan.position(column).map(bounds));
        }
        Ok(scan)
    }

    fn position(&self, column: &Attribute) -> Option<usize> {
        self.known
            .iter()
            .find(|(_, own)| own == column)
            .map(|(position, _)| *position)
    }

    fn positions(&self, columns: &[Attribute]) -> Vec<usize> {
        columns
            .iter()
            .filter_map(|column| self.position(column))
            .collect()
    }
}

impl Operator for Scan {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let mut request = self.request.clone();
        let mut join_filters = Vec::new();
        for KeyFilter { column, keys } in filters {
            let Some(position) = self.position(column) else {
                continue;
            };
            let filter = Arc::new(RowFilter::of_keys(keys.clone(), position));
            let end = |stored: &i64| {
                Scalar::from_stored_integer(&column.data_type, *stored)
                    .map_or(Bound::Unbounded, Bound::Included)
            };
            request.bounds.push(ColumnBounds {
                column: position,
                low: end(keys.range.start()),
                high: end(keys.range.end()),
            });
            request.filters.push(filter.clone());
            join_filters.push((column, filter));
        }
        cx.drain(&*self.table.scan(request, &cx.execution.query)?, sink)?;
        for (column, filter) in join_filters {
            let dropped = filter.dropped_rows();
            cx.remark(
                "join filter",
                format!(
                    "on {column}, dropped {} rows",
                    tenon_compute::figures::count(dropped)
                ),
            );
        }
        Ok(())
    }
}

pub struct Range {
    pub start: i64,
    pub step: i64,
    pub count: u64,
}

impl Operator for Range {
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        const TASK_ROWS: u64 = 4 * BATCH_ROWS as u64;
        cx.for_each(self.count.div_ceil(TASK_ROWS) as usize, &|task, number| {
            let first = number as u64 * TASK_ROWS;
            let ids = (first..first + TASK_ROWS.min(self.count - first))
                .map(|row| self.start.wrapping_add(self.step.wrapping_mul(row as i64)));
            let ids: ArrayRef = Arc::new(Int64Array::from(ids.collect::<Vec<i64>>()));
            sink(
                task,
                Batch {
                    rows: ids.len(),
                    columns: vec![ids.into()],
                },
            )
        })
    }
}

/// Computes its first input once, for the references within its second.
pub struct Share(pub SharedId);

impl Operator for Share {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let blocks = cx.collect(|sink| cx.run_input(0, &[], sink), |batch| cx.store(&batch))?;
        lock(&cx.execution.shared).insert(self.0.clone(), Arc::new(blocks));
        let outcome = cx.run_input(1, filters, sink);
        lock(&cx.execution.shared).remove(&self.0);
        outcome
    }
}

pub struct Reference {
    pub id: SharedId,
    pub positions: Vec<usize>,
}

impl Operator for Reference {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let blocks = lock(&cx.execution.shared).get(&self.id).cloned();
        let blocks = blocks.ok_or_else(|| {
            tenon_compute::Error::internal("Shared rows are read before they are computed.")
        })?;
        cx.replay(&blocks, &|task, batch| {
            let batch = batch.project(&self.positions);
            sink(task, KeyFilter::apply(filters, cx.node, batch))
        })
    }
}
