//! `luhn_ok(number)`: whether a card number has the right check digit.

use std::sync::Arc;

use rillway::udf::arrow::array::{AsArray, BooleanArray};
use rillway::udf::{Type, UserFunction};

pub fn function() -> UserFunction {
    UserFunction::new("luhn_ok", &[("number", Type::STRING)], Type::Boolean, |args| {
        Ok(Arc::new(BooleanArray::from_unary(args.column(0).as_string::<i32>(), passes_luhn)))
    })
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|character| character.to_digit(10));
    let weighted =
        digits.enumerate().map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit });
    weighted.reduce(|sum, digit| (sum + digit) % 10) == Some(0)
}
