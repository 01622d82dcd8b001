//! Every output format, byte for byte.

use std::io;
use std::sync::Arc;

use arrow::array::*;
use tenon_compute::{Batch, Field, SqlType, TimeZone};
use tenon_render::{Cut, Format, Printer, Terminal, printable};

type Table = (Vec<Field>, Batch);

fn table(columns: Vec<(&str, SqlType, ArrayRef)>) -> Table {
    let fields = columns
        .iter()
        .map(|(name, data_type, _)| Field::new(*name, data_type.clone()))
        .collect();
    let rows = columns[0].2.len();
    (
        fields,
        Batch::from_arrays(columns.into_iter().map(|column| column.2), rows),
    )
}

fn texts(values: &[Option<&str>]) -> Table {
    let ids = Arc::new(Int32Array::from_iter_values(1..=values.len() as i32));
    table(vec![
        ("id", SqlType::Int, ids),
        (
            "s",
            SqlType::String,
            Arc::new(StringViewArray::from(values.to_vec())),
        ),
    ])
}

fn print_on(
    format: Format,
    (fields, batch): &Table,
    terminal: Option<Terminal>,
) -> (String, Option<Cut>) {
    let mut out = Vec::new();
    let mut printer = Printer::new(format, fields, &TimeZone::UTC, &mut out);
    if let Some(terminal) = terminal {
        printer = printer.for_terminal(terminal);
    }
    batch
        .clone()
        .into_pieces(2)
        .for_each(|piece| printer.write(&piece).unwrap());
    let cut = printer.finish_with_cut().unwrap();
    (String::from_utf8(out).unwrap(), cut)
}

fn print(format: Format, table: &Table) -> String {
    print_on(format, table, None).0
}

#[test]
fn a_table_is_the_same_however_it_is_drawn() {
    let rows = texts(&[Some("a\nb"), None, Some(""), Some("日本"), Some(" x ")]);
    let expected = "+---+----+\n|id |s   |\n+---+----+\n|1  |a\\nb|\n|2  |NULL|\n|3  |    |\n|4  |日本|\n|5  | x  |\n+---+----+\n\n";
    assert_eq!(print(Format::Table, &rows), expected);
    assert_eq!(
        print_on(Format::Table, &rows, Some(Terminal::default())).0,
        expected
    );
}

#[test]
fn tables_at_the_edges() {
    assert_eq!(
        print(Format::Table, &texts(&[])),
        "+---+---+\n|id |s  |\n+---+---+\n+---+---+\n\n"
    );
    assert_eq!(
        print(
            Format::Table,
            &(
                vec![],
                Batch {
                    columns: vec![],
                    rows: 1
                }
            )
        ),
        "++\n||\n++\n||\n++\n\n"
    );
    assert!(print(Format::Table, &texts(&[Some("e\u{301}")])).contains("|1  |e\u{301} |"));
    let long = "x".repeat(2 << 20);
    let printed = print(Format::Table, &texts(&[Some(&long), Some("y")]));
    assert_eq!(
        printed.lines().map(str::len).collect::<Vec<_>>(),
        [[long.len() + 6; 6].as_slice(), &[0]].concat()
    );
}

#[test]
fn streaming_formats() {
    let rows = texts(&[Some("a,\"b\"|<i>"), None, Some("")]);
    assert_eq!(
        print(Format::Csv, &rows),
        "id,s\n1,\"a,\"\"b\"\"|<i>\"\n2,\n3,\"\"\n"
    );
    assert_eq!(
        print(Format::Tsv, &texts(&[Some("a,b"), Some("a\tb")])),
        "id\ts\n1\ta,b\n2\t\"a\tb\"\n"
    );
    assert_eq!(
        print(Format::Json, &texts(&[None, Some("\"")])),
        "[\n{\"id\":1,\"s\":null},\n{\"id\":2,\"s\":\"\\\"\"}\n]\n"
    );
    assert_eq!(print(Format::Json, &texts(&[])), "[]\n");
    let markdown =
        "| id | s |\n| ---: | --- |\n| 1 | a,\"b\"\\|&lt;i&gt; |\n| 2 | NULL |\n| 3 |  |\n\n";
    assert_eq!(print(Format::Markdown, &rows), markdown);
    assert_eq!(
        print(Format::Vertical, &texts(&[None])),
        format!("{:-<40}\n id | 1\n s  | NULL\n\n", "-RECORD 0")
    );
}

#[test]
fn values_in_json_and_for_spark_sql() {
    let element = Arc::new(Field::new("element", SqlType::String).to_arrow());
    let mut list = ListBuilder::new(StringViewBuilder::new()).with_field(element);
    list.append_value([Some("a"), None]);
    let rows = table(vec![
        (
            "a",
            SqlType::array(SqlType::String),
            Arc::new(list.finish()),
        ),
        (
            "a",
            SqlType::Double,
            Arc::new(Float64Array::from(vec![f64::NAN])),
        ),
        (
            "a_1",
            SqlType::Binary,
            Arc::new(BinaryViewArray::from_iter_values([b"hi"])),
        ),
        (
            "t",
            SqlType::Timestamp,
            Arc::new(TimestampMicrosecondArray::from(vec![1500]).with_timezone("+00:00")),
        ),
    ]);
    let json = r#"{"a":["a",null],"a_2":"NaN","a_1":"aGk=","t":"1970-01-01T00:00:00.0015Z"}"#;
    assert_eq!(print(Format::Jsonl, &rows).trim_end(), json);
    assert_eq!(
        print(Format::SparkSql, &rows),
        "[\"a\",null]\tNaN\thi\t1970-01-01 00:00:00.0015\n"
    );
}

#[test]
fn no_control_character_reaches_a_terminal() {
    let text = "\x1b[2J\u{9b}\x7f\u{202e}\r";
    let rows = table(vec![(
        text,
        SqlType::String,
        Arc::new(StringViewArray::from(vec![text])),
    )]);
    for format in Format::ALL {
        let (printed, _) = print_on(format, &rows, Some(Terminal::default()));
        assert!(
            !printed.contains(|c| text.contains(c) && !"[2J".contains(c)),
            "{format}: {printed:?}"
        );
        assert_eq!(format.to_string().parse(), Ok(format));
    }
    assert_eq!(printable("a\n\x1b"), "a\\n\\u001B");
}

#[test]
fn a_wide_table_is_cut_visibly() {
    let rows = texts(&[Some("abcdefghijklmnopqrstuvwxyz")]);
    let on = |width| {
        print_on(
            Format::Table,
            &rows,
            Some(Terminal {
                width: Some(width),
                color: false,
                has_footer: false,
                shows_types: false,
            }),
        )
    };
    assert_eq!(on(32).1, None);
    assert_eq!(on(18).0.lines().nth(3), Some("|1  |abcdefghijk…|"));
    assert_eq!(on(8).0.lines().nth(3), Some("|1  |…|"));
    assert_eq!(
        on(8).1,
        Some(Cut {
            shortened_columns: 0,
            hidden_columns: 1
        })
    );
}

#[test]
fn the_columns_left_out_are_the_middle_ones() {
    let (fields, batch) = texts(&[Some("abc")]);
    let positions = [0, 1, 1, 1, 1, 1, 0];
    let rows = (
        positions.map(|position| fields[position].clone()).to_vec(),
        batch.project(&positions),
    );
    let (text, cut) = print_on(
        Format::Table,
        &rows,
        Some(Terminal {
            width: Some(20),
            ..Terminal::default()
        }),
    );
    assert_eq!(
        text.lines().skip(3).take(2).collect::<Vec<_>>(),
        ["|1  |abc|…|abc|1  |", "+---+---+-+---+---+"]
    );
    assert_eq!(
        cut,
        Some(Cut {
            shortened_columns: 0,
            hidden_columns: 3
        })
    );
}

#[test]
fn a_closed_pipe_has_its_own_class() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let error = Printer::new(Format::Csv, &texts(&[]).0, &TimeZone::UTC, writer)
        .finish()
        .unwrap_err();
    assert_eq!(error.class(), "OUTPUT_CLOSED");
}

#[test]
fn several_threads_draw_a_long_table_in_order() {
    let texts: Vec<String> = (0..50_000).map(|row| "x".repeat(row % 101)).collect();
    let column: StringViewArray = texts.iter().map(Some).collect();
    let (fields, batch) = table(vec![("s", SqlType::String, Arc::new(column))]);
    let rule = format!("+{}+\n", "-".repeat(100));
    let rows: String = texts.iter().map(|text| format!("|{text:100}|\n")).collect();
    let expected = format!("{rule}|{:100}|\n{rule}{rows}{rule}\n", "s");
    for threads in [1, 3] {
        let mut out = Vec::new();
        let mut printer =
            Printer::new(Format::Table, &fields, &TimeZone::UTC, &mut out).with_threads(threads);
        printer.write(&batch).unwrap();
        printer.finish().unwrap();
        assert!(out == expected.as_bytes(), "{threads} threads");
    }
}
