//! What the functions that take a pattern share: compiling it as seldom as can be.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::text_literal;
use crate::error::{Fault, FaultKind};
use crate::kernel::Operand;

/// How many patterns from a column stay compiled at a time.
const KEPT: usize = 64;

/// The patterns in an argument. A literal is compiled when the call is bound. One that is invalid fails only a row
/// that comes to it.
pub(crate) struct Patterns<P> {
    compile: fn(&str) -> Result<P, Fault>,
    literal: Option<P>,
}

impl<P: Clone> Patterns<P> {
    pub fn new(argument: &Expr, compile: fn(&str) -> Result<P, Fault>) -> Result<Self, Fault> {
        let literal = match text_literal(argument).map(compile) {
            Some(Err(fault)) if fault.kind == FaultKind::InvalidValue => None,
            other => other.transpose()?,
        };
        Ok(Patterns { compile, literal })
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
