//! Computations on one value at a time.

pub(crate) mod decimal;
mod moment;

pub(crate) use moment::{MILLIS_PER_DAY, Moment};
