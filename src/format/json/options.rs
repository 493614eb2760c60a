//! The options of every format that is made of JSON.

use crate::error::Result;
use crate::format::Site;
use crate::options::{Declaration, Options, choice, declare, option};

declare! {
    /// Read a bad field as NULL, and skip a bad message. Both are counted.
    IGNORE_PARSE_ERRORS: bool = option("ignore-parse-errors").or("false");
    /// Only for `json`. A column that the query reads must have a key, though it may hold `null`. It excludes
    /// `ignore-parse-errors`.
    FAIL_ON_MISSING_FIELD: bool = option("fail-on-missing-field").or("false");
    /// Only for `json`. `false` respells a number in a STRING column, as Flink's tree parser does and the other three always
    /// do: `1.50` becomes `1.5`.
    KEEP_NUMBER_TEXT: bool = option("decode.json-parser.enabled").or("true");
    /// `ISO-8601` writes a `T` between date and time, and reads a timestamp without seconds.
    TIMESTAMPS: TimestampStandard =
        choice("timestamp-format.standard", &[("SQL", TimestampStandard::Sql), ("ISO-8601", TimestampStandard::Iso)])
            .or("SQL");
    /// Write `100.00`, and not `1E+2`.
    PLAIN_DECIMALS: bool = option("encode.decimal-as-plain-number").or("false");
    /// Leave out NULL fields of rows, at any depth.
    IGNORE_NULL_FIELDS: bool = option("encode.ignore-null-fields").or("false");
    /// What a sink does with a map's entry whose key is NULL.
    NULL_KEYS: NullKeys = choice(
        "map-null-key.mode",
        &[("FAIL", NullKeys::Fail), ("DROP", NullKeys::Drop), ("LITERAL", NullKeys::Literal)],
    )
    .or("FAIL");
    /// The key that `LITERAL` writes.
    NULL_KEY_LITERAL: String = option("map-null-key.literal").or("null");
}

#[derive(Debug, Clone)]
pub struct JsonOptions {
    /// What the options' keys start with, such as `value.json.`.
    pub prefix: String,
    pub ignore_parse_errors: bool,
    pub fail_on_missing_field: bool,
    /// Whether a number in a STRING column keeps its text. Flink's tree parser respells it.
    pub keep_number_text: bool,
    pub timestamps: TimestampStandard,
    pub null_keys: NullKeys,
    pub null_key_literal: String,
    pub plain_decimals: bool,
    pub ignore_null_fields: bool,
    /// As Flink does in a message. In a file such text is a sign that lines are not what they seem.
    pub ignores_trailing_text: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampStandard {
    Sql,
    Iso,
}

/// What to write for a map entry whose key is NULL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NullKeys {
    Fail,
    Drop,
    Literal,
}

impl JsonOptions {
    /// The options that the formats of change events share with `json`.
    pub fn for_events(options: &Options, site: &Site) -> Result<Self> {
        Ok(JsonOptions {
            prefix: options.prefix.clone(),
            ignore_parse_errors: options.require(&IGNORE_PARSE_ERRORS)?,
            fail_on_missing_field: false,
            keep_number_text: false,
            timestamps: options.require(&TIMESTAMPS)?,
            null_keys: options.require(&NULL_KEYS)?,
            null_key_literal: options.require(&NULL_KEY_LITERAL)?,
            plain_decimals: options.require(&PLAIN_DECIMALS)?,
            ignore_null_fields: options.require(&IGNORE_NULL_FIELDS)?,
            ignores_trailing_text: !site.is_file,
        })
    }

    /// The options of `json` itself.
    pub fn for_rows(options: &Options, site: &Site) -> Result<Self> {
        let read = JsonOptions {
            fail_on_missing_field: options.require(&FAIL_ON_MISSING_FIELD)?,
            keep_number_text: options.require(&KEEP_NUMBER_TEXT)?,
            ..Self::for_events(options, site)?
        };
        if read.fail_on_missing_field && read.ignore_parse_errors {
            return Err(options.clash(&FAIL_ON_MISSING_FIELD, &IGNORE_PARSE_ERRORS, "both be true"));
        }
        Ok(read)
    }

    /// A hint that, to reach `goal`, an option should be set to `value`.
    pub fn advice<T>(&self, goal: &str, option: &Declaration<T>, value: &str) -> String {
        format!("to {goal}, set '{}{}' = '{value}'", self.prefix, option.key)
    }
}
