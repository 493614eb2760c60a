//! The templates of `to_char` and `to_number` for numbers, such as `FM999,990.00`.

use super::time_template::{Case, ordinal_suffix, take, take_plain, write_cased};
use crate::coercion::MAX_PRECISION;
use crate::error::{Fault, FaultKind};
use crate::text::{parse_decimal, write_decimal};
use crate::value::decimal;

const MAX_DIGITS: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub enum Value {
    /// Unscaled, and the scale.
    Exact(i128, u8),
    /// With how many of its digits mean something.
    Float(f64, u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Node {
    Plain(char),
    Digit,
    Point,
    Comma,
    /// What it shows for a positive number and for a negative one.
    Sign([u8; 2]),
    Roman(Case),
    Ordinal(Case),
}

#[derive(Debug, Clone, Default)]
pub struct NumberTemplate {
    nodes: Vec<Node>,
    /// How many digits come before the point, after it, and after `V`.
    wholes: usize,
    pub places: usize,
    pub shifted: usize,
    /// The first and the last digit that is written as `0`.
    zeros: Option<(usize, usize)>,
    /// The signs that touch the digits, before them and after them.
    opening: Option<[u8; 2]>,
    closing: Option<[u8; 2]>,
    is_unpadded: bool,
    is_scientific: bool,
}

impl NumberTemplate {
    pub fn new(mut rest: &str) -> Result<Self, Fault> {
        const WORDS: [&str; 17] =
            ["9", "0", ".", "D", ",", "G", "EEEE", "FM", "L", "MI", "PL", "PR", "RN", "SG", "S", "TH", "V"];
        let mut template = NumberTemplate { opening: Some(*b" -"), ..Default::default() };
        let (mut has_point, mut is_shifted) = (false, false);
        while !rest.is_empty() {
            let Some((word, case)) = WORDS.iter().find_map(|&word| Some((word, take(&mut rest, word)?))) else {
                template.nodes.extend(take_plain(&mut rest).chars().map(Node::Plain));
                continue;
            };
            let digits = template.wholes + template.places;
            match word {
                "9" | "0" if digits < MAX_DIGITS => {
                    if word == "0" {
                        template.zeros = Some((template.zeros.map_or(digits, |(first, _)| first), digits));
                    }
                    *(if has_point { &mut template.places } else { &mut template.wholes }) += 1;
                    template.shifted += usize::from(is_shifted);
                    template.nodes.push(Node::Digit);
                }
                "9" | "0" => return Err(FaultKind::TooLarge.with(format!("a template may have {MAX_DIGITS} digits"))),
                "." | "D" | "V" if has_point || is_shifted => {
                    return Err(FaultKind::InvalidArgument.with("a template may have one decimal point, or one \"V\""));
                }
                "." | "D" => {
                    has_point = true;
                    template.nodes.push(Node::Point);
                }
                "V" => is_shifted = true,
                "," | "G" => template.nodes.push(Node::Comma),
                "EEEE" => template.is_scientific = true,
                "FM" => template.is_unpadded = true,
                // The currency of the C locale.
                "L" => template.nodes.push(Node::Plain(' ')),
                "PL" => template.nodes.push(Node::Sign(*b"+ ")),
                "MI" | "SG" => {
                    template.opening = None;
                    template.nodes.push(Node::Sign(if word == "MI" { *b" -" } else { *b"+-" }));
                }
                "PR" => (template.opening, template.closing) = (Some(*b" <"), Some(*b" >")),
                "S" if digits == 0 => template.opening = Some(*b"+-"),
                "S" => (template.opening, template.closing) = (None, Some(*b"+-")),
                "RN" => template.nodes.push(Node::Roman(case)),
                _ => template.nodes.push(Node::Ordinal(case)),
            }
        }
        Ok(template)
    }

    /// Whether the value is negative, and its digits before and after the point.
    fn digits(&self, value: Value) -> (bool, String, String) {
        let places = self.places + self.shifted;
        let text = match value {
            Value::Exact(unscaled, scale) => {
                let (kept, mut text) = (places.min(scale.into()) as u8, Vec::new());
                write_decimal(
                    &mut text,
                    decimal::shift(unscaled, i32::from(kept) - i32::from(scale)).unwrap_or(0),
                    kept,
                );
                format!(
                    "{}{}{}",
                    String::from_utf8_lossy(&text),
                    if kept == 0 { "." } else { "" },
                    "0".repeat(places - usize::from(kept))
                )
            }
            Value::Float(value, meaningful) => {
                let room = (meaningful as usize).saturating_sub(format!("{:.0}", value.abs()).len());
                format!("{value:.*}", places.min(room).max(self.shifted))
            }
        };
        let (whole, fraction) =
            text.trim_start_matches('-').split_once('.').unwrap_or((text.trim_start_matches('-'), ""));
        let (moved, fraction) = fraction.split_at(self.shifted.min(fraction.len()));
        let whole = format!("{whole}{moved}");
        let zeros = whole.bytes().take(whole.len() - 1).take_while(|&digit| digit == b'0').count();
        (text.starts_with('-'), whole[zeros..].to_owned(), fraction.to_owned())
    }

    pub fn write(&self, out: &mut Vec<u8>, value: Value) {
        if self.is_scientific {
            return self.write_scientific(out, value);
        }
        let (is_negative, mut whole, mut fraction) = self.digits(value);
        let roman = self.nodes.iter().any(|node| matches!(node, Node::Roman(_))).then(|| roman(&whole, is_negative));
        if whole.len() > self.wholes {
            (whole, fraction) = ("#".repeat(self.wholes), "#".repeat(self.places));
        }
        if self.is_unpadded {
            let needed = self.zeros.map_or(0, |(_, last)| (last + 1).saturating_sub(self.wholes));
            fraction.truncate(fraction.trim_end_matches('0').len().max(needed));
        }
        // A lone zero before the point is left out, unless nothing else would be left.
        let shows_whole = whole != "0" || self.places == 0 || (self.is_unpadded && fraction.is_empty());
        let first_digit = self.wholes.saturating_sub(whole.len());
        let first_shown = if shows_whole { first_digit } else { self.wholes };
        let first_shown = self.zeros.map_or(first_shown, |(first, _)| first.min(first_shown));
        let sign = |out: &mut Vec<u8>, sign: Option<[u8; 2]>| {
            out.extend(
                sign.map(|sign| sign[usize::from(is_negative)]).filter(|&sign| sign != b' ' || !self.is_unpadded),
            );
        };
        let (mut position, mut has_begun) = (0, false);
        let last_number = self.nodes.iter().rposition(|node| matches!(node, Node::Digit | Node::Point));
        for (index, node) in self.nodes.iter().enumerate() {
            if !has_begun && (*node == Node::Point || (*node == Node::Digit && position >= first_shown)) {
                has_begun = true;
                sign(out, self.opening);
            }
            match *node {
                Node::Digit | Node::Comma if !has_begun => out.extend((!self.is_unpadded).then_some(b' ')),
                Node::Digit if position < first_digit => out.push(b'0'),
                Node::Digit if position < self.wholes => out.push(whole.as_bytes()[position - first_digit]),
                Node::Digit => out.extend(fraction.as_bytes().get(position - self.wholes)),
                Node::Comma => out.push(b','),
                Node::Point => out.extend((self.places > 0).then_some(b'.')),
                Node::Sign(signs) => sign(out, Some(signs)),
                Node::Plain(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
                Node::Roman(case) => {
                    let width = if self.is_unpadded { 0 } else { 15 };
                    write_cased(out, &format!("{:>width$}", roman.as_deref().unwrap_or_default()), case);
                }
                Node::Ordinal(_) if is_negative || self.places > 0 || whole.starts_with('#') => {}
                Node::Ordinal(case) => write_cased(out, ordinal_suffix(whole.as_bytes()), case),
            }
            position += usize::from(*node == Node::Digit);
            if Some(index) == last_number {
                sign(out, self.closing);
            }
        }
    }

    fn write_scientific(&self, out: &mut Vec<u8>, value: Value) {
        let value = match value {
            Value::Exact(unscaled, scale) => unscaled as f64 / 10_f64.powi(scale.into()),
            Value::Float(value, _) => value,
        };
        let text = match format!("{value:.*e}", self.places).split_once('e') {
            Some((digits, exponent)) => format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default()),
            None => format!("{}.{}", "#".repeat(self.wholes), "#".repeat(self.places + 4)),
        };
        out.extend((!text.starts_with('-')).then_some(b' ').into_iter().chain(text.bytes()));
    }

    /// Takes as many digits as the template has, and a minus or an angle bracket from anywhere.
    pub fn read(&self, text: &str, scale: u8) -> Result<i128, Fault> {
        let has_point = self.nodes.contains(&Node::Point);
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let digits = |text: &str, most| text.chars().filter(char::is_ascii_digit).take(most).collect::<String>();
        let (whole, fraction) =
            (digits(whole, if has_point { usize::MAX } else { self.wholes }), digits(fraction, self.places));
        if whole.is_empty() && fraction.is_empty() {
            return Err(FaultKind::InvalidText.with(format!("invalid input syntax for type numeric: \"{text}\"")));
        }
        let sign = if text.contains('-') || (text.contains('<') && self.closing.is_some()) { "-" } else { "" };
        let number = format!("{sign}{whole}.{fraction}e-{}", self.shifted);
        let value = parse_decimal(number.as_bytes(), MAX_PRECISION, scale).ok().filter(|_| whole.len() <= self.wholes);
        value.ok_or_else(|| FaultKind::Overflow.with(format!("numeric field overflow: \"{text}\"")))
    }
}

fn roman(digits: &str, is_negative: bool) -> String {
    const NUMERALS: [&str; 13] = ["M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"];
    const VALUES: [usize; 13] = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let (Ok(mut rest @ 1..4000), false) = (digits.parse::<usize>(), is_negative) else { return "#".repeat(15) };
    let numerals = NUMERALS.iter().zip(VALUES).map(|(numeral, value)| {
        let count = rest / value;
        rest %= value;
        numeral.repeat(count)
    });
    numerals.collect()
}
