//! A `jsonb` value as a tree, which is read from JSON and written as PostgreSQL prints it.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::error::{Fault, FaultKind};

const MAX_DEPTH: usize = 200;
/// A number is written out in full, so its exponent tells how long it gets.
const MAX_EXPONENT: i64 = 1000;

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
        let mut reader = Reader { rest: text, limit: None };
        let value = reader.value(0).filter(|_| skip_blanks(reader.rest).is_empty());
        value.ok_or_else(|| match reader.limit {
            Some(limit) => FaultKind::TooLarge.with(limit),
            None => FaultKind::InvalidText
                .with("invalid input syntax for type json")
                .hint(format!("the fault is near byte {}", text.len() - reader.rest.len() + 1)),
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
            |out: &mut Vec<u8>, depth: usize| out.extend([b'\n'].into_iter().chain((0..depth * 4).map(|_| b' ')));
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

fn skip_blanks(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\n', '\r'])
}

struct Reader<'a> {
    rest: &'a str,
    /// Why reading stopped, if the text is not at fault.
    limit: Option<String>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, token: &str) -> bool {
        skip_blanks(self.rest).strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Json<'a>> {
        if depth > MAX_DEPTH {
            self.limit = Some(format!("JSON may nest {MAX_DEPTH} levels deep"));
            return None;
        }
        self.rest = skip_blanks(self.rest);
        Some(match self.rest.bytes().next()? {
            b'"' => Json::Text(self.text()?),
            b'[' => Json::Array(self.list("]", |reader| reader.value(depth + 1))?),
            b'{' => Json::object(self.list("}", |reader| {
                let key = reader.text().filter(|_| reader.take(":"))?;
                Some((key, reader.value(depth + 1)?))
            })?),
            b'n' if self.take("null") => Json::Null,
            b't' if self.take("true") => Json::Boolean(true),
            b'f' if self.take("false") => Json::Boolean(false),
            _ => Json::Number(self.number()?),
        })
    }

    fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        self.rest = &self.rest[1..];
        let mut items = Vec::new();
        while !self.take(close) {
            if !items.is_empty() && !self.take(",") {
                return None;
            }
            items.push(item(self)?);
        }
        Some(items)
    }

    fn text(&mut self) -> Option<Cow<'a, str>> {
        self.take("\"").then_some(())?;
        let mut text = Cow::Borrowed("");
        loop {
            let end = self.rest.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
            let stop = self.rest.as_bytes()[end];
            text += &self.rest[..end];
            self.rest = &self.rest[end + 1..];
            match stop {
                b'"' => return Some(text),
                b'\\' => text.to_mut().push(self.escaped()?),
                _ => return None,
            }
        }
    }

    fn escaped(&mut self) -> Option<char> {
        let (letter, rest) = self.rest.split_at_checked(1)?;
        self.rest = rest;
        if letter != "u" {
            return "\"\\/bfnrt".find(letter).map(|found| char::from(b"\"\\/\x08\x0c\n\r\t"[found]));
        }
        let first = self.code_unit()?;
        let second = if (0xD800..0xDC00).contains(&first) {
            self.rest = self.rest.strip_prefix("\\u")?;
            self.code_unit()
        } else {
            None
        };
        char::decode_utf16([first].into_iter().chain(second)).next()?.ok().filter(|&character| character != '\0')
    }

    fn code_unit(&mut self) -> Option<u16> {
        let (digits, rest) = self.rest.split_at_checked(4).filter(|(digits, _)| !digits.starts_with('+'))?;
        self.rest = rest;
        u16::from_str_radix(digits, 16).ok()
    }

    fn number(&mut self) -> Option<Cow<'a, str>> {
        let end = self.rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
        let (number, rest) = self.rest.split_at(end.count());
        let (mantissa, exponent) = number.split_once(['e', 'E']).map_or((number, None), |(a, b)| (a, Some(b)));
        let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').map_or((unsigned, None), |(a, b)| (a, Some(b)));
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole) || !fraction.is_none_or(is_digits) || (whole.len() > 1 && whole.starts_with('0')) {
            return None;
        }
        self.rest = rest;
        let is_zero = unsigned.bytes().all(|byte| matches!(byte, b'0' | b'.'));
        let Some(exponent) = exponent else { return Some(if is_zero { unsigned } else { mantissa }.into()) };
        let exponent: i64 = exponent.parse().ok()?;
        if exponent.unsigned_abs() > MAX_EXPONENT as u64 {
            self.limit = Some(format!("the exponent of a JSON number may be at most {MAX_EXPONENT}"));
            return None;
        }
        let zeros = "0".repeat(exponent.unsigned_abs() as usize);
        let fraction = fraction.unwrap_or_default();
        let (digits, point) = match exponent {
            ..0 => (format!("{zeros}{whole}{fraction}"), whole.len()),
            _ => (format!("{whole}{fraction}{}", zeros.get(fraction.len()..).unwrap_or("")), whole.len() + zeros.len()),
        };
        let (whole, fraction) = digits.split_at(point);
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let sign = if mantissa.starts_with('-') && !is_zero { "-" } else { "" };
        Some(format!("{sign}{whole}{}{fraction}", if fraction.is_empty() { "" } else { "." }).into())
    }
}
