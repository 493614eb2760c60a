//! Gives rows their windows. What is then done in each window is the work of the other operators.

mod assign;
mod session;

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampMillisecondArray};
use arrow::datatypes::DataType;
pub use assign::{Assign, Bounds};
pub use session::Sessions;

/// All lengths are in milliseconds. Windows are aligned to 1970, plus the offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    /// It tumbles if the two are equal.
    Hop {
        slide: i64,
        size: i64,
        offset: i64,
    },
    Cumulate {
        step: i64,
        size: i64,
        offset: i64,
    },
    Session {
        gap: i64,
    },
}

impl Shape {
    /// The length of the pieces that overlapping windows are made of.
    pub fn pane(self) -> Option<i64> {
        match self {
            Shape::Hop { slide, size, .. } if size > slide => {
                let (mut divisor, mut rest) = (size, slide);
                while rest != 0 {
                    (divisor, rest) = (rest, divisor % rest);
                }
                Some(divisor)
            }
            Shape::Cumulate { step, size, .. } if size > step => Some(step),
            _ => None,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, lengths) = match *self {
            Shape::Hop { slide, size, offset } if slide == size => ("TUMBLE", [size, offset, 0]),
            Shape::Hop { slide, size, offset } => ("HOP", [slide, size, offset]),
            Shape::Cumulate { step, size, offset } => ("CUMULATE", [step, size, offset]),
            Shape::Session { gap } => ("SESSION", [gap, 0, 0]),
        };
        let lengths: Vec<_> =
            lengths.iter().filter(|length| **length != 0).map(|length| format!("{length} ms")).collect();
        write!(f, "{name}({})", lengths.join(", "))
    }
}

/// `of` is a timestamp in milliseconds.
pub fn timestamps(values: Vec<i64>, of: &DataType) -> ArrayRef {
    Arc::new(TimestampMillisecondArray::from(values).with_data_type(of.clone()))
}
