//! SQL's values as JSON.

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use crate::error::{Fault, FaultKind};
use crate::kernel::{Input, Notation, Operand, Operation, append};
use crate::map::Entries;
use crate::text::{Fraction, json, write_timestamp};
use crate::types::{Type, timestamp_unit};

/// The JSON text of a value, or NULL for NULL.
pub(crate) fn text(value: Expr, of: &Type) -> Result<Expr> {
    check_is_writable(of)?;
    let of = of.clone();
    let kernel = move |input: &Input| input.output().bytes(writer(input[0], &of));
    Ok(Operation::new("JSON_STRING", Notation::Function, Type::STRING, kernel).apply(vec![value]))
}

fn check_is_writable(of: &Type) -> Result<(), Fault> {
    match of {
        Type::Array(element) => check_is_writable(element),
        Type::Map(key, value) if key.is_text() => check_is_writable(value),
        Type::Row(fields) | Type::Structured(_, fields) => fields.iter().try_for_each(|(_, of)| check_is_writable(of)),
        Type::Map(..)
        | Type::Postgres(_)
        | Type::Date
        | Type::Time(_)
        | Type::IntervalMonths
        | Type::IntervalMillis => {
            Err(FaultKind::TypeMismatch.with(format!("cannot write {of} as JSON")).hint("cast it to STRING"))
        }
        _ => Ok(()),
    }
}

/// Fills `order` with `members` in Java's order of their keys.
pub(crate) fn sort_by_key(
    order: &mut Vec<usize>,
    keys: &StringArray,
    members: impl Iterator<Item = usize>,
) -> Result<(), Fault> {
    order.clear();
    order.extend(members);
    if order.iter().any(|&member| keys.is_null(member)) {
        return Err(FaultKind::InvalidValue.with("a key of a JSON object cannot be NULL"));
    }
    order.sort_unstable_by(|&a, &b| json::key_order(keys.value(a), keys.value(b)));
    match order.array_windows().find(|&&[a, b]| keys.value(a) == keys.value(b)) {
        Some(&[twice, _]) => {
            Err(FaultKind::InvalidValue.with(format!("duplicate key '{}' in a JSON object", keys.value(twice))))
        }
        None => Ok(()),
    }
}

/// Appends the JSON of a row that is not NULL.
type Writer<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) -> Result<()> + 'a>;

fn writer<'a>(value: Operand<'a>, of: &'a Type) -> Writer<'a> {
    match *of {
        Type::Null => Box::new(|_, _| Ok(())),
        Type::Boolean => {
            each(value.integers(), |out, bit| out.extend_from_slice(if bit == 0 { b"false" } else { b"true" }))
        }
        Type::Float | Type::Double => each(value.doubles(), json::write_approximate),
        Type::Char(_) | Type::VarChar(_) => each(value.bytes(), json::write_string),
        Type::Binary(_) | Type::VarBinary(_) => each(value.bytes(), json::write_bytes),
        Type::Timestamp(precision) | Type::TimestampLtz(precision) => each(value.integers(), move |out, value| {
            out.push(b'"');
            write_timestamp(out, value, timestamp_unit(precision), b'T', Fraction::Trimmed);
            out.extend_from_slice(if matches!(of, Type::TimestampLtz(_)) { b"Z\"" } else { b"\"" });
        }),
        Type::Array(ref element) => {
            let (range, mut element) = (value.ranges(), part(value.array.as_list::<i32>().values(), element));
            Box::new(move |row, out| write_all(out, *b"[]", range(row), &mut element))
        }
        Type::Map(_, ref of) => {
            let (range, map, mut order) = (value.ranges(), Entries::of(value.array), Vec::new());
            let (keys, mut value) = (map.keys.as_string::<i32>(), part(map.values, of));
            Box::new(move |row, out| {
                sort_by_key(&mut order, keys, range(row))?;
                write_all(out, *b"{}", order.iter().copied(), |entry, out| {
                    write_key(out, keys.value(entry));
                    value(entry, out)
                })
            })
        }
        Type::Row(ref fields) | Type::Structured(_, ref fields) => {
            let columns = value.array.as_struct().columns().iter();
            let mut fields: Vec<_> =
                fields.iter().zip(columns).map(|((name, of), column)| (name, part(column, of))).collect();
            fields.sort_by(|(a, _), (b, _)| json::key_order(a, b));
            Box::new(move |row, out| {
                write_all(out, *b"{}", fields.iter_mut(), |(name, field), out| {
                    write_key(out, name);
                    field(value.index(row), out)
                })
            })
        }
        _ => {
            let scale = of.digits().map_or(0, |(_, scale)| scale.into());
            each(value.unscaled(), move |out, unscaled| json::write_exact(out, unscaled, scale))
        }
    }
}

fn each<'a, V>(read: impl Fn(usize) -> V + 'a, write: impl Fn(&mut Vec<u8>, V) + 'a) -> Writer<'a> {
    Box::new(move |row, out| {
        write(out, read(row));
        Ok(())
    })
}

/// Writes the values within a nested one, which may be NULL.
fn part<'a>(array: &'a ArrayRef, of: &'a Type) -> Writer<'a> {
    let value = Operand::column(array);
    let (is_valid, mut write) = (value.validity(), writer(value, of));
    Box::new(move |row, out| if is_valid(row) { write(row, out) } else { append(out, "null") })
}

pub(crate) fn write_key(out: &mut Vec<u8>, key: &str) {
    json::write_string(out, key.as_bytes());
    out.push(b':');
}

pub(crate) fn write_all<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    parts: impl Iterator<Item = T>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (position, part) in parts.enumerate() {
        append(out, if position == 0 { "" } else { "," })?;
        write(part, out)?;
    }
    out.push(close);
    Ok(())
}
