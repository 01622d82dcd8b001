//! Why rows have no partner. Each such row gets one cause: the first that fits.

use tenon_compute::{Result, Scalar, SqlType};
use tenon_frontend::syntax::{Definition, Expr, Query};
use tenon_plan::JoinKind;

use super::Cause;
use super::count::{OTHER, OWN, ROWS};
use super::near::{Cleaning, is_marker, near_misses};
use super::subject::Subject;
use crate::ask::*;

/// The column of [`OWN`] that has a key's text if it failed its cast.
const UNCAST: &str = "tenon_uncast";
/// The other side's keys that are at all like an unmatched one.
const NEAR: &str = "tenon_near";
const PARTNER: &str = "tenon_partner";

/// Rows of one side that found no partner for one cause.
pub struct Unmatched {
    pub cause: Cause,
    pub rows: u128,
    /// Different keys, the most frequent first. Each has the key that it nearly matches, if any.
    pub examples: Vec<(Vec<Scalar>, Vec<Scalar>)>,
}

/// A way to tell a cause.
struct Test {
    cause: Cause,
    holds: Expr,
    /// The struct of the key that is then nearly matched.
    partner: Option<Expr>,
}

impl Subject<'_> {
    /// [`OWN`], for the rows of `side` that have no partner.
    pub fn unmatched_keys(&self, side: usize) -> Definition {
        let uncast = self
            .uncast_key(side)
            .unwrap_or(crate::constants::text(None));
        let items = self
            .named_keys(side)
            .into_iter()
            .chain([uncast.alias(UNCAST)]);
        let rows = aliased(
            select(items, self.rows_by_match(side, JoinKind::Anti)).query(),
            OWN,
        );
        let keys = [self.keys_in(OWN), vec![column(OWN, UNCAST)]].concat();
        let items = keys.iter().cloned().chain([count_all().alias(ROWS)]);
        Definition::new(OWN, select(items, rows).group_by(keys).query())
    }

    /// The rows of `side` that have no partner, by cause.
    pub fn unmatched(&self, side: usize) -> Result<Vec<Unmatched>> {
        if self.join.keys.is_empty() {
            let rows = self.count_rows(self.rows_by_match(side, JoinKind::Anti))?;
            let cause = if self.residual.is_empty() {
                Cause::NoCounterpart
            } else {
                Cause::Condition
            };
            let unmatched = Unmatched {
                cause,
                rows,
                examples: Vec::new(),
            };
            return Ok(Vec::from_iter((rows > 0).then_some(unmatched)));
        }
        let (tests, classified) = self.classified(side);
        let [key, partner, rows] = ["key", PARTNER, ROWS].map(Expr::name);
        let example = |rank: Expr| packed([rank, key.clone(), Expr::name(UNCAST), partner.clone()]);
        let items = [
            Expr::name("cause"),
            call("sum", [rows.clone()]).alias("rows"),
            call("max", [example(rows)]).alias("frequent"),
            call("min", [example(Expr::literal(0))]).alias("least"),
            call("max", [example(Expr::literal(0))]).alias("greatest"),
        ];
        let by_cause =
            select(items, aliased(classified, "tenon_causes")).group_by(vec![Expr::name("cause")]);
        let mut causes = Vec::new();
        for row in self.ask(self.near_keys(side), by_cause.query())? {
            let mut examples = Vec::new();
            for name in ["frequent", "least", "greatest"] {
                let [_, key, uncast, partner] = &row.members(name)[..] else {
                    continue;
                };
                let key = if uncast.is_null() {
                    members(key)
                } else {
                    vec![uncast.clone()]
                };
                if examples.iter().all(|(known, _)| *known != key) {
                    examples.push((key, members(partner)));
                }
            }
            let test = row.count("cause") as usize;
            causes.push((
                test,
                Unmatched {
                    cause: tests[test],
                    rows: row.count("rows"),
                    examples,
                },
            ));
        }
        causes.sort_by_key(|(test, _)| *test);
        Ok(causes.into_iter().map(|(_, unmatched)| unmatched).collect())
    }

    /// [`OWN`], [`OTHER`] and [`NEAR`]. Cleaning keys is slow, so all of the other side's are
    /// cleaned only once. Its filters do not apply, since a partner that they drop is a cause.
    fn near_keys(&self, side: usize) -> Vec<Definition> {
        let loosest = near_misses(&self.join.keys)
            .pop()
            .map_or(Cleaning::NONE, Cleaning::up_to);
        let near = joined(
            table(OTHER),
            JoinKind::Semi,
            table(OWN),
            self.counted_keys_meet(&loosest),
        );
        vec![
            self.unmatched_keys(side),
            self.key_counts(OTHER, 1 - side, self.join.syntax.sides[1 - side].clone()),
            Definition::new(NEAR, all_of(near).query()),
        ]
    }

    /// The causes that are tested, and each unmatched key with the number of its own.
    fn classified(&self, side: usize) -> (Vec<Cause>, Query) {
        let keys = self.keys_in(OWN);
        let plain = |cause, holds| Test {
            cause,
            holds,
            partner: None,
        };
        let mut tests = vec![
            plain(Cause::FailedCast, is_set(column(OWN, UNCAST))),
            plain(Cause::NullKey, self.has_null(keys.clone())),
        ];
        let mut from = table(OWN);
        let can_fail_otherwise = !self.residual.is_empty() || !self.filters[1 - side].is_empty();
        let exact = can_fail_otherwise.then_some(Cause::Condition);
        for cause in exact.into_iter().chain(near_misses(&self.join.keys)) {
            let name = format!("tenon_{}", cause.name());
            let cleaning = Cleaning::up_to(cause);
            let meet = self.equalities(
                self.cleaned(OWN, &cleaning),
                self.keys_in(&name),
                &Cleaning::NONE,
            );
            from = joined(
                from,
                JoinKind::Left,
                aliased(self.partners(&cleaning), &name),
                Expr::all(meet),
            );
            let partner = column(&name, PARTNER);
            tests.push(Test {
                cause,
                holds: is_set(partner.clone()),
                partner: (cause != Cause::Condition).then_some(partner),
            });
        }
        let texts = keys
            .iter()
            .zip(&self.join.keys)
            .filter(|(_, key)| key.common_type == SqlType::String);
        tests.push(plain(
            Cause::Marker,
            any(texts.map(|(own, _)| is_marker(own.clone()))),
        ));
        tests.push(plain(Cause::NoCounterpart, Expr::literal(true)));

        let null = Expr::literal(Scalar::null(SqlType::Void));
        let no_partner = call("if", [Expr::literal(false), packed(keys.clone()), null]);
        let numbers = tests
            .iter()
            .zip(0..)
            .map(|(test, number)| (test.holds.clone(), Expr::literal(number)));
        let partners = tests.iter().map(|test| {
            (
                test.holds.clone(),
                test.partner.clone().unwrap_or(no_partner.clone()),
            )
        });
        let items = [
            case(numbers.collect(), Expr::literal(0)).alias("cause"),
            packed(keys).alias("key"),
            case(partners.collect(), no_partner.clone()).alias(PARTNER),
            column(OWN, UNCAST),
            column(OWN, ROWS),
        ];
        (
            tests.iter().map(|test| test.cause).collect(),
            select(items, from).query(),
        )
    }

    fn cleaned(&self, table: &str, cleaning: &Cleaning) -> Vec<Expr> {
        let keys = self.keys_in(table).into_iter().zip(&self.join.keys);
        keys.map(|(own, key)| cleaning.apply(own, &key.common_type))
            .collect()
    }

    /// Each key of [`NEAR`] after `cleaning`, with one of the keys that become it.
    fn partners(&self, cleaning: &Cleaning) -> Query {
        let named = self
            .cleaned(NEAR, cleaning)
            .into_iter()
            .zip(self.key_names());
        let items = named
            .map(|(key, name)| key.alias(&name))
            .chain([packed(self.keys_in(NEAR)).alias("tenon_key")]);
        let cleaned = aliased(select(items, table(NEAR)).query(), NEAR);
        let partner = call("min", [Expr::name("tenon_key")]).alias(PARTNER);
        let items = self.keys_in(NEAR).into_iter().chain([partner]);
        select(items, cleaned).group_by(self.keys_in(NEAR)).query()
    }

    /// The plainest cleaning that gives a partner to just the `rows` of `side` which have one of the
    /// near misses that were `found`.
    pub fn plainest_cleaning(&self, side: usize, found: &[Cause], rows: u128) -> Result<Cleaning> {
        let Some(&loosest) = found.last() else {
            return Ok(Cleaning::NONE);
        };
        let thorough = Cleaning::up_to(loosest);
        let mut with_basics = thorough.steps.clone();
        with_basics.retain(|step| {
            found.contains(step) || matches!(step, Cause::Spaces | Cause::LetterCase)
        });
        let mut candidates = Vec::new();
        for is_plain in [true, false] {
            for steps in [found.to_vec(), with_basics.clone()] {
                let cleaning = Cleaning { steps, is_plain };
                if cleaning != thorough && !candidates.contains(&cleaning) {
                    candidates.push(cleaning);
                }
            }
        }
        for cleaning in candidates {
            let strangers = joined(
                table(OWN),
                JoinKind::Anti,
                table(OTHER),
                self.counted_keys_meet(&Cleaning::NONE),
            );
            let mended = joined(
                strangers,
                JoinKind::Semi,
                table(OTHER),
                self.counted_keys_meet(&cleaning),
            );
            let count = select([call("sum", [column(OWN, ROWS)]).alias("rows")], mended);
            if self.ask_one(self.near_keys(side), count)?.count("rows") == rows {
                return Ok(cleaning);
            }
        }
        Ok(thorough)
    }
}
