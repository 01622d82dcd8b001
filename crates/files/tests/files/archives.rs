//! A `.zip` in the place of the file that it holds.

use std::io::{Cursor, Write};

use tenon_files::FileFormat;
use zip::write::SimpleFileOptions;

use crate::support::{Folder, assert_mentions, assert_refused, table};

fn zipped(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in entries {
        archive
            .start_file(*name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn the_one_data_file_is_read_in_its_own_format() {
    let folder = Folder::new();
    let rows = table("id BIGINT, name STRING", &["1|Ann", "2|Bo"]);
    for name in ["t.csv", "t.jsonl", "t.parquet", "t.xlsx", "t.csv.gz"] {
        folder.copy(name, &[], &rows).unwrap();
        let contents = std::fs::read(folder.path(name)).unwrap();
        let entries: [(&str, &[u8]); 4] = [
            ("data/", b""),
            ("__MACOSX/data/._t", b"x"),
            ("data/.DS_Store", b"x"),
            (&format!("data/{name}"), &contents),
        ];
        folder.put("t.ZIP", zipped(&entries));
        assert_eq!(
            folder.short("t.ZIP"),
            ["id BIGINT, name STRING", "1|Ann", "2|Bo"],
            "{name}"
        );
    }
}

#[test]
fn a_folder_of_archives_is_one_table_and_an_archive_beside_data_is_left_out() {
    let folder = Folder::new();
    folder.put(
        "t/a.zip",
        zipped(&[("a.csv", b"n\n1\n"), ("README.txt", b"Hello")]),
    );
    folder.put("t/b.zip", zipped(&[("b.csv", b"n\n22\n")]));
    assert_eq!(folder.short("t"), ["n BIGINT", "1", "22"]);
    assert_mentions(
        &folder.notes(),
        &["read 'a.csv', and left out 'README.txt'"],
    );
    assert_eq!(
        folder.read("t/b.zip", Some(FileFormat::Csv), &[], ""),
        ["_c0 STRING", "n", "22"]
    );
    folder.put("t/c.csv", "n\n3\n");
    assert_eq!(folder.short("t"), ["n BIGINT", "3"]);
}

#[test]
fn other_archives_are_refused() {
    let folder = Folder::new();
    folder.put(
        "two.zip",
        zipped(&[("a.csv", b"n\n1\n"), ("b.txt", b"n\n2\n")]),
    );
    assert_refused(folder.short("two.zip"), &["2 files: 'a.csv', 'b.txt'"]);
    folder.put("none.zip", zipped(&[("empty/", b"")]));
    assert_refused(folder.short("none.zip"), &["no data file"]);
    let mut bytes = zipped(&[("a.csv", b"n\n1\n2\n3\n")]);
    folder.put("cut.zip", &bytes[..40]);
    assert_refused(folder.short("cut.zip"), &["cut off or corrupt"]);
    bytes[37] ^= 1;
    folder.put("flipped.zip", bytes);
    assert_refused(folder.short("flipped.zip"), &["cut off or corrupt"]);
}
