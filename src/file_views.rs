//! The views that `tenon orders.csv customers.parquet` starts with, and how views are named to the
//! user.

use std::path::Path;

use tenon_compute::{quote_name, quote_text};
use tenon_engine::Error;
use tenon_frontend::bind::file_name;
use tenon_frontend::lexer::{Kind, lex};
use tenon_frontend::parse::is_keyword;

use crate::backend::Backend;
use crate::shell::{Shell, Stop};

/// Makes a view of each file, and gives their names.
pub fn create(shell: &mut Shell, paths: &[String]) -> Result<Vec<String>, Stop> {
    let mut names: Vec<String> = Vec::new();
    for path in paths {
        if Path::new(path)
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
        {
            let error = Error::new("INVALID_DATA_FILE", "This is a script, not data.")
                .with_hint("Run it with -f.");
            return Err(shell.fail(&error.in_file(path, None), None));
        }
        let plain = view_name(path);
        let mut number = 1;
        let mut name = plain.clone();
        while names
            .iter()
            .any(|taken| taken.to_lowercase() == name.to_lowercase())
        {
            number += 1;
            name = format!("{plain}_{number}");
        }
        shell.run_own_statement(&format!(
            "CREATE TEMP VIEW {} FROM {}",
            quote_name(&name),
            quote_text(path)
        ))?;
        names.push(name);
    }
    Ok(names)
}

/// The words in the file's name, joined by `_`. A pattern such as `logs/*.csv` has none, and takes
/// its folder's.
fn view_name(path: &str) -> String {
    let words = |part: &Path| {
        let name = file_name(&part.to_string_lossy());
        let words: Vec<_> = name
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|w| !w.is_empty())
            .collect();
        (!words.is_empty()).then(|| words.join("_"))
    };
    // The query of a web address may be a secret.
    let is_web = tenon_files::is_url(path) && path.starts_with("http");
    let path = path.split(|c| is_web && c == '?').next().unwrap_or(path);
    Path::new(path)
        .ancestors()
        .find_map(words)
        .unwrap_or_else(|| "data".to_string())
}

/// `name` as it must be written in SQL: in backticks, unless it is a plain word.
pub fn spelled(name: &str) -> String {
    let is_word = lex(name)
        .next()
        .is_some_and(|first| first.kind == Kind::Word && first.range.end == name.len());
    if is_word && !is_keyword(name) {
        name.to_string()
    } else {
        quote_name(name)
    }
}

/// A table's name and its columns' names. One that cannot be read now is still named.
pub fn outline(backend: &Backend, table: &str) -> String {
    let columns = match backend.columns(&format!("SELECT * FROM {}", quote_name(table))) {
        Ok(columns) => columns
            .iter()
            .map(|column| spelled(&column.name))
            .collect::<Vec<_>>()
            .join(", "),
        Err(error) => format!("unreadable: {}", error.class()),
    };
    format!("{} ({columns})", spelled(table))
}
