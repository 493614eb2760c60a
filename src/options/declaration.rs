//! A table's option, declared once. Its check, its errors and its row in `docs/options.md` all come from here.

use super::value::{OptionValue, parse_choice, parse_value};
use crate::error::Result;

pub struct Declaration<T: 'static> {
    pub key: &'static str,
    other_keys: &'static [&'static str],
    /// As a user would write it.
    pub(super) default: Option<&'static str>,
    values: Values<T>,
    /// Sentences, or for an option that has no effect the reason.
    pub about: &'static str,
}

enum Values<T: 'static> {
    Parsed {
        parse: fn(&str, &str) -> Result<T>,
        #[cfg_attr(not(test), expect(dead_code, reason = "only the reference shows it"))]
        takes: &'static str,
    },
    Choice(&'static [(&'static str, T)]),
}

/// Declares options as constants, each with its doc comment as its description. In tests, `reference` lists them.
macro_rules! declare {
    ($($(#[doc = $about:literal])+ $name:ident: $of:ty = $declaration:expr;)+) => {
        $(
            $(#[doc = $about])+
            pub const $name: $crate::options::Declaration<$of> = {
                let mut declaration = $declaration;
                declaration.about = concat!($($about),+);
                declaration
            };
        )+

        #[cfg(test)]
        pub fn reference() -> Vec<$crate::options::Row> {
            vec![$($name.row()),+]
        }
    };
}
pub(crate) use declare;

pub const fn option<T: OptionValue>(key: &'static str) -> Declaration<T> {
    let values = Values::Parsed { parse: parse_value, takes: T::TAKES };
    Declaration { key, other_keys: &[], default: None, values, about: "" }
}

pub const fn choice<T>(key: &'static str, choices: &'static [(&'static str, T)]) -> Declaration<T> {
    Declaration { key, other_keys: &[], default: None, values: Values::Choice(choices), about: "" }
}

/// Options that have no effect, for one reason.
pub const fn idle(keys: &'static [&'static str]) -> Declaration<()> {
    choice(keys[0], &[]).also(keys.split_at(1).1)
}

impl<T> Declaration<T> {
    pub const fn or(self, default: &'static str) -> Self {
        Declaration { default: Some(default), ..self }
    }

    /// Adds the keys that it had in earlier versions of Flink. The first that is given counts.
    pub const fn also(self, other_keys: &'static [&'static str]) -> Self {
        Declaration { other_keys, ..self }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &'static str> {
        [self.key].into_iter().chain(self.other_keys.iter().copied())
    }

    /// Without its links, which only the reference can follow.
    pub(super) fn about(&self) -> String {
        let mut pieces = self.about.trim().split("](");
        let first = pieces.next().into_iter();
        first.chain(pieces.filter_map(|rest| Some(rest.split_once(')')?.1))).collect::<String>().replace('[', "")
    }

    pub(super) fn parse(&self, key: &str, text: &str) -> Result<T>
    where
        T: Clone,
    {
        match self.values {
            Values::Parsed { parse, .. } => parse(key, text),
            Values::Choice(choices) => parse_choice(key, text, choices),
        }
    }
}

/// Of the reference.
#[cfg(test)]
#[derive(Clone)]
pub struct Row {
    pub keys: Vec<String>,
    /// `None` if it has no effect.
    pub takes: Option<String>,
    pub default: Option<&'static str>,
    pub about: String,
}

#[cfg(test)]
impl<T: Clone> Declaration<T> {
    pub fn row(&self) -> Row {
        self.default.into_iter().for_each(|default| drop(self.parse(self.key, default).unwrap()));
        let takes = match self.values {
            Values::Parsed { takes, .. } => Some(takes.to_owned()),
            Values::Choice([]) => None,
            Values::Choice(choices) => Some(super::value::one_of(choices)),
        };
        Row {
            keys: self.keys().map(String::from).collect(),
            takes,
            default: self.default,
            about: self.about.trim().into(),
        }
    }
}

#[cfg(test)]
pub fn rows_under(prefix: &str, mut rows: Vec<Row>) -> Vec<Row> {
    rows.iter_mut().flat_map(|row| &mut row.keys).for_each(|key| key.insert_str(0, prefix));
    rows
}
