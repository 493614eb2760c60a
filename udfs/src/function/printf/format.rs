//! Reads a format: `%[argument$][flags][width][.precision]conversion`.

use std::sync::Arc;

use crate::error::{Fault, FaultKind};

const FLAGS: &[u8] = b"-#+ 0,(<";

#[derive(Clone)]
pub struct Format {
    pub items: Arc<[Item]>,
}

pub enum Item {
    Text(String),
    Field(Field),
}

pub struct Field {
    /// From 0.
    pub argument: usize,
    /// A bit for each of [`FLAGS`].
    flags: u8,
    pub width: usize,
    pub precision: Option<usize>,
    /// In lower case.
    pub conversion: u8,
    pub is_upper: bool,
}

fn bit(flag: u8) -> u8 {
    FLAGS.iter().position(|own| *own == flag).map_or(0, |at| 1 << at)
}

impl Format {
    /// `None` if Java rejects it.
    pub fn new(mut rest: &str) -> Result<Option<Format>, Fault> {
        let (mut items, mut next, mut last) = (Vec::new(), 0.., None);
        while let Some((text, after)) = rest.split_once('%') {
            rest = after;
            items.extend((!text.is_empty()).then(|| Item::Text(text.to_owned())));
            let Some((given, mut field)) = Field::read(&mut rest).filter(|(_, field)| field.is_valid()) else {
                return Ok(None);
            };
            items.push(match field.conversion {
                b'a' | b'h' | b't' => {
                    let message = format!("%{} in the format of PRINTF is not supported", char::from(field.conversion));
                    return Err(FaultKind::Unsupported.with(message));
                }
                b'n' => Item::Text("\n".to_owned()),
                b'%' if field.has(b'-') => Item::Text(format!("{:<1$}", '%', field.width.min(u16::MAX.into()))),
                b'%' => Item::Text(format!("{:>1$}", '%', field.width.min(u16::MAX.into()))),
                _ => {
                    last = if field.has(b'<') { last } else { given.or_else(|| next.next()) };
                    field.argument = last.unwrap_or(usize::MAX);
                    Item::Field(field)
                }
            });
        }
        items.push(Item::Text(rest.to_owned()));
        Ok(Some(Format { items: items.into() }))
    }
}

/// The outer `None` is a number past Java's.
fn number(rest: &mut &str) -> Option<Option<usize>> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    if digits.is_empty() { Some(None) } else { digits.parse::<i32>().ok().map(|number| Some(number as usize)) }
}

impl Field {
    /// With the argument that it names.
    fn read(rest: &mut &str) -> Option<(Option<usize>, Field)> {
        let (mut ahead, mut given, mut flags, mut precision) = (*rest, None, 0, None);
        if let (Some(Some(position)), Some(after)) = (number(&mut ahead), ahead.strip_prefix('$')) {
            (given, *rest) = (Some(position.checked_sub(1)?), after);
        }
        while let flag @ 1.. = bit(rest.bytes().next()?) {
            (flags, *rest) = ((flags & flag == 0).then_some(flags | flag)?, &rest[1..]);
        }
        let width = number(rest)?.unwrap_or(0);
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = Some(number(rest)??);
        }
        let letter = rest.bytes().next().filter(u8::is_ascii)?;
        *rest = &rest[1..];
        let (conversion, is_upper) = (letter.to_ascii_lowercase(), letter.is_ascii_uppercase());
        Some((given, Field { argument: 0, flags, width, precision, conversion, is_upper }))
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & bit(flag) != 0
    }

    fn is_valid(&self) -> bool {
        let (allowed, has_precision): (&[u8], _) = match (self.conversion, self.is_upper) {
            (b's' | b'b' | b'h', _) => (b"-<", true),
            (b'c' | b't', _) | (b'%', _) => (b"-<", false),
            (b'd', false) => (b"-+ 0,(<", false),
            (b'o', false) | (b'x', _) => (b"-#+ 0(<", false),
            (b'e' | b'a', _) => (b"-#+ 0(<", true),
            (b'f', false) => (FLAGS, true),
            (b'g', _) => (b"-+ 0,(<", true),
            (b'n', false) if self.width == 0 => (b"", false),
            _ => return false,
        };
        let both = |[first, second]: [u8; 2]| self.has(first) && self.has(second);
        FLAGS.iter().all(|flag| !self.has(*flag) || allowed.contains(flag))
            && (has_precision || self.precision.is_none())
            && (self.width > 0 || !self.has(b'-') && !self.has(b'0'))
            && !(both(*b"+ ") || both(*b"-0"))
    }
}
