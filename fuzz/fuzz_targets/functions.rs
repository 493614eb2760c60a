//! A byte chooses a call that reads a small language, such as a pattern or a path. Then come that, a line break and a text.
#![no_main]

#[path = "../../udfs/src/tests/harness.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod harness;

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, StringArray};
use datafusion::logical_expr::Expr;
use harness::Table;
use rillway_udfs::*;

const CALLS: [&str; 16] = [
    "REGEXP_EXTRACT_ALL(text, pattern, 0)",
    "REGEXP_REPLACE(text, pattern, 'x')",
    "`SIMILAR TO`(text, pattern)",
    "JSON_QUERY(text, pattern)",
    "JSON_VALUE(text, pattern)",
    "JSON_UNQUOTE(pattern)",
    "TO_TIMESTAMP(text, pattern)",
    "UNIX_TIMESTAMP(text, pattern)",
    "DATE_FORMAT(TO_TIMESTAMP_LTZ(1700000000, 0), pattern)",
    "FROM_UNIXTIME(1700000000, pattern)",
    "CONVERT_TZ(text, pattern, 'UTC')",
    "PRINTF(pattern, text, 12, 1.5, 2e-7)",
    "PARSE_URL(pattern, 'QUERY', text)",
    "CAST(pattern AS TIMESTAMP(9))",
    "CAST(pattern AS DECIMAL(38, 18))",
    "INET_ATON(pattern)",
];

static BOUND: LazyLock<[Expr; CALLS.len()]> = LazyLock::new(|| CALLS.map(|call| table("", "").bind(call).unwrap()));

fn table(pattern: &str, text: &str) -> Table {
    let column = |name, value| (name, Type::STRING, Arc::new(StringArray::from(vec![value])) as ArrayRef);
    Table::of(vec![column("pattern", pattern), column("text", text)], 1)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chosen, rest @ ..] = input else { return };
    let Ok(rest) = str::from_utf8(rest) else { return };
    let (pattern, text) = rest.split_once('\n').unwrap_or((rest, ""));
    let call = &BOUND[usize::from(*chosen) % CALLS.len()];
    let _ = table(pattern, text).evaluate(call);
});
