//! Reads a JSON path, in the dialect of the Jayway library that Flink uses. That is older than RFC 9535, and differs.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::error::{Fault, FaultKind};
use crate::text::JavaRegex;

/// How deep filters and their brackets may nest.
const MAX_DEPTH: usize = 32;

#[derive(Clone)]
pub(crate) struct Path {
    pub is_lax: bool,
    /// `None` if it is malformed, which is for `ON ERROR` to answer.
    pub(super) steps: Option<Arc<[Step]>>,
}

pub(super) enum Step {
    /// Several at the end of a path make one object.
    Members(Vec<String>),
    Elements(Vec<i64>),
    Slice(i64, i64),
    All,
    /// To each array and object at any depth.
    Descend,
    Filter(Condition),
    Length,
    Keys,
    Summary(fn(&mut dyn Iterator<Item = f64>) -> Option<f64>),
}

pub(super) enum Condition {
    Any(Vec<Condition>),
    All(Vec<Condition>),
    Not(Box<Condition>),
    Exists(Term),
    /// With whether the order of the left side to any one on the right satisfies it.
    Compare(Term, fn(Ordering) -> bool, Vec<Term>),
    Matches(Term, JavaRegex),
}

pub(super) enum Term {
    Null,
    Boolean(bool),
    Number(f64),
    Text(String),
    Path { is_from_root: bool, steps: Vec<Step> },
}

impl Path {
    pub fn new(text: &str) -> Result<Path, Fault> {
        let text = text.trim();
        let (is_lax, path) = match text.split_once(char::is_whitespace) {
            Some((mode, path)) if mode.eq_ignore_ascii_case("lax") => (true, path.trim_start()),
            Some((mode, path)) if mode.eq_ignore_ascii_case("strict") => (false, path.trim_start()),
            _ => (false, text),
        };
        let rooted = path.strip_prefix(['$', '@']).map_or_else(|| format!(".{path}"), String::from);
        let mut reader = Reader { rest: &rooted, depth: 0, refusal: None };
        let steps = reader.steps().filter(|_| reader.rest.is_empty()).map(Arc::from);
        reader.refusal.map_or(Ok(Path { is_lax, steps }), Err)
    }
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    /// Why reading stopped, if Flink would have gone on.
    refusal: Option<Fault>,
}

impl<'a> Reader<'a> {
    fn refuse<T>(&mut self, what: &str) -> Option<T> {
        self.refusal = Some(FaultKind::Unsupported.with(format!("{what} in a JSON path is not supported")));
        None
    }

    fn skip(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// The same, after any spaces.
    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.skip(token)
    }

    fn until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        taken
    }

    fn list<T>(&mut self, separator: &str, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(separator) {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn steps(&mut self) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            let descends = self.skip("..");
            let has_dot = descends || self.skip(".");
            steps.extend(descends.then_some(Step::Descend));
            steps.push(match () {
                () if self.skip("[") => self.bracketed().filter(|_| self.take("]"))?,
                () if !has_dot => return Some(steps),
                () if self.skip("*") => Step::All,
                () => self.named()?,
            });
        }
    }

    fn named(&mut self) -> Option<Step> {
        let ends = if self.depth == 0 { ".[( " } else { ".[( )=<>!&|," };
        let name = Some(self.until(|next| ends.contains(next))).filter(|name| !name.is_empty())?;
        if !self.skip("(") {
            return Some(Step::Members(vec![name.to_owned()]));
        }
        Some(match (name, self.take(")")) {
            ("length" | "size", true) => Step::Length,
            ("keys", true) => Step::Keys,
            ("min", true) => Step::Summary(|numbers| numbers.reduce(f64::min)),
            ("max", true) => Step::Summary(|numbers| numbers.reduce(f64::max)),
            ("sum", true) => Step::Summary(|numbers| numbers.reduce(|sum, next| sum + next)),
            ("avg", true) => Step::Summary(|numbers| {
                let (sum, count) = numbers.fold((0.0, 0.0), |(sum, count), next| (sum + next, count + 1.0));
                (count > 0.0).then_some(sum / count)
            }),
            _ => return self.refuse(&format!("this use of the function {name}")),
        })
    }

    fn bracketed(&mut self) -> Option<Step> {
        if self.take("*") {
            return Some(Step::All);
        } else if self.take("?") {
            return self.take("(").then(|| self.condition().map(Step::Filter))?;
        } else if self.rest.starts_with(['\'', '"']) {
            return self.list(",", Reader::quoted).map(Step::Members);
        }
        let numbers = self.until(|next| next == ']');
        let bound = |text: &str, open: i64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
        match numbers.split_once(':') {
            Some((from, to)) => Some(Step::Slice(bound(from, 0)?, bound(to, i64::MAX)?)),
            None => {
                numbers.split(',').map(|index| index.trim().parse().ok()).collect::<Option<_>>().map(Step::Elements)
            }
        }
    }

    fn quoted(&mut self) -> Option<String> {
        let mut characters = self.rest.trim_start().chars();
        let (quote, mut text) = (characters.next().filter(|first| matches!(first, '\'' | '"'))?, String::new());
        loop {
            match characters.next()? {
                '\\' => text.push(characters.next()?),
                next if next == quote => break,
                next => text.push(next),
            }
        }
        self.rest = characters.as_str();
        Some(text)
    }

    /// Reads what follows `(`, and the bracket that closes it.
    fn condition(&mut self) -> Option<Condition> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self.refuse(&format!("a filter that is nested more than {MAX_DEPTH} deep"));
        }
        let any = self.list("||", |reader| reader.list("&&", Reader::test).map(Condition::All))?;
        self.depth -= 1;
        self.take(")").then_some(Condition::Any(any))
    }

    fn test(&mut self) -> Option<Condition> {
        let not_if = |is_negated, test| if is_negated { Condition::Not(Box::new(test)) } else { test };
        let is_negated = self.take("!");
        if self.take("(") {
            return Some(not_if(is_negated, self.condition()?));
        }
        let left = self.term()?;
        self.rest = self.rest.trim_start();
        let operator = match self.until(|next| !"=!<>~".contains(next)) {
            "" => self.until(|next| !next.is_ascii_alphabetic()),
            symbol => symbol,
        };
        let holds = match operator {
            "" => return Some(not_if(is_negated, Condition::Exists(left))),
            "=~" => return Some(not_if(is_negated, Condition::Matches(left, self.pattern()?))),
            "==" | "!=" | "in" | "nin" => Ordering::is_eq,
            "<" => Ordering::is_lt,
            "<=" => Ordering::is_le,
            ">" => Ordering::is_gt,
            ">=" => Ordering::is_ge,
            other => return self.refuse(&format!("the operator {other}")),
        };
        let right = match operator {
            "in" | "nin" => self.take("[").then(|| self.list(",", Reader::term))?.filter(|_| self.take("]"))?,
            _ => vec![self.term()?],
        };
        Some(not_if(is_negated != matches!(operator, "!=" | "nin"), Condition::Compare(left, holds, right)))
    }

    fn term(&mut self) -> Option<Term> {
        let is_from_root = self.take("$");
        if is_from_root || self.take("@") {
            return Some(Term::Path { is_from_root, steps: self.steps()? });
        } else if self.rest.starts_with(['\'', '"']) {
            return self.quoted().map(Term::Text);
        }
        Some(match self.until(|next| !next.is_ascii_alphanumeric() && !"+-.".contains(next)) {
            "null" => Term::Null,
            word @ ("true" | "false") => Term::Boolean(word == "true"),
            number => Term::Number(number.parse().ok()?),
        })
    }

    /// `/pattern/flags`, which must match all of a text.
    fn pattern(&mut self) -> Option<JavaRegex> {
        let body = self.rest.trim_start().strip_prefix('/')?;
        let (end, _) = body.match_indices('/').find(|(at, _)| !body[..*at].ends_with('\\'))?;
        self.rest = &body[end + 1..];
        let flags = self.until(|next| !next.is_ascii_alphabetic());
        JavaRegex::new(&format!(r"\A(?{flags}:{})\z", &body[..end])).map_err(|fault| self.refusal = Some(fault)).ok()?
    }
}
