//! Tests that bind SQL and run it on DataFusion, both as written and through its optimiser.

mod answers;
mod harness;
mod plans;
pub(crate) mod properties;
