//! PostgreSQL's computations on one value at a time.

pub(super) mod field;
pub(super) mod interval;
pub(super) mod interval_text;
pub(super) mod json;
pub(super) mod number_template;
pub(super) mod regex;
pub(super) mod time_template;
pub(super) mod timestamp;
