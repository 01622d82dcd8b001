//! Lowers `GROUP BY`, spelling `ROLLUP` and `CUBE` out as grouping sets.

use sqlparser::ast::{GroupByExpr, GroupByWithModifier};
use tenon_compute::{Error, Result};

use super::expression::expressions;
use super::respell::{GROUPING_SETS, GROUPING_SETS_OF_KEYS};
use super::{not_spark, syntax_error};
use crate::syntax::{At, Expr, ExprKind, Grouping};

const MOST_SETS: usize = 4096;

type Sets = Vec<Vec<usize>>;

pub fn grouping(clause: GroupByExpr, place: At, depth: usize) -> Result<Option<Grouping>> {
    let (mut items, modifiers) = match clause {
        GroupByExpr::All(modifiers) if modifiers.is_empty() => return Ok(Some(Grouping::All)),
        GroupByExpr::All(_) => return Err(not_spark("GROUP BY ALL WITH …", place)),
        GroupByExpr::Expressions(items, modifiers) => (expressions(items, depth)?, modifiers),
    };
    match modifiers.as_slice() {
        [] => {}
        [GroupByWithModifier::Rollup] => items = vec![Expr::call("rollup", items)],
        [GroupByWithModifier::Cube] => items = vec![Expr::call("cube", items)],
        _ => return Err(not_spark("such GROUP BY clause", place)),
    }
    let is_plain = |item: &Expr| {
        ["rollup", "cube", GROUPING_SETS, GROUPING_SETS_OF_KEYS].iter().all(|name| item.as_call(name).is_none())
    };
    if items.iter().all(is_plain) {
        return Ok((!items.is_empty()).then_some(Grouping::Keys(items)));
    }
    let mut keys = Keys(Vec::new());
    let mut sets: Sets = vec![Vec::new()];
    for item in &items {
        if item.as_call(GROUPING_SETS_OF_KEYS).is_some() {
            sets = vec![Vec::new()];
        }
        let more = if is_plain(item) { vec![vec![keys.place_of(item)]] } else { keys.sets_of(item)? };
        check_count(sets.len() * more.len(), item)?;
        sets = sets.iter().flat_map(|set| more.iter().map(move |added| [set.as_slice(), added].concat())).collect();
    }
    Ok(Some(Grouping::Sets(keys.0, sets)))
}

fn check_count(sets: usize, item: &Expr) -> Result<()> {
    if sets > MOST_SETS {
        Err(Error::unsupported(format!("more than {MOST_SETS} grouping sets")).at(item.at.0))
    } else {
        Ok(())
    }
}

struct Keys(Vec<Expr>);

impl Keys {
    fn place_of(&mut self, key: &Expr) -> usize {
        self.0.iter().position(|other| other == key).unwrap_or_else(|| {
            self.0.push(key.clone());
            self.0.len() - 1
        })
    }

    fn set_of(&mut self, item: &Expr) -> Vec<usize> {
        match &item.kind {
            ExprKind::Row(keys) => keys.iter().map(|key| self.place_of(key)).collect(),
            _ => vec![self.place_of(item)],
        }
    }

    fn sets_of(&mut self, item: &Expr) -> Result<Sets> {
        if let Some(call) = item.as_call(GROUPING_SETS).or(item.as_call(GROUPING_SETS_OF_KEYS)) {
            let sets = call.args.iter().map(|arg| self.sets_of(arg)).collect::<Result<Vec<_>>>()?.concat();
            return if sets.is_empty() { Err(syntax_error("GROUPING SETS needs a set.", item.at)) } else { Ok(sets) };
        }
        let Some(call) = item.as_call("rollup").or(item.as_call("cube")) else { return Ok(vec![self.set_of(item)]) };
        let parts: Sets = call.args.iter().map(|arg| self.set_of(arg)).collect();
        if parts.is_empty() || parts.iter().any(Vec::is_empty) {
            return Err(syntax_error("ROLLUP and CUBE take no empty set.", item.at));
        }
        if call.name == "rollup" {
            return Ok((0..=parts.len()).rev().map(|length| parts[..length].concat()).collect());
        }
        check_count(2_usize.saturating_pow(parts.len() as u32), item)?;
        let subset = |omitted: usize| {
            parts
                .iter()
                .rev()
                .enumerate()
                .filter(|(bit, _)| omitted >> bit & 1 == 0)
                .flat_map(|(_, part)| part.clone())
                .collect()
        };
        Ok((0..1 << parts.len()).map(subset).collect())
    }
}
