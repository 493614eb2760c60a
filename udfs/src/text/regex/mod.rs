//! Java's regular expressions. The `regex` crate runs them in linear time, and `fancy-regex` those that must backtrack.

mod similar;
mod translate;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use regex::{CaptureLocations, Regex};
pub(crate) use similar::similar_to_regex;

use self::translate::{Refusal, translate};
use crate::error::{Fault, FaultKind};

/// For one search.
const MAX_BACKTRACKS: usize = 1_000_000;
/// For a pattern that backtracks. Each of its steps may look through all the rest of the text.
const MAX_TEXT_BYTES: usize = 128 << 10;
/// For all the matches in one text, since each search may look through all the rest of it.
const MAX_TIME: Duration = Duration::from_secs(5);

/// A clone shares the compiled pattern, and has its own room for matches.
#[derive(Debug, Clone)]
pub enum JavaRegex {
    /// One ASCII character that stands for itself, as most separators are.
    Byte(u8),
    Linear {
        regex: Arc<Regex>,
        /// Where each of Java's groups is among those of `regex`.
        groups: Vec<usize>,
        /// The empty groups that tell where a `$` stood, since its translation also takes the line break that follows.
        ends: Vec<usize>,
        locations: CaptureLocations,
    },
    Backtracking(Arc<fancy_regex::Regex>),
}

/// The bytes of a match, and of the group that was asked for.
pub struct Match {
    pub whole: Range<usize>,
    pub group: Option<Range<usize>>,
}

impl JavaRegex {
    /// `None` is a pattern that Java rejects.
    pub fn new(pattern: &str) -> Result<Option<Self>, Fault> {
        let unsupported = |what: &str| {
            FaultKind::Unsupported.with(format!("{what} in the regular expression '{pattern}' is not supported"))
        };
        if let [byte] = *pattern.as_bytes()
            && !br"\.[()|*+?{^$".contains(&byte)
        {
            return Ok(Some(JavaRegex::Byte(byte)));
        }
        let (translation, backtracks) = match translate(pattern) {
            Ok(translated) => translated,
            Err(Refusal::Unsupported(what)) => return Err(unsupported(what)),
            Err(Refusal::Invalid) => return Ok(None),
        };
        if backtracks {
            let regex = fancy_regex::RegexBuilder::new(&translation).backtrack_limit(MAX_BACKTRACKS).seek(true).build();
            let regex = regex.map_err(|_| unsupported("this look-behind, back-reference or amount of repetition"))?;
            return Ok(Some(JavaRegex::Backtracking(Arc::new(regex))));
        }
        let regex = Regex::new(&translation).map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => unsupported("so much repetition"),
            _ => unsupported("a character class or the depth of nesting"),
        })?;
        let names: Vec<_> = regex.capture_names().collect();
        let (ends, groups) = (0..names.len()).partition(|&group| names[group].is_some());
        Ok(Some(JavaRegex::Linear { groups, ends, locations: regex.capture_locations(), regex: Arc::new(regex) }))
    }

    /// Group 0 is the whole match.
    pub fn has_group(&self, group: usize) -> bool {
        match self {
            JavaRegex::Byte(_) => group == 0,
            JavaRegex::Linear { groups, .. } => group < groups.len(),
            JavaRegex::Backtracking(regex) => group < regex.captures_len(),
        }
    }

    pub fn is_found(&self, text: &str) -> Result<bool, Fault> {
        match self {
            JavaRegex::Byte(byte) => Ok(text.as_bytes().contains(byte)),
            JavaRegex::Linear { regex, .. } => Ok(regex.is_match(text)),
            JavaRegex::Backtracking(regex) => regex.is_match(short(text)?).map_err(gave_up),
        }
    }

    /// The first match at or after `from`.
    #[inline]
    pub fn find(&mut self, text: &str, from: usize, group: usize) -> Result<Option<Match>, Fault> {
        let plain = |whole: Range<usize>| Match { group: (group == 0).then(|| whole.clone()), whole };
        Ok(match self {
            JavaRegex::Byte(byte) => {
                memchr::memchr(*byte, &text.as_bytes()[from..]).map(|found| plain(from + found..from + found + 1))
            }
            JavaRegex::Linear { regex, ends, .. } if group == 0 && ends.is_empty() => {
                regex.find_at(text, from).map(|found| plain(found.range()))
            }
            JavaRegex::Linear { regex, groups, ends, locations } => {
                regex.captures_read_at(locations, text, from).map(|whole| {
                    let limit =
                        ends.iter().filter_map(|&end| locations.get(end)).fold(text.len(), |a, (b, _)| a.min(b));
                    let cut = |(start, end): (usize, usize)| start.min(limit)..end.min(limit);
                    let group = groups.get(group).and_then(|&group| locations.get(group)).map(cut);
                    Match { whole: cut((whole.start(), whole.end())), group }
                })
            }
            JavaRegex::Backtracking(regex) if group == 0 => {
                regex.find_from_pos(short(text)?, from).map_err(gave_up)?.map(|found| plain(found.range()))
            }
            JavaRegex::Backtracking(regex) => {
                regex.captures_from_pos(short(text)?, from).map_err(gave_up)?.and_then(|groups| {
                    Some(Match { whole: groups.get(0)?.range(), group: groups.get(group).map(|found| found.range()) })
                })
            }
        })
    }

    /// Calls `visit` with each match. As in Java, an empty one may follow directly on another.
    #[inline]
    pub fn each<E: From<Fault>>(
        &mut self,
        text: &str,
        group: usize,
        mut visit: impl FnMut(Match) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut from, mut count, mut started) = (0, 0_usize, None);
        while from <= text.len()
            && let Some(found) = self.find(text, from, group)?
        {
            let end = found.whole.end;
            from = if found.whole.is_empty() { text.ceil_char_boundary(end + 1).max(end + 1) } else { end };
            visit(found)?;
            count += 1;
            if count.is_multiple_of(256) && started.get_or_insert_with(Instant::now).elapsed() > MAX_TIME {
                let message = format!("a regular expression has taken more than {MAX_TIME:?} on one text");
                return Err(FaultKind::TooLarge.with(message).into());
            }
        }
        Ok(())
    }
}

fn short(text: &str) -> Result<&str, Fault> {
    match text.len() {
        ..=MAX_TEXT_BYTES => Ok(text),
        _ => Err(beyond(format!("cannot backtrack in a text of more than {} KiB", MAX_TEXT_BYTES >> 10))),
    }
}

fn gave_up(_: fancy_regex::Error) -> Fault {
    beyond(format!("has backtracked more than {MAX_BACKTRACKS} times"))
}

fn beyond(limit: String) -> Fault {
    let fault = FaultKind::TooLarge.with(format!("a regular expression {limit}"));
    fault.hint("a pattern without look-around, back-references and possessive quantifiers has no such limit")
}
