//! The shell in scripts and pipes.

use std::io::{BufRead, BufReader, Read, Write};

use crate::support::Folder;

#[test]
fn runs_a_script_from_a_flag_a_file_or_a_pipe() {
    let (folder, script) = (
        Folder::new(),
        "SELECT 'a;b' AS x; -- c;\n/* d; /* e; */ f; */ SELECT NULL AS `y;`",
    );
    folder.write("s.sql", script);
    for ended in [
        folder.run(&["-e", script]),
        folder.run(&["-f", "s.sql"]),
        folder.pipe(&[], script),
    ] {
        let tables =
            "+---+\n|x  |\n+---+\n|a;b|\n+---+\n\n+----+\n|y;  |\n+----+\n|NULL|\n+----+\n\n";
        assert_eq!(
            (ended.status, ended.out.as_str(), ended.err.as_str()),
            (0, tables, "")
        );
    }
}

#[test]
fn a_piped_statement_runs_as_soon_as_its_semicolon_arrives() {
    let folder = Folder::new();
    let mut child = folder.command(&["--format", "spark-sql"]).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    // The first piece ends in the middle of a character.
    for (piece, answer) in [
        (&b"SELECT 1; SELECT '\xC3"[..], "1"),
        (b"\xA9';", "é"),
        (b"\n.timer off\nSELECT 3;", "3"),
    ] {
        input.write_all(piece).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), answer);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_script_saved_on_windows_runs_like_a_clean_one() {
    let (folder, clean) = (
        Folder::new(),
        ".format csv\n-- é\nSELECT length('a\nb') AS n;\nSELECT\n  nope;\n",
    );
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf_16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for script in [clean.as_bytes(), windows.as_bytes(), &utf_16] {
        let ended = folder.pipe(&[], script);
        assert_eq!(ended.out, "n\n3\n");
        assert!(
            ended.err.ends_with("\n  line 6: nope\n          ^\n"),
            "{}",
            ended.err
        );
    }
}

#[test]
fn a_statement_with_bytes_that_are_no_text_is_not_run() {
    let folder = Folder::new();
    folder.write("s.sql", b"SELECT 1;\nSELECT 2\nWHERE 'caf\xE9' = '';\n");
    let ended = folder.run(&[
        "--format",
        "spark-sql",
        "--continue-on-error",
        "-f",
        "s.sql",
    ]);
    assert_eq!((ended.status, ended.out.as_str()), (1, "1\n"));
    assert!(
        ended.err.starts_with("[SCRIPT_UNREADABLE] s.sql, line 3:"),
        "{}",
        ended.err
    );
}

#[test]
fn only_a_line_between_statements_is_a_command() {
    let script = "SELECT t\n.format FROM (SELECT 1 AS format) t;\nSELECT 2 AS\nexit\n;\n/*\n.quit\n*/ SELECT 3; exit; SELECT 4";
    assert_eq!(Folder::new().rows(&["-e", script]), "1\n2\n3\n");
}

#[test]
fn the_exit_status_tells_what_went_wrong() {
    let (folder, script) = (Folder::new(), "SELECT 1; SELECT 1 / 0; SELECT 3; exit;");
    let stopped = folder.run(&["--format", "spark-sql", "-e", script]);
    assert_eq!((stopped.status, stopped.out.as_str()), (1, "1\n"));
    assert!(stopped.err.starts_with("[DIVIDE_BY_ZERO]"));
    let continued = folder.run(&["--format", "spark-sql", "--continue-on-error", "-e", script]);
    assert_eq!((continued.status, continued.out.as_str()), (1, "1\n3\n"));
    for wrong in [
        &["--nope"][..],
        &["--format", "xml"],
        &["--threads", "0"],
        &["--conf", "x"],
        &["-e", "", "-f", "s"],
    ] {
        assert_eq!(folder.run(wrong).status, 2, "{wrong:?}");
    }
    for failing in [
        &["-f", "missing.sql"][..],
        &["-f", "."],
        &["missing.csv"],
        &["s.sql"],
        &["--database", "nope"],
    ] {
        let ended = folder.run(failing);
        assert!(
            ended.status == 1 && ended.err.starts_with('['),
            "{failing:?}: {}",
            ended.err
        );
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    let mut child = folder
        .command(&[
            "--format",
            "csv",
            "-e",
            "SELECT * FROM range(1000000000000); nope",
        ])
        .spawn()
        .unwrap();
    child
        .stdout
        .take()
        .unwrap()
        .read_exact(&mut [0; 10])
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

/// The expected rows are those that spark-sql 4.3.0 prints, apart from the lines with which it
/// confirms a `SET`.
#[test]
fn variables_work_as_in_spark_sql() {
    let folder = Folder::new();
    let script = "
        SELECT '${a}', '${hivevar:a}', '${hiveconf:a}', '${sparkconf:a}', '${b}', '${hivevar:b}', '${system:b}', '${c}';
        SELECT '${spark.x}', '${spark:spark.x}', '${env:TERM}', '${both}', '${nest}', '${ a}';
        SET hivevar:x=10; SET y=20; SET n=${x}${hivevar:y}; SET x=11;
        SELECT ${n}, ${x}, ${hivevar:x}; -- ${undefined}
        SET spark.sql.cli.print.header=true;
        SELECT 1 AS h, /* ${undefined} */ 2 AS g;
        SET spark.sql.variable.substitute=false;
        SELECT '${a}' AS s";
    let flags = "--hivevar a=A -hiveconf b=B -d c=C --conf spark.x=X --hivevar both=var --hiveconf both=conf -d nest=<${a}>";
    let arguments: Vec<_> = flags.split(' ').chain(["-e", script]).collect();
    let expected = "A\tA\tA\tA\tB\tB\tB\tC\nX\tX\txterm\tconf\t<A>\t${ a}\n1020\t11\t11\nh\tg\n1\t2\ns\n${a}\n";
    assert_eq!(folder.rows(&arguments), expected);
}

#[test]
fn a_variable_that_is_undefined_circular_or_huge_is_an_error() {
    let folder = Folder::new();
    let doubling = (1..35).map(|level| format!("-dv{level}=${{v{0}}}${{v{0}}}", level - 1));
    let flags: Vec<_> = doubling
        .chain([
            format!("-dv0={}", "x".repeat(1000)),
            "-dloop=${loop}".into(),
        ])
        .collect();
    for (name, class) in [
        ("nope", "UNDEFINED"),
        ("env:NOPE", "UNDEFINED"),
        ("x:v0", "UNDEFINED"),
        ("loop", "INVALID"),
        ("v34", "INVALID"),
    ] {
        let sql = format!("SELECT\n '${{{name}}}'");
        let ended = folder.run(
            &flags
                .iter()
                .map(String::as_str)
                .chain(["-e", &sql])
                .collect::<Vec<_>>(),
        );
        assert_eq!((ended.status, ended.out.as_str()), (1, ""));
        assert!(
            ended.err.starts_with(&format!("[{class}_VARIABLE]")) && ended.err.contains("line 2:"),
            "{}",
            ended.err
        );
    }
}

#[test]
fn a_parameter_never_becomes_sql() {
    let (folder, text) = (Folder::new(), "x' OR 1=1; -- ${a} \\");
    let sql = "SELECT :text, name FROM customers WHERE customer_id = :id OR name = :text";
    let rows = folder.rows(&[
        "customers.csv",
        "--param",
        &format!("text={text}"),
        "--param",
        "id=2",
        "-e",
        sql,
    ]);
    assert_eq!(rows, format!("{text}\tBo\n"));
}

#[test]
fn init_files_run_first_and_sourced_paths_start_at_the_working_folder() {
    let folder = Folder::new();
    folder.write(
        "init.sql",
        "CREATE TEMP VIEW v AS SELECT count(*) FROM orders; SELECT 'init'",
    );
    folder.write("inner.sql", "SELECT 'near'");
    folder.write("my sql/inner.sql", "SELECT 'far'");
    folder.write("my sql/outer.sql", "source inner.sql;\nSOURCE 'inner.sql'");
    let sql = "source ${folder}/outer.sql;\n.read my sql/inner.sql\nTABLE v";
    let rows = folder.rows(&[
        "orders.csv",
        "-i",
        "init.sql",
        "-d",
        "folder=my sql",
        "-e",
        sql,
    ]);
    assert_eq!(rows, "init\nnear\nnear\nfar\n3\n");
}

#[test]
fn an_error_names_its_file_and_line_through_source() {
    let folder = Folder::new();
    folder.write("outer.sql", "\nsource inner.sql;\nSELECT 'after'");
    folder.write("inner.sql", "-- note\nSELECT 1,\n\t'日本', nope;");
    let ended = folder.run(&["-f", "outer.sql"]);
    let place = "\n  inner.sql, line 3:\n    '日本', nope\n            ^\n  sourced from outer.sql, line 2\n";
    assert!(
        ended.status == 1 && ended.out.is_empty() && ended.err.ends_with(place),
        "{}",
        ended.err
    );
}

#[test]
fn a_long_line_is_shown_around_the_error() {
    let ones = "1, ".repeat(200);
    let ended = Folder::new().run(&["-e", &format!("SELECT {ones}nope, {ones}1")]);
    let [_, line, caret] = ended.err.lines().collect::<Vec<_>>()[..] else {
        panic!("{}", ended.err)
    };
    assert!(
        line.chars().count() <= 100
            && line
                .chars()
                .skip(caret.len() - 1)
                .collect::<String>()
                .starts_with("nope")
    );
}

#[test]
fn a_script_that_sources_itself_is_refused() {
    let folder = Folder::new();
    folder.write("a.sql", "SELECT 1; source sub/b.sql;");
    folder.write("sub/b.sql", "source ./sub/../a.sql;");
    let ended = folder.run(&["--format", "spark-sql", "-f", "a.sql"]);
    assert_eq!((ended.status, ended.out.as_str()), (1, "1\n"));
    assert!(
        ended.err.starts_with("[RECURSIVE_SOURCE]") && ended.err.contains("sub/b.sql, line 1"),
        "{}",
        ended.err
    );
}

#[test]
fn a_warning_has_its_place_and_fits_100_columns_with_its_hint_whole() {
    let folder = Folder::new();
    // The alias's length moves the hint across the end of a line.
    for length in (1..60).step_by(6) {
        let alias = "r".repeat(length);
        let sql = format!(
            "SELECT 1;\n  SELECT count(*) FROM VALUES 1, 1 AS l(k) JOIN VALUES 1, 1 AS {alias}(k) USING (k)"
        );
        let ended = folder.run(&["-S", "--format", "spark-sql", "-e", &sql]);
        assert_eq!((ended.status, ended.out.as_str()), (0, "1\n4\n"));
        assert!(
            ended.err.starts_with("Warning (line 2, column ")
                && ended.err.contains("/*+ ALLOW_REPEATS(")
        );
        for line in ended.err.lines() {
            assert!(
                line.len() <= 100 && line.contains("/*+") == line.contains("*/"),
                "{}",
                ended.err
            );
        }
    }
}

#[test]
fn a_report_is_text_except_under_json() {
    let folder = Folder::new();
    let sql = "EXPLAIN SELECT * FROM range(2) JOIN range(3) USING (id)";
    let text = folder.run(&["--format", "csv", "-e", sql]).out;
    let data: serde_json::Value =
        serde_json::from_str(&folder.run(&["--format", "jsonl", "-e", sql]).out).unwrap();
    assert!(text.contains("Join") && data["plan"] == text, "{text}");
}

#[test]
fn a_pipe_gets_the_bytes_of_the_data_and_no_color() {
    let ended = Folder::new().run(&["--format", "spark-sql", "-e", "SELECT '\\u001B[2J', NULL"]);
    assert_eq!(ended.out, "\x1b[2J\tNULL\n");
}

#[test]
fn cluster_flags_are_accepted_with_a_note() {
    let folder = Folder::new();
    let flags = [
        "--master",
        "yarn",
        "--executor-memory",
        "4g",
        "--database",
        "default",
    ];
    let ended = folder.pipe(&flags, "SELECT 1");
    assert!(
        ended.status == 0
            && ended.err.starts_with("Note:")
            && ended.err.contains("--master, --executor-memory")
    );
    assert_eq!(
        folder.rows(&[&flags[..], &["-S", "-e", "SELECT 1"]].concat()),
        "1\n"
    );
}

#[test]
fn views_are_named_after_their_files() {
    let folder = Folder::new();
    let files = [
        "Bob's sales-2024.csv",
        "old/orders.csv",
        "order.csv",
        "logs/1.csv",
    ];
    files
        .iter()
        .for_each(|file| folder.write(file, "a,b c\n1,2\n"));
    let listed = folder.rows(&[
        "orders.csv",
        files[0],
        files[1],
        files[2],
        "logs/*.csv",
        "-e",
        ".tables",
    ]);
    let mut names: Vec<_> = listed
        .lines()
        .map(|line| line.split(' ').next().unwrap().to_lowercase())
        .collect();
    names.sort();
    assert_eq!(
        names,
        ["`order`", "bob_s_sales_2024", "logs", "orders", "orders_2"]
    );
    assert_eq!(
        folder.rows(&["order.csv", "-e", ".schema `order`"]),
        "`order`\n  a      bigint\n  `b c`  bigint\n"
    );
}

#[test]
fn commands_choose_the_format_and_the_file() {
    let folder = Folder::new();
    let script = ".format csv\n.output out.csv\nSELECT 1 AS a;\n.output\n.timer on\nSELECT 2 AS b;";
    let ended = folder.pipe(&[], script);
    assert_eq!(
        (folder.read("out.csv").as_str(), ended.out.as_str()),
        ("a\n1\n", "b\n2\n")
    );
    assert!(ended.err.starts_with("1 row ("));
    for wrong in [
        ".format xml",
        ".maxrows x",
        ".timer x",
        ".read",
        ".output no/x",
        ".last",
        ".help x",
        ".schema x",
        ".quit 1",
        "\\d",
    ] {
        let ended = folder.run(&["-e", wrong]);
        assert!(
            ended.status == 1 && ended.err.starts_with('['),
            "{wrong}: {}",
            ended.err
        );
    }
}

#[test]
fn the_joins_page_tells_the_truth() {
    let folder = Folder::new();
    let page = Folder::new().rows(&["-e", ".help joins"]);
    let examples: Vec<_> = page
        .lines()
        .filter(|line| line.starts_with("  ") && line.contains("JOIN") && line.ends_with(')'))
        .collect();
    assert_eq!(examples.len(), 7);
    for line in examples {
        let (join, pairs) = (
            line.trim().split("  ").next().unwrap(),
            &line[line.find('(').unwrap()..],
        );
        let on = if join == "CROSS JOIN" {
            ""
        } else {
            "ON a.id = b.id"
        };
        let rows = folder.rows(&[
            "-e",
            &format!("SELECT * FROM range(1, 3) a {join} range(2, 4) b {on}"),
        ]);
        let mut rows: Vec<_> = rows
            .lines()
            .map(|row| format!("({})", row.replace('\t', ",")))
            .collect();
        let mut pairs: Vec<_> = pairs.split(' ').collect();
        rows.sort();
        pairs.sort();
        assert_eq!(rows, pairs, "{join}");
    }
}

#[test]
fn describes_itself() {
    let folder = Folder::new();
    assert_eq!(
        folder.run(&["--version"]).out,
        format!("tenon {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert!(folder.run(&["--help"]).out.contains("Examples:"));
    assert!(
        folder
            .run(&["--completions", "bash"])
            .out
            .contains("--continue-on-error")
    );
    assert!(folder.run(&["--man"]).out.contains(".TH tenon 1"));
}

#[test]
fn the_output_file_is_replaced_only_by_a_whole_result() {
    let folder = Folder::new();
    folder.pipe(&[], ".format csv\n.output t.csv\nSELECT 1 AS a;");
    assert_eq!(
        folder
            .pipe(&[], ".output t.csv\nSELECT 1 / (a - 1) FROM 't.csv';")
            .status,
        1
    );
    folder.pipe(
        &[],
        ".format csv\n.output t.csv\nSELECT a + 1 AS b FROM 't.csv';\nSELECT 3 AS c;",
    );
    assert_eq!(folder.read("t.csv"), "b\n2\nc\n3\n");
}

#[test]
fn an_apostrophe_in_a_setting_swallows_no_statement() {
    for script in [
        "SET a=O'Brien;\nSELECT 1;",
        "SET a=O'Brien;\nSELECT 1;\nSET b=O'Neil;",
    ] {
        let ended = Folder::new().pipe(&[], script);
        assert!(
            ended.status == 1 && ended.err.starts_with("[INVALID_SET_SYNTAX]"),
            "{}",
            ended.err
        );
    }
    let ended = Folder::new().pipe(
        &["--format", "csv"],
        "SET a=`O'Brien`;\nSELECT \"${a}\" AS a;",
    );
    assert_eq!(ended.out, "a\nO'Brien\n");
}

#[test]
fn a_wrong_flag_is_repeated_without_its_control_characters() {
    let ended = Folder::new().run(&["--format", "\x07\r"]);
    assert!(
        ended.status == 2 && !ended.err.contains(['\x07', '\r']),
        "{}",
        ended.err
    );
}

#[test]
fn the_time_zone_and_the_user_need_nothing_of_the_machine() {
    let folder = Folder::new();
    let run = |zone: &str| {
        let sql = "SELECT timestamp_seconds(0) AS t, length(current_user()) > 0 AS named";
        let mut command = folder.command(&["--format", "csv", "-e", sql]);
        command
            .env("TZ", zone)
            .env("TZDIR", "nowhere")
            .env_remove("USER")
            .output()
            .unwrap()
    };
    assert_eq!(
        run("Asia/Tokyo").stdout,
        b"t,named\n1970-01-01 09:00:00,true\n"
    );
    let refused = run("Asia/Tokio");
    assert!(
        !refused.status.success()
            && String::from_utf8_lossy(&refused.stderr).contains("TZ=Asia/Tokio")
    );
}
