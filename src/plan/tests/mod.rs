//! Plans and their operators, driven with text tables.

mod changes;
mod harness;
mod plans;
mod properties;
mod time;
mod time_properties;
