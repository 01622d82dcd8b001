//! `sample` and `randomSplit`. Each row draws a number from 0 to 1, which decides how often it is
//! kept.

use std::sync::Arc;

use tenon_compute::{Error, Result};
use tenon_frontend::syntax::{Expr, ExprKind, Ordering, Query, Relation};
use tenon_protocol as proto;

use super::rows::filtered;
use super::{Lowering, column_at, select};

/// The most times that a sample with replacement gives a row on average.
const MAX_FRACTION: f64 = 500.0;

fn draw(seed: Option<i64>) -> Expr {
    Expr::call("rand", seed.map(Expr::literal).into_iter().collect())
}

/// For 0, 1, 2 and so on, the chance that a Poisson variable with this `mean` is at most that. The
/// list ends where the rest makes no difference to a double.
fn poisson_thresholds(mean: f64) -> Vec<f64> {
    let mut chance = (-mean).exp();
    let mut thresholds = vec![chance];
    loop {
        let count = thresholds.len();
        chance *= mean / count as f64;
        if count as f64 > mean && chance < f64::EPSILON {
            return thresholds;
        }
        thresholds.push(thresholds[count - 1] + chance);
    }
}

impl Lowering<'_> {
    pub(super) fn sample(&mut self, step: &proto::Sample) -> Result<Query> {
        let mut input = self.input(step.input.as_deref())?;
        let fraction = step.upper_bound - step.lower_bound;
        if step.with_replacement() {
            return self.resample(input, fraction, step.seed);
        }
        // The bounds of a split are sums, and so not exact.
        if !(-1e-6..=1.0 + 1e-6).contains(&fraction) {
            return Err(bad_fraction(fraction, 1.0));
        }
        // The parts of a split must each see the rows in the same order.
        if step.deterministic_order {
            let fields = self.fields(&input)?;
            let orderable =
                (0..fields.len()).filter(|&position| fields[position].data_type.is_orderable());
            let order = orderable.map(column_at).map(Ordering::ascending).collect();
            input = Arc::new(Relation::Arranged {
                input,
                order,
                distribution: Vec::new(),
            });
        }
        let is_below = |bound: f64| Expr::call("<", vec![draw(step.seed), Expr::literal(bound)]);
        // Each `rand` must draw for every row, which `AND` would not let the second do.
        let is_between = Expr::call(
            "!=",
            vec![is_below(step.lower_bound), is_below(step.upper_bound)],
        );
        Ok(filtered(input, is_between))
    }

    /// A sample with replacement. A row comes once for each threshold that its draw reaches.
    fn resample(&self, input: Query, fraction: f64, seed: Option<i64>) -> Result<Query> {
        if !(0.0..=MAX_FRACTION).contains(&fraction) {
            return Err(bad_fraction(fraction, MAX_FRACTION));
        }
        let width = self.fields(&input)?.len();
        let drawn = select(vec![Expr::star(), draw(seed)], input);
        let thresholds = poisson_thresholds(fraction).into_iter().map(Expr::literal);
        let thresholds = Expr::call("array", thresholds.collect());
        let is_reached = Expr::call("<=", vec![Expr::name("threshold"), column_at(width)]);
        let is_reached = ExprKind::Lambda(vec!["threshold".to_string()], Box::new(is_reached));
        let reached = Expr::call("filter", vec![thresholds, is_reached.into()]);
        let copies = select(
            vec![Expr::star(), Expr::call("explode", vec![reached])],
            drawn,
        );
        Ok(select((0..width).map(column_at).collect(), copies))
    }
}

fn bad_fraction(fraction: f64, most: f64) -> Error {
    let message =
        format!("The fraction of this sample must be from 0 to {most}, and is {fraction}.");
    Error::new("INVALID_FRACTION", message)
}
