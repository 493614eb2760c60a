//! Which JSON values fit each type, and what they become.

use rillway_udfs::Type;

use crate::format::testing::{LENIENT, Reader, columns, request};

/// Each line of `table` is a value, ` => `, and what it is read as, or `bad`.
#[track_caller]
fn check_with(options: &[(&str, &str)], of: Type, table: &str) {
    let mut reader = Reader::new("json", &[LENIENT, options].concat(), &request(&columns(&[("v", of)])));
    for (value, expected) in table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap()) {
        let rows = reader.read_all(&[format!(r#"{{"v":{value}}}"#)]).rows();
        let (row, nulled) =
            if expected == "bad" { ("{}".to_owned(), 1) } else { (format!(r#"{{"v":{expected}}}"#), 0) };
        assert_eq!((rows, reader.dropped), (vec![row], (0, nulled)), "{value}");
    }
}

#[track_caller]
fn check(of: Type, table: &str) {
    check_with(&[], of, table);
}

#[test]
fn integers() {
    let bigints = r#"
        -9223372036854775808 => -9223372036854775808
        9223372036854775808 => bad
        -9223372036854775809 => bad
        18446744073709551617 => bad
        9223372036854775808.0 => bad
        1.7E12 => 1700000000000
        " +007 " => 7
        "1.0" => bad
        "" => bad
        NaN => bad
        true => bad
        {"v": 1} => bad"#;
    check(Type::BigInt, bigints);
    check(Type::Int, "-2.9 => -2 \n 25e-1 => 2 \n 2147483646.9 => 2147483646 \n 2147483648 => bad \n 3e9 => bad");
    check(Type::TinyInt, "-128 => -128 \n 128 => bad \n 1.0 => bad \n -0 => 0");
}

#[test]
fn floats_and_decimals() {
    let doubles = r#"
        -0 => -0.0
        " 5." => 5.0
        9007199254740993 => 9.007199254740992E15
        1e-400 => 0.0
        -1e309 => bad
        -Infinity => "-Infinity"
        "NaN" => "NaN"
        "inf" => bad"#;
    check(Type::Double, doubles);
    check(Type::Float, "1.00000017881393432617187499 => 1.0000001 \n 16777217 => 1.6777216E7 \n 1e39 => bad");
    check(Type::Decimal(5, 2), "-1.005 => -1.01 \n \"1.5e2\" => 150.00 \n 999.995 => bad \n NaN => bad");
}

#[test]
fn booleans_and_bytes() {
    check(
        Type::Boolean,
        "false => false \n \" True \" => true \n 1 => true \n \"0\" => false \n 2 => bad \n [] => bad",
    );
    let bytes = r#"
        "+\/+\/\r\nAQ==" => "+/+/AQ=="
        "-_-_" => bad
        "cmlsbA" => bad
        12 => bad"#;
    check(Type::BYTES, bytes);
}

#[test]
fn anything_fills_a_string() {
    let strings = r#"
        "\u00e9\ud83c\udf0a\/\b\u001f" => "é🌊/\b\u001F"
        "\udf0a\ud83c\u0041\ud83c" => "??A?"
        1.500 => "1.500"
        true => "true"
        [ 19.90, 1e2, -0, 1e999, NaN, "\u00e9", { }, null ] => "[19.9,100.0,0,\"Infinity\",\"NaN\",\"é\",{},null]"
        {"k": 1, "j": {"a": 1, "a": 2}, "\u006b": [3]} => "{\"k\":[3],\"j\":{\"a\":2}}""#;
    check(Type::STRING, strings);
    check_with(&[("decode.json-parser.enabled", "false")], Type::STRING, "1.500 => \"1.5\" \n 1e7 => \"1.0E7\"");
}

#[test]
fn beside_a_decimal_column_fractions_keep_their_digits_in_a_string() {
    let of = Type::Row(columns(&[("s", Type::STRING), ("d", Type::Decimal(5, 2))]));
    check(of, r#"{"s": [0.1234567890123456789, 100.0, -0.0]} => {"s":"[0.1234567890123456789,1E+2,0]"}"#);
}

#[test]
fn dates_and_times() {
    let dates = r#"
        "2032-02-29" => "2032-02-29"
        "+12031-02-03" => "+12031-02-03"
        "2031-02-29" => bad
        "2031-2-3" => bad
        22000 => bad"#;
    check(Type::Date, dates);
    check(Type::Time(3), "\"07:08:09.123987\" => \"07:08:09.123\" \n \"07:08\" => bad \n \"23:59:60\" => bad");
}

#[test]
fn timestamps() {
    let sql = r#"
        "2031-05-06T07:08:09" => "2031-05-06 07:08:09"
        "1969-12-31 23:59:59.9999" => "1969-12-31 23:59:59.999"
        "2031-04-31 24:00:00" => "2031-05-01 00:00:00"
        "2031-04-32 00:00:00" => bad
        "2031-05-06 07:08:09.1234567891" => bad
        "2031-05-06 07:08:09Z" => bad
        "2031-05-0607:08:09" => bad
        "2031-05-06 07:08" => bad
        1935817689000 => bad"#;
    check(Type::Timestamp(3), sql);
    let iso = r#"
        "2031-05-06t07:08" => "2031-05-06 07:08:00"
        "2031-04-31T00:00:00" => bad
        "2031-05-06T24:00:00" => bad
        "9999-12-31T00:00:00" => bad"#;
    check_with(&[("timestamp-format.standard", "ISO-8601")], Type::Timestamp(9), iso);
    let instants = r#"
        "2024-03-01T01:30:00.5+05:30" => "2024-02-29 20:00:00.5Z"
        "2024-02-29 22:00:00-0800" => "2024-03-01 06:00:00Z"
        "2024-02-29 22:00:00+02" => "2024-02-29 20:00:00Z"
        "2024-02-29 22:00:00+19:00" => bad
        "2024-02-29 22:00:00" => bad"#;
    check(Type::TimestampLtz(3), instants);
}

#[test]
fn containers() {
    check(Type::array(Type::Int), "[1, null, \"3\"] => [1,null,3] \n 5 => bad \n \"[1]\" => bad");
    check(Type::map(Type::STRING, Type::Int), r#"{"k": 1, "j": 2, "k": null} => {"k":null,"j":2}"#);
}
