//! What the watches have seen, in words.

use std::sync::atomic::Ordering::Relaxed;

use tenon_compute::figures::{count, counted};
use tenon_compute::{SqlType, Warning, lock};
use tenon_exec::observer::{HintOutcome, Objection};
use tenon_frontend::syntax::identifier;
use tenon_plan::{Hint, Join};

use super::Suspect;
use super::joins::{CastWatch, JoinWatch, ManyToMany};
use super::null_keys::NullKey;
use super::overlaps::OverlapWatch;

pub fn of_hint(hint: &Hint, outcome: HintOutcome) -> Warning {
    let ignored = |why: String| format!("The hint {hint} is ignored, because {why}.");
    let message = match outcome {
        HintOutcome::NoJoin => ignored("that relation is part of no join".to_string()),
        HintOutcome::Preceded(first) => {
            ignored(format!("{first} comes first for the same relation"))
        }
        HintOutcome::Outranked(winner) => ignored(format!("Spark gives {winner} priority")),
        HintOutcome::LargerSide(winner) => ignored(format!(
            "only one side is built, and {winner} names the smaller"
        )),
        HintOutcome::Impossible(why) => format!(
            "The hint {hint} is ignored, here and by Spark: {}.",
            objection(why)
        ),
        HintOutcome::FollowedOnlyHere(why) => {
            format!(
                "Tenon follows the hint {hint}, but Spark will ignore it: {}.",
                objection(why)
            )
        }
    };
    Warning {
        message,
        position: hint.position,
    }
}

fn objection(objection: Objection) -> String {
    match objection {
        Objection::NoKeys => "the join has no equality between its sides".to_string(),
        Objection::NotInner(kind) => {
            format!("it applies to inner joins, and this is a {kind} join")
        }
        Objection::CannotBroadcast(side, kind) => {
            format!("it cannot broadcast the {side} side of a {kind} join")
        }
        Objection::CannotBuild(side, kind) => {
            format!("it cannot build the {side} side of a {kind} join")
        }
    }
}

pub fn of_join(join: &Join, watch: &JoinWatch) -> Vec<Warning> {
    let repeats = watch
        .many_to_many
        .as_ref()
        .and_then(|found| many_to_many(join, &lock(found)));
    let casts = watch
        .casts
        .iter()
        .filter_map(|cast| merged_keys(join, cast));
    let dropped = watch
        .dropped_rows
        .as_ref()
        .map(|rows| rows.load(Relaxed))
        .filter(|&rows| rows > 0);
    let overlaps = watch
        .overlaps
        .as_ref()
        .and_then(|watch| overlap(join, watch));
    let messages = repeats
        .into_iter()
        .chain(overlaps)
        .chain(casts)
        .chain(dropped.map(not_in_with_null));
    messages
        .map(|message| Warning {
            message,
            position: join.position,
        })
        .collect()
}

fn many_to_many(join: &Join, found: &ManyToMany) -> Option<String> {
    let (key, rows) = found.example.as_ref()?;
    let [left, right] = names(join);
    let [on_left, on_right] = rows.map(count);
    let keys = counted(found.keys.len() as u64, "key");
    let repeat = if found.keys.len() == 1 {
        "repeats"
    } else {
        "repeat"
    };
    Some(format!(
        "The join of {left} and {right} is many-to-many: at least {keys} {repeat} on both sides. \
         Key {key} has at least {on_left} rows in {left} and {on_right} in {right}. \
         DIAGNOSE says which side should be unique. If the repeats are meant, {}.",
        allowing(join),
    ))
}

fn overlap(join: &Join, watch: &OverlapWatch) -> Option<String> {
    let (point, key) = watch.example.get()?;
    let names = names(join);
    let key = key
        .as_ref()
        .map(|key| format!(" for key {key}"))
        .unwrap_or_default();
    let advice = if watch.is_closed {
        "If each ends where the next starts, compare the end with <. "
    } else {
        ""
    };
    Some(format!(
        "Ranges of {} overlap, and doubled a row of {}: {} = {point} lies in two{key}. \
         {advice}DIAGNOSE names the overlaps. If they are meant, {}.",
        names[watch.side as usize],
        names[watch.side.other() as usize],
        watch.point,
        allowing(join),
    ))
}

fn merged_keys(join: &Join, cast: &CastWatch) -> Option<String> {
    let seen = lock(&cast.seen);
    let [first, second, key] = seen.example.as_ref()?;
    let [left, right] = names(join);
    let source = &cast.key.args[0];
    // Numbers that are compared exactly become bytes, which would mean nothing to the user.
    let key = if cast.key.data_type == SqlType::Binary {
        "one number"
    } else {
        key
    };
    Some(format!(
        "An implicit cast made different keys equal in the join of {left} and {right}: \
         {first} and {second} of {source} both became {key}. \
         This happened to at least {}. To keep them apart, CAST the other side to {}.",
        counted(seen.merged_keys.len() as u64, "key"),
        source.data_type,
    ))
}

pub fn of_null_key(
    NullKey {
        join, key, found, ..
    }: &NullKey,
) -> Option<Warning> {
    let example = found.example.get()?;
    let [left, right] = names(join);
    let wanted = if key.data_type == SqlType::Binary {
        "number".to_string()
    } else {
        key.data_type.to_string()
    };
    let message = format!(
        "An implicit cast turned keys into NULL in the join of {left} and {right}: {example} of {} is no {wanted}. \
         This happened to at least {}. Correct the keys, or CAST the other side to STRING.",
        key.args[0],
        counted(found.rows.load(Relaxed), "row"),
    );
    Some(Warning {
        message,
        position: join.position,
    })
}

fn not_in_with_null(dropped_rows: u64) -> String {
    format!(
        "NOT IN returned nothing, because its subquery holds a NULL. That dropped {} which it does not list. \
         Use NOT EXISTS or a LEFT ANTI JOIN, or add IS NOT NULL to the subquery.",
        counted(dropped_rows, "row"),
    )
}

/// The warning of a sum whose join `is_distorting`, or else a plain lookup.
pub fn of_sum(suspect: &Suspect, is_distorting: bool) -> Warning {
    let Suspect {
        text,
        join,
        side,
        found,
        numbered,
        ..
    } = suspect;
    let key = found
        .example_key
        .get()
        .filter(|_| !numbered.keys.is_empty());
    let example = key
        .map(|key| format!(", for example with key {key}"))
        .unwrap_or_default();
    let names = names(join);
    let own = &names[*side as usize];
    let other = &names[side.other() as usize];
    let extra = counted(found.extra_values.load(Relaxed), "value");
    let message = if is_distorting {
        format!(
            "{text} added up rows of {own} that the join with {other} had repeated: at least {extra} too many{example}."
        )
    } else {
        format!(
            "{text} counts a row of {own} once for each row of {other} that matches it, which adds at least {extra}{example}; if that is meant, {}.",
            allowing(join),
        )
    };
    Warning {
        message,
        position: join.position,
    }
}

fn names(join: &Join) -> [String; 2] {
    join.origin
        .as_ref()
        .map(|origin| origin.names.clone())
        .unwrap_or_default()
}

/// How to say that the repeats of `join` are meant.
fn allowing(join: &Join) -> String {
    match join
        .origin
        .as_ref()
        .and_then(|origin| origin.hint_name.as_ref())
    {
        Some(name) => format!("say /*+ ALLOW_REPEATS({}) */", identifier(name)),
        None => "give a side an alias, and name it in the hint ALLOW_REPEATS".to_string(),
    }
}
