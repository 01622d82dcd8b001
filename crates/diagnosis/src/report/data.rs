//! The report, for programs: a row for each join.

use tenon_compute::Result;
use tenon_frontend::syntax::{Expr, Query};

use super::{Cause, Diagnosis, Finding, JoinReport};
use crate::ask::call;
use crate::constants::{array, number, table, text, texts};

const SIDES: [&str; 2] = ["left", "right"];
const COUNT: &str = "DECIMAL(38, 0)";
const FINDINGS: &str = "ARRAY<STRUCT<cause: STRING, side: STRING, rows: DECIMAL(38, 0), examples: ARRAY<STRING>, \
    list_sql: STRING, mend_sql: ARRAY<STRING>, is_fault: BOOLEAN, remark: STRING>>";

fn finding(finding: &Finding) -> Expr {
    let members = [
        text(finding.cause.name()),
        text(SIDES[finding.side]),
        number(finding.rows),
        texts(&finding.examples),
        text(finding.list_sql.as_deref()),
        texts(finding.mends.iter().map(|mend| &mend.sql)),
        Expr::literal(finding.is_fault),
        text(finding.remark.as_deref()),
    ];
    call("struct", members)
}

/// Each column's name, its type, and its value for `join`.
fn columns(join: &JoinReport) -> Vec<(String, &'static str, Expr)> {
    let counts = join.counts.as_ref();
    let rows_of = |side: usize, causes: &[Cause]| {
        let own = join
            .findings
            .iter()
            .filter(|own| own.side == side && causes.contains(&own.cause));
        counts.map(|_| own.map(|own| own.rows).sum())
    };
    let textual = |name: &str, value: Option<&str>| (name.to_string(), "STRING", text(value));
    let counted = |name: &str, value: Option<u128>| (name.to_string(), COUNT, number(value));
    let mut columns = vec![
        textual("join", Some(&join.title)),
        counted("line", join.position.map(|position| position.line as u128)),
        textual("view", join.view.as_deref()),
        textual(
            "relationship",
            counts.map(|counts| counts.relationship()).as_deref(),
        ),
        counted("output_rows", counts.map(|counts| counts.output_rows)),
        counted(
            "rows_added_by_repeats",
            rows_of(1, &[Cause::RepeatedKeys, Cause::Overlap]),
        ),
    ];
    for (side, name) in SIDES.into_iter().enumerate() {
        let own = counts.map(|counts| &counts.sides[side]);
        let hottest = own.and_then(|own| own.hottest_key.as_ref());
        columns.extend([
            counted(&format!("{name}_rows"), own.map(|own| own.rows)),
            counted(&format!("{name}_matched"), own.map(|own| own.matched)),
            counted(&format!("{name}_unmatched"), own.map(|own| own.unmatched())),
        ]);
        columns.extend(Cause::OF_UNMATCHED.map(|cause| {
            counted(
                &format!("{name}_unmatched_{}", cause.name()),
                rows_of(side, &[cause]),
            )
        }));
        columns.extend([
            counted(
                &format!("{name}_lost_to_where"),
                rows_of(side, &[Cause::LostToWhere]),
            ),
            counted(
                &format!("{name}_repeated_keys"),
                own.map(|own| own.repeated_keys),
            ),
            textual(
                &format!("hottest_{name}_key"),
                hottest.map(|(key, _)| key.as_str()),
            ),
            counted(
                &format!("rows_of_hottest_{name}_key"),
                hottest.map(|(_, rows)| *rows),
            ),
        ]);
    }
    let is_healthy = counts.map(|_| join.faults().next().is_none());
    columns.push((
        "findings".to_string(),
        FINDINGS,
        array(join.findings.iter().map(finding)),
    ));
    columns.push((
        "is_healthy".to_string(),
        "BOOLEAN",
        Expr::literal(is_healthy),
    ));
    columns
}

impl Diagnosis {
    /// The report for programs: a query of constants, with a row for each join.
    pub fn as_data(&self) -> Result<Query> {
        let declared = columns(&JoinReport::default())
            .into_iter()
            .map(|(name, kind, _)| format!("`{name}` {kind}"));
        let row = |join| columns(join).into_iter().map(|(.., value)| value).collect();
        table(
            &declared.collect::<Vec<_>>().join(", "),
            self.joins.iter().map(row),
        )
    }
}
