//! The Parquet scan against the arrays that the parquet crate's writer was given.

use std::fs::File;
use std::ops::Bound;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat, filter};
use arrow::datatypes::{Int8Type, Int32Type};
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use tenon_compute::gather::stored_integers;
use tenon_compute::source::ColumnBounds;
use tenon_compute::source::{ScanFilter, ScanRequest};
use tenon_compute::{Batch, Column, Field, Result};
use tenon_files::to_native;

use crate::support::{Folder, assert_refused, lines};

/// Keeps the rows in which a column of integers holds a multiple of a number.
pub struct Multiples(pub [usize; 1], pub i64);

impl ScanFilter for Multiples {
    fn columns(&self) -> &[usize] {
        &self.0
    }

    fn test(&self, batch: &Batch) -> Result<BooleanBuffer> {
        let array = batch.columns[0].to_array();
        Ok(stored_integers(&array)
            .unwrap()
            .iter()
            .enumerate()
            .map(|(row, value)| array.is_valid(row) && value % self.1 == 0)
            .collect())
    }
}

pub fn write(folder: &Folder, arrays: &[ArrayRef], properties: WriterPropertiesBuilder) {
    let columns = arrays.iter().enumerate().map(|(at, array)| {
        (
            format!("c{at}"),
            array.clone(),
            at % 2 == 1 || array.null_count() > 0,
        )
    });
    let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
    let file = File::create(folder.path("t.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
}

/// The row number, then columns of every storage, with few or many distinct values and NULLs.
pub fn random_arrays(random: &mut Rng, rows: usize) -> Vec<ArrayRef> {
    let mut numbers = || -> Vec<Option<i64>> {
        let spread = [1, 3, 300, 1 << 20][random.usize(..4)];
        let null_share = [0.0, 0.0, 0.001, 0.4, 1.0][random.usize(..5)];
        (0..rows)
            .map(|_| (random.f64() >= null_share).then(|| random.i64(-spread..spread)))
            .collect()
    };
    let decimals = |values: Vec<Option<i64>>, precision| -> ArrayRef {
        Arc::new(
            values
                .iter()
                .map(|value| value.map(i128::from))
                .collect::<Decimal128Array>()
                .with_precision_and_scale(precision, 2)
                .unwrap(),
        )
    };
    let text = |value: i64| {
        format!("é{value}")
            .repeat(value.unsigned_abs() as usize % 5 * if value % 1000 == 7 { 20 } else { 1 })
    };
    vec![
        Arc::new(Int64Array::from_iter_values(0..rows as i64)),
        Arc::new(
            numbers()
                .iter()
                .map(|value| value.map(|value| value as i32))
                .collect::<Int32Array>(),
        ),
        Arc::new(
            numbers()
                .iter()
                .map(|value| value.map(text))
                .collect::<StringArray>(),
        ),
        Arc::new(
            numbers()
                .iter()
                .map(|value| value.map(i64::to_be_bytes))
                .collect::<BinaryArray>(),
        ),
        Arc::new(
            numbers()
                .iter()
                .map(|value| value.map(|value| value as f64 / 8.0))
                .collect::<Float64Array>(),
        ),
        Arc::new(
            numbers()
                .iter()
                .map(|value| value.map(|value| value > 0))
                .collect::<BooleanArray>(),
        ),
        Arc::new(TimestampMicrosecondArray::from(numbers()).with_timezone("+02:00")),
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
            numbers()
                .iter()
                .map(|value| value.map(|value| vec![Some(1); value as usize % 3])),
        )),
        decimals(numbers(), 9),
        decimals(numbers(), 15),
        decimals(numbers(), 30),
    ]
}

#[test]
fn any_file_gives_its_rows_under_any_filters() {
    let folder = Folder::new();
    let mut random = Rng::with_seed(1);
    for round in 0..24 {
        let rows = if round == 0 {
            150_000
        } else {
            random.usize(1..25_000)
        };
        let arrays = random_arrays(&mut random, rows);
        let properties = WriterProperties::builder()
            .set_writer_version([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0][round % 2])
            .set_compression(
                [
                    Compression::SNAPPY,
                    Compression::SNAPPY,
                    Compression::UNCOMPRESSED,
                    Compression::LZ4_RAW,
                ][random.usize(..4)],
            )
            .set_dictionary_enabled(random.u8(..4) > 0)
            .set_dictionary_page_size_limit(random.usize(1..100_000))
            .set_write_batch_size(random.usize(10..2000))
            .set_data_page_row_count_limit([100, 3000, 20_000][random.usize(..3)])
            .set_max_row_group_row_count(Some(
                random
                    .usize(rows / 3 + 1..=2 * rows)
                    .max(if round == 0 { rows } else { 1 }),
            ));
        write(&folder, &arrays, properties);
        let table = folder.open("t.parquet", None, &[], "").unwrap();
        let native: Vec<_> = arrays
            .iter()
            .map(|array| to_native(array).unwrap().1)
            .collect();
        for tests in [
            vec![],
            vec![(1, 2)],
            vec![(0, 3), (9, 2)],
            vec![(0, 101)],
            vec![(0, 9001)],
        ] {
            let filters: Vec<Arc<dyn ScanFilter>> = tests
                .iter()
                .map(|&(column, of)| Arc::new(Multiples([column], of)) as _)
                .collect();
            let keeps = filters.iter().map(|test| {
                test.test(&Batch::from_arrays(
                    [native[test.columns()[0]].clone()],
                    rows,
                ))
                .unwrap()
            });
            let keep = BooleanArray::new(
                keeps.fold(BooleanBuffer::new_set(rows), |all, keep| &all & &keep),
                None,
            );
            let mut columns: Vec<usize> = (0..arrays.len()).chain([2]).collect();
            random.shuffle(&mut columns);
            let batches = folder
                .scan(
                    &table,
                    ScanRequest {
                        columns: columns.clone(),
                        filters,
                        bounds: Vec::new(),
                    },
                )
                .unwrap();
            assert_eq!(
                batches.iter().map(|batch| batch.rows).sum::<usize>(),
                keep.true_count()
            );
            for (at, &column) in columns.iter().enumerate().filter(|_| !batches.is_empty()) {
                let parts: Vec<_> = batches
                    .iter()
                    .map(|batch| batch.columns[at].to_array())
                    .collect();
                let read = concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap();
                assert!(
                    read == filter(&native[column], &keep).unwrap(),
                    "round {round}, column {column}, {tests:?}"
                );
            }
        }
    }
}

#[test]
fn footers_give_statistics_order_and_row_groups_to_skip() {
    let folder = Folder::new();
    let sorted = |column_idx| {
        Some(vec![SortingColumn {
            column_idx,
            descending: false,
            nulls_first: true,
        }])
    };
    let properties = || {
        WriterProperties::builder()
            .set_max_row_group_row_count(Some(20_000))
            .set_data_page_row_count_limit(5000)
    };
    let arrays: [ArrayRef; 3] = [
        Arc::new(Int32Array::from_iter_values(-5..59_995)),
        Arc::new(
            (0..60_000)
                .map(|row| (row % 4 > 0).then(|| format!("kind {}", row % 4)))
                .collect::<StringArray>(),
        ),
        Arc::new(Int32Array::from_iter_values(
            (0..60_000).map(|row| row % 20_000),
        )),
    ];
    write(
        &folder,
        &arrays,
        properties().set_sorting_columns(sorted(0)),
    );
    let table = folder.open("t.parquet", None, &[], "").unwrap();
    let numbers = &table.statistics().columns[0];
    let kinds = &table.statistics().columns[1];
    assert_eq!(
        (
            table.statistics().rows,
            numbers.range.clone(),
            numbers.distinct
        ),
        (60_000, Some(-5..=59_994), None)
    );
    assert_eq!(
        (kinds.nulls, kinds.distinct, table.sorted_by()),
        (Some(15_000), Some(3), &[0][..])
    );

    let batches = folder
        .scan(
            &table,
            ScanRequest {
                columns: vec![1],
                bounds: vec![between(0, 19_995, 39_994)],
                ..Default::default()
            },
        )
        .unwrap();
    assert_eq!(
        batches.iter().map(|batch| batch.rows).sum::<usize>(),
        20_000
    );
    let dictionary = batches[0].columns[0].values();
    assert!(
        batches
            .iter()
            .all(|batch| matches!(&batch.columns[0], Column::Indexed(values, _) if Arc::ptr_eq(values, dictionary)))
    );

    write(
        &folder,
        &arrays,
        properties().set_sorting_columns(sorted(2)),
    );
    assert!(
        folder
            .open("t.parquet", None, &[], "")
            .unwrap()
            .sorted_by()
            .is_empty()
    );
}

#[test]
fn the_faults_of_old_writers_are_passed_over() {
    let folder = Folder::new();
    write(
        &folder,
        &[Arc::new(BooleanArray::from(vec![true; 37]))],
        WriterProperties::builder(),
    );
    let mut bytes = std::fs::read(folder.path("t.parquet")).unwrap();
    // In Thrift: the next field is an i64, 37, and the one after it a list of one struct, which is
    // the row group.
    let count_at = bytes
        .windows(4)
        .position(|window| window == [0x16, 2 * 37, 0x19, 0x1C])
        .unwrap()
        + 1;
    bytes[count_at] = 0;
    // Field 13 of the column's metadata, a list of one struct of three i32, becomes field 15, as
    // Dremio has it.
    let list_at = bytes
        .windows(5)
        .rposition(|window| window == [0x19, 0x1C, 0x15, 0x00, 0x15])
        .unwrap();
    bytes[list_at] = 0x39;
    assert_eq!(
        folder.put("t.parquet", bytes).short("t.parquet")[1..],
        ["true"; 37]
    );
}

#[test]
fn foreign_arrays_become_native() {
    let large =
        LargeListArray::from_iter_primitive::<arrow::datatypes::UInt8Type, _, _>([Some([Some(
            255,
        )])]);
    let cases: [(ArrayRef, &str, &str); 7] = [
        (
            Arc::new(UInt64Array::from(vec![u64::MAX])),
            "DECIMAL(20,0)",
            "18446744073709551615",
        ),
        (
            Arc::new(DictionaryArray::<Int8Type>::from_iter(["a"])),
            "STRING",
            "a",
        ),
        (
            Arc::new(TimestampNanosecondArray::from(vec![-1]).with_timezone("Asia/Tokyo")),
            "TIMESTAMP",
            "1969-12-31 23:59:59.999999",
        ),
        (
            Arc::new(TimestampSecondArray::from(vec![60])),
            "TIMESTAMP_NTZ",
            "1970-01-01 00:01:00",
        ),
        (
            Arc::new(
                Decimal128Array::from(vec![12])
                    .with_precision_and_scale(3, -2)
                    .unwrap(),
            ),
            "DECIMAL(5,0)",
            "1200",
        ),
        (
            Arc::new(Time32SecondArray::from(vec![3661])),
            "TIME(6)",
            "01:01:01",
        ),
        (Arc::new(large), "ARRAY<SMALLINT>", "[255]"),
    ];
    for (array, name, value) in cases {
        let (data_type, native) = to_native(&array).unwrap();
        assert_eq!(
            (data_type.to_string().as_str(), native.data_type()),
            (name, &data_type.to_arrow())
        );
        assert_eq!(
            lines(
                &[Field::new("", data_type)],
                &[Batch::from_arrays([native], 1)]
            ),
            [value]
        );
    }
    assert!(
        to_native(&(Arc::new(TimestampSecondArray::from(vec![i64::MAX])) as ArrayRef)).is_err()
    );
}

#[test]
fn bad_files() {
    let folder = Folder::new();
    write(
        &folder,
        &random_arrays(&mut Rng::with_seed(1), 100),
        WriterProperties::builder(),
    );
    let bytes = std::fs::read(folder.path("t.parquet")).unwrap();
    assert_eq!(
        folder
            .put("no_extension", &bytes)
            .short("no_extension")
            .len(),
        101
    );
    assert_refused(
        folder
            .put("t.parquet", &bytes[..bytes.len() / 2])
            .short("t.parquet"),
        &["t.parquet", "cut off"],
    );
    assert_refused(
        folder.put("t.parquet", "").short("t.parquet"),
        &["is empty"],
    );
    // In Thrift: a version, then a schema of 2^20 optional groups named a, each with one child.
    let footer = [
        b"\x15\x02\x19\xFC\x80\x80\x40".as_slice(),
        &b"\x35\x02\x18\x01a\x15\x02\x00".repeat(1 << 20),
        b"\0",
    ]
    .concat();
    let deep = [
        b"PAR1",
        footer.as_slice(),
        &(footer.len() as u32).to_le_bytes(),
        b"PAR1",
    ]
    .concat();
    assert_refused(
        folder.put("t.parquet", deep).short("t.parquet"),
        &["256 levels deep"],
    );
}

#[test]
fn an_interval_keeps_its_months_and_its_days() {
    let folder = Folder::new();
    let months = Arc::new(IntervalYearMonthArray::from(vec![Some(14), None]));
    let days = Arc::new(IntervalDayTimeArray::from(
        vec![arrow::datatypes::IntervalDayTime::new(3, 1500); 2],
    ));
    write(&folder, &[months, days], WriterProperties::builder());
    assert_eq!(
        folder.short("t.parquet")[1..],
        [
            "1 years 2 months|3 days 1.5 seconds",
            "∅|3 days 1.5 seconds"
        ]
    );
}

pub fn between<T: Into<tenon_compute::Scalar>>(column: usize, low: T, high: T) -> ColumnBounds {
    ColumnBounds {
        column,
        low: Bound::Included(low.into()),
        high: Bound::Included(high.into()),
    }
}

#[test]
fn bounds_on_text_skip_row_groups() {
    let folder = Folder::new();
    for (name, values) in [
        ("a", ["apple", "cherry"]),
        ("b", ["melon", "émigré"]),
        ("c", ["date", "fig"]),
    ] {
        folder
            .copy(
                &format!("{name}.parquet"),
                &[],
                &crate::support::table("s STRING", &values),
            )
            .unwrap();
    }
    let table = folder.open("*.parquet", None, &[], "").unwrap();
    let rows_read = |low, high| -> usize {
        let request = ScanRequest {
            bounds: vec![between(0, low, high)],
            ..Default::default()
        };
        folder
            .scan(&table, request)
            .unwrap()
            .iter()
            .map(|batch| batch.rows)
            .sum()
    };
    assert_eq!(
        [
            rows_read("cherry", "date"),
            rows_read("g", "h"),
            rows_read("zebra", "zebra")
        ],
        [4, 0, 2]
    );
}

#[test]
fn the_page_index_and_bloom_filters_skip_only_unwanted_rows() {
    const ROWS: i64 = 100_000;
    let folder = Folder::new();
    let arrays: [ArrayRef; 3] = [
        Arc::new(Int64Array::from_iter_values(0..ROWS)),
        Arc::new(StringArray::from_iter_values(
            (0..ROWS).map(|row| format!("{row:06}")),
        )),
        Arc::new(Int64Array::from_iter_values(
            (0..ROWS).map(|row| row * 7919 % 5000 * 2),
        )),
    ];
    let properties = WriterProperties::builder().set_data_page_row_count_limit(1000);
    write(&folder, &arrays, properties.set_bloom_filter_enabled(true));
    let table = folder.open("t.parquet", None, &[], "").unwrap();
    let rows_read = |bounds| -> Vec<i64> {
        let request = ScanRequest {
            columns: vec![0],
            bounds: vec![bounds],
            ..Default::default()
        };
        let batches = folder.scan(&table, request).unwrap();
        batches
            .iter()
            .flat_map(|batch| {
                stored_integers(&batch.columns[0].to_array())
                    .unwrap()
                    .to_vec()
            })
            .collect()
    };
    for bounds in [
        between(0, 49_000_i64, 50_000),
        between(1, "049000", "050000"),
    ] {
        let rows = rows_read(bounds);
        assert!((49_000..=50_000).all(|row| rows.contains(&row)));
        assert!(rows.len() < 25_000, "{}", rows.len());
    }
    let with_four = |rows: Vec<i64>| rows.iter().filter(|&row| row * 7919 % 5000 == 2).count();
    assert_eq!(with_four(rows_read(between(2, 4_i64, 4))), 20);
    assert_eq!(rows_read(between(2, 5_i64, 5)).len(), 0);
}
