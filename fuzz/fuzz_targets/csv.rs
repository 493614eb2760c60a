//! Two bytes choose options and columns, and the rest is a message, or the start of a file.
#![no_main]

use rillway_fuzz::{format, named, read, simple_types};
use rillway_udfs::Type;

const OPTIONS: [(&str, &str); 8] = [
    ("ignore-parse-errors", "true"),
    ("escape-character", "\\"),
    ("field-delimiter", "§"),
    ("allow-comments", "true"),
    ("trim-spaces", "true"),
    ("null-literal", "n"),
    ("disable-quote-character", "true"),
    ("ignore-trailing-unmappable", "true"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chosen, shape, text @ ..] = input else { return };
    let nested = [Type::array(Type::Int), Type::Row(named([Type::STRING, Type::Date]))];
    let types = simple_types().into_iter().chain(nested).cycle().skip(usize::from(shape >> 4)).take(3);
    let (format, columns) = (format("csv", &OPTIONS, *chosen).unwrap(), named(types));
    let lines = format.lines().unwrap();
    if let Some(length) = lines.length(text, shape & 8 == 0).filter(|_| !text.is_empty()) {
        let _ = lines.kind(&text[..length], &columns, true);
    }
    read(&*format, columns, *shape, text);
});
