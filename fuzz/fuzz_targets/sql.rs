//! A script.
#![no_main]

libfuzzer_sys::fuzz_target!(|script: &str| {
    let _ = rillway::sql::parse(script);
});
