//! Two bytes choose a format and its options, and the rest is a message.
#![no_main]

use rillway_fuzz::{every_type, format, read};

const FORMATS: [&str; 4] = ["json", "debezium-json", "canal-json", "maxwell-json"];
const OPTIONS: [(&str, &str); 3] = [
    ("ignore-parse-errors", "true"),
    ("timestamp-format.standard", "ISO-8601"),
    ("decode.json-parser.enabled", "false"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chosen, shape, message @ ..] = input else { return };
    let format = format(FORMATS[usize::from(chosen & 3)], &OPTIONS, chosen >> 2).unwrap();
    read(&*format, every_type(), *shape, message);
});
