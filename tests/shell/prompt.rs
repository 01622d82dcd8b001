//! The shell on a terminal.

use std::os::unix::fs::PermissionsExt;

use crate::mock_spark::{Behaviour, MockSpark};
use crate::support::{ENDLESS_JOIN, Folder};
use crate::terminal::{COLUMNS, Terminal, without_colors};

const UP: &str = "\x1b[A";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_E: &str = "\x05";
const CTRL_R: &str = "\x12";
const BACKSPACE: &str = "\x7f";

/// A prompt with both views, which prints bare rows and nothing else.
fn bare_prompt(folder: &Folder) -> Terminal {
    Terminal::at_prompt(folder.command(&[
        "-S",
        "--format",
        "spark-sql",
        "orders.csv",
        "customers.csv",
    ]))
}

#[test]
fn greets_with_the_views_and_counts_and_times_a_result() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(folder.command(&["orders.csv", "customers.csv"]));
    let greeting = terminal.until_prompt();
    let views: Vec<_> = greeting.lines().skip(1).collect();
    assert_eq!(
        views,
        [
            "View orders (order_id, customer_id, amount)",
            "View customers (customer_id, name)"
        ]
    );
    let query =
        "SELECT name, amount FROM orders RIGHT JOIN customers USING (customer_id) ORDER BY 1;\r";
    let table = "\
+------+------+
|name  |amount|
|string|bigint|
+------+------+
|Ann   |     5|
|Bo    |     7|
|Cy    |  NULL|
+------+------+
";
    let printed = terminal.enter(query);
    assert!(
        printed.starts_with(&format!("{table}3 rows (")) && printed.ends_with(" s)\n"),
        "{printed}"
    );
    terminal.enter(".timer off\r");
    assert_eq!(terminal.enter(query), format!("{table}3 rows\n"));
}

#[test]
fn edits_and_recalls_several_lines_as_one() {
    let folder = Folder::new();
    let mut terminal = bare_prompt(&folder);
    assert_eq!(
        terminal.enter(&format!(
            "SELECT 1\r+ 20, ';'\r;{UP}{UP}{CTRL_E}{BACKSPACE}3\r"
        )),
        "23\t;\n"
    );
    assert_eq!(
        terminal.enter(&format!("{UP}{BACKSPACE}, 4;\r")),
        "23\t;\t4\n"
    );
}

#[test]
fn runs_a_whole_paste_in_order() {
    let folder = Folder::new();
    let mut terminal = bare_prompt(&folder);
    let printed = terminal.enter(
        "\x1b[200~SELECT 1;\r-- a; note\rSELECT\r\tnope;\r.format csv\rSELECT 3 AS x;\x1b[201~\r",
    );
    assert!(
        printed.starts_with("1\n[UNRESOLVED_COLUMN") && printed.ends_with("\nx\n3\n"),
        "{printed}"
    );
    // A terminal that does not mark its pastes.
    terminal.press("SELECT 4 AS a;\rSELECT\r\t5 AS b;\rSELECT 6 AS c;\r");
    for result in ["a\r\n4\r\n", "b\r\n5\r\n", "c\r\n6\r\n"] {
        terminal.until(result);
    }
}

#[test]
fn completes_with_tab() {
    let folder = Folder::new();
    let mut terminal = bare_prompt(&folder);
    assert_eq!(
        terminal.enter("sel\tname fr\t'ord\t o jo\tcu\t us\t(\t) wh\to.am\t = 7;\r"),
        "Bo\n"
    );
    terminal.press("SELECT max(\ro.\t");
    assert_eq!(
        without_colors(&terminal.until("amount")).lines().last(),
        Some("order_id     customer_id  ")
    );
    terminal.press(CTRL_C);
    terminal.until_prompt();
    assert_eq!(
        terminal.enter("FROM orders o ORDER BY\ro.\t\t\t\t LIMIT 1;\r"),
        "12\t9\t3\n"
    );
}

#[test]
fn lines_up_later_lines_except_in_a_string_and_says_why_nothing_runs() {
    let folder = Folder::new();
    let mut terminal = bare_prompt(&folder);
    terminal.press("SELECT\rlength('a;\r");
    terminal.until("\n       length(");
    terminal.until("A quote is still open");
    terminal.press("')\r\r");
    terminal.until("End with ;");
    assert_eq!(
        terminal.enter(&format!(", 1\r{BACKSPACE}{BACKSPACE}2;\r")),
        "3\t12\n"
    );
}

#[test]
fn history_is_private_lasting_shared_and_searchable() {
    let folder = Folder::new();
    let mut first = bare_prompt(&folder);
    let mut second = bare_prompt(&folder);
    first.enter("SELECT 'apple',\r1;\r");
    second.enter("SELECT 'berry';\r");
    first.enter("SELECT 'cherry';\r");
    drop((first, second));
    assert_eq!(
        folder
            .path(".tenon_history")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    let mut later = bare_prompt(&folder);
    assert_eq!(later.enter(&format!("{UP}\r")), "cherry\n");
    assert_eq!(later.enter(&format!("{CTRL_R}BERR\r")), "berry\n");
    assert_eq!(later.enter(&format!("{CTRL_R}appl\r")), "apple\t1\n");
}

#[test]
fn a_remote_prompt_names_its_server_and_keeps_the_token_out_of_the_history() {
    let folder = Folder::new();
    let spark = MockSpark::start(Behaviour::Completes, None);
    let mut terminal = Terminal::start(folder.command(&["--remote", &spark.url("token=hush")]));
    assert!(
        terminal
            .until_prompt()
            .contains(&format!(" on 127.0.0.1:{}.", spark.port))
    );
    terminal.until(&format!("tenon 127.0.0.1:{}> ", spark.port));
    terminal.enter("SELECT 'hush', 'sc://other/;token=quiet';\r");
    assert!(
        folder
            .read(".tenon_history")
            .contains("SELECT '****', 'sc://other/;token=*****';")
    );
}

#[test]
fn a_history_that_cannot_be_saved_is_only_noted() {
    let folder = Folder::new();
    let mut command = folder.command(&["--format", "csv"]);
    command.env("TENON_HISTORY", "missing/history");
    let mut terminal = Terminal::start(command);
    assert!(
        terminal
            .until_prompt()
            .contains("The history will not be saved")
    );
    assert!(
        terminal
            .enter("SELECT 1 AS x;\r")
            .starts_with("x\n1\n1 row (")
    );
}

#[test]
fn ctrl_c_stops_a_join_and_the_rest_of_its_entry_and_keeps_the_views() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(folder.command(&["--format", "csv", "orders.csv"]));
    terminal.press(&format!("{ENDLESS_JOIN} DROP VIEW orders;\r"));
    terminal.until("Ctrl-C stops it");
    terminal.press(CTRL_C);
    assert!(terminal.until_prompt().ends_with("Interrupted.\n"));
    assert_eq!(terminal.enter(&format!("DROP VIEW\rorders{CTRL_C}")), "");
    assert!(
        terminal
            .enter("SELECT count(*) AS n FROM orders;\r")
            .starts_with("n\n3\n")
    );
}

#[test]
fn ctrl_c_stops_the_drawing_of_a_table() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(folder.command(&[]));
    terminal.enter(".maxrows all\r");
    terminal.press("SELECT id FROM range(1000000);\r");
    terminal.until("+---");
    terminal.press(CTRL_C);
    assert!(terminal.until_prompt().ends_with("Interrupted.\n"));
}

#[test]
fn ctrl_c_ends_a_script_and_leaves_no_partial_file() {
    let folder = Folder::new();
    let sql = format!(
        "COPY ({}) TO 'out/x.csv'; SELECT 1",
        ENDLESS_JOIN.trim_end_matches(';')
    );
    folder.write("out/other.txt", "");
    let mut terminal = Terminal::start(folder.command(&["--continue-on-error", "-e", &sql]));
    terminal.until("Ctrl-C stops it");
    terminal.press(CTRL_C);
    assert_eq!(terminal.status(), 130);
    assert_eq!(folder.path("out").read_dir().unwrap().count(), 1);
}

#[test]
fn carries_on_after_an_error_and_leaves_when_asked() {
    let folder = Folder::new();
    folder.write("bad.sql", "SELECT 1 / 0;\nDROP VIEW orders;");
    for leave in [CTRL_D, "exit\r", "QUIT;\r", ".quit\r"] {
        let mut terminal = bare_prompt(&folder);
        let error = terminal.enter("SELECT\ramont FROM orders;\r");
        assert!(
            error.contains("`amount`")
                && error.ends_with("  line 2: amont FROM orders\n          ^^^^^\n"),
            "{error}"
        );
        assert!(
            terminal
                .enter(".read bad.sql\r")
                .contains("bad.sql, line 1")
        );
        assert!(
            terminal
                .enter(".tabels\r")
                .contains("Did you mean .tables?")
        );
        assert_eq!(terminal.enter("SELECT sum(amount) FROM orders;\r"), "15\n");
        terminal.press(leave);
        assert_eq!(terminal.status(), 0);
    }
}

#[test]
fn shows_the_first_rows_of_a_large_result() {
    let folder = Folder::new();
    let mut terminal = bare_prompt(&folder);
    let printed = terminal.enter("SELECT * FROM range(1000000000000);\r");
    assert!(
        printed.contains("\n39\nAt least ") && printed.contains("only showing top 40 rows"),
        "{printed}"
    );
    terminal.enter(".maxrows 2\r");
    assert!(
        terminal
            .enter("SELECT * FROM range(3);\r")
            .starts_with("0\n1\n3 rows, only showing top 2 rows")
    );
    assert_eq!(terminal.enter("SELECT * FROM range(2);\r"), "0\n1\n");
    terminal.enter(".output all.txt\r");
    terminal.enter("SELECT * FROM range(3);\r");
    assert_eq!(folder.read("all.txt"), "0\n1\n2\n");
}

#[test]
fn a_capped_table_shows_both_ends_and_the_count() {
    let folder = Folder::new();
    let mut terminal = Terminal::at_prompt(folder.command(&["-S"]));
    let mut cells = |entry: &str| {
        let printed = terminal.enter(&format!("{entry}\r"));
        let rows = printed
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with(['+', '.']));
        rows.map(|line| line.trim_matches(['|', ' ']))
            .collect::<Vec<_>>()
            .join(" ")
    };
    cells(".timer off");
    cells(".maxrows 5");
    assert_eq!(cells("FROM range(5);"), "id bigint 0 1 2 3 4");
    assert_eq!(
        cells("FROM range(6);"),
        "id bigint 0 1 2 ⋮ 4 5 6 rows, showing the first 3 and the last 2"
    );
    // The last two rows lie in different batches.
    assert_eq!(
        cells("FROM range(16385);"),
        "id bigint 0 1 2 ⋮ 16383 16384 16,385 rows, showing the first 3 and the last 2"
    );
    assert!(cells("FROM range(1000000000000000);").starts_with("id bigint 0 1 2 3 4 At least"));
}

#[test]
fn cuts_a_wide_result_and_shows_all_of_it_in_the_pager() {
    let folder = Folder::new();
    let long = "x".repeat(200);
    let mut command = folder.command(&[]);
    command.env("PAGER", "tee paged.txt");
    let mut terminal = Terminal::at_prompt(command);
    let printed = terminal.enter("SELECT id, repeat('x', 200) AS wide FROM range(50);\r");
    assert!(
        printed.lines().all(|line| line.chars().count() <= COLUMNS),
        "{printed}"
    );
    assert!(
        printed.contains("x…|")
            && printed.contains("1 column shortened")
            && printed.contains(".last"),
        "{printed}"
    );
    terminal.enter(".last\r");
    assert!(
        folder
            .read("paged.txt")
            .contains(&format!("|    49|{long}|"))
    );
    assert!(
        terminal
            .enter(".last vertical\r")
            .contains(&format!(" wide | {long}\n"))
    );
}

#[test]
fn a_script_on_a_terminal_prints_everything() {
    let folder = Folder::new();
    let mut terminal =
        Terminal::start(folder.command(&["-e", "SELECT id, repeat('x', 200) FROM range(100)"]));
    terminal.until(&format!("|    99|{}|", "x".repeat(200)));
    assert_eq!(terminal.status(), 0);
}

#[test]
fn colors_sql_and_null_unless_told_not_to() {
    let folder = Folder::new();
    let shown = |arguments: &[&str], variable: Option<(&str, &str)>| {
        let mut command = folder.command(arguments);
        command.envs(variable);
        let mut terminal = Terminal::start(command);
        terminal.until("tenon> ");
        terminal.press("SELECT NULL AS a,\r'NULL' AS b;\r");
        terminal.until("1 row")
    };
    let colored = shown(&[], None);
    assert!(
        colored.contains("\x1b[1;34mSELECT\x1b[0m")
            && colored.contains("|\x1b[2mNULL\x1b[0m|NULL  |"),
        "{colored:?}"
    );
    assert!(shown(&["--color", "always"], Some(("NO_COLOR", "1"))).contains("\x1b[2mNULL"));
    for plain in [
        shown(&["--color", "never"], None),
        shown(&[], Some(("NO_COLOR", "1"))),
    ] {
        assert!(
            without_colors(&plain) == plain && plain.contains("|NULL|NULL  |"),
            "{plain:?}"
        );
    }
    let dumb = shown(&[], Some(("TERM", "dumb")));
    assert!(
        !dumb.contains('\x1b') && dumb.contains("|NULL|NULL  |"),
        "{dumb:?}"
    );
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let folder = Folder::new();
    let escape = "\x1b]0";
    let file = format!("odd{escape}.csv");
    folder.write(&file, format!("id,c{escape}\n1,v{escape}\n1,v{escape}\n"));
    folder.write("odd.txt", "");
    let mut terminal = Terminal::start(folder.command(&[&file]));
    let mut printed = terminal.until_prompt();
    for entry in [
        "SELECT * FROM odd_0;",
        ".tables",
        ".schema",
        "SELECT nope FROM odd_0;",
        "SELECT CAST(b AS INT) FROM odd_0 t(a, b);",
        "EXPLAIN SELECT * FROM odd_0;",
        "SELECT * FROM odd_0 t(a, b) JOIN odd_0 u(a, b) USING (b);",
        "DIAGNOSE;",
        ".format csv",
        "SELECT * FROM odd_0;",
    ] {
        printed += &terminal.enter(&format!("{entry}\r"));
    }
    terminal.press("SELECT * FROM odd_0 o WHERE o.\t = 'odd\t");
    printed += &terminal.until("odd.txt");
    assert!(
        printed.contains("v\\u001B]0") && printed.contains("odd\\u001B]0.csv"),
        "{printed}"
    );
    assert!(!printed.contains(escape), "{printed:?}");
}

#[test]
fn every_help_page_fits_one_screen() {
    let folder = Folder::new();
    let mut terminal = bare_prompt(&folder);
    for topic in [
        "",
        "joins",
        "diagnosis",
        "files",
        "delta",
        "keys",
        "suggest join",
        "MERGE",
    ] {
        let page = terminal.enter(&format!(".help {topic}\r"));
        assert!((5..24).contains(&page.lines().count()), "{page}");
        assert!(
            page.lines().all(|line| line.chars().count() <= COLUMNS),
            "{page}"
        );
    }
}
