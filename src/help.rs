//! The pages of `.help`. Each fits a screen of 80 by 24.

use tenon_compute::function;
use tenon_engine::{Error, Result};

use crate::commands::COMMANDS;

const SQL: &str = "
SQL ends with ; and may take several lines. Beyond Spark's:
  SELECT * FROM 'orders.csv';          Query a file
  CREATE TEMP VIEW o FROM 'o.csv';     Name a file
  COPY (SELECT …) TO 'out.csv';        Save a result
  SUMMARIZE o;                         Types, NULLs, ranges and possible keys
  SUGGEST JOIN o, c;                   Find how two tables join
  DIAGNOSE [EXTENDED];                 Why the last join repeated or lost rows
  COMPARE a WITH b USING (id);         How two tables differ

The topics are joins, diagnosis, files, delta and keys.
";

const JOINS: &str = "\
SELECT * FROM a LEFT JOIN b ON a.id = b.a_id;    or, for one name: USING (id)

With the ids 1, 2 in a and 2, 3 in b:
  JOIN             pairs that match                  (2,2)
  LEFT JOIN        those, and the rest of a          (2,2) (1,NULL)
  RIGHT JOIN       those, and the rest of b          (2,2) (NULL,3)
  FULL JOIN        those, and the rest of both       (2,2) (1,NULL) (NULL,3)
  CROSS JOIN       every pair; it takes no ON        (1,2) (1,3) (2,2) (2,3)
  LEFT SEMI JOIN   rows of a that match, once each   (2)
  LEFT ANTI JOIN   rows of a that do not match       (1)
  ASOF JOIN b MATCH_CONDITION (a.t >= b.t)           the latest row of b
  JOIN b EXACT NEAREST 3 BY DISTANCE abs(a.x - b.x)  the 3 closest rows of b

A NULL key matches nothing under =. Under <=> it matches NULL.
A key that repeats in b repeats the row of a, and so inflates its sums.

  DIAGNOSE SELECT …;                  Count the repeated and unmatched rows
  EXPLAIN SELECT …;                   Show how each join runs
  SELECT /*+ ASSERT_UNIQUE(b) */ …    Fail if b repeats a key
  SELECT /*+ ASSERT_MATCHED(a) */ …   Fail if a row of a finds no match
  SELECT /*+ BROADCAST(b) */ …        Build the hash table from b
";

const DIAGNOSIS: &str = "\
  DIAGNOSE SELECT …;             Why each join repeats or loses rows, and a mend
  DIAGNOSE;                      The same for the last query
  DIAGNOSE MERGE …;              Also INSERT, CREATE … AS, COPY; writes nothing
  DIAGNOSE EXTENDED …;           Every finding, and SQL that lists the rows

  SUMMARIZE o;                   Types, NULLs, ranges and possible keys
  SUGGEST JOIN o, c;             Conditions that join the two, the best first

  COMPARE a WITH b               Count the rows that are on one side only
    USING (id)                   Pair the rows by a key, and count changes
    TOLERANCE 0.001              Let doubles differ by so much
    SHOW ROWS                    Give the rows that differ, or else:
    FAIL ON DIFFERENCE;          Make a difference an error

A table may also be a file, as in 'orders.csv', or a query in parentheses.
Under .format json, reports come as data.
";

const DELTA: &str = "\
Delta tables are read and written. Iceberg tables are read.

  SELECT * FROM 'folder';                     Either kind, where it is
  SELECT * FROM t VERSION AS OF 3;            Or TIMESTAMP AS OF '2026-01-31'
  CREATE TABLE t USING delta AS SELECT …;     Also PARTITIONED BY and LOCATION
  INSERT INTO t REPLACE WHERE day = 5 …;      Replace some rows
  UPDATE t SET n = 0 WHERE …;
  DELETE FROM t WHERE …;
  MERGE INTO t USING s ON t.id = s.id         MERGE WITH SCHEMA EVOLUTION INTO
    WHEN MATCHED THEN UPDATE SET *              also adds the source's columns
    WHEN NOT MATCHED THEN INSERT *
    WHEN NOT MATCHED BY SOURCE THEN DELETE;
  ALTER TABLE t ADD CONSTRAINT c CHECK (…);   Also columns and properties

  DESCRIBE HISTORY t;                         The commits
  DESCRIBE DETAIL t;                          The files and properties
  RESTORE t TO VERSION AS OF 3;               Undo later commits
  OPTIMIZE t [ZORDER BY (id)];                Merge small files
  VACUUM t [RETAIN 168 HOURS] [DRY RUN];      Delete files no longer in use
";

const FILES: &str = "\
CSV, Parquet, ORC, JSON and Excel files are read in place, at each query.

  SELECT * FROM 'orders.csv';                 The header and types are found
  SELECT * FROM 'logs/*.parquet';             A pattern, or a folder
  SELECT * FROM 'orders.zip';                 An archive of one data file
  CREATE TEMP VIEW o FROM 'orders.csv';       Give it a name
  CACHE TABLE o;                              Keep its rows in memory
  CREATE TEMP VIEW o (id INT, note STRING)    Spark's form, with its defaults
    USING csv OPTIONS (path 'o.csv', header 'true');

  COPY (SELECT …) TO 'out.parquet';           The extension names the format
";

const KEYS: &str = "\
  Enter             Run what ends in ; or else start a new line
  Alt-Enter         Start a new line in any case
  Tab               Complete a name, keyword or path, or a condition after ON
  Up, Down          Move within a statement, then through the history
  Ctrl-R            Search the history
  Ctrl-A, Ctrl-E    Go to the start or the end of the line
  Ctrl-W, Ctrl-U    Delete a word, or back to the start of the line
  Ctrl-L            Clear the screen
  Ctrl-C            Stop the query, or drop what is typed
  Ctrl-D            Leave
";

/// The topics, and their pages.
pub const TOPICS: [(&str, &str); 5] = [
    ("joins", JOINS),
    ("diagnosis", DIAGNOSIS),
    ("files", FILES),
    ("delta", DELTA),
    ("keys", KEYS),
];

/// The words that a page explains, beyond its topic.
const EXPLAINED: [(&str, &str); 4] = [
    ("asof nearest explain assert_unique assert_matched", JOINS),
    ("diagnose summarize suggest compare", DIAGNOSIS),
    ("copy cache zip", FILES),
    (
        "merge update delete restore optimize vacuum history iceberg",
        DELTA,
    ),
];

/// The page on a topic, a command or a function. Without a topic, the list of commands.
pub fn page(topic: &str) -> Result<String> {
    let topic = topic.trim_start_matches('.').to_lowercase();
    let commands: String = (COMMANDS
        .iter()
        .filter(|command| topic.is_empty() || command.name == topic))
    .map(|command| {
        format!(
            "  {:<19}{}\n",
            format!(".{} {}", command.name, command.argument),
            command.doc
        )
    })
    .collect();
    let first_word = topic.split_whitespace().next().unwrap_or_default();
    let explains = |(words, _): &&(&str, &str)| words.split(' ').any(|word| word == first_word);
    if topic.is_empty() {
        Ok(commands + SQL)
    } else if let Some((_, page)) = TOPICS
        .iter()
        .find(|(name, _)| name.trim_end_matches('s') == topic.trim_end_matches('s'))
    {
        Ok(page.to_string())
    } else if !commands.is_empty() {
        Ok(commands)
    } else if let Some((_, page)) = EXPLAINED.iter().find(explains) {
        Ok(page.to_string())
    } else if let Some(function) = function::lookup(&topic) {
        let (example, value) = function.example;
        Ok(format!(
            "{topic}{}\n  {}\n  {example} gives {value}\n",
            function.signature, function.doc
        ))
    } else {
        Err(
            Error::new("INVALID_COMMAND", format!("There is no help on '{topic}'.")).with_hint(
                "The topics are joins, diagnosis, files, delta and keys. SHOW FUNCTIONS; lists the functions.",
            ),
        )
    }
}
