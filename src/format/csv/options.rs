//! The options of `csv`.

use crate::error::Result;
use crate::options::{OptionValue, Options, declare, option};

declare! {
    /// What separates fields.
    DELIMITER: Delimiter = option("field-delimiter").or(",");
    /// What may enclose a field.
    QUOTE: Ascii = option("quote-character").or("\"");
    /// Without quotes, a sink writes a delimiter in a text as it is.
    HAS_NO_QUOTE: bool = option("disable-quote-character").or("false");
    /// What makes the next character plain text.
    ESCAPE: Ascii = option("escape-character");
    /// What separates the parts of an ARRAY or a ROW. Nothing escapes it.
    ELEMENT_DELIMITER: Delimiter = option("array-element-delimiter").or(";");
    /// Without one, NULL is written as an empty field, and an empty number is a bad field.
    NULL_LITERAL: String = option("null-literal");
    /// Read an empty field as NULL.
    EMPTY_AS_NULL: bool = option("empty-string-as-null").or("false");
    /// Read a bad or a missing field as NULL, and skip a bad line.
    IGNORE_PARSE_ERRORS: bool = option("ignore-parse-errors").or("false");
    /// A short line is bad, even under `ignore-parse-errors`.
    FAIL_ON_MISSING_COLUMNS: bool = option("fail-on-missing-columns").or("false");
    /// Drop the fields past the last column.
    IGNORE_EXTRA_FIELDS: bool = option("ignore-trailing-unmappable").or("false");
    /// A line may have an empty field after its last.
    ALLOW_TRAILING_COMMA: bool = option("allow-trailing-comma").or("true");
    /// Skip a line that starts with `#`.
    ALLOW_COMMENTS: bool = option("allow-comments").or("false");
    /// Whether a file's first line is a header. By default [its names tell](connectors.md#text-files).
    HAS_HEADER: bool = option("ignore-first-line");
    /// Drop the spaces around a text without quotes. Other values are always trimmed.
    TRIM_SPACES: bool = option("trim-spaces").or("false");
    /// Write `1E+2`, and not `100.00`.
    SCIENTIFIC_DECIMALS: bool = option("write-bigdecimal-in-scientific-notation").or("false");
}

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
    pub has_header: Option<bool>,
    pub ignore_parse_errors: bool,
    pub trim_spaces: bool,
    /// Whether the table says so, one way or the other.
    pub states_trimming: bool,
    pub ignore_extra_fields: bool,
    pub allow_trailing_comma: bool,
    pub fail_on_missing_columns: bool,
    pub empty_as_null: bool,
    pub scientific_decimals: bool,
}

/// A character, or an escape for one as Java writes it.
#[derive(Clone)]
pub struct Delimiter(char);

impl OptionValue for Delimiter {
    const TAKES: &str = r"one character, or an escape such as '\t' or '\u0001'";

    fn read(text: &str) -> Option<Self> {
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
        character.filter(|character| !matches!(character, '\n' | '\r')).map(Delimiter)
    }
}

#[derive(Clone)]
pub struct Ascii(u8);

impl OptionValue for Ascii {
    const TAKES: &str = "one ASCII character";

    fn read(text: &str) -> Option<Self> {
        match *text.as_bytes() {
            [byte] if !matches!(byte, b'\n' | b'\r') => Some(Ascii(byte)),
            _ => None,
        }
    }
}

impl CsvOptions {
    pub fn read(options: &Options) -> Result<Self> {
        let quote = match (options.require(&HAS_NO_QUOTE)?, options.has(&QUOTE)) {
            (true, true) => return Err(options.clash(&HAS_NO_QUOTE, &QUOTE, "both be set")),
            (true, false) => None,
            (false, _) => Some(options.require(&QUOTE)?.0),
        };
        let (delimiter, escape) = (options.require(&DELIMITER)?.0, options.get(&ESCAPE)?.map(|escape| escape.0));
        for (option, other) in [(&QUOTE, quote), (&ESCAPE, escape)] {
            if other.map(char::from) == Some(delimiter) {
                return Err(options.clash(&DELIMITER, option, "be the same"));
            }
        }
        Ok(CsvOptions {
            prefix: options.prefix.clone(),
            delimiter: delimiter.to_string(),
            quote,
            // A quote that escapes itself is just a doubled quote.
            escape: escape.filter(|_| escape != quote),
            element_delimiter: options.require(&ELEMENT_DELIMITER)?.0.to_string(),
            null_literal: options.get(&NULL_LITERAL)?,
            allow_comments: options.require(&ALLOW_COMMENTS)?,
            has_header: options.get(&HAS_HEADER)?,
            ignore_parse_errors: options.require(&IGNORE_PARSE_ERRORS)?,
            trim_spaces: options.require(&TRIM_SPACES)?,
            states_trimming: options.has(&TRIM_SPACES),
            ignore_extra_fields: options.require(&IGNORE_EXTRA_FIELDS)?,
            allow_trailing_comma: options.require(&ALLOW_TRAILING_COMMA)?,
            fail_on_missing_columns: options.require(&FAIL_ON_MISSING_COLUMNS)?,
            empty_as_null: options.require(&EMPTY_AS_NULL)?,
            scientific_decimals: options.require(&SCIENTIFIC_DECIMALS)?,
        })
    }
}
