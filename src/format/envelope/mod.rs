//! Change events: JSON objects that wrap images of a row in an envelope, which says what happened to the row.
//!
//! A format reads the envelope's keys. [`images`] turns its images into changes, and [`metadata`] fills columns from
//! its other members.

pub mod debezium;
mod images;
mod metadata;
pub mod patch;

pub use images::Images;
