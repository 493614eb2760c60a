//! Texts that match a regular expression.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::directives::{Piece, piece, plain};
use super::template::invalid;
use crate::error::Result;

/// How often `*` and `+` repeat at most, beyond their least.
const OPEN_REPEATS: u32 = 8;

pub fn regexify(pattern: &str) -> Result<Piece> {
    let parsed = regex_syntax::ParserBuilder::new().nest_limit(32).build().parse(pattern);
    Ok(compile(
        &parsed.map_err(|cause| invalid(format!("'{pattern}' is no regular expression")).detail(cause.to_string()))?,
    ))
}

fn compile(hir: &Hir) -> Piece {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => plain(""),
        HirKind::Literal(literal) => plain(&String::from_utf8_lossy(&literal.0)),
        HirKind::Capture(group) => compile(&group.sub),
        HirKind::Class(class) => one_of(class),
        HirKind::Repetition(repetition) => {
            let most = repetition.max.unwrap_or(repetition.min.saturating_add(OPEN_REPEATS));
            let (counts, part) = (repetition.min..=most, compile(&repetition.sub));
            // Even an empty part takes its time.
            piece(part.most_bytes.max(1).saturating_mul(most as usize), move |out, random| {
                (0..random.u32(counts.clone())).for_each(|_| (part.write)(out, random));
            })
        }
        HirKind::Concat(parts) => {
            let parts = Vec::from_iter(parts.iter().map(compile));
            let bytes = parts.iter().fold(0, |sum, part| part.most_bytes.saturating_add(sum));
            piece(bytes, move |out, random| parts.iter().for_each(|part| (part.write)(out, random)))
        }
        HirKind::Alternation(parts) => any_of(parts.iter().map(compile).collect()),
    }
}

pub fn any_of(parts: Vec<Piece>) -> Piece {
    let bytes = parts.iter().map(|part| part.most_bytes).max().unwrap_or(0);
    piece(bytes, move |out, random: &mut Rng| {
        random.choice(&parts).into_iter().for_each(|part| (part.write)(out, random))
    })
}

/// A wide class, such as `.` or `\d`, gives only those of its characters that are printable ASCII.
fn one_of(class: &Class) -> Piece {
    let ranges = match class {
        Class::Unicode(class) => Vec::from_iter(class.iter().map(|range| range.start()..=range.end())),
        Class::Bytes(class) => class.iter().map(|range| char::from(range.start())..=char::from(range.end())).collect(),
    };
    let mut members = Vec::from_iter(ranges.into_iter().flatten().take(256));
    if members.len() == 256 && members.iter().any(char::is_ascii_graphic) {
        members.retain(char::is_ascii_graphic);
    }
    piece(4, move |out, random| out.extend(random.choice(&members)))
}

#[test]
fn what_it_gives_matches() {
    let random = &mut Rng::with_seed(1);
    for pattern in [r"(GET|POST){1} /[a-z]{2,5}\.html", r"^\d+-\w*[^a]?$", "(é|東)+.", "(-){1}", ""] {
        let (piece, regex) = (regexify(pattern).unwrap(), regex::Regex::new(&format!("^(?:{pattern})$")).unwrap());
        for _ in 0..200 {
            let mut text = String::new();
            (piece.write)(&mut text, random);
            assert!(regex.is_match(&text) && text.len() <= piece.most_bytes, "{text} for {pattern}");
        }
    }
}
