//! Postgres's types and text values, in the terms of a recording.

use serde_json::Value;
use tokio_postgres::types::{Kind, Type};

pub fn type_name(wire_type: &Type) -> String {
    match wire_type.kind() {
        Kind::Array(element) => format!("{}[]", element.name()),
        _ => wire_type.name().to_owned(),
    }
}

/// Whether the Postgres type of this name may carry a Flink type.
pub fn carries(type_name: &str, flink_type: &str) -> bool {
    let mut words = flink_type.split(['(', '<', '>', ' ']);
    let (name, element) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    match name {
        "ARRAY" if !scalar_carriers(element).is_empty() => {
            type_name.strip_suffix("[]").is_some_and(|scalar| scalar_carriers(element).contains(&scalar))
        }
        "ARRAY" | "MAP" | "MULTISET" | "ROW" => type_name == "jsonb",
        _ => scalar_carriers(name).contains(&type_name),
    }
}

fn scalar_carriers(flink_name: &str) -> &'static [&'static str] {
    match flink_name {
        "BOOLEAN" => &["bool"],
        "TINYINT" | "SMALLINT" => &["int2"],
        "INT" => &["int4"],
        "BIGINT" => &["int8"],
        "FLOAT" => &["float4"],
        "DOUBLE" => &["float8"],
        "DECIMAL" => &["numeric"],
        "CHAR" => &["text", "varchar", "bpchar"],
        "VARCHAR" | "STRING" => &["text", "varchar"],
        "BINARY" | "VARBINARY" | "BYTES" => &["bytea"],
        "DATE" => &["date"],
        "TIME" => &["time"],
        "TIMESTAMP" => &["timestamp"],
        "TIMESTAMP_LTZ" => &["timestamptz"],
        _ => &[],
    }
}

/// Times, decimals and bytes stay text.
pub fn decode(text: Option<&str>, wire_type: &Type) -> Result<Value, String> {
    let Some(text) = text else { return Ok(Value::Null) };
    let value = match (wire_type.kind(), wire_type.name()) {
        (Kind::Array(element), _) => match array_elements(text) {
            Some(items) => Some(items.iter().map(|item| decode(item.as_deref(), element)).collect::<Result<_, _>>()?),
            None => None,
        },
        (_, "bool") => ["t", "f"].contains(&text).then(|| (text == "t").into()),
        (_, "int2" | "int4" | "int8") => text.parse::<i64>().ok().map(Value::from),
        (_, "float4" | "float8") => text.parse().ok().map(float),
        (_, "jsonb") => serde_json::from_str(text).ok(),
        _ => Some(text.into()),
    };
    value.ok_or_else(|| format!("{text:?} is no {}", type_name(wire_type)))
}

fn float(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

/// The elements of a one-dimensional array such as `{1,NULL,"a \"b\""}`.
fn array_elements(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.strip_prefix('{')?.strip_suffix('}')?;
    let mut elements = Vec::new();
    while !rest.is_empty() {
        if !elements.is_empty() {
            rest = rest.strip_prefix(',')?;
        }
        let (element, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted_element(quoted)?,
            None => bare_element(rest)?,
        };
        elements.push(element);
        rest = after;
    }
    Some(elements)
}

fn quoted_element(text: &str) -> Option<(Option<String>, &str)> {
    let (mut element, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next()? {
            '"' => return Some((Some(element), characters.as_str())),
            '\\' => element.push(characters.next()?),
            character => element.push(character),
        }
    }
}

fn bare_element(text: &str) -> Option<(Option<String>, &str)> {
    let (element, rest) = text.split_at(text.find([',', '{', '}', '"', '\\']).unwrap_or(text.len()));
    (!element.is_empty()).then(|| ((element != "NULL").then(|| element.to_owned()), rest))
}

#[test]
fn arrays_are_decoded_by_their_element_type() {
    use serde_json::json;
    assert_eq!(decode(Some("{}"), &Type::INT4_ARRAY), Ok(json!([])));
    assert_eq!(decode(Some("{1.5,NaN,NULL}"), &Type::FLOAT8_ARRAY), Ok(json!([1.5, "NaN", null])));
    assert_eq!(decode(Some(r#"{a,"NULL","","b,\"c"}"#), &Type::TEXT_ARRAY), Ok(json!(["a", "NULL", "", "b,\"c"])));
    assert!(decode(Some("{a,}"), &Type::TEXT_ARRAY).is_err());
}
