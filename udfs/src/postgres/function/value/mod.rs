//! PostgreSQL's computations on one value at a time.

pub(super) mod interval;
pub(super) mod interval_text;
pub(super) mod json;
pub(super) mod regex;
