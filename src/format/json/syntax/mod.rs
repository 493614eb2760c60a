//! JSON's text, with no knowledge of columns. Every slice of bytes here is UTF-8.

mod compact;
mod cursor;
mod keys;
mod node;
mod number;
mod scan;
mod string;

pub use compact::{last_of_each_key, write_compact};
pub use cursor::Cursor;
pub use keys::Keys;
pub use node::Node;
pub use number::{Fractions, Number, write_number_or_word, write_stripped};
pub use scan::{Pattern, find};
pub use string::{needs_escapes, write_string};

/// The start of `text`, short enough for an error message.
pub fn excerpt(text: &[u8]) -> String {
    const CHARACTERS: usize = 60;
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * (CHARACTERS + 1))]);
    let mut characters = start.chars().map(|character| if character.is_control() { ' ' } else { character });
    let shown: String = characters.by_ref().take(CHARACTERS).collect();
    if characters.next().is_some() { shown + "…" } else { shown }
}
