//! An expression: plain text with directives in it, such as `#{number.numberBetween '1','9'}`.

use fastrand::Rng;

use super::directives::{Piece, directive, plain};
use crate::connector::datagen::generator::MAX_VALUE_BYTES;
use crate::error::{Code, Error, Result};

const MAX_DEPTH: usize = 8;

pub struct Template {
    pieces: Vec<Piece>,
    /// About the most that it writes.
    pub most_bytes: usize,
}

pub fn invalid(message: impl Into<String>) -> Error {
    Code::InvalidOption.with(message.into())
}

impl Template {
    pub fn parse(text: &str) -> Result<Template> {
        Template::nested(text, 0)
    }

    pub fn nested(mut text: &str, depth: usize) -> Result<Template> {
        if depth > MAX_DEPTH {
            return Err(invalid(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once("#{") {
            let rest = rest.trim_start();
            let name = &rest[..rest.find(|next: char| next.is_whitespace() || next == '}').unwrap_or(rest.len())];
            let args;
            (args, text) = arguments(&rest[name.len()..]).ok_or_else(|| {
                invalid(format!("#{{{name} does not end as it should"))
                    .hint("write it as #{name} or #{name 'first','second'}, with each quote doubled inside SQL's own")
            })?;
            pieces.extend([plain(before), directive(name, &args, depth)?]);
        }
        pieces.push(plain(text));
        pieces.retain(|piece| piece.most_bytes > 0);
        match pieces.iter().fold(0, |sum, piece| piece.most_bytes.saturating_add(sum)) {
            most_bytes @ ..=MAX_VALUE_BYTES => Ok(Template { pieces, most_bytes }),
            _ => Err(invalid(format!("a value could have more than {} MiB", MAX_VALUE_BYTES >> 20))),
        }
    }

    pub fn write(&self, out: &mut String, random: &mut Rng) {
        self.pieces.iter().for_each(|piece| (piece.write)(out, random));
    }
}

/// The quoted arguments, and what follows the closing brace. A quote ends one only before a comma or that brace, and
/// outside any directive within it.
fn arguments(mut text: &str) -> Option<(Vec<&str>, &str)> {
    let mut args = Vec::new();
    loop {
        text = text.trim_start();
        // The manual of Flink's connector has a stray bracket, which scripts have copied.
        if let Some(rest) = text.strip_prefix('}').or(text.strip_prefix(")}")) {
            return Some((args, rest));
        }
        let (inside, mut open) = (text.strip_prefix('\'')?, 0_usize);
        let (end, _) = inside.char_indices().find(|&(at, character)| {
            open += usize::from(inside[at..].starts_with("#{"));
            open = open.saturating_sub(usize::from(character == '}'));
            let ends = |rest: &str| rest.starts_with([',', '}']) || rest.starts_with(")}");
            character == '\'' && open == 0 && ends(inside[at + 1..].trim_start())
        })?;
        args.push(&inside[..end]);
        text = inside[end + 1..].trim_start();
        text = text.strip_prefix(',').unwrap_or(text);
    }
}

#[test]
fn arguments_may_hold_quotes_braces_and_directives() {
    let (args, rest) = arguments(r" '(a|b){1}', 'd'or','#{numerify '#','#'}' } end").unwrap();
    assert_eq!((args, rest), (vec!["(a|b){1}", "d'or", "#{numerify '#','#'}"], " end"));
    assert_eq!(arguments(" 'open"), None);
}
