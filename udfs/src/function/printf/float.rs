//! `%e`, `%f` and `%g`. Java rounds a number's shortest text, with a half going up.

use super::finish_number;
use super::format::Field;
use crate::text::shortest_digits;
use crate::value::decimal;

pub fn write(out: &mut Vec<u8>, value: f64, field: &Field) {
    if value.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    let precision = field.precision.unwrap_or(6) as i64;
    match field.conversion {
        _ if value.is_infinite() => out.extend_from_slice(b"Infinity"),
        b'f' => Number::of(value).write_plain(out, precision, field),
        b'e' => Number::of(value).write_scientific(out, precision, field),
        _ => {
            let (number, places) = (Number::of(value), precision.max(1) - 1);
            match number.rounded(places - number.exponent()).exponent() {
                exponent @ -4.. if exponent <= places => number.write_plain(out, places - exponent, field),
                _ => number.write_scientific(out, places, field),
            }
        }
    }
    finish_number(out, value.is_sign_negative(), value.is_finite(), field);
}

/// Without its sign.
#[derive(Clone, Copy)]
struct Number {
    digits: u64,
    scale: i64,
}

impl Number {
    fn of(value: f64) -> Number {
        let (digits, scale) = shortest_digits(value.abs());
        Number { digits: digits as u64, scale: scale.into() }
    }

    fn exponent(self) -> i64 {
        self.digits.checked_ilog10().map_or(0, |more| i64::from(more) - self.scale)
    }

    /// To at most this many places.
    fn rounded(self, places: i64) -> Number {
        let digits = decimal::shift(self.digits.into(), (places - self.scale).clamp(-30, 0) as i32);
        Number { digits: digits.unwrap_or(0) as u64, scale: places.min(self.scale) }
    }

    fn write_plain(self, out: &mut Vec<u8>, places: i64, field: &Field) {
        let (Number { digits, scale }, mut buffer) = (self.rounded(places), itoa::Buffer::new());
        let zeros = |count: i64| std::iter::repeat_n(b'0', count.max(0) as usize);
        let digits = buffer.format(digits);
        out.extend(zeros(scale + 1 - digits.len() as i64).chain(digits.bytes()).chain(zeros(places - scale)));
        if places > 0 || field.has(b'#') {
            out.insert(out.len() - places as usize, b'.');
        }
    }

    fn write_scientific(self, out: &mut Vec<u8>, places: i64, field: &Field) {
        let number = self.rounded(places - self.exponent());
        let exponent = number.exponent();
        Number { scale: number.scale + exponent, ..number }.write_plain(out, places, field);
        out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        out.extend((exponent.abs() < 10).then_some(b'0'));
        out.extend_from_slice(itoa::Buffer::new().format(exponent.abs()).as_bytes());
    }
}
