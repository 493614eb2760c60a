//! Random values. With a seed they are those of Java's `Random`.

use std::sync::{Mutex, PoisonError};

use arrow::datatypes::ArrowNativeType;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::Integer;
use super::{Call, Function, function};
use crate::error::FaultKind;
use crate::kernel::{Input, Notation, Operation, append, integer_literal};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("RAND", &[Integer], fraction)
        .optional(1)
        .about("A DOUBLE from 0 to below 1. A constant seed starts a sequence, anew after a restart."),
    function("RAND_INTEGER", &[Integer, Integer], integer)
        .optional(1)
        .about("An INT from 0 to below the last argument. A seed comes first."),
    function("UUID", &[], uuid).about("A UUID of version 4, from the system's secure source."),
];

/// A linear congruential generator of 48 bits.
struct Random(u64);

impl Random {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    fn new(seed: i64) -> Random {
        Random(seed as u64 ^ Random::MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Random::MULTIPLIER).wrapping_add(11) % (1 << 48);
        self.0 >> (48 - count)
    }

    fn below(&mut self, bound: u64) -> u64 {
        if bound.is_power_of_two() {
            return (self.bits(31) * bound) >> 31;
        }
        loop {
            let bits = self.bits(31);
            // The last, short run of numbers would favour the low ones.
            if bits - bits % bound + bound <= 1 << 31 {
                return bits % bound;
            }
        }
    }
}

/// The first argument is a seed if there is one more than `others`. Each of a column's starts a sequence of its own.
fn drawn<N: ArrowNativeType>(
    mut call: Call,
    others: usize,
    of: Type,
    draw: impl Fn(&mut Random, i64) -> Result<N> + Send + Sync + 'static,
) -> Result<Expr> {
    let seed = if call.args.len() > others { integer_literal(&call.args[0]) } else { Some(fastrand::i64(..)) };
    let shared = seed.map(|seed| Mutex::new(Random::new(seed)));
    call.args.extend(call.args.is_empty().then(|| lit(0)));
    let kernel = move |input: &Input| {
        let (seed, last) = (input[0].integers(), input[input.operands.len() - 1].integers());
        let mut shared = shared.as_ref().map(|shared| shared.lock().unwrap_or_else(PoisonError::into_inner));
        input
            .output()
            .try_values(|row| draw(shared.as_deref_mut().unwrap_or(&mut Random::new(seed(row))), last(row)).map(Some))
    };
    Ok(Operation::new(call.name, Notation::Function, of, kernel).volatile_by_row(call.args))
}

fn fraction(call: Call) -> Result<Expr> {
    drawn(
        call,
        0,
        Type::Double,
        |random, _| Ok((random.bits(26) << 27 | random.bits(27)) as f64 / (1_u64 << 53) as f64),
    )
}

fn integer(call: Call) -> Result<Expr> {
    drawn(call, 1, Type::Int, |random, bound| match i32::try_from(bound) {
        Ok(bound @ 1..) => Ok(random.below(bound as u64) as i32),
        _ => Err(FaultKind::InvalidValue
            .with(format!("the bound of RAND_INTEGER must be a positive INT, not {bound}"))
            .into()),
    })
}

fn uuid(call: Call) -> Result<Expr> {
    let kernel = |input: &Input| {
        let mut random = vec![[0; 16]; input.rows];
        getrandom::fill(random.as_flattened_mut()).map_err(|error| std::io::Error::other(error.to_string()))?;
        input.output().bytes(|row, out| {
            append(out, uuid::Builder::from_random_bytes(random[row]).as_uuid().hyphenated().encode_lower(&mut [0; 36]))
        })
    };
    Ok(Operation::new(call.name, Notation::Function, Type::Char(36), kernel).volatile_by_row(Vec::new()))
}
