use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::concat;
use arrow::datatypes::TimestampMicrosecondType;
use bytes::Bytes;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use rillway_udfs::Type;

use super::{Parquet, ParquetFile};
use crate::error::Result;
use crate::format::testing::{columns, format, request};
use crate::options::{OptionMap, Options};

fn from_json(columns: &[(String, Type)], json: &str) -> Vec<ArrayRef> {
    let mut decoder = format("json", &[]).unwrap().decoder(&request(columns)).unwrap();
    decoder.decode(Some(json.as_bytes())).unwrap();
    decoder.finish().unwrap().columns
}

fn file(columns: &[(String, Type)], json: &str) -> Vec<u8> {
    let parquet = Parquet::new(&Options::new(&OptionMap::new())).unwrap();
    parquet.file(&[parquet.piece(columns, &from_json(columns, json)).unwrap().into()]).unwrap()
}

fn read(file: &[u8], columns: &[(String, Type)], mut passed: usize) -> Result<Vec<ArrayRef>> {
    let (bytes, size) = (Bytes::copy_from_slice(file), file.len() as u64);
    let fetch = Box::new(move |range: std::ops::Range<u64>| Ok(bytes.slice(range.start as usize..range.end as usize)));
    let (mut file, mut batches) = (ParquetFile::open(size, fetch, &request(columns), passed)?, Vec::new());
    while (passed as i64) < file.rows {
        let (values, rows) = file.read()?;
        passed += rows;
        batches.push(values);
    }
    let column = |at: usize| Ok(concat(&Vec::from_iter(batches.iter().map(|batch| batch[at].as_ref())))?);
    (0..columns.len()).map(column).collect()
}

fn sample() -> (Vec<(String, Type)>, &'static str) {
    let row = Type::Row(columns(&[("at", Type::Timestamp(0)), ("tags", Type::array(Type::STRING))]));
    let columns = columns(&[
        ("n", Type::TinyInt),
        ("price", Type::Decimal(10, 2)),
        ("clock", Type::Time(3)),
        ("instant", Type::TimestampLtz(9)),
        ("m", Type::map(Type::STRING, row)),
    ]);
    let json = r#"{"n": -3, "price": 1.5, "clock": "07:08:09.123", "instant": "2031-05-06 07:08:09.123456789Z",
        "m": {"a": {"at": "9999-12-31 23:59:59", "tags": ["é", null]}, "b": null}} {} {"n": 100, "m": {}}"#;
    (columns, json)
}

#[test]
fn every_type_comes_back_from_any_row_on() {
    let (columns, json) = sample();
    for passed in 0..3 {
        let expected = Vec::from_iter(from_json(&columns, json).iter().map(|all| all.slice(passed, 3 - passed)));
        assert_eq!(read(&file(&columns, json), &columns, passed).unwrap(), expected);
    }
}

#[test]
fn columns_are_found_by_name_and_must_fit() {
    let written = file(&columns(&[("Id", Type::Int), ("name", Type::STRING)]), r#"{"Id": 300, "name": "a"}"#);
    let wider = columns(&[("added", Type::Date), ("id", Type::BigInt)]);
    assert_eq!(read(&written, &wider, 0).unwrap(), from_json(&wider, r#"{"id": 300}"#));
    for (column, cause) in [
        (("id", Type::TinyInt), "a value of column id does not fit"),
        (("name", Type::Int), "cannot read column name as INT"),
        (("other", Type::Int), "none of the table's columns, but Id, name"),
    ] {
        let error = read(&written, &columns(&[column]), 0).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn an_int96_in_the_year_9999_does_not_wrap_around() {
    let schema = parquet::schema::parser::parse_message_type("message m { required int96 at; }").unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let last_julian_day = Int96::from(vec![0, 0, 5_373_484]);
    column.typed::<Int96Type>().write_batch(&[last_julian_day], None, None).unwrap();
    column.close().and_then(|()| group.close()).unwrap();
    let file = writer.into_inner().unwrap();
    assert!(read(&file, &columns(&[("at", Type::Timestamp(9))]), 0).unwrap_err().message.contains("does not fit"));
    let read = read(&file, &columns(&[("at", Type::Timestamp(6))]), 0).unwrap();
    let at = read[0].as_primitive::<TimestampMicrosecondType>().value_as_datetime(0).unwrap();
    assert_eq!(at.to_string(), "9999-12-31 00:00:00");
}

#[test]
fn only_a_column_that_repeats_gets_a_dictionary() {
    let json: String = (0..2000).map(|row| format!(r#"{{"id": {row}, "kind": {}}}"#, row % 9)).collect();
    let file = Bytes::from(file(&columns(&[("id", Type::Int), ("kind", Type::Int)]), &json));
    let footer = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    assert_eq!([0, 1].map(|at| footer.row_group(0).column(at).dictionary_page_offset().is_some()), [false, true]);
}

#[test]
fn a_damaged_file_is_bad_data() {
    let ((columns, json), mut random) = (sample(), fastrand::Rng::with_seed(1));
    let (whole, mut refused) = (file(&columns, json), 0);
    for _ in 0..300 {
        let mut damaged = whole.clone();
        damaged[random.usize(..whole.len())] = random.u8(..);
        refused += usize::from(read(&damaged, &columns, 0).is_err_and(|error| error.is_bad_message()));
    }
    assert!(refused > 50, "{refused}");
    assert!(read(b"id,name\n1,north\n", &columns, 0).unwrap_err().message.starts_with("cannot read Parquet"));
}
