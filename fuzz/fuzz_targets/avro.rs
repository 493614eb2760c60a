//! A byte chooses columns. A line with the writer's schema follows, which may be empty, and then a message.
#![no_main]

use rillway_fuzz::{every_type, format, named, read};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [shape, rest @ ..] = input else { return };
    let Some(end) = rest.iter().position(|byte| *byte == b'\n') else { return };
    let (schema, mut columns) = (String::from_utf8_lossy(&rest[..end]), every_type());
    if !schema.is_empty() {
        columns = named([columns[usize::from(shape >> 4) % columns.len()].1.clone()]);
    }
    if let Ok(format) = format("avro", &[("schema", &schema)], u8::from(!schema.is_empty())) {
        read(&*format, columns, *shape, &rest[end + 1..]);
    }
});
