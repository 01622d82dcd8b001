//! Hints. As in Spark, a name reaches the tables and aliases of its own `FROM`, and nothing inside
//! those.

use tenon_compute::{Error, Result};
use tenon_plan::{AttributeSet, Hint, HintKind, Node, Plan, Strategy};

use super::block::Block;
use super::relation::file_name;
use super::scope::Scope;
use super::{Binder, Bound, same_name};
use crate::syntax::{self, At, ExprKind, Relation};

const PARTITIONING: [&str; 4] = [
    "REPARTITION",
    "REPARTITION_BY_RANGE",
    "COALESCE",
    "REBALANCE",
];
const RELATION_HINTS: [(&str, HintKind); 11] = [
    ("BROADCAST", HintKind::Strategy(Strategy::Broadcast)),
    ("BROADCASTJOIN", HintKind::Strategy(Strategy::Broadcast)),
    ("MAPJOIN", HintKind::Strategy(Strategy::Broadcast)),
    ("MERGE", HintKind::Strategy(Strategy::Merge)),
    ("SHUFFLE_MERGE", HintKind::Strategy(Strategy::Merge)),
    ("MERGEJOIN", HintKind::Strategy(Strategy::Merge)),
    ("SHUFFLE_HASH", HintKind::Strategy(Strategy::ShuffleHash)),
    (
        "SHUFFLE_REPLICATE_NL",
        HintKind::Strategy(Strategy::ReplicateNestedLoop),
    ),
    ("ALLOW_REPEATS", HintKind::AllowRepeats),
    ("ASSERT_UNIQUE", HintKind::AssertUnique),
    ("ASSERT_MATCHED", HintKind::AssertMatched),
];

/// The names of all hints.
pub fn hint_names() -> impl Iterator<Item = &'static str> {
    RELATION_HINTS
        .into_iter()
        .map(|(name, _)| name)
        .chain(PARTITIONING)
}

/// A hint and the relation that it names. Without one it applies to its query's result.
struct Request {
    hint: Hint,
    relation: Option<Vec<String>>,
    is_placed: bool,
    /// For `ASSERT_MATCHED`, the columns of its relation.
    columns: AttributeSet,
    /// Whether an outer join has padded those.
    is_padded: bool,
    at: At,
}

/// What the joins of a `FROM` need to know of the `SELECT` around them.
#[derive(Default)]
pub struct FromClause<'a> {
    requests: Vec<Request>,
    partitionings: Vec<&'a syntax::Expr>,
    names_seen: Vec<String>,
    pub filter: Option<&'a syntax::Expr>,
}

fn name_and_arguments(hint: &syntax::Expr) -> (String, &[syntax::Expr]) {
    match &hint.kind {
        ExprKind::Call(call) => (call.name.to_uppercase(), &call.args),
        _ => (hint.to_string().to_uppercase(), &[]),
    }
}

impl FromClause<'_> {
    /// `plan`, which `relation` gave, under the hints that name it.
    pub fn apply(&mut self, relation: &Relation, scope: &Scope, mut plan: Plan) -> Plan {
        let name = match relation {
            // The full name, or that of the file which ``format.`path` `` reads.
            Relation::Named(name, _) => scope
                .columns
                .first()
                .map_or(name, |column| &column.qualifier)
                .clone(),
            Relation::Aliased {
                name: Some(name), ..
            } => vec![name.clone()],
            Relation::File(spec, _) => vec![file_name(&spec.path)],
            Relation::Earlier(table, ..) => return self.apply(table, scope, plan),
            _ => return plan,
        };
        let is_named = |wanted: &Vec<String>| {
            wanted.len() <= name.len()
                && wanted
                    .iter()
                    .rev()
                    .zip(name.iter().rev())
                    .all(|(a, b)| same_name(a, b))
        };
        for request in self
            .requests
            .iter_mut()
            .rev()
            .filter(|request| request.relation.as_ref().is_some_and(is_named))
        {
            request.is_placed = true;
            if matches!(request.hint.kind, HintKind::AssertMatched) {
                request.columns = plan.output_set();
            }
            plan = plan.under(Node::Hint(request.hint.clone()));
        }
        self.names_seen.extend(name.last().cloned());
        plan
    }

    /// The `ASSERT_MATCHED` hints whose relation has one of the columns that a join's condition has
    /// `read`.
    pub fn asserted_matches(&self, read: &AttributeSet) -> Result<Vec<Hint>> {
        let checked = |Request {
                           hint, is_padded, ..
                       }: &Request| {
            let why = "an outer join pads that relation before it is joined again. Put the earlier joins in a subquery";
            let refusal = || {
                Error::new(
                    "INVALID_ASSERTION",
                    format!("The assertion {hint} cannot be checked: {why}."),
                )
                .at(hint.position)
            };
            if *is_padded {
                Err(refusal())
            } else {
                Ok(hint.clone())
            }
        };
        self.requests
            .iter()
            .filter(|request| !request.columns.is_disjoint(read))
            .map(checked)
            .collect()
    }

    /// Notes that an outer join pads `columns` with NULLs.
    pub fn pad(&mut self, columns: &AttributeSet) {
        self.requests
            .iter_mut()
            .for_each(|request| request.is_padded |= !request.columns.is_disjoint(columns));
    }
}

impl Binder<'_> {
    pub(super) fn hints<'a>(
        &mut self,
        hints: &'a [syntax::Expr],
        filter: Option<&'a syntax::Expr>,
    ) -> FromClause<'a> {
        let mut from = FromClause {
            filter,
            ..FromClause::default()
        };
        for hint in hints {
            let (name, args) = name_and_arguments(hint);
            let Some((_, kind)) = RELATION_HINTS.into_iter().find(|(known, _)| *known == name)
            else {
                // The unknown ones wait with these, so that a misspelt assertion can fail the
                // query.
                from.partitionings.push(hint);
                continue;
            };
            let relation = |arg: &syntax::Expr| match &arg.kind {
                ExprKind::Name(parts) => Some(parts.clone()),
                ExprKind::Literal(text) if let Some(text) = text.as_str() => {
                    Some(vec![text.to_string()])
                }
                _ => Some(vec![arg.to_string()]),
            };
            for relation in args
                .iter()
                .map(relation)
                .chain(args.is_empty().then_some(None))
            {
                let text = relation.as_ref().map_or(name.clone(), |relation| {
                    format!("{name}({})", relation.join("."))
                });
                from.requests.push(Request {
                    hint: Hint {
                        kind: kind.clone(),
                        text,
                        position: self.place(hint.at),
                    },
                    relation,
                    is_placed: false,
                    columns: AttributeSet::new(),
                    is_padded: false,
                    at: hint.at,
                });
            }
        }
        from
    }

    /// Applies the hints that concern a query's `result`, and reports those that found nothing.
    pub(super) fn finish_hints(&mut self, from: FromClause, mut result: Bound) -> Result<Bound> {
        for Request {
            hint, relation, at, ..
        } in from
            .requests
            .into_iter()
            .filter(|request| !request.is_placed)
        {
            let is_assertion =
                matches!(hint.kind, HintKind::AssertUnique | HintKind::AssertMatched);
            if relation.is_none() {
                result.plan = result.plan.under(Node::Hint(hint));
                continue;
            }
            let names = if from.names_seen.is_empty() {
                "None is in scope.".to_string()
            } else {
                format!("Those in scope are: {}.", from.names_seen.join(", "))
            };
            if is_assertion {
                return Err(Error::new(
                    "INVALID_ASSERTION",
                    format!("The assertion {hint} names no relation. {names}"),
                )
                .at(hint.position));
            }
            self.warn(
                format!("The hint {hint} names no relation, and is ignored. {names}"),
                at,
            );
        }
        for hint in from.partitionings {
            let (name, args) = name_and_arguments(hint);
            if !PARTITIONING.contains(&name.as_str()) {
                let known = RELATION_HINTS
                    .iter()
                    .map(|(name, _)| *name)
                    .chain(PARTITIONING)
                    .collect::<Vec<_>>();
                let message = format!(
                    "The hint {name} is unknown. Did you mean {}?",
                    tenon_compute::nearest_names(&name, known, 1)[0]
                );
                if name.starts_with("ASSERT") {
                    return Err(Error::new("INVALID_ASSERTION", message).at(self.place(hint.at)));
                }
                self.warn(message + " It is ignored.", hint.at);
                continue;
            }
            let count = args.first().and_then(|first| {
                if let ExprKind::Literal(count) = &first.kind {
                    count.as_i64()
                } else {
                    None
                }
            });
            let keys = &args[usize::from(count.is_some())..];
            let (keys, _) = self.within(Block::over(result.scope.clone()), |binder| {
                binder.arguments(keys)
            })?;
            let is_valid = count.is_none_or(|count| count > 0)
                && keys.iter().all(|key| key.name.is_some())
                && (name != "COALESCE" || (count.is_some() && keys.is_empty()));
            if !is_valid {
                let message = format!(
                    "{name} takes a positive number of partitions{}.",
                    if name == "COALESCE" {
                        ""
                    } else {
                        ", columns, or both"
                    }
                );
                return Err(Error::new("INVALID_PARTITION_HINT", message).at(self.place(hint.at)));
            }
            let kind = HintKind::Partitions {
                count: count.map(|count| count as usize),
                keys: keys.into_iter().map(|key| key.expr).collect(),
                shuffles: name != "COALESCE",
            };
            let text = format!(
                "{name}({})",
                args.iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            );
            result.plan = result.plan.under(Node::Hint(Hint {
                kind,
                text,
                position: self.place(hint.at),
            }));
        }
        Ok(result)
    }
}
