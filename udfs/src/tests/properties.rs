//! Every cast, operator and function, on extreme values, NULLs and sliced arrays: none panics or breaks its type, only
//! a user's fault is an error, and constants give what columns give.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take_record_batch;
use arrow::datatypes::IntervalMonthDayNano;
use datafusion::common::ScalarValue;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Expr, Operator, binary_expr, ident, lit};
use fastrand::Rng;

use super::harness::{Table, types};
use crate::function::{Parameter, functions};
use crate::kernel::{Output, append, nested, or_null};
use crate::text::POWERS_OF_TEN;
use crate::value::Moment;
use crate::{Binder, Type};

const ROWS: usize = 4;
/// Odd texts, and some of each kind that a function reads.
const TEXTS: &[&str] = &[
    "",
    " ",
    "é😀",
    "-1",
    "1e400",
    "ΟΣ",
    "%\\",
    "UTF-16",
    "true",
    "2024-2-30",
    "9999-12-31 24:00:00",
    "7:05",
    "a=1,é=,",
    "1.2",
    "YQ",
    r#"{"a": [1, "\ud83d", {"a": null}], "é": 1e999}"#,
    "[[], -0.0]",
    "lax $..a[-1:]",
    "$",
    "$.a[?(@ > 0)]",
    r"(?<=.)(é)?\1|$",
    "H:mm",
    "%5s|%<,.3g",
    "%08x %c",
    "http://é@[::1]:1/?a=%C3#",
    "QUERY",
    "2011-12-30 12:00:00",
    "UTC",
    "Pacific/Apia",
    "GMT+5:45",
];

fn random_array(random: &mut Rng, of: &Type, rows: usize, has_nulls: bool) -> ArrayRef {
    let (all, data_type) = (rows + 1, of.data_type());
    let nulls: Option<NullBuffer> = has_nulls.then(|| (0..all).map(|_| random.u8(..4) > 0).collect());
    let output = Output::new(all, nulls.clone(), data_type.clone());
    let offsets = OffsetBuffer::<i32>::from_lengths((0..all).map(|_| random.usize(..3)));
    let children = offsets[all] as usize;
    let mut integer = |max: i64| [0, 1, -1, 3, max.min(256), max, -max - 1, random.i64(-max..max)][random.usize(..8)];
    let array = match of {
        Type::Null => Ok(new_null_array(&data_type, all)),
        Type::Boolean => output.booleans(|_| random.bool()),
        Type::Float | Type::Double => output.doubles(|_| [0.0, -0.0, 2.5, 1e30, f64::MIN, f64::NAN][random.usize(..6)]),
        Type::Decimal(precision, _) => {
            let max = POWERS_OF_TEN[usize::from(*precision)] - 1;
            output.values(|_| Some([0, 1, max, -max, random.i128(-max..max)][random.usize(..5)]), or_null)
        }
        _ if of.length().is_some() => output.bytes(|_, out| {
            let text = TEXTS[random.usize(..TEXTS.len())];
            out.extend(text.chars().take(of.length().unwrap() as usize).collect::<String>().bytes());
            out.extend((of.is_bytes() && random.bool()).then_some(0xFF));
            Ok(())
        }),
        Type::Array(element) => nested::list(&data_type, offsets, random_array(random, element, children, true), nulls),
        Type::Map(key, value) => {
            let (keys, values) =
                (random_array(random, key, children, true), random_array(random, value, children, true));
            crate::map::build(&data_type, offsets, keys, values, nulls).map_err(Into::into)
        }
        Type::Row(fields) | Type::Structured(_, fields) => {
            let fields = fields.iter().map(|(_, of)| random_array(random, of, all, true)).collect();
            nested::row(&data_type, all, fields, nulls).map(|row| Arc::new(row) as ArrayRef)
        }
        &Type::INTERVAL => {
            let mut part = |max: i32| integer(max.into()) as i32;
            output.values(
                |_| {
                    Some(IntervalMonthDayNano::new(
                        part(i32::MAX),
                        part(i32::MAX),
                        i64::from(part(i32::MAX)) * 4_000_000_000,
                    ))
                },
                or_null,
            )
        }
        &Type::JSONB => output.bytes(|_, out| {
            append(
                out,
                ["null", "-1.50", r#""-1""#, r#"[1, [], "true"]"#, r#"{"": {}, "-1": [null]}"#][random.usize(..5)],
            )
        }),
        Type::Time(_) => output.integers(|_| Moment::of(integer(i64::MAX), of).value(of), or_null),
        _ => {
            let max = i64::MAX >> (64 - 8 * data_type.primitive_width().unwrap());
            output.integers(|_| Some(integer(max)), or_null)
        }
    };
    array.unwrap().slice(1, rows)
}

/// Binds on columns of these types, and again with one row's values as literals in place of some of them. Gives whether
/// any row had a value.
pub fn check(random: &mut Rng, types: &[Type], bind: impl Fn(&Binder, Vec<Expr>) -> Result<Expr>) -> bool {
    let names = &["a", "b", "c", "d", "e", "f", "g"][..types.len()];
    let columns = names.iter().zip(types).map(|(&name, of)| (name, of.clone(), random_array(random, of, ROWS, true)));
    let mut table = Table::of(columns.collect(), ROWS);
    let Ok(expr) = bind(&table.binder(), names.iter().copied().map(ident).collect()) else { return false };
    let data_type = table.binder().type_of(&expr).unwrap().data_type();
    let run = |table: &Table, expr: &Expr| match table.evaluate(expr) {
        Ok(array) => {
            assert_eq!(array.data_type(), &data_type, "{expr} on {types:?}");
            array.to_data().validate_full().unwrap();
            Some(array)
        }
        Err(DataFusionError::External(_)) => None,
        Err(error) => panic!("{expr} on {types:?}: {error}"),
    };
    let (batch, whole) = (table.batch.clone(), run(&table, &expr));
    let mut has_value = whole.as_ref().is_some_and(|whole| whole.logical_null_count() < ROWS);
    for row in (0..ROWS).filter(|_| !expr.is_volatile()) {
        table.batch = batch.slice(row, 1);
        let alone = run(&table, &expr);
        has_value |= alone.as_ref().is_some_and(|alone| alone.logical_null_count() == 0);
        assert!(whole.as_ref().is_none_or(|whole| Some(whole.slice(row, 1)) == alone), "{expr} on {types:?}");

        let args = names.iter().zip(types).zip(batch.columns()).map(|((&name, of), column)| match random.bool() {
            true => ident(name),
            false => Expr::Literal(ScalarValue::try_from_array(column, row).unwrap(), Some((&of.field("")).into())),
        });
        // A literal may be refused at once, or give the result more digits.
        if let Ok(folded) = bind(&table.binder(), args.collect())
            && table.binder().type_of(&folded).unwrap() == table.binder().type_of(&expr).unwrap()
        {
            table.batch = take_record_batch(&batch, &UInt32Array::from(vec![row as u32; 2])).unwrap();
            assert_eq!(run(&table, &folded).map(|twice| twice.slice(1, 1)), alone, "{expr} on {types:?}");
        }
    }
    has_value
}

fn pairs() -> impl Iterator<Item = [Type; 2]> {
    types().into_iter().flat_map(|a| types().into_iter().map(move |b| [a.clone(), b]))
}

#[test]
fn casts() {
    let mut random = Rng::with_seed(1);
    for [from, to] in pairs() {
        let from = [from];
        check(&mut random, &from, |binder, mut args| binder.cast(args.remove(0), &to));
        check(&mut random, &from, |binder, mut args| binder.try_cast(args.remove(0), &to));
    }
}

#[test]
fn operators() {
    use Operator::*;
    let mut random = Rng::with_seed(2);
    for types in pairs() {
        // A row that is written out compares otherwise than one in a column.
        let equality = if matches!(types[0], Type::Row(_)) { IsNotDistinctFrom } else { Eq };
        for op in [Plus, Minus, Multiply, Divide, Modulo, equality, Lt, StringConcat] {
            check(&mut random, &types, |binder, mut args| {
                binder.operator(binary_expr(args.remove(0), op, args.remove(0)))
            });
        }
        check(&mut random, &types, |binder, mut args| binder.item(args.remove(0), args.remove(0)));
    }
}

#[test]
fn every_form_of_every_function() {
    let (mut random, mut all) = (Rng::with_seed(3), types());
    all.extend([Type::array(Type::Double), Type::array(Type::STRING), Type::array(Type::array(Type::Int))]);
    all.push(Type::Structured("Item".to_owned(), vec![("true".to_owned(), Type::Int)]));
    let mut untried = Vec::new();
    // TYPEOF tells a constant from a column.
    for function in functions().filter(|function| function.name != "TYPEOF") {
        let (counts, mut values) = (Vec::from_iter((0..8).filter(|count| function.takes(*count))), 0);
        for round in 0..20_000 {
            // An argument is a constant text, or else a column of a type.
            let (count, mut words, mut types) = (counts[random.usize(..counts.len())], Vec::new(), Vec::new());
            for (position, parameter) in function.each_parameter().take(count).enumerate() {
                let suited: Vec<_> = all.iter().filter(|of| parameter.accepts(of)).collect();
                let usual =
                    [&Type::STRING, types.last().unwrap_or(&Type::Int)].into_iter().find(|of| parameter.accepts(of));
                match parameter {
                    Parameter::Unit => words.push((position, ["DAY", "MONTH"][random.usize(..2)])),
                    Parameter::Text if random.u8(..4) == 0 => {
                        words.push((position, TEXTS[random.usize(..TEXTS.len())]))
                    }
                    _ => types
                        .push(usual.filter(|_| random.bool()).unwrap_or(suited[random.usize(..suited.len())]).clone()),
                }
            }
            values += usize::from(check(&mut random, &types, |binder, mut args| {
                words.iter().for_each(|(position, word)| args.insert(*position, lit(*word)));
                binder.call_flink(function.name, args)
            }));
            if round >= 60 && values >= 3 {
                break;
            }
        }
        untried.extend((values == 0).then(|| function.to_string()));
    }
    assert_eq!(untried, [""; 0]);
}

/// Random arguments are never a unit, and seldom a pattern.
#[test]
fn functions_of_units_and_patterns() {
    const UNITS: &str =
        "MILLENNIUM CENTURY DECADE YEAR ISOYEAR QUARTER MONTH WEEK DAY DOY DOW ISODOW HOUR MINUTE SECOND
        MILLISECOND MICROSECOND NANOSECOND EPOCH";
    const PATTERNS: [&str; 9] = [
        "GGGG uuuu yy YYYY QQQ MMMM ww W D d EEE e a h K k m s SSS n N A",
        "G y YY MMM F u E S z Z X XXX",
        "yy-M-d",
        "yyyyMMddHH",
        "h:mm",
        "d",
        r"\B|(.)$",
        r"(?i)\W*",
        "",
    ];
    let mut random = Rng::with_seed(4);
    let mut check_with = |name: &str, position: usize, text: &str, types: &[Type]| {
        check(&mut random, types, |binder, mut args| {
            args.insert(position, lit(text));
            binder.call(name, args)
        });
    };
    for of in types() {
        let one = std::slice::from_ref(&of);
        for unit in UNITS.split_whitespace() {
            check_with("EXTRACT", 0, unit, one);
            check_with("FLOOR", 1, unit, one);
            check_with("CEIL", 1, unit, one);
            check_with("TIMESTAMPADD", 0, unit, &[Type::BigInt, of.clone()]);
            check_with("TIMESTAMPDIFF", 0, unit, &[of.clone(), of.clone()]);
            check_with("TIMESTAMPDIFF", 0, unit, &[Type::Date, of.clone()]);
        }
        for pattern in PATTERNS {
            for name in [
                "DATE_FORMAT",
                "FROM_UNIXTIME",
                "UNIX_TIMESTAMP",
                "TO_DATE",
                "TO_TIMESTAMP",
                "REGEXP",
                "REGEXP_EXTRACT",
            ] {
                check_with(name, 1, pattern, one);
            }
            check_with("REGEXP_EXTRACT", 1, pattern, &[Type::STRING, of.clone()]);
            check_with("REGEXP_REPLACE", 1, pattern, &[Type::STRING, of.clone()]);
        }
    }
}

#[test]
fn json_aggregates() {
    let mut random = Rng::with_seed(5);
    for of in types() {
        let values = random_array(&mut random, &of, 20, true);
        let table = Table::of(vec![("a", of, values)], 20);
        for sql in ["JSON_ARRAYAGG(a, TRUE)", "JSON_OBJECTAGG(CAST(a AS STRING), a, FALSE)"] {
            if let Err(error) = table.answer(sql) {
                assert!(matches!(error.find_root(), DataFusionError::External(_)), "{sql}: {error}");
            }
        }
    }
}
