//! The options of `datagen` and `faker`.

use crate::options::{declare, option};

declare! {
    /// For the whole table. A query that ends is not held to it.
    RATE: i64 = option("rows-per-second").or("10000");
    /// Without it the table has no end.
    ROWS: i64 = option("number-of-rows");
}

/// Each comes after `fields.NAME.`.
pub mod field {
    use std::time::Duration;

    use crate::options::{OptionValue, choice, declare, option};

    declare! {
        /// Only for `faker`: the [expression](connectors.md#faker) that gives the column's values.
        EXPRESSION: String = option("expression");
        /// The share of its values that are NULL.
        NULL_RATE: Share = option("null-rate").or("0");
        /// That of a collection: by default 3, and 1 in `faker`. In `datagen` also that of a text: by default the declared
        /// one, or 100.
        LENGTH: i64 = option("length");
        /// This and the rest are only for `datagen`. It makes a text's length the most.
        LENGTH_VARIES: bool = option("var-len").or("false");
        /// A sequence counts from `start` to `end`, and ends the table there.
        IS_SEQUENCE: bool = choice("kind", &[("random", false), ("sequence", true)]).or("random");
        /// The first number of a sequence.
        START: String = option("start");
        /// The last number of a sequence.
        END: String = option("end");
        /// The least of a random number: by default that of its type, and 0 for a type with fractions.
        MIN: String = option("min");
        /// The most: by default that of its type.
        MAX: String = option("max");
        /// How long ago a time may be. Times are in UTC.
        MAX_PAST: Duration = option("max-past").or("0");
    }

    #[derive(Clone)]
    pub struct Share(pub f64);

    impl OptionValue for Share {
        const TAKES: &str = "a number from 0 to 1";

        fn read(text: &str) -> Option<Self> {
            text.trim().parse().ok().filter(|share| (0.0..=1.0).contains(share)).map(Share)
        }
    }
}
