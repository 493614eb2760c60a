//! How an operation runs. A kernel is a closure from [`Input`] to an array: it takes a reader for each [`Operand`],
//! and gives [`Output`] a function from a row's number to its result. The loops, constants and NULLs are here.

mod constant;
pub(crate) mod nested;
mod operand;
mod operation;
mod output;

pub(crate) use constant::{constant, integer_literal, literal, scalar};
pub(crate) use operand::{Input, Operand};
pub(crate) use operation::{Notation, Operation};
pub(crate) use output::{Output, append, check_room, check_size, or_null, text_array};
