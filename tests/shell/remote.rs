//! `--remote` against a mock server: TLS, tokens, and results that break off. tests/remote/run has
//! the real Spark.

use crate::mock_spark::{Behaviour, MockSpark, certificate};
use crate::support::Folder;

const TOKEN: &str = "hush-hush";

#[test]
fn sends_the_statement_with_its_user_and_token() {
    let spark = MockSpark::start(Behaviour::Completes, None);
    let url = spark.url("token=hush-hush;user_id=ann;x-cluster=7");
    assert_eq!(
        Folder::new().rows(&[
            "--remote",
            &url,
            "-e",
            "SELECT n FROM t TABLESAMPLE (2 ROWS)"
        ]),
        "1\n2\n"
    );
    let [call] = &spark.calls("ExecutePlan")[..] else {
        panic!("one statement was run")
    };
    assert!(
        call.body.contains("SELECT n FROM t TABLESAMPLE (2 ROWS)") && call.body.contains("ann")
    );
    assert_eq!(call.headers["authorization"], "Bearer hush-hush");
    assert_eq!(call.headers["x-cluster"], "7");
    assert_eq!(spark.calls("ReleaseSession").len(), 1);
}

#[test]
fn the_variable_names_the_server_unless_a_flag_does() {
    let spark = MockSpark::start(Behaviour::Completes, None);
    let folder = Folder::new();
    let out = |arguments: &[&str]| {
        let output = folder
            .command(arguments)
            .env("SPARK_REMOTE", spark.url("token=hush-hush"))
            .output()
            .unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(
        out(&["--format", "csv", "-e", "SELECT 7 AS n"]),
        "n\n1\n2\n"
    );
    assert_eq!(
        out(&["--format", "csv", "-e", "SELECT 7 AS n", "--remote", ""]),
        "n\n7\n"
    );
    assert!(!(out(&["--help"]) + &out(&["--man"])).contains(TOKEN));
}

#[test]
fn certificates_are_verified() {
    let (other, _) = certificate("127.0.0.1");
    for (host, is_trusted, status) in [
        ("127.0.0.1", true, 0),
        ("127.0.0.1", false, 1),
        ("other.invalid", true, 1),
    ] {
        let ((own, tls), folder) = (certificate(host), Folder::new());
        let spark = MockSpark::start(Behaviour::Completes, Some(tls));
        folder.write("roots.pem", if is_trusted { &own } else { &other });
        let mut command = folder.command(&[
            "--remote",
            &spark.url("use_ssl=true;token=hush-hush"),
            "-e",
            "SELECT 1",
        ]);
        let output = command.env("SSL_CERT_FILE", "roots.pem").output().unwrap();
        let err = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{err}");
        assert_eq!(err.contains("certificate"), status == 1, "{err}");
        assert_eq!(spark.calls("Config").is_empty(), status == 1);
    }
}

#[test]
fn no_message_shows_the_token() {
    let url = MockSpark::start(Behaviour::RefusesToken, None).url("token=hush-hush");
    let misspelt = format!("--remot={url}");
    let pasted = format!("DIAGNOSE '{url}' {}", "x ".repeat(80));
    for (arguments, status, said) in [
        (
            &["--remote", &url, "-e", "SELECT 1"][..],
            1,
            "[REMOTE_ACCESS_DENIED]",
        ),
        (
            &["--remote", &url, "-e", "SELECT ${x}"],
            1,
            "[REMOTE_ACCESS_DENIED]",
        ),
        (
            &["--remote", &url.replace("/;", ";")],
            2,
            "[INVALID_CONNECT_URL]",
        ),
        (&["--format", &url], 2, "invalid value"),
        (&[&misspelt], 2, "unexpected argument"),
        (&[&url], 1, "sc://"),
        (&["-e", &pasted], 1, "[PARSE_SYNTAX_ERROR]"),
    ] {
        let ended = Folder::new().run(arguments);
        assert!(
            ended.status == status && ended.err.contains(said) && !ended.err.contains("hush"),
            "{}",
            ended.err
        );
    }
}

#[test]
fn a_result_that_breaks_off_is_an_error_and_replaces_no_file() {
    for behaviour in [Behaviour::StopsShort, Behaviour::StaysDown] {
        let spark = MockSpark::start(behaviour, None);
        let folder = Folder::new();
        let before = folder.read("orders.csv");
        for sql in [
            "SELECT n FROM t",
            "COPY t TO 'orders.csv' OPTIONS (overwrite 'true')",
            "INSERT INTO t VALUES (1)",
        ] {
            let ended = folder.run(&["--remote", &spark.url("max_retries=2"), "-e", sql]);
            assert_eq!((ended.status, ended.out.as_str()), (1, ""), "{behaviour:?}");
            assert!(
                ended.err.contains("[REMOTE_CONNECTION_FAILED]"),
                "{}",
                ended.err
            );
        }
        assert_eq!(folder.read("orders.csv"), before);
        assert_eq!(spark.calls("ExecutePlan").len(), 3);
    }
}

#[test]
fn a_result_goes_on_where_its_stream_or_its_connection_ended() {
    for behaviour in [
        Behaviour::NeedsReattaching,
        Behaviour::Resets,
        Behaviour::Disconnects,
    ] {
        let spark = MockSpark::start(behaviour, None);
        assert_eq!(
            Folder::new().rows(&["--remote", &spark.url(""), "-e", "SELECT n FROM t"]),
            "1\n2\n"
        );
        assert!(
            spark
                .calls("ReattachExecute")
                .iter()
                .all(|call| call.body.contains("row-1"))
        );
        assert_eq!(spark.calls("ExecutePlan").len(), 1, "{behaviour:?}");
        assert!(spark.calls("Interrupt").is_empty(), "{behaviour:?}");
    }
}

#[test]
fn a_plan_is_sent_again_only_if_it_never_arrived() {
    let spark = MockSpark::start(Behaviour::LosesRequests, None);
    assert_eq!(
        Folder::new().rows(&["--remote", &spark.url(""), "-e", "SELECT n FROM t"]),
        "1\n2\n"
    );
    let [lost, again] = &spark.calls("ExecutePlan")[..] else {
        panic!("the plan was sent twice")
    };
    assert_eq!(lost.body, again.body, "the operation keeps its id");

    let spark = MockSpark::start(Behaviour::Forgets, None);
    let ended = Folder::new().run(&["--remote", &spark.url(""), "-e", "SELECT n FROM t"]);
    assert!(
        ended.status == 1 && ended.err.contains("OPERATION_NOT_FOUND"),
        "{}",
        ended.err
    );
    assert_eq!(spark.calls("ExecutePlan").len(), 1);
}

#[test]
fn a_file_of_too_many_rows_or_bytes_is_not_uploaded() {
    let spark = MockSpark::start(Behaviour::Completes, None);
    let folder = Folder::new();
    for (name, query, status) in [
        ("full.parquet", "SELECT true AS a FROM range(1000000)", 0),
        ("long.parquet", "SELECT true AS a FROM range(1000001)", 1),
        (
            "wide.parquet",
            "SELECT repeat('x', 1024) AS a FROM range(65536)",
            1,
        ),
    ] {
        folder.rows(&["-e", &format!("COPY ({query}) TO '{name}'")]);
        let ended = folder.run(&["--remote", &spark.url(""), name]);
        assert_eq!(
            (ended.status, ended.err.contains("[UPLOAD_TOO_LARGE]")),
            (status, status == 1),
            "{}",
            ended.err
        );
    }
    assert_eq!(spark.calls("ExecutePlan").len(), 1);
}

#[test]
fn a_statement_whose_assertion_cannot_be_checked_is_not_sent() {
    let views = "CREATE TEMP VIEW w AS SELECT TRANSFORM(n) USING 'cat' AS n FROM v;
        CREATE OR REPLACE TEMP VIEW v AS SELECT /*+ ASSERT_UNIQUE(b) */ n FROM a JOIN b USING (n);";
    for sql in [
        "DELETE FROM t WHERE n IN (SELECT /*+ ASSERT_MATCHED(a) */ n FROM a JOIN b USING (n))",
        "SELECT TRANSFORM(n) USING 'cat' FROM v",
        "SELECT n FROM v VERSION AS OF 1",
        "SELECT n FROM w",
        "USE other; SELECT n FROM v",
        "SET CATALOG other; SELECT n FROM v",
        "EXECUTE IMMEDIATE 'TABLE v'",
        "CREATE VIEW stored AS TABLE v",
    ] {
        let spark = MockSpark::start(Behaviour::Completes, None);
        let ended =
            Folder::new().run(&["--remote", &spark.url(""), "-e", &format!("{views} {sql}")]);
        assert!(
            ended.status == 1 && ended.err.contains("[INVALID_ASSERTION]"),
            "{sql}: {}",
            ended.err
        );
        assert_eq!(
            spark.calls("ExecutePlan").len(),
            2 + sql.matches(';').count(),
            "{sql}"
        );
    }
}

#[test]
fn last_does_not_repeat_a_write_that_gave_rows() {
    let spark = MockSpark::start(Behaviour::Completes, None);
    Folder::new().rows(&[
        "--remote",
        &spark.url(""),
        "-e",
        "SELECT n FROM t;\nCALL compact('t');\n.last",
    ]);
    let is_call: Vec<_> = spark
        .calls("ExecutePlan")
        .iter()
        .map(|call| call.body.contains("CALL"))
        .collect();
    assert_eq!(is_call, [false, true, false]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_interrupts_the_operation_on_the_server() {
    interrupt_after(Behaviour::Hangs, "ExecutePlan");
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_the_retries() {
    interrupt_after(Behaviour::StaysDown, "ReattachExecute");
}

#[cfg(unix)]
fn interrupt_after(behaviour: Behaviour, method: &str) {
    let spark = MockSpark::start(behaviour, None);
    let folder = Folder::new();
    let mut child = folder
        .command(&["--remote", &spark.url(""), "-e", "SELECT n FROM t"])
        .spawn()
        .unwrap();
    while spark.calls(method).is_empty() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(spark.calls("Interrupt").len(), 1);
}
