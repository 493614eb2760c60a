//! ROW, MAP and nested arrays as `jsonb`, with values spelled as Postgres's `to_jsonb` spells them.

use arrow::array::{ArrayRef, AsArray};
use chrono_tz::Tz;

use super::text::text;
use super::write::moment;
use super::{Cell, elements, timestamp, validity};
use crate::map::Entries;
use crate::text::json::write_string;
use crate::types::Type;

/// Unlike other cells, it also writes NULL.
pub fn json<'a>(array: &'a ArrayRef, of: &Type, zone: Tz) -> Cell<'a> {
    let cell: Cell = match of {
        Type::Boolean => {
            let values = array.as_boolean();
            Box::new(|row, out| out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }))
        }
        Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt | Type::Decimal(..) => text(array, of, zone),
        _ if *of == Type::JSONB => text(array, of, zone),
        // NaN and the infinities are no JSON numbers.
        Type::Float | Type::Double => {
            quoted(text(array, of, zone), |number| !number.last().is_some_and(u8::is_ascii_digit))
        }
        Type::Timestamp(_) | Type::TimestampLtz(_) => {
            let zone = matches!(of, Type::TimestampLtz(_)).then_some(zone);
            quoted(timestamp(array, move |micros, out| moment(micros, zone, b'T', out)), |_| true)
        }
        Type::Array(element) => {
            let list = array.as_list::<i32>();
            let element = json(list.values(), element, zone);
            Box::new(move |row, out| enclose(*b"[]", elements(list.value_offsets(), row), &element, out))
        }
        Type::Map(key, value) => {
            let map = Entries::of(array);
            let (name, has_name) = (quoted(text(map.keys, key, zone), |_| true), validity(map.keys));
            let name: Cell = Box::new(
                move |row, out| if has_name(row) { name(row, out) } else { out.extend_from_slice(b"\"null\"") },
            );
            let entry = member(name, json(map.values, value, zone));
            Box::new(move |row, out| enclose(*b"{}", elements(map.offsets, row), &entry, out))
        }
        Type::Row(fields) | Type::Structured(_, fields) => {
            let named = |((name, of), column): (&(String, Type), &'a ArrayRef)| {
                let name = name.clone();
                member(Box::new(move |_, out| write_string(out, name.as_bytes())), json(column, of, zone))
            };
            let members: Vec<_> = fields.iter().zip(array.as_struct().columns()).map(named).collect();
            Box::new(move |row, out| enclose(*b"{}", 0..members.len(), |field, out| members[field](row, out), out))
        }
        _ => quoted(text(array, of, zone), |_| true),
    };
    let is_valid = validity(array);
    Box::new(move |row, out| if is_valid(row) { cell(row, out) } else { out.extend_from_slice(b"null") })
}

/// Makes a JSON string of each value that `needs_quotes`.
fn quoted<'a>(cell: Cell<'a>, needs_quotes: fn(&[u8]) -> bool) -> Cell<'a> {
    Box::new(move |row, out| {
        let start = out.len();
        cell(row, out);
        if needs_quotes(&out[start..]) {
            let value = out.split_off(start);
            write_string(out, &value);
        }
    })
}

fn member<'a>(name: Cell<'a>, value: Cell<'a>) -> Cell<'a> {
    Box::new(move |row, out| {
        name(row, out);
        out.extend_from_slice(b": ");
        value(row, out);
    })
}

fn enclose(
    [open, close]: [u8; 2],
    items: std::ops::Range<usize>,
    write: impl Fn(usize, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    out.push(open);
    for item in items.clone() {
        if item > items.start {
            out.extend_from_slice(b", ");
        }
        write(item, out);
    }
    out.push(close);
}
