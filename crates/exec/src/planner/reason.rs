//! Why a join got its strategy, and how `EXPLAIN` says so.

use std::fmt;

use tenon_compute::figures;
use tenon_plan::{Hint, Side};

pub enum Reason {
    Hint(Hint),
    BothSmall,
    /// With the estimated bytes of this side, and of the other.
    Smaller {
        side: Side,
        bytes: [f64; 2],
    },
    WithinThreshold {
        side: Side,
        bytes: f64,
        threshold: i64,
    },
    AboveThreshold(i64),
    MuchSmaller(Side),
    HasPrefixes(Side),
    OnlyStrategy,
    Ranks,
}

fn setting(threshold: i64) -> String {
    let value = if threshold < 0 {
        "-1".to_string()
    } else {
        figures::bytes(threshold as f64)
    };
    format!("spark.sql.autoBroadcastJoinThreshold ({value})")
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hint(hint) => write!(f, "the hint {hint}"),
            Self::BothSmall => f.write_str("both sides are small"),
            Self::Smaller { side, bytes } => {
                let [own, other] = bytes.map(figures::bytes);
                write!(
                    f,
                    "the {side} side is smaller (about {own} against {other})"
                )
            }
            Self::WithinThreshold {
                side,
                bytes,
                threshold,
            } => {
                write!(
                    f,
                    "the {side} side (about {}) is within {}",
                    figures::bytes(*bytes),
                    setting(*threshold)
                )
            }
            Self::AboveThreshold(threshold) => {
                write!(
                    f,
                    "no side that can be broadcast is within {}",
                    setting(*threshold)
                )
            }
            Self::MuchSmaller(side) => {
                write!(
                    f,
                    "spark.sql.join.preferSortMergeJoin is false, and the {side} side is much smaller"
                )
            }
            Self::HasPrefixes(side) => write!(f, "the {side} side has the prefixes"),
            Self::Ranks => f.write_str("each left row chooses among the right rows"),
            Self::OnlyStrategy => {
                f.write_str("an outer join without an equality has no other strategy")
            }
        }
    }
}
