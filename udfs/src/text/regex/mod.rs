//! Java's regular expressions, run by the `regex` crate.

mod translate;

use std::ops::Range;
use std::sync::Arc;

use regex::{CaptureLocations, Regex};

use self::translate::{Refusal, translate};
use crate::error::{Fault, FaultKind};

/// A clone shares the compiled pattern, and has its own room for matches.
#[derive(Debug, Clone)]
pub(crate) struct JavaRegex {
    regex: Arc<Regex>,
    /// Where each of Java's groups is among those of `regex`.
    groups: Vec<usize>,
    /// The empty groups that tell where a `$` stood, since its translation also takes the line break that follows.
    ends: Vec<usize>,
    locations: CaptureLocations,
}

impl JavaRegex {
    /// `None` is a pattern that Java rejects.
    pub fn new(pattern: &str) -> Result<Option<Self>, Fault> {
        let unsupported = |what: &str| {
            FaultKind::Unsupported.with(format!("{what} in the regular expression '{pattern}' is not supported"))
        };
        let regex = match translate(pattern).map(|translation| Regex::new(&translation)) {
            Ok(Ok(regex)) => regex,
            Ok(Err(regex::Error::CompiledTooBig(_))) => return Err(unsupported("so much repetition")),
            Ok(Err(_)) => return Err(unsupported("a character class or the depth of nesting")),
            Err(Refusal::Unsupported(what)) => return Err(unsupported(what)),
            Err(Refusal::Invalid) => return Ok(None),
        };
        let names: Vec<_> = regex.capture_names().collect();
        let (ends, groups) = (0..names.len()).partition(|&group| names[group].is_some());
        Ok(Some(JavaRegex { groups, ends, locations: regex.capture_locations(), regex: Arc::new(regex) }))
    }

    pub fn is_found(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The bytes of a group of the first match at or after `from`. Group 0 is the whole match.
    #[inline]
    pub fn find(&mut self, text: &str, from: usize, group: usize) -> Option<Range<usize>> {
        if group == 0 && self.ends.is_empty() {
            return self.regex.find_at(text, from).map(|found| found.range());
        }
        let group = *self.groups.get(group)?;
        self.regex.captures_read_at(&mut self.locations, text, from)?;
        let limit = self.ends.iter().filter_map(|&end| self.locations.get(end)).fold(text.len(), |a, (b, _)| a.min(b));
        self.locations.get(group).map(|(start, end)| start.min(limit)..end.min(limit))
    }
}
