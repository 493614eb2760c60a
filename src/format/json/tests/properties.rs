//! The decoder and encoder against arrow-json, serde_json and each other.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, StructArray, make_array, new_null_array};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Schema};
use arrow::json::ReaderBuilder;
use fastrand::Rng;
use rillway_udfs::Type;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::random::Random;
use crate::change::Changes;
use crate::format::Usage;
use crate::format::testing::{LENIENT, Reader, columns, encode, format, request};

fn for_seeds(count: u64, check: impl Fn(&mut Random, u64)) {
    (0..count).for_each(|seed| check(&mut Random(Rng::with_seed(seed)), seed));
}

fn blank_unread(array: &ArrayRef, usage: &Usage) -> ArrayRef {
    let Usage::Fields(used) = usage else { return array.clone() };
    let (fields, children, nulls) = array.as_struct().clone().into_parts();
    let children = children.iter().enumerate().map(|(position, child)| match used.get(&position) {
        Some(usage) => blank_unread(child, usage),
        None => new_null_array(child.data_type(), child.len()),
    });
    Arc::new(StructArray::new(fields, children.collect(), nulls))
}

fn fields_of_null_rows_are_null(array: &ArrayRef) -> bool {
    let is_masked = |child: &ArrayRef| (0..array.len()).all(|row| array.is_valid(row) || child.is_null(row));
    let children = array.as_struct_opt().map(StructArray::columns).unwrap_or_default();
    children.iter().all(|child| is_masked(child) && fields_of_null_rows_are_null(child))
}

/// arrow-json reads an object only into Arrow's own map, which has the layout of our list of entries.
fn with_arrow_maps(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| with_arrow_maps(field)).collect()),
        DataType::List(element) => match rillway_udfs::map::entry_fields(element) {
            Some(entry) => {
                let (key, value) = (entry[0].as_ref().clone().with_nullable(false), with_arrow_maps(&entry[1]));
                return Field::new_map(field.name(), "entries", key, value, false, true);
            }
            None => DataType::List(Arc::new(with_arrow_maps(element))),
        },
        other => other.clone(),
    })
}

fn retyped(data: ArrayData, to: &DataType) -> ArrayData {
    let fields = match to {
        DataType::Struct(fields) => fields.to_vec(),
        DataType::List(element) => vec![element.clone()],
        _ => Vec::new(),
    };
    let children = data.child_data().iter().zip(fields).map(|(child, field)| retyped(child.clone(), field.data_type()));
    let children = children.collect();
    data.into_builder().data_type(to.clone()).child_data(children).build().unwrap()
}

#[test]
fn any_projection_agrees_with_arrow_json() {
    for_seeds(150, |random, seed| {
        let columns = random.columns(3);
        let request = random.projection(&columns);
        let fields: Vec<_> = columns.iter().map(|(name, of)| with_arrow_maps(&of.field(name))).collect();
        let schema = Arc::new(Schema::new(fields));
        let mut oracle = ReaderBuilder::new(schema).build_decoder().unwrap();
        let mut reader = Reader::new("json", &[], &request);
        for _batch in 0..2 {
            for _ in 0..random.0.usize(1..20) {
                let cut = random.object(&columns).into_bytes();
                reader.read(&cut[..random.0.usize(1..cut.len())]).unwrap_err();
                let message = random.object(&columns);
                reader.read(&message).unwrap();
                oracle.decode(message.as_bytes()).unwrap();
            }
            let (expected, actual) = (oracle.flush().unwrap().unwrap(), reader.finish().rows);
            for ((position, usage), actual) in request.projection.iter().zip(actual.columns()) {
                let expected =
                    make_array(retyped(expected.column(*position).to_data(), &columns[*position].1.data_type()));
                assert_eq!(actual, &blank_unread(&expected, usage), "seed {seed}");
                assert!(fields_of_null_rows_are_null(actual), "seed {seed}");
            }
        }
    });
}

/// serde_json's verdict on the first value, or `None` where the decoder is more lenient on purpose.
fn is_valid(message: &[u8]) -> Option<bool> {
    let Ok(text) = str::from_utf8(message) else { return Some(false) };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        _ if !text.starts_with('{') => None,
        Some(Err(error)) if error.to_string().contains("control character") => None,
        Some(Ok(_)) => (!text[values.byte_offset()..].contains(['{', '['])).then_some(true),
        _ => Some(false),
    }
}

#[test]
fn validity_agrees_with_serde_json_whatever_is_read() {
    for_seeds(150, |random, seed| {
        let columns = random.columns(2);
        let as_strings: Vec<_> = columns.iter().map(|(name, _)| (name.clone(), Type::STRING)).collect();
        let requests = [request(&columns), random.projection(&columns), request(&as_strings), request(&[])];
        let mut readers = requests.map(|request| Reader::new("json", LENIENT, &request));
        for _ in 0..30 {
            let mut message = random.object(&columns).into_bytes();
            random.mutate(&mut message);
            let rows = readers.each_mut().map(|reader| reader.read(&message).unwrap());
            let expected = is_valid(&message).map_or(rows[0], usize::from);
            assert_eq!(rows, [expected; 4], "seed {seed}: {}", String::from_utf8_lossy(&message));
        }
        readers.iter_mut().for_each(|reader| drop(reader.finish()));
    });
}

#[test]
fn what_is_written_reads_back_the_same() {
    for_seeds(100, |random, seed| {
        let columns = random.columns(3);
        let messages: Vec<_> = (0..12).map(|_| random.object(&columns)).collect();
        let mut reader = Reader::new("json", &[], &request(&columns));
        let changes = Changes::inserts(reader.read_all(&messages).finish().rows.slice(3, 7));
        let flags = ["encode.ignore-null-fields", "encode.decimal-as-plain-number"];
        let options = flags.map(|flag| (flag, if random.0.bool() { "true" } else { "false" }));
        let written = encode(&*format("json", &options).unwrap(), &columns, &changes).unwrap();
        assert!(written.iter().all(|message| serde_json::from_str::<Value>(message).is_ok()), "seed {seed}");
        assert_eq!(reader.read_all(&written).finish().rows, changes.rows, "seed {seed}");
    });
}

#[test]
fn short_decimals_are_rounded_correctly() {
    let rng = &mut Rng::with_seed(1);
    let number = |_| {
        let (whole, fraction) = (rng.i32(..) >> rng.u8(..32), rng.u32(..) >> rng.u8(..32));
        format!("{whole}.{fraction:0width$}", width = rng.usize(..14))
    };
    let texts: Vec<_> = (0..5000).map(number).collect();
    let messages: Vec<_> = texts.iter().map(|text| format!(r#"{{"f":{text},"d":{text}}}"#)).collect();
    let request = request(&columns(&[("f", Type::Float), ("d", Type::Double)]));
    let rows = Reader::new("json", &[], &request).read_all(&messages).finish().rows;
    for (row, text) in texts.iter().enumerate() {
        assert_eq!(Ok(rows.column(0).as_primitive::<Float32Type>().value(row)), text.parse(), "{text}");
        assert_eq!(Ok(rows.column(1).as_primitive::<Float64Type>().value(row)), text.parse(), "{text}");
    }
}
