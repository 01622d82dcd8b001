//! What Tenon says of joins that multiply or lose rows, and of the questions that come next.
//!
//! There are two ways to find out. [`Watches`] observe the one run of every query, cheaply, and
//! warn of what they happen to see: their counts are lower bounds. The rest is asked for, and
//! counts exactly: `DIAGNOSE`, the assertions, `COMPARE`, `SUGGEST JOIN` and `SUMMARIZE`. Those run
//! queries of their own on a [`Database`]. So they spill like any query, and work on a cluster too.

mod ask;
mod compare;
mod constants;
mod report;
mod sample;
mod sight;
mod suggest;
mod summarize;
mod watch;
mod wrap;

pub use ask::Database;
pub use report::{
    Cause, Diagnosis, Finding, JoinCounts, JoinReport, Mend, SideCounts, check_assertions,
    diagnose, has_assertions, natural_join_warnings, repeated_matches,
};
pub use suggest::guess_conditions;
use tenon_compute::{Error, Result};
use tenon_frontend::syntax::{Diagnosed, Inquiry, Query};
pub use watch::Watches;

/// What an inquiry gives.
pub enum Answer {
    /// A text for people, and the same for programs as a query of constants.
    Report(String, Query),
    /// A query of constants.
    Table(Query),
    /// A query that is still to be run on the database.
    Rows(Query),
}

/// Answers `inquiry` from `database`. A bare `DIAGNOSE` needs the `last` query.
pub fn answer(inquiry: &Inquiry, last: Option<Query>, database: &dyn Database) -> Result<Answer> {
    match inquiry {
        Inquiry::Diagnose {
            subject,
            is_extended,
        } => {
            let diagnosis = match (subject, last) {
                (Some(Diagnosed::Query(query)), _) => diagnose(query, database)?,
                (Some(Diagnosed::Merge(merge)), _) => report::diagnose_merge(merge, database)?,
                // Places in an earlier statement mean nothing in this one.
                (None, Some(last)) => diagnose(&last, database).map_err(Error::without_position)?,
                (None, None) => {
                    let message = "DIAGNOSE alone takes the last query, and there has been none.";
                    return Err(
                        Error::new("NO_LAST_QUERY", message).with_hint("Write DIAGNOSE SELECT ….")
                    );
                }
            };
            let text = if *is_extended {
                diagnosis.extended()
            } else {
                diagnosis.to_string()
            };
            Ok(Answer::Report(text, diagnosis.as_data()?))
        }
        Inquiry::Summarize(query) => summarize::summarize(query, database).map(Answer::Table),
        Inquiry::Compare(comparison) => compare::compare(comparison, database),
        Inquiry::SuggestJoin(sides) => suggest::suggest_join(sides, database).map(Answer::Table),
    }
}
