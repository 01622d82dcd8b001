//! Keeps the output in the manual true. A `sql` block that a `text` block follows must print it,
//! after the page's earlier blocks that print nothing. `TENON_BLESS=1 cargo test` rewrites the
//! output.

use std::process::Command;

const PAGES: [&str; 4] = [
    "README.md",
    "docs/joins.md",
    "docs/diagnosis.md",
    "docs/lake.md",
];

fn printed(setup: &str, sql: &str) -> String {
    let init = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&init, setup).unwrap();
    let warehouse = tempfile::tempdir().unwrap();
    let mut shell = Command::new(env!("CARGO_BIN_EXE_tenon"));
    let output = shell
        .args([
            "--conf",
            &format!("spark.sql.warehouse.dir={}", warehouse.path().display()),
        ])
        .args(["--threads", "2", "-i"])
        .arg(init.path())
        .args(["-e", sql])
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    format!("{}\n", text.trim_end())
}

/// Measurements differ from run to run.
fn comparable(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.contains(" ms")).collect()
}

#[test]
fn the_manual_shows_what_the_shell_prints() {
    for path in PAGES {
        let page = std::fs::read_to_string(path).unwrap();
        let mut parts: Vec<String> = page.split("```").map(str::to_string).collect();
        let mut setup = String::new();
        let mut examples = 0;
        for place in (1..parts.len()).step_by(2) {
            let Some(sql) = parts[place].strip_prefix("sql\n").map(str::to_string) else {
                continue;
            };
            if parts[place + 1].trim().is_empty()
                && parts
                    .get(place + 2)
                    .is_some_and(|next| next.starts_with("text\n"))
            {
                parts[place + 2] = format!("text\n{}", printed(&setup, &sql));
                examples += 1;
            } else {
                setup += &sql;
            }
        }
        assert!(examples > 0, "{path} has no example");
        if std::env::var_os("TENON_BLESS").is_some() {
            std::fs::write(path, parts.join("```")).unwrap();
        } else {
            assert_eq!(comparable(&page), comparable(&parts.join("```")), "{path}");
        }
    }
}
