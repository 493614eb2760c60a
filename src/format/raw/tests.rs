use rillway_udfs::Type;

use crate::change::Changes;
use crate::format::DecodeRequest;
use crate::format::testing::{Reader, columns, format, request};

/// `message` reads as the JSON `value`, and is written back as it was. So is an absent message, as NULL.
#[track_caller]
fn check(options: &[(&str, &str)], of: Type, message: &[u8], value: &str) {
    let columns = columns(&[("v", of)]);
    let mut reader = Reader::new("raw", options, &request(&columns));
    assert_eq!(reader.read_all(&[message]).rows(), [format!(r#"{{"v":{value}}}"#)]);
    for message in [None, Some(message), None] {
        assert_eq!(reader.decode(message).unwrap(), 1);
    }
    let changes = Changes::inserts(reader.finish().rows.slice(1, 2));
    let written = format("raw", options).unwrap().encoder(&columns).unwrap().encode(&changes).unwrap();
    assert_eq!(written.iter().collect::<Vec<_>>(), [Some(message), None]);
}

#[test]
fn numbers_are_binary() {
    check(&[], Type::Int, b"\xff\xff\xff\xfe", "-2");
    check(&[("endianness", "little-endian")], Type::Double, b"\0\0\0\0\0\0\xf8\x3f", "1.5");
    check(&[], Type::Boolean, b"\x01", "true");
}

#[test]
fn text_has_a_charset_and_bytes_have_none() {
    check(&[], Type::STRING, b"", r#""""#);
    check(&[], Type::BYTES, b"\xff\0", r#""/wA=""#);
    check(&[("charset", "ISO-8859-1")], Type::STRING, b"caf\xe9", r#""café""#);
    check(&[("charset", "UTF-16")], Type::STRING, b"\xfe\xff\0\xe9", r#""é""#);
    check(&[("charset", "utf-16le")], Type::STRING, b"\x3c\xd8\x0a\xdf", r#""🌊""#);
}

#[test]
fn a_number_of_the_wrong_size_fails_if_it_is_read() {
    let request = request(&columns(&[("n", Type::Int)]));
    let error = Reader::new("raw", &[], &request).read("42").unwrap_err();
    assert_eq!(error.message, "cannot read 2 bytes as INT for column n, which takes 4");
    let unread = DecodeRequest { projection: Vec::new(), ..request };
    assert_eq!(Reader::new("raw", &[], &unread).read_all(&["42"]).rows(), ["{}"]);
}

#[test]
fn only_one_plain_column_fits() {
    let raw = format("raw", &[]).unwrap();
    assert!(raw.check(&columns(&[("a", Type::Int), ("b", Type::Int)])).is_err());
    assert!(raw.check(&columns(&[("a", Type::Date)])).is_err());
}
