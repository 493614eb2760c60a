//! Computations on one value at a time.

mod calendar;
pub(crate) mod decimal;
mod moment;
mod steady;
mod time_pattern;
mod zone;

pub(crate) use calendar::{Length, Unit};
pub(crate) use moment::{MAX_DAYS, MILLIS_PER_DAY, Moment};
pub(crate) use time_pattern::TimePattern;
pub(crate) use zone::Zone;
