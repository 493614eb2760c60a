//! Properties of PostgreSQL's functions. Its recorded answers are checked through the server, in `tests/postgres`.

use std::sync::Arc;

use arrow::array::{ArrayRef, IntervalMonthDayNanoArray};
use chrono_tz::Tz;
use datafusion::logical_expr::lit;
use fastrand::Rng;

use super::value::interval::{Interval, MICROS_PER_DAY};
use super::value::json::Json;
use super::value::number_template::{NumberTemplate, Value};
use super::value::regex::Regex;
use super::value::time_template::{Shown, TimeTemplate};
use super::value::timestamp::Zone;
use super::{FAMILIES, Parameter, parse_interval};
use crate::postgres::output;
use crate::tests::properties::check;
use crate::{Binder, Dialect, Environment, Type};

fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).unwrap()
}

fn some_type(random: &mut Rng, parameter: Parameter) -> Type {
    let row = Type::Row(vec![("-1".to_owned(), Type::Int), ("day".to_owned(), Type::STRING)]);
    let choices = match parameter {
        Parameter::Any => vec![Type::STRING, Type::Boolean, Type::Double, Type::array(Type::Int), row],
        Parameter::Element => vec![Type::Int, Type::BigInt, Type::Null],
        Parameter::Array => vec![Type::array(Type::Int), Type::array(Type::Decimal(38, 2))],
        Parameter::Boolean => vec![Type::Boolean],
        Parameter::Integer => vec![Type::TinyInt, Type::BigInt],
        Parameter::Numeric => vec![Type::Decimal(5, 2), Type::Decimal(38, 0), Type::Decimal(38, 38)],
        Parameter::Double => vec![Type::Double, Type::Float],
        Parameter::Number => vec![Type::Double, Type::BigInt, Type::Decimal(38, 18)],
        Parameter::Text => vec![Type::STRING],
        Parameter::Texts => vec![Type::array(Type::STRING)],
        Parameter::Bytes => vec![Type::BYTES],
        Parameter::Date => vec![Type::Date],
        Parameter::Time => vec![Type::Time(3)],
        Parameter::Timestamp => vec![Type::Timestamp(0), Type::Timestamp(6), Type::Timestamp(9)],
        Parameter::Timestamptz => vec![Type::TimestampLtz(3), Type::TimestampLtz(6)],
        Parameter::Interval => vec![Type::INTERVAL],
        Parameter::Jsonb => vec![Type::JSONB, Type::JSONB, Type::map(Type::STRING, Type::Int), row],
    };
    random.choice(choices).unwrap()
}

/// On extreme values, NULLs and sliced arrays, none panics or breaks its type, and constants give what columns give.
#[test]
fn every_form_takes_any_value() {
    const WORDS: [&str; 16] = [
        "day",
        "week",
        "century",
        "epoch",
        "julian",
        "second",
        "Asia/Kolkata",
        "hex",
        "base64",
        "=",
        "<",
        "%s%L",
        "(.)|",
        "S9G990D09th",
        "FMRN",
        "Y,YYY IDDD Month Dy HH US OF TZ J",
    ];
    let mut random = Rng::with_seed(1);
    let is_stable = |name: &str| !["random", "clock_timestamp", "pg_sleep"].contains(&name);
    for form in FAMILIES.iter().copied().flatten().filter(|form| is_stable(form.name)) {
        for _ in 0..40 {
            let count = random.choice((0..8).filter(|&count| form.takes(count)).collect::<Vec<_>>()).unwrap();
            let (mut types, mut words) = (Vec::new(), Vec::new());
            for (position, &parameter) in form.each_parameter().take(count).enumerate() {
                match random.choice(WORDS).filter(|_| parameter == Parameter::Text && random.bool()) {
                    Some(word) => words.push((position, word)),
                    None => types.push(some_type(&mut random, parameter)),
                }
            }
            check(&mut random, &types, |binder, mut args| {
                words.iter().for_each(|&(position, word)| args.insert(position, lit(word)));
                let environment = Environment { dialect: Dialect::Postgres, ..binder.environment };
                Binder { environment, ..*binder }.call(&form.name.to_uppercase(), args)
            });
        }
    }
}

#[test]
fn no_text_panics_a_reader() {
    let pieces: Vec<_> = r#"é 😀 0 1 9 99999999999999999999 - + . , : e " \ \u d83c [ ] { } ( ) ? ^ $ * [: :] P T M day
        ago FM S D V PR TH RN EEEE YYYY MM DD HH J IW TZH Mon US Y,YYY CC null UTC"#
        .split_whitespace()
        .chain([" "])
        .collect();
    let mut random = Rng::with_seed(2);
    let mut text = || (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    for round in 0..20_000 {
        let (first, second) = (text(), text());
        let _ = (parse_interval(&first), Json::parse(&first), TimeTemplate::new(&first).unwrap().read(&second));
        if round % 10 == 0 {
            let _ = (Regex::new(&first), Zone::named(&first));
        }
        if let Ok(template) = NumberTemplate::new(&first) {
            let _ = template.read(&second, 2);
            for value in
                [Value::Exact(0, 0), Value::Exact(-12_345, 3), Value::Float(f64::NAN, 15), Value::Float(0.5, 6)]
            {
                written(|out| template.write(out, value));
            }
        }
    }
}

#[test]
fn intervals_read_back() {
    let mut random = Rng::with_seed(3);
    for _ in 0..5000 {
        let mut part = |most: i64| [0, 1, -1, random.i64(-most..most)][random.usize(..4)];
        let interval = Interval { months: part(1 << 30), days: part(1 << 30), micros: part(1 << 52) }.held().unwrap();
        let array: ArrayRef = Arc::new(IntervalMonthDayNanoArray::from(vec![interval]));
        let text = written(|out| output::text(&array, &Type::INTERVAL, Tz::UTC)(0, out));
        assert_eq!(parse_interval(&text).unwrap(), interval, "{text}");
    }
}

#[test]
fn timestamps_read_back() {
    let mut random = Rng::with_seed(4);
    for template in [
        "YYYY-MM-DD HH24:MI:SS.US TZH:TZM",
        "YYYYMMDDHH24MISSUSTZHTZM",
        "Day, FMDDth Month YYYY HH:MI:SS.US a.m. TZH:TZM",
        "IYYY-IW-ID SSSS.US TZH:TZM",
        "YYYY DDD HH24 MI SS US TZH TZM",
        "J HH24:MI:SS.FF6 TZH:TZM",
    ] {
        let compiled = TimeTemplate::new(template).unwrap();
        for _ in 0..500 {
            let instant = random.i64(0..40_000 * MICROS_PER_DAY);
            let zone = random.choice([Tz::UTC, Tz::America__St_Johns, Tz::Asia__Kathmandu]);
            let text = written(|out| compiled.write(out, Shown::timestamp(instant, zone)).unwrap());
            let (shown, offset) = compiled.read(&text).unwrap();
            assert_eq!(shown - offset.unwrap(), instant, "{text} by {template}");
        }
    }
}

#[test]
fn numbers_read_back() {
    let mut random = Rng::with_seed(5);
    for template in ["999G999D99", "FM000000.00", "S999999.99", "999,990.99MI", "L999999.99PR"] {
        let compiled = NumberTemplate::new(template).unwrap();
        for _ in 0..500 {
            let cents = random.i128(-99_999_999..99_999_999) >> random.u32(..28);
            let text = written(|out| compiled.write(out, Value::Exact(cents, 2)));
            assert_eq!(compiled.read(&text, 2).unwrap(), cents, "{text} by {template}");
        }
    }
}

fn some_json(random: &mut Rng, depth: usize) -> Json<'static> {
    let text = |random: &mut Rng| {
        (0..random.usize(..4))
            .map(|_| random.choice("a\"\\u\n\x1f/é🌊".chars().collect::<Vec<_>>()).unwrap())
            .collect::<String>()
            .into()
    };
    match random.usize(..if depth == 0 { 4 } else { 6 }) {
        0 => Json::Null,
        1 => Json::Boolean(random.bool()),
        2 => Json::Number(format!("{}.{}", random.i64(..), random.u8(..)).into()),
        3 => Json::Text(text(random)),
        4 => Json::Array((0..random.usize(..4)).map(|_| some_json(random, depth - 1)).collect()),
        _ => Json::object((0..random.usize(..4)).map(|_| (text(random), some_json(random, depth - 1))).collect()),
    }
}

#[test]
fn json_reads_back_and_contains_itself() {
    let mut random = Rng::with_seed(6);
    for _ in 0..2000 {
        let value = some_json(&mut random, 3);
        for depth in [None, Some(0)] {
            assert_eq!(Json::parse(&written(|out| value.write_indented(out, depth))).unwrap(), value);
        }
        assert!(value.contains(&value));
    }
    assert!(Json::parse(&"[".repeat(100_000)).unwrap_err().message.contains("200 levels"));
}
