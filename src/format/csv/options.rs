//! The options of `csv`.

use crate::error::{Code, Result};
use crate::options::{OptionValue, Options};

#[derive(Debug, Clone)]
pub struct CsvOptions {
    /// What the options' keys start with, such as `value.csv.`.
    pub prefix: String,
    /// One character.
    pub delimiter: String,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub element_delimiter: String,
    pub null_literal: Option<String>,
    pub allow_comments: bool,
    pub ignore_parse_errors: bool,
    pub trim_spaces: bool,
    pub ignore_extra_fields: bool,
    pub allow_trailing_comma: bool,
    pub fail_on_missing_columns: bool,
    pub empty_as_null: bool,
    pub scientific_decimals: bool,
}

/// A character, or an escape for one as Java writes it.
struct Delimiter(char);

impl OptionValue for Delimiter {
    fn parse(text: &str) -> Result<Self, String> {
        let code = |digits, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
        let character = match text.strip_prefix('\\') {
            Some("t") => Some('\t'),
            Some("b") => Some('\u{8}'),
            Some("f") => Some('\u{c}'),
            Some("\\" | "") => Some('\\'),
            Some(escape) if let Some(digits) = escape.strip_prefix('u') => code(digits, 16),
            Some(escape) => code(escape, 8).or(escape.parse().ok().filter(|own: &char| !own.is_alphabetic())),
            None => text.parse().ok(),
        };
        let character = character.filter(|character| !matches!(character, '\n' | '\r'));
        character.map(Delimiter).ok_or(r"one character, or an escape such as '\t' or '\u0001'".to_owned())
    }
}

struct Ascii(u8);

impl OptionValue for Ascii {
    fn parse(text: &str) -> Result<Self, String> {
        match *text.as_bytes() {
            [byte] if !matches!(byte, b'\n' | b'\r') => Ok(Ascii(byte)),
            _ => Err("one ASCII character".to_owned()),
        }
    }
}

impl CsvOptions {
    pub fn read(prefix: &str, options: &Options) -> Result<Self> {
        let key = |name: &str| format!("{prefix}{name}");
        let flag = |name: &str, default| options.get(&key(name)).map(|flag| flag.unwrap_or(default));
        let byte = |name: &str| options.get(&key(name)).map(|given| given.map(|Ascii(byte)| byte));
        let clash = |first: &str, second: &str, how: &str| {
            Err(Code::InvalidOption.with(format!("'{prefix}{first}' and '{prefix}{second}' cannot {how}")))
        };
        let quote = match (flag("disable-quote-character", false)?, byte("quote-character")?) {
            (true, Some(_)) => return clash("disable-quote-character", "quote-character", "both be set"),
            (true, None) => None,
            (false, given) => Some(given.unwrap_or(b'"')),
        };
        let delimiter = options.get(&key("field-delimiter"))?.map_or(',', |Delimiter(character)| character);
        let escape = byte("escape-character")?;
        for (name, other) in [("quote-character", quote), ("escape-character", escape)] {
            if other.map(char::from) == Some(delimiter) {
                return clash("field-delimiter", name, "be the same");
            }
        }
        let element_delimiter = options.get(&key("array-element-delimiter"))?.map_or(';', |Delimiter(own)| own);
        Ok(CsvOptions {
            prefix: prefix.to_owned(),
            delimiter: delimiter.to_string(),
            quote,
            // A quote that escapes itself is just a doubled quote.
            escape: escape.filter(|_| escape != quote),
            element_delimiter: element_delimiter.to_string(),
            null_literal: options.get(&key("null-literal"))?,
            allow_comments: flag("allow-comments", false)?,
            ignore_parse_errors: flag("ignore-parse-errors", false)?,
            trim_spaces: flag("trim-spaces", false)?,
            ignore_extra_fields: flag("ignore-trailing-unmappable", false)?,
            allow_trailing_comma: flag("allow-trailing-comma", true)?,
            fail_on_missing_columns: flag("fail-on-missing-columns", false)?,
            empty_as_null: flag("empty-string-as-null", false)?,
            scientific_decimals: flag("write-bigdecimal-in-scientific-notation", false)?,
        })
    }
}
