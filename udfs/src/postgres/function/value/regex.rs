//! PostgreSQL's regular expressions, run by the `regex` crate in time that is linear in the text.

use std::ops::Range;
use std::str::Chars;
use std::sync::Arc;

use regex::{CaptureLocations, RegexBuilder};

use crate::error::{Fault, FaultKind};

/// A clone shares the compiled pattern, and has its own room for matches.
#[derive(Debug, Clone)]
pub struct Regex {
    regex: Arc<regex::Regex>,
    locations: CaptureLocations,
    /// Whether it has the flag `g`.
    pub is_global: bool,
}

impl Regex {
    pub const FLAGS: &str = "cgimnpqstwx";

    /// The pattern may open with flags, as in `(?i)`.
    pub fn new(mut pattern: &str) -> Result<Self, Fault> {
        let mut flags = String::new();
        while let Some((more, rest)) = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'))
            && !flags.contains('q')
            && !more.is_empty()
            && more.chars().all(|flag| Self::FLAGS.contains(flag))
        {
            flags.push_str(more);
            pattern = rest;
        }
        // Of flags that contradict each other, the last one holds.
        let last_of = |choices: &str| flags.chars().rfind(|flag| choices.contains(*flag));
        let lines = last_of("mnpsw");
        let (stops_at_line, is_spaced) = (matches!(lines, Some('m' | 'n' | 'p')), last_of("tx") == Some('x'));
        let translation = match pattern.strip_prefix("***=").or(flags.contains('q').then_some(pattern)) {
            Some(plain) => regex::escape(plain),
            None => translate(pattern.strip_prefix("***:").unwrap_or(pattern), stops_at_line, is_spaced)?,
        };
        let regex = RegexBuilder::new(&translation)
            .case_insensitive(last_of("ci") == Some('i'))
            .dot_matches_new_line(!stops_at_line)
            .multi_line(matches!(lines, Some('m' | 'n' | 'w')))
            .build()
            .map_err(|error| {
                let report = error.to_string();
                malformed(report.lines().last().unwrap_or_default().trim_start_matches("error: "))
            })?;
        Ok(Regex { locations: regex.capture_locations(), regex: Arc::new(regex), is_global: flags.contains('g') })
    }

    pub fn is_found(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The bytes of the first match at or after `from`, which then moves to where the next may start.
    pub fn next_match(&mut self, text: &str, from: &mut usize) -> Option<Range<usize>> {
        text.get(*from..)?;
        let found = self.regex.captures_read_at(&mut self.locations, text, *from)?.range();
        let skipped = if found.is_empty() { text[found.end..].chars().next().map_or(1, char::len_utf8) } else { 0 };
        *from = found.end + skipped;
        Some(found)
    }

    pub fn groups(&self) -> usize {
        self.locations.len() - 1
    }

    /// The bytes of a group of the last match. Group 0 is all of it.
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        self.locations.get(number).map(|(start, end)| start..end)
    }
}

fn malformed(why: &str) -> Fault {
    FaultKind::InvalidPattern.with(format!("invalid regular expression: {why}"))
}

fn unsupported(what: &str) -> Fault {
    FaultKind::Unsupported.with(format!("{what} in a regular expression is not supported"))
}

fn push_plain(out: &mut String, character: char) {
    out.push_str(&regex::escape(character.encode_utf8(&mut [0; 4])));
}

fn translate(pattern: &str, stops_at_line: bool, is_spaced: bool) -> Result<String, Fault> {
    let (mut out, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        let opens = |starts: &[&str]| starts.iter().any(|start| rest.as_str().starts_with(start));
        match character {
            '\\' => translate_escape(&mut out, &mut rest)?,
            '[' if opens(&["[:<:]]", "[:>:]]"]) => {
                out.push_str(if opens(&["[:<"]) { r"\b{start}" } else { r"\b{end}" });
                rest.nth(5);
            }
            '[' => translate_class(&mut out, &mut rest, stops_at_line)?,
            '(' if opens(&["?=", "?!", "?<=", "?<!"]) => return Err(unsupported("look-around")),
            '(' if opens(&["?#"]) => drop(rest.find(|&next| next == ')')),
            '(' if opens(&["?"]) && !opens(&["?:"]) => return Err(malformed("quantifier operand invalid")),
            '{' if !rest.as_str().starts_with(|next: char| next.is_ascii_digit()) => out.push_str(r"\{"),
            '#' if is_spaced => drop(rest.find(|&next| next == '\n')),
            _ if is_spaced && character.is_whitespace() => {}
            _ => out.push(character),
        }
    }
    Ok(out)
}

fn translate_escape(out: &mut String, rest: &mut Chars) -> Result<(), Fault> {
    let wrong = || malformed("invalid escape \\ sequence");
    let letter = rest.next().ok_or_else(wrong)?;
    let mut coded = |radix: u32, most: usize| {
        let count = rest.clone().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let code = rest.take(count).fold(0, |code, digit| code * radix + digit.to_digit(radix).unwrap_or(0));
        char::from_u32(code).filter(|_| count > 0 || radix == 8).ok_or_else(wrong)
    };
    match letter {
        'a' | 'f' | 'n' | 'r' | 't' | 'v' | 's' | 'S' | 'w' | 'W' | 'A' => out.extend(['\\', letter]),
        'd' => out.push_str("[0-9]"),
        'D' => out.push_str("[^0-9]"),
        'm' => out.push_str(r"\b{start}"),
        'M' => out.push_str(r"\b{end}"),
        'y' => out.push_str(r"\b"),
        'Y' => out.push_str(r"\B"),
        'Z' => out.push_str(r"\z"),
        'b' => out.push('\x08'),
        'B' => out.push_str(r"\\"),
        'e' => out.push('\x1b'),
        '0' => push_plain(out, coded(8, 2)?),
        'u' => push_plain(out, coded(16, 4)?),
        'x' | 'U' => push_plain(out, coded(16, 8)?),
        '1'..='9' => return Err(unsupported("a back reference")),
        _ if letter.is_ascii_alphanumeric() => return Err(wrong()),
        _ => push_plain(out, letter),
    }
    Ok(())
}

/// Takes what follows the opening bracket.
fn translate_class(out: &mut String, rest: &mut Chars, stops_at_line: bool) -> Result<(), Fault> {
    out.push('[');
    if rest.as_str().starts_with('^') {
        rest.next();
        out.push_str(if stops_at_line { r"^\n" } else { "^" });
    }
    let start = out.len();
    loop {
        match rest.next().ok_or_else(|| malformed("brackets [] not balanced"))? {
            ']' if out.len() > start => break,
            '\\' => translate_escape(out, rest)?,
            '-' if out.len() > start && !out.ends_with('-') && !rest.as_str().starts_with(']') => out.push('-'),
            '[' if let Some(named) = rest.as_str().strip_prefix(':') => {
                let (name, after) = named.split_once(":]").ok_or_else(|| malformed("brackets [] not balanced"))?;
                match name {
                    "alpha" => out.push_str(r"\p{Alphabetic}"),
                    "alnum" => out.push_str(r"\p{Alphabetic}0-9"),
                    "upper" => out.push_str(r"\p{Uppercase}"),
                    "lower" => out.push_str(r"\p{Lowercase}"),
                    "word" => out.push_str(r"\w"),
                    "space" => out.push_str(r"\s"),
                    "print" => out.push_str(r"\P{Cc}"),
                    "graph" => out.push_str(r"[^\p{Cc}\s]"),
                    "ascii" | "blank" | "cntrl" | "digit" | "punct" | "xdigit" => out.extend(["[:", name, ":]"]),
                    _ => return Err(malformed("invalid character class")),
                }
                *rest = after.chars();
            }
            other => push_plain(out, other),
        }
    }
    out.push(']');
    Ok(())
}

/// The regular expression that means what a pattern of SIMILAR TO does. An escaped `"` bounds its one group.
pub fn similar_to_regex(pattern: &str, escape: &str) -> Result<String, Fault> {
    if escape.chars().count() > 1 {
        return Err(FaultKind::InvalidEscape.with("invalid escape string").hint("it must be empty or one character"));
    }
    let (mut out, mut rest, mut is_in_class) = (String::from("^(?:"), pattern.chars(), false);
    let mut bounds = ["){1,1}?(", "){1,1}(?:"].into_iter();
    while let Some(character) = rest.next() {
        match character {
            _ if escape.starts_with(character) => match rest.next() {
                Some('"') if !is_in_class => out.push_str(bounds.next().ok_or_else(|| {
                    FaultKind::InvalidEscape.with("a pattern may have only two escaped double quotes")
                })?),
                Some(escaped) => out.extend(['\\', escaped]),
                None => {}
            },
            '\\' => out.push_str(r"\\"),
            _ if is_in_class || character == '[' => {
                is_in_class = character != ']';
                out.push(character);
            }
            '%' => out.push_str(".*"),
            '_' => out.push('.'),
            '(' => out.push_str("(?:"),
            '.' | '^' | '$' => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    Ok(out + ")$")
}
