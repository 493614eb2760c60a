//! What the functions that take a pattern share: compiling it as seldom as can be, and results that may be missing.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::text_literal;
use crate::error::Fault;
use crate::kernel::{Input, Operand, nested};

/// How many patterns from a column stay compiled at a time.
const KEPT: usize = 64;

/// The patterns in an argument. A literal is compiled, or refused, when the call is bound.
pub(crate) struct Patterns<P> {
    compile: fn(&str) -> Result<P, Fault>,
    literal: Option<P>,
}

impl<P: Clone> Patterns<P> {
    pub fn new(argument: &Expr, compile: fn(&str) -> Result<P, Fault>) -> Result<Self, Fault> {
        Ok(Patterns { compile, literal: text_literal(argument).map(compile).transpose()? })
    }

    pub fn of<'a>(&self, operand: Operand<'a>) -> Batch<'a, P, impl Fn(usize) -> &'a str + use<'a, P>> {
        Batch { compile: self.compile, literal: self.literal.clone(), text: operand.text(), seen: HashMap::new() }
    }
}

/// The patterns of one batch.
pub(crate) struct Batch<'a, P, Text> {
    compile: fn(&str) -> Result<P, Fault>,
    literal: Option<P>,
    text: Text,
    seen: HashMap<&'a str, P>,
}

impl<'a, P, Text: Fn(usize) -> &'a str> Batch<'a, P, Text> {
    #[inline]
    pub fn at(&mut self, row: usize) -> Result<&mut P> {
        if let Some(literal) = &mut self.literal {
            return Ok(literal);
        }
        let text = (self.text)(row);
        if self.seen.len() == KEPT && !self.seen.contains_key(text) {
            self.seen.clear();
        }
        Ok(match self.seen.entry(text) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((self.compile)(text)?),
        })
    }
}

/// Builds text that is NULL where an operand is, and where `write` gives `None`.
pub(crate) fn text_or_null(
    input: &Input,
    mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<Option<()>>,
) -> Result<ArrayRef> {
    let mut is_written = BooleanBufferBuilder::new(input.rows);
    is_written.append_n(input.rows, true);
    let text = input.output().bytes(|row, out| {
        if write(row, out)?.is_none() {
            is_written.set_bit(row, false);
        }
        Ok(())
    })?;
    nested::with_nulls(&text, Some(&is_written.finish().into()))
}

/// Collects what `compute` gives for the rows that have no NULL operand. Only those may fail.
pub(super) fn each_whole_row<T, A: FromIterator<Option<T>>>(
    input: &Input,
    mut compute: impl FnMut(usize) -> Result<T>,
) -> Result<A> {
    let validities: Vec<_> = input.operands.iter().map(|operand| operand.validity()).collect();
    (0..input.rows)
        .map(|row| validities.iter().all(|is_valid| is_valid(row)).then(|| compute(row)).transpose())
        .collect()
}
