//! Rewrites of conditions that let more of them move or become join keys.

use hashbrown::HashSet;

use tenon_compute::SqlType;
use tenon_compute::cast::CastMode;
use tenon_compute::compare::Comparison;

use crate::{AttributeSet, Expr, Op};

/// The conjuncts of `condition`, with what all branches of an `OR` share pulled out of it.
pub fn conjuncts(condition: Expr) -> Vec<Expr> {
    condition
        .folded()
        .into_conjuncts()
        .into_iter()
        .flat_map(factor)
        .collect()
}

impl Expr {
    /// With what became constant folded, when expressions were put in the place of columns.
    pub fn folded(self) -> Self {
        let mut args: Vec<Self> = self.args.into_iter().map(Self::folded).collect();
        match self.op {
            Op::And => Self::and(args),
            Op::Or => Self::or(args),
            Op::Not => args.swap_remove(0).negated(),
            op => Self::new(op, args, self.data_type),
        }
    }
}

/// `a <=> b`, if the `branches` of an `OR` are `a = b` and `a IS NULL AND b IS NULL`.
fn null_safe_equality(branches: &[Expr]) -> Option<Expr> {
    let [first, second] = branches else {
        return None;
    };
    let (equality, nulls) = if first.op == Op::And {
        (second, first)
    } else {
        (first, second)
    };
    let (Op::Compare(Comparison::Eq), [a, b], Op::And, [x, y]) =
        (&equality.op, &equality.args[..], &nulls.op, &nulls.args[..])
    else {
        return None;
    };
    let tests = |test: &Expr, value: &Expr| {
        let is_strict_cast = matches!(value.op, Op::Cast(CastMode::Strict, ..))
            && value.args[0].data_type != SqlType::Variant;
        test.op == Op::IsNull
            && (test.args[0] == *value || (is_strict_cast && test.args == value.args))
    };
    let is_same = (tests(x, a) && tests(y, b)) || (tests(x, b) && tests(y, a));
    is_same.then(|| a.clone().compare(Comparison::NullSafeEq, b.clone()))
}

fn factor(condition: Expr) -> Vec<Expr> {
    if condition.op == Op::Compare(Comparison::Eq)
        && condition.args[0] == condition.args[1]
        && !condition.is_volatile()
    {
        return vec![condition.args[0].clone().null_test().negated()];
    }
    if condition.op != Op::Or || condition.is_volatile() {
        return vec![condition];
    }
    if let Some(equality) = null_safe_equality(&condition.args) {
        return vec![equality];
    }
    let mut branches: Vec<Vec<Expr>> = condition
        .args
        .into_iter()
        .map(Expr::into_conjuncts)
        .collect();
    // A term that can fail may be guarded by those before it, so it leaves only from the front.
    let candidates = branches[0].iter().enumerate().filter(|(place, term)| {
        if term.can_fail() {
            *place == 0 && branches.iter().all(|branch| branch[0] == **term)
        } else {
            true
        }
    });
    let mut common: Vec<Expr> = candidates.map(|(_, term)| term.clone()).collect();
    for branch in &branches[1..] {
        let terms: HashSet<&Expr> = branch.iter().collect();
        common.retain(|term| terms.contains(term));
    }
    branches
        .iter_mut()
        .for_each(|branch| branch.retain(|term| !common.contains(term)));
    common.extend(Expr::or(branches.into_iter().map(Expr::and)).into_conjuncts());
    common
}

/// A condition on `columns` alone that holds wherever `condition` does, and cannot fail.
pub fn implied(condition: &Expr, columns: &AttributeSet) -> Option<Expr> {
    match condition.op {
        Op::Or => condition
            .args
            .iter()
            .map(|branch| implied(branch, columns))
            .collect::<Option<Vec<_>>>()
            .map(Expr::or),
        Op::And => {
            let terms: Vec<Expr> = condition
                .args
                .iter()
                .filter_map(|term| implied(term, columns))
                .collect();
            (!terms.is_empty()).then(|| Expr::and(terms))
        }
        _ => (condition.reads_only(columns) && !condition.can_fail() && !condition.is_volatile())
            .then(|| condition.clone()),
    }
}
