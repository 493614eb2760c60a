//! Functions on JSON text. Their clauses reach them as further arguments, which the parser spells out.

pub(super) mod build;
pub(super) mod read;
pub(crate) mod write;
