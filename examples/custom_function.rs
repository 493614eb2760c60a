//! Rillway with one more function, written in Rust. It has all the commands of the plain binary:
//!
//! ```sh
//! cargo run --example custom_function -- serve
//! psql -h 127.0.0.1 -p 5433 -U rillway -c "SELECT luhn_ok('4539 1488 0343 6467')"
//! ```

use std::process::ExitCode;
use std::sync::Arc;

use rillway::udf::arrow::array::{AsArray, BooleanArray};
use rillway::udf::{Type, UserFunction, register_function};

/// Reading Kafka costs several times as much with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Whether a card number has the right check digit.
fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|character| character.to_digit(10));
    let weighted =
        digits.enumerate().map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit });
    weighted.reduce(|sum, digit| (sum + digit) % 10) == Some(0)
}

fn main() -> ExitCode {
    register_function(UserFunction::new("luhn_ok", &[("number", Type::STRING)], Type::Boolean, |args| {
        Ok(Arc::new(BooleanArray::from_unary(args.column(0).as_string::<i32>(), passes_luhn)))
    }));
    rillway::cli::main()
}
