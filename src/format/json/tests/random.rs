//! Random tables, projections and messages.

use fastrand::Rng;
use rillway_udfs::Type;

use crate::format::testing::{Columns, request};
use crate::format::{DecodeRequest, Usage};

/// Some share a start, and some are longer than one vector.
const NAMES: [&str; 8] = ["a", "ab", "id", "größe", "say \"hi\"", "a_name_that_is_long_1", "a_name_that_is_long_2", ""];

const SCALARS: [Type; 13] = [
    Type::Boolean,
    Type::TinyInt,
    Type::SmallInt,
    Type::Int,
    Type::BigInt,
    Type::Float,
    Type::Double,
    Type::Decimal(30, 4),
    Type::STRING,
    Type::Date,
    Type::Time(3),
    Type::Timestamp(6),
    Type::TimestampLtz(3),
];

pub struct Random(pub Rng);

impl Random {
    pub fn columns(&mut self, depth: usize) -> Columns {
        self.names(1).into_iter().map(|name| (name.to_owned(), self.any_type(depth))).collect()
    }

    fn names(&mut self, at_least: usize) -> Vec<&'static str> {
        let count = self.0.usize(at_least..6);
        self.0.choose_multiple(NAMES, count)
    }

    fn any_type(&mut self, depth: usize) -> Type {
        match self.0.u8(..if depth == 0 { 1 } else { 7 }) {
            0..4 => self.0.choice(SCALARS).unwrap(),
            4 => Type::array(self.any_type(depth - 1)),
            5 => Type::map(Type::STRING, self.any_type(depth - 1)),
            _ => Type::Row(self.columns(depth - 1)),
        }
    }

    pub fn projection(&mut self, columns: &Columns) -> DecodeRequest {
        let mut projection = self.usages(columns);
        self.0.shuffle(&mut projection);
        DecodeRequest { projection, ..request(columns) }
    }

    fn usages(&mut self, columns: &Columns) -> Vec<(usize, Usage)> {
        let usage = |(position, (_, of)): (usize, &(String, Type))| match of {
            _ if self.0.u8(..4) == 0 => None,
            Type::Row(fields) if self.0.bool() => {
                Some((position, Usage::Fields(self.usages(fields).into_iter().collect())))
            }
            _ => Some((position, Usage::Whole)),
        };
        columns.iter().enumerate().filter_map(usage).collect()
    }

    /// An object that fits `columns`. Its keys are often in order and evenly spaced, so that predictions hold.
    pub fn object(&mut self, columns: &[(String, Type)]) -> String {
        let mut members = columns.to_vec();
        if self.0.u8(..4) == 0 {
            members.retain(|_| self.0.u8(..4) > 0);
            members.push((format!("unknown{}", self.0.u8(..3)), self.any_type(2)));
            self.0.shuffle(&mut members);
        }
        let members = members.iter().map(|(name, of)| self.member(name, of)).collect();
        self.enclose('{', members, '}')
    }

    fn member(&mut self, name: &str, of: &Type) -> String {
        format!("{}{}:{}", self.quoted(name), self.space(), self.value(of))
    }

    fn enclose(&mut self, open: char, items: Vec<String>, close: char) -> String {
        format!("{open}{}{}{close}", self.space(), items.join(","))
    }

    fn space(&mut self) -> &'static str {
        if self.0.u8(..8) == 0 { self.0.choice([" ", "\n\t", " \r\n "]).unwrap() } else { "" }
    }

    fn value(&mut self, of: &Type) -> String {
        let rng = &mut self.0;
        let date = format!("{:04}-{:02}-{:02}", rng.u32(1..10_000), rng.u8(1..=12), rng.u8(1..=28));
        let time = format!("{:02}:{:02}:{:02}.{}", rng.u8(..24), rng.u8(..60), rng.u8(..60), rng.u16(..1000));
        let integer = rng.i64(..) >> rng.u8(..64);
        let value = match of {
            _ if rng.u8(..6) == 0 => "null".to_owned(),
            Type::Boolean => rng.bool().to_string(),
            Type::TinyInt => (integer as i8).to_string(),
            Type::SmallInt => (integer as i16).to_string(),
            Type::Int => (integer as i32).to_string(),
            Type::BigInt => integer.to_string(),
            Type::Float | Type::Double if rng.u8(..4) == 0 => format!("{integer}e{}", rng.i8(-30..15)),
            Type::Float | Type::Double => format!("{}.{}", integer >> rng.u8(..64), rng.u32(..) >> rng.u8(..32)),
            Type::Decimal(..) => format!("{integer}.{}", rng.u16(..10_000)),
            Type::Date => format!("\"{date}\""),
            Type::Time(_) => format!("\"{time}\""),
            Type::Timestamp(_) => format!("\"{date} {time}\""),
            Type::TimestampLtz(_) => format!("\"{date}T{time}{}\"", rng.choice(["Z", "+05:30", "-08:00"]).unwrap()),
            Type::Array(element) => {
                let elements = (0..rng.u8(..4)).map(|_| self.value(element)).collect();
                self.enclose('[', elements, ']')
            }
            Type::Map(_, value) => {
                let entries = self.names(0).into_iter().map(|name| self.member(name, value)).collect();
                self.enclose('{', entries, '}')
            }
            Type::Row(fields) => self.object(fields),
            _ => {
                let alphabet: Vec<_> = "abcdefghijklmnopqrstuvwxyz 0123456789{}[],:\"\\/\n\u{1}é川🌊".chars().collect();
                let text: String = (0..rng.u8(..40)).map(|_| *rng.choice(&alphabet).unwrap()).collect();
                self.quoted(&text)
            }
        };
        format!("{}{value}{}", self.space(), self.space())
    }

    fn quoted(&mut self, text: &str) -> String {
        if self.0.u8(..20) > 0 {
            return serde_json::to_string(text).unwrap();
        }
        format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>())
    }

    pub fn mutate(&mut self, message: &mut Vec<u8>) {
        let at = self.0.usize(..message.len());
        let byte = *self.0.choice(b"{}[]\",:\\ 019.eE-+untf\x80\xff").unwrap();
        match self.0.u8(..7) {
            0 => message.truncate(at + 1),
            1 | 2 => message[at] = byte,
            3 | 4 => message.insert(at, byte),
            _ => drop(message.remove(at)),
        }
    }
}
