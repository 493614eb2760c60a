//! A `jsonb` value as a tree, which is read from JSON and written as PostgreSQL prints it.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::error::{Fault, FaultKind};
use crate::text::json::{Document, Kind, Malformed, ROOT};

const MAX_DEPTH: usize = 200;
/// A number is written out in full, so its exponent tells how long it gets.
const MAX_EXPONENT: i64 = 1000;
const MIN_EXPONENT: i64 = -MAX_EXPONENT;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Json<'a> {
    Null,
    Boolean(bool),
    /// With no exponent.
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    /// With distinct keys, in their order.
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

/// Appends JSON text in the form that `jsonb` prints.
pub fn normalise_json(text: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    Json::parse(text).map(|value| value.write(out))
}

fn key_order(a: &str, b: &str) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.cmp(b))
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Fault> {
        let mut document = Document::new(MAX_DEPTH);
        document.read(text).map_err(|malformed| match malformed {
            Malformed::TooDeep => FaultKind::TooLarge.with(format!("JSON may nest {MAX_DEPTH} levels deep")),
            Malformed::Syntax(at) | Malformed::Trailing(at) => {
                invalid().hint(format!("the fault is near byte {}", at + 1))
            }
        })?;
        Json::of(&document, ROOT)
    }

    fn of(document: &Document<'a>, node: usize) -> Result<Self, Fault> {
        let member = |key| Ok((text_of(document, key)?, Json::of(document, key + 1)?));
        Ok(match document.kind(node) {
            Kind::Null => Json::Null,
            Kind::Boolean => Json::Boolean(document.bytes(node) == b"true"),
            Kind::Number | Kind::Computed => Json::Number(without_exponent(document.text(node))?),
            Kind::Text | Kind::EscapedText => Json::Text(text_of(document, node)?),
            Kind::Array => {
                Json::Array(document.children(node).map(|own| Json::of(document, own)).collect::<Result<_, _>>()?)
            }
            Kind::Object => Json::object(document.keys(node).map(member).collect::<Result<_, Fault>>()?),
        })
    }

    /// Of equal keys the last one stays.
    pub fn object(mut members: Vec<(Cow<'a, str>, Json<'a>)>) -> Self {
        members.reverse();
        members.sort_by(|a, b| key_order(&a.0, &b.0));
        members.dedup_by(|a, b| a.0 == b.0);
        Json::Object(members)
    }

    pub fn member(&self, key: &str) -> Option<&Json<'a>> {
        let Json::Object(members) = self else { return None };
        members.binary_search_by(|member| key_order(&member.0, key)).ok().map(|found| &members[found].1)
    }

    /// A negative index counts from the end.
    pub fn element(&self, index: i64) -> Option<&Json<'a>> {
        let Json::Array(elements) = self else { return None };
        elements.get(usize::try_from(if index < 0 { index + elements.len() as i64 } else { index }).ok()?)
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Json::Array(_) | Json::Object(_))
    }

    /// Whether each member or element of `part` is contained in one of this. Scalars must be equal.
    pub fn contains(&self, part: &Json<'a>) -> bool {
        match (self, part) {
            (Json::Object(_), Json::Object(members)) => {
                members.iter().all(|(key, part)| self.member(key).is_some_and(|own| own.contains(part)))
            }
            (Json::Array(own), Json::Array(parts)) => parts.iter().all(|part| own.iter().any(|own| own.contains(part))),
            (Json::Number(own), Json::Number(part)) => {
                let [own, part] = [own, part].map(|digits| digits.split_once('.').unwrap_or((digits, "")));
                own.0 == part.0 && own.1.trim_end_matches('0') == part.1.trim_end_matches('0')
            }
            _ => self == part,
        }
    }

    /// Drops the members that are null, at any depth.
    pub fn without_nulls(self) -> Self {
        match self {
            Json::Array(elements) => Json::Array(elements.into_iter().map(Json::without_nulls).collect()),
            Json::Object(members) => {
                let kept = members.into_iter().filter(|member| member.1 != Json::Null);
                Json::Object(kept.map(|(key, value)| (key, value.without_nulls())).collect())
            }
            scalar => scalar,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_indented(out, None);
    }

    /// With a `depth`, each element and member has a line of its own.
    pub fn write_indented(&self, out: &mut Vec<u8>, depth: Option<usize>) {
        let inner = depth.map(|depth| depth + 1);
        let new_line =
            |out: &mut Vec<u8>, depth: usize| out.extend(std::iter::once(b'\n').chain((0..depth * 4).map(|_| b' ')));
        let mut enclose = |[open, close]: [u8; 2], count: usize, write: &dyn Fn(usize, &mut Vec<u8>)| {
            out.push(open);
            for position in 0..count {
                out.extend((position > 0).then_some(b','));
                match inner {
                    Some(depth) => new_line(out, depth),
                    None => out.extend((position > 0).then_some(b' ')),
                }
                write(position, out);
            }
            depth.into_iter().for_each(|depth| new_line(out, depth));
            out.push(close);
        };
        match self {
            Json::Array(elements) => {
                enclose(*b"[]", elements.len(), &|at, out| elements[at].write_indented(out, inner))
            }
            Json::Object(members) => enclose(*b"{}", members.len(), &|at, out| {
                write_text(out, &members[at].0);
                out.extend_from_slice(b": ");
                members[at].1.write_indented(out, inner);
            }),
            Json::Null => out.extend_from_slice(b"null"),
            Json::Boolean(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
            Json::Number(digits) => out.extend_from_slice(digits.as_bytes()),
            Json::Text(text) => write_text(out, text),
        }
    }
}

/// As Flink writes it, but for the case of hexadecimal digits.
fn write_text(out: &mut Vec<u8>, text: &str) {
    let mut at = out.len();
    crate::text::json::write_string(out, text.as_bytes());
    while let Some(found) = out.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found + 2;
        if out[at - 1] == b'u' {
            out[at..at + 4].make_ascii_lowercase();
        }
    }
}

fn invalid() -> Fault {
    FaultKind::InvalidText.with("invalid input syntax for type json")
}

fn text_of<'a>(document: &Document<'a>, node: usize) -> Result<Cow<'a, str>, Fault> {
    if document.kind(node) == Kind::Text {
        return Ok(document.text(node));
    }
    let mut text = Vec::new();
    let is_whole = document.write_unescaped(node, &mut text) && !text.contains(&0);
    let text = String::from_utf8(text).ok().filter(|_| is_whole);
    text.map(Cow::from).ok_or_else(|| invalid().hint("text cannot hold \\u0000, or half of a surrogate pair"))
}

fn without_exponent(number: Cow<'_, str>) -> Result<Cow<'_, str>, Fault> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((&number, "0"));
    let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
    let is_zero = unsigned.bytes().all(|byte| matches!(byte, b'0' | b'.'));
    if mantissa.len() == number.len() && !is_zero {
        return Ok(number);
    }
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let Ok(exponent @ MIN_EXPONENT..=MAX_EXPONENT) = exponent.parse() else {
        return Err(FaultKind::TooLarge.with(format!("the exponent of a JSON number may be at most {MAX_EXPONENT}")));
    };
    let zeros = "0".repeat(exponent.unsigned_abs() as usize);
    let (digits, point) = match exponent {
        ..0 => (format!("{zeros}{whole}{fraction}"), whole.len()),
        _ => (format!("{whole}{fraction}{}", zeros.get(fraction.len()..).unwrap_or("")), whole.len() + zeros.len()),
    };
    let (whole, fraction) = digits.split_at(point);
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    let sign = if mantissa.starts_with('-') && !is_zero { "-" } else { "" };
    Ok(format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." }).into())
}
