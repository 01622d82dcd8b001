//! Variance, correlation and regression. The updates are Welford's, in the order of operations that
//! gives Spark's last digits.

use super::fold::State;

use crate::function::signature::*;
use crate::function::{BoundAggregate, Call};
use crate::value::Value;
use crate::{Result, SqlType};

functions! {
    /// The variance of a sample.
    ["var_samp", "variance"] "(x)", "var_samp(x) FROM VALUES (1), (3) t(x)" => "2.0",
    Aggregate(|call| of_one(call, |m| (m.n > 1.0).then(|| m.m2 / (m.n - 1.0))));
    /// The variance of a population.
    ["var_pop"] "(x)", "var_pop(x) FROM VALUES (1), (3) t(x)" => "1.0",
    Aggregate(|call| of_one(call, |m| Some(m.m2 / m.n)));
    /// The standard deviation of a sample.
    ["stddev_samp", "stddev", "std"] "(x)", "stddev(x) FROM VALUES (1), (3), (5) t(x)" => "2.0",
    Aggregate(|call| of_one(call, |m| (m.n > 1.0).then(|| (m.m2 / (m.n - 1.0)).sqrt())));
    /// The standard deviation of a population.
    ["stddev_pop"] "(x)", "stddev_pop(x) FROM VALUES (1), (5) t(x)" => "2.0",
    Aggregate(|call| of_one(call, |m| Some((m.m2 / m.n).sqrt())));
    /// The skewness of a population.
    ["skewness"] "(x)", "skewness(x) FROM VALUES (1), (3) t(x)" => "0.0",
    Aggregate(|call| of_one(call, |m| (m.m2 != 0.0).then(|| m.n.sqrt() * m.m3 / (m.m2 * m.m2 * m.m2).sqrt())));
    /// The excess kurtosis of a population.
    ["kurtosis"] "(x)", "kurtosis(x) FROM VALUES (1), (3) t(x)" => "-2.0",
    Aggregate(|call| of_one(call, |m| (m.m2 != 0.0).then(|| m.n * m.m4 / (m.m2 * m.m2) - 3.0)));
    /// The covariance of a sample.
    ["covar_samp"] "(x, y)", "covar_samp(x, y) FROM VALUES (1, 2), (3, 6) t(x, y)" => "4.0",
    Aggregate(|call| of_two(call, 0, |p| (p.n > 1.0).then(|| p.xy / (p.n - 1.0))));
    /// The covariance of a population.
    ["covar_pop"] "(x, y)", "covar_pop(x, y) FROM VALUES (1, 2), (3, 6) t(x, y)" => "2.0",
    Aggregate(|call| of_two(call, 0, |p| Some(p.xy / p.n)));
    /// Pearson's correlation.
    ["corr"] "(x, y)", "corr(x, y) FROM VALUES (1, 2), (3, 6) t(x, y)" => "1.0",
    Aggregate(|call| of_two(call, 0, |p| (p.n > 1.0 && p.xx * p.yy != 0.0).then(|| p.xy / (p.xx * p.yy).sqrt())));
    /// The number of rows in which neither is NULL. The other `regr_` functions use just these rows.
    ["regr_count"] {nulls: NeverNull} "(y, x)", "regr_count(y, x) FROM VALUES (1, 2), (NULL, 6) t(x, y)" => "1",
    Aggregate(|call| call.takes(&[DOUBLE, DOUBLE])?.fold(SqlType::BigInt, Pairs::default(), |p| Ok((p.n as i64).into())));
    /// The mean of `x`.
    ["regr_avgx"] "(y, x)", "regr_avgx(y, x) FROM VALUES (1, 2), (3, 6) t(x, y)" => "2.0",
    Aggregate(|call| of_two(call, 1, |p| Some(p.x_sum / p.n)));
    /// The mean of `y`.
    ["regr_avgy"] "(y, x)", "regr_avgy(y, x) FROM VALUES (1, 2), (3, 6) t(x, y)" => "4.0",
    Aggregate(|call| of_two(call, 0, |p| Some(p.x_sum / p.n)));
    /// The slope of the least-squares line.
    ["regr_slope"] "(y, x)", "regr_slope(y, x) FROM VALUES (1, 3), (3, 7) t(x, y)" => "2.0",
    Aggregate(|call| of_two(call, 1, Pairs::slope));
    /// Where the least-squares line meets `x = 0`.
    ["regr_intercept"] "(y, x)", "regr_intercept(y, x) FROM VALUES (1, 3), (3, 7) t(x, y)" => "1.0",
    Aggregate(|call| of_two(call, 1, |p| Some(p.y_mean - p.slope()? * p.x_mean)));
    /// The share of the variance of `y` that the line explains.
    ["regr_r2"] "(y, x)", "regr_r2(y, x) FROM VALUES (1, 3), (3, 7) t(x, y)" => "1.0",
    Aggregate(|call| of_two(call, 0, |p| {
        (p.yy != 0.0).then(|| if p.xx == 0.0 { 1.0 } else { (p.xy / (p.xx * p.yy).sqrt()).powi(2) })
    }));
    /// The sum of the squared deviations of `x`.
    ["regr_sxx"] "(y, x)", "regr_sxx(y, x) FROM VALUES (1, 3), (3, 7) t(x, y)" => "2.0",
    Aggregate(|call| of_two(call, 1, |p| Some(p.x_moments.m2)));
    /// The sum of the squared deviations of `y`.
    ["regr_syy"] "(y, x)", "regr_syy(y, x) FROM VALUES (1, 3), (3, 7) t(x, y)" => "8.0",
    Aggregate(|call| of_two(call, 0, |p| Some(p.x_moments.m2)));
    /// The sum of the products of the deviations.
    ["regr_sxy"] "(y, x)", "regr_sxy(y, x) FROM VALUES (1, 3), (3, 7) t(x, y)" => "4.0",
    Aggregate(|call| of_two(call, 0, |p| Some(p.xy)));
}

/// The count, the mean, and the sums of the second to fourth powers of the deviations from it.
#[derive(Clone, Copy, Default)]
struct Moments {
    n: f64,
    mean: f64,
    m2: f64,
    m3: f64,
    m4: f64,
}

impl State for Moments {
    const ROUNDS: bool = true;

    fn add(&mut self, row: &[Value]) {
        self.n += 1.0;
        let delta = row[0].double() - self.mean;
        let step = delta / self.n;
        let delta2 = delta * delta;
        let step2 = step * step;
        self.mean += step;
        self.m2 += delta * (delta - step);
        self.m3 = self.m3 - 3.0 * step * self.m2 + delta * (delta2 - step2);
        self.m4 = self.m4 - 4.0 * step * self.m3 - 6.0 * step2 * self.m2
            + delta * (delta * delta2 - step * step2);
    }

    fn merge(&mut self, later: &Self) {
        let a = *self;
        let b = *later;
        if a.n == 0.0 || b.n == 0.0 {
            *self = if a.n == 0.0 { b } else { a };
            return;
        }
        let delta = b.mean - a.mean;
        let step = delta / (a.n + b.n);
        self.n += b.n;
        self.mean += step * b.n;
        self.m2 = a.m2 + b.m2 + delta * step * a.n * b.n;
        self.m3 = a.m3
            + b.m3
            + step * step * delta * a.n * b.n * (a.n - b.n)
            + 3.0 * step * (a.n * b.m2 - b.n * a.m2);
        self.m4 = (a.m4
            + b.m4
            + step * step * step * delta * a.n * b.n * (a.n * a.n - a.n * b.n + b.n * b.n))
            + 6.0 * step * step * (a.n * a.n * b.m2 + b.n * b.n * a.m2)
            + 4.0 * step * (a.n * b.m3 - b.n * a.m3);
    }
}

fn of_one(call: &Call, result: fn(&Moments) -> Option<f64>) -> Result<BoundAggregate> {
    call.takes(&[DOUBLE])?
        .fold(SqlType::Double, Moments::default(), move |m| {
            Ok(result(m).filter(|_| m.n > 0.0).into())
        })
}

/// The means of two variables, and the sums of the products of their deviations.
#[derive(Clone, Default)]
struct Pairs {
    /// Which argument is `x`.
    x_position: usize,
    n: f64,
    x_sum: f64,
    x_mean: f64,
    y_mean: f64,
    xx: f64,
    xy: f64,
    yy: f64,
    /// Regression takes the variance of `x` from here, which rounds otherwise than `xx`.
    x_moments: Moments,
}

impl Pairs {
    fn slope(&self) -> Option<f64> {
        (self.x_moments.m2 != 0.0).then(|| self.xy / self.x_moments.m2)
    }
}

impl State for Pairs {
    const ROUNDS: bool = true;

    fn add(&mut self, row: &[Value]) {
        let x = row[self.x_position].double();
        let y = row[1 - self.x_position].double();
        let dx = x - self.x_mean;
        let dy = y - self.y_mean;
        self.n += 1.0;
        self.x_sum += x;
        self.x_mean += dx / self.n;
        self.y_mean += dy / self.n;
        self.xx += dx * (x - self.x_mean);
        self.xy += dx * (y - self.y_mean);
        self.yy += dy * (y - self.y_mean);
        self.x_moments.add(&row[self.x_position..]);
    }

    fn merge(&mut self, later: &Self) {
        if self.n == 0.0 {
            return self.clone_from(later);
        }
        let dx = later.x_mean - self.x_mean;
        let dy = later.y_mean - self.y_mean;
        let n = self.n + later.n;
        self.xx = self.xx + later.xx + dx * (dx / n) * self.n * later.n;
        self.xy = self.xy + later.xy + dx * (dy / n) * self.n * later.n;
        self.yy = self.yy + later.yy + dy * (dy / n) * self.n * later.n;
        self.x_sum += later.x_sum;
        self.x_mean += dx / n * later.n;
        self.y_mean += dy / n * later.n;
        self.n = n;
        self.x_moments.merge(&later.x_moments);
    }
}

fn of_two(
    call: &Call,
    x_position: usize,
    result: fn(&Pairs) -> Option<f64>,
) -> Result<BoundAggregate> {
    let empty = Pairs {
        x_position,
        ..Pairs::default()
    };
    call.takes(&[DOUBLE, DOUBLE])?
        .fold(SqlType::Double, empty, move |p| {
            Ok(result(p).filter(|_| p.n > 0.0).into())
        })
}
