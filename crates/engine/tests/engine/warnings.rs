//! The warnings of joins: each comes when it is true, and only then.

use tenon_engine::Session;

use super::{rows, session, warnings_of};

/// Customer 2 is there twice. Ticket keys repeat, but only for a customer who has one order.
fn shop(settings: &[(&str, &str)]) -> Session {
    let session = session(settings);
    for view in [
        "o AS VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30), (4, 2, 40), (5, 3, 50), (6, NULL, 60), (7, NULL, 70) AS t(id, customer, amount)",
        "c AS VALUES (1, 100), (2, 200), (3, 300), (NULL, 1), (NULL, 2) AS t(id, credit)",
        "twice AS VALUES (1, 'a'), (2, 'b'), (2, 'c') AS t(id, name)",
        "codes AS VALUES ('0071'), ('71'), ('5') AS t(code)",
        "joined AS SELECT amount FROM o JOIN twice ON customer = twice.id",
    ] {
        rows(&session, &format!("CREATE TEMP VIEW {view}"));
    }
    session
}

fn each_strategy() -> impl Iterator<Item = Session> {
    let strategies = [
        ("spark.sql.autoBroadcastJoinThreshold", "1GB"),
        ("spark.sql.autoBroadcastJoinThreshold", "-1"),
        ("tenon.debug.collideHashes", "true"),
    ];
    strategies.into_iter().flat_map(|strategy| {
        ["left", "right"].map(|side| shop(&[strategy, ("tenon.debug.buildSide", side)]))
    })
}

#[test]
fn each_mistake_is_named_with_an_example() {
    for session in each_strategy() {
        for (sql, expected) in [
            (
                "SELECT * FROM o JOIN twice ON customer = twice.id",
                "many-to-many: at least 1 key repeats on both sides. Key 2 has",
            ),
            (
                "SELECT sum(credit) FROM o LEFT JOIN c ON customer = c.id",
                "counts a row of c once for each row of o that matches it, which adds at least 2 values",
            ),
            (
                "SELECT sum(credit * 2) FROM o, c WHERE customer = c.id AND amount > 25 GROUP BY amount > 0",
                "1 value, for example with key 2",
            ),
            (
                "SELECT sum(credit) FROM o JOIN c ON customer = c.id WHERE amount > (SELECT min(amount) - 1 FROM o)",
                "a row of c",
            ),
            (
                "SELECT count(*) FROM joined",
                "say /*+ ALLOW_REPEATS(joined) */",
            ),
            (
                "SELECT sum(credit) FROM o JOIN c ON customer = c.id GROUP BY ROLLUP (o.id)",
                "at least 2 values",
            ),
            (
                "SELECT sum(credit) FROM o JOIN c ON customer = c.id GROUP BY o.id > 1",
                "at least 1 value",
            ),
            (
                "SELECT sum(credit), count(DISTINCT amount) FROM o JOIN c ON customer = c.id",
                "a row of c",
            ),
            (
                "SELECT * FROM range(5) WHERE id NOT IN (SELECT id FROM c)",
                "NOT IN returned nothing, because its subquery holds a NULL. That dropped 2 rows",
            ),
            (
                "SELECT * FROM codes JOIN range(100) ON code = id",
                "'0071' and '71' of codes.code both became 71",
            ),
            (
                "SELECT * FROM c, o, twice WHERE c.id = customer AND twice.id = c.id",
                "The join of (c, twice) and o is many-to-many",
            ),
        ] {
            let warnings = warnings_of(&session, sql);
            assert!(
                matches!(&warnings[..], [only] if only.contains(expected)),
                "{sql}\n{warnings:?}"
            );
        }
    }
}

#[test]
fn keys_that_a_cast_turns_into_null_are_named() {
    for session in each_strategy() {
        rows(&session, "SET spark.sql.ansi.enabled=false");
        let codes = "VALUES ('1'), ('A7'), (NULL), ('2') t(code)";
        for kind in ["INNER", "LEFT", "LEFT ANTI"] {
            let warnings = warnings_of(
                &session,
                &format!("SELECT * FROM {codes} {kind} JOIN c ON code = id"),
            );
            let expected = "'A7' of t.code is no INT. This happened to at least 1 row.";
            assert!(
                matches!(&warnings[..], [only] if only.contains(expected)),
                "{kind}\n{warnings:?}"
            );
        }
        assert_eq!(
            warnings_of(
                &session,
                &format!("SELECT * FROM {codes} JOIN c ON CAST(code AS INT) = id")
            ),
            [""; 0]
        );
    }
}

#[test]
fn sound_queries_stay_quiet() {
    for session in each_strategy() {
        for sql in [
            "SELECT sum(amount) FROM o JOIN c ON customer = c.id",
            "SELECT * FROM o FULL JOIN c ON customer = c.id",
            "SELECT avg(credit) FROM o JOIN c ON customer = c.id",
            "SELECT DISTINCT name FROM o JOIN twice ON customer = twice.id",
            "SELECT max(amount) FROM o JOIN twice ON customer = twice.id",
            "SELECT * FROM c WHERE id IN (SELECT customer FROM o JOIN twice ON customer = twice.id)",
            "SELECT o.id, sum(credit) FROM o JOIN c ON customer = c.id GROUP BY o.id",
            "SELECT o.id FROM o LEFT JOIN twice ON customer = twice.id WHERE twice.id IS NULL",
            "SELECT /*+ ALLOW_REPEATS(joined) */ sum(amount) FROM joined",
            "SELECT sum(amount * credit), max(credit), sum(DISTINCT credit) FROM o JOIN c ON customer = c.id",
            "SELECT sum(CASE WHEN credit > 100 THEN 1 ELSE 0 END), sum(if(credit > 1, amount, 0)) FROM o JOIN c ON customer = c.id",
            "SELECT sum(credit) FROM o JOIN c ON customer = c.id WHERE amount IN (10, 30)",
            "SELECT sum(credit) FROM c LEFT JOIN o ON customer = c.id WHERE o.id IS NULL",
            "SELECT sum(amount) FROM o SEMI JOIN twice ON customer = twice.id",
            "SELECT sum(amount) FROM o JOIN c ON customer = c.id CROSS JOIN twice",
            "SELECT * FROM o CROSS JOIN twice WHERE customer = twice.id",
            "SELECT * FROM o JOIN twice ON customer = twice.id AND (name = 'b') = (amount = 30)",
            "SELECT /*+ ALLOW_REPEATS(twice) */ sum(amount) FROM o JOIN twice ON customer = twice.id",
            "SELECT * FROM range(5) WHERE id NOT IN (SELECT id FROM c WHERE id > 0)",
            "SELECT * FROM codes JOIN range(100) ON CAST(code AS BIGINT) = id",
            "SELECT * FROM codes JOIN range(10) ON code = id",
        ] {
            assert_eq!(warnings_of(&session, sql), [""; 0], "{sql}");
        }
    }
    assert_eq!(
        warnings_of(
            &shop(&[("tenon.warnings", "false")]),
            "SELECT sum(amount) FROM o JOIN twice ON customer = twice.id"
        ),
        [""; 0]
    );
}

/// The cheapest order joins `a` and `b` first, which is many-to-many. As written, neither join is.
#[test]
fn a_reordered_join_is_not_blamed_for_what_the_written_ones_do_not_do() {
    let pairs = "(SELECT id, id DIV 2 AS half FROM range(8))";
    let sql = format!(
        "SELECT * FROM {pairs} a JOIN range(100000) big ON a.id = big.id JOIN {pairs} b ON b.half = a.half AND b.id = big.id"
    );
    assert_eq!(warnings_of(&session(&[]), &sql), [""; 0]);
}
