//! Reads a table's `WITH` options, so that none is ever accepted and ignored.

mod declaration;
mod value;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use self::declaration::*;
pub use self::value::*;
use crate::error::{Code, Error, Result};

pub type OptionMap = BTreeMap<String, String>;

/// Remembers every key that was asked for: those are the known options, and the rest are mistakes.
pub struct Options<'a> {
    given: &'a OptionMap,
    /// What comes before a declaration's key, such as `value.json.`.
    pub prefix: String,
    asked: Rc<RefCell<BTreeSet<String>>>,
    notices: Rc<RefCell<Vec<String>>>,
}

impl<'a> Options<'a> {
    pub fn new(given: &'a OptionMap) -> Self {
        Options { given, prefix: String::new(), asked: Rc::default(), notices: Rc::default() }
    }

    /// Those whose keys go on with `prefix`.
    pub fn under(&self, prefix: &str) -> Self {
        let (prefix, asked, notices) = (format!("{}{prefix}", self.prefix), self.asked.clone(), self.notices.clone());
        Options { given: self.given, prefix, asked, notices }
    }

    /// As the user writes it.
    pub fn key<T>(&self, option: &Declaration<T>) -> String {
        format!("{}{}", self.prefix, option.key)
    }

    /// What is given for `key`, which has no declaration.
    pub fn text(&self, key: &str) -> Option<&'a str> {
        let key = format!("{}{key}", self.prefix);
        let text = self.given.get(&key).map(String::as_str);
        self.asked.borrow_mut().insert(key);
        text
    }

    /// Each key of `option` that is given, with its text.
    fn given<T>(&self, option: &Declaration<T>) -> Vec<(String, &'a str)> {
        option.keys().filter_map(|key| Some((format!("{}{key}", self.prefix), self.text(key)?))).collect()
    }

    pub fn has<T>(&self, option: &Declaration<T>) -> bool {
        !self.given(option).is_empty()
    }

    /// The value that is given, or else the default.
    pub fn get<T: Clone>(&self, option: &Declaration<T>) -> Result<Option<T>> {
        let texts = self.given(option).into_iter().chain(option.default.map(|text| (self.key(option), text)));
        let values: Vec<_> = texts.map(|(key, text)| option.parse(&key, text)).collect::<Result<_>>()?;
        Ok(values.into_iter().next())
    }

    pub fn require<T: Clone>(&self, option: &Declaration<T>) -> Result<T> {
        self.get(option)?.ok_or_else(|| self.missing(option))
    }

    /// The error for a required option that is absent, which is often there under a misspelt name.
    pub fn missing<T>(&self, option: &Declaration<T>) -> Error {
        let key = self.key(option);
        let is_slip = |given: &&String| {
            !self.asked.borrow().contains(*given) && strsim::damerau_levenshtein(&given.to_lowercase(), &key) <= 2
        };
        match self.given.keys().find(is_slip) {
            Some(slip) => unknown(slip).hint(format!("did you mean \"{key}\"?")),
            None => Code::MissingOption.with(format!("the option '{key}' is required")).detail(option.about()),
        }
    }

    /// The error for two options that cannot do as `how` says.
    pub fn clash<A, B>(&self, first: &Declaration<A>, second: &Declaration<B>, how: &str) -> Error {
        Code::InvalidOption.with(format!("'{}' and '{}' cannot {how}", self.key(first), self.key(second)))
    }

    /// Accepts options that cannot change a result, and tells the user why they do nothing.
    pub fn ignore<'o>(&self, options: impl IntoIterator<Item = &'o Declaration<()>>) {
        options.into_iter().for_each(|option| self.ignore_because(option, &option.about()));
    }

    pub fn ignore_because<T>(&self, option: &Declaration<T>, why: &str) {
        for (key, _) in self.given(option) {
            self.notice(no_effect(&key, why));
        }
    }

    /// Accepts the keys under the prefix that have this ending, and that nobody has asked for.
    pub fn ignore_unasked(&self, ending: &str, why: &str) {
        let keys = self.given.keys().filter(|key| key.starts_with(&self.prefix) && key.ends_with(ending));
        keys.filter(|key| self.asked.borrow_mut().insert(key.to_string()))
            .for_each(|key| self.notice(no_effect(key, why)));
    }

    pub fn notice(&self, notice: String) {
        self.notices.borrow_mut().push(notice);
    }

    /// The first key that is given under the prefix.
    pub fn first_key(&self) -> Option<&'a str> {
        self.given.keys().map(String::as_str).find(|key| key.starts_with(&self.prefix))
    }

    /// Refuses any option that nobody asked for, and returns the notices.
    pub fn finish(self) -> Result<Vec<String>> {
        let asked = self.asked.borrow();
        match self.given.keys().find(|key| !asked.contains(*key)) {
            Some(key) => Err(unknown(key).suggest(key, asked.iter().map(String::as_str))),
            None => Ok(self.notices.take()),
        }
    }
}

/// Replaces each value that may hold a secret.
pub fn hide_secrets(options: &mut OptionMap) {
    const WORDS: [&str; 7] = ["password", "secret", "token", "jaas", "user-info", "store.key", "apikey"];
    for (key, value) in options {
        let is_telling = |text: &str| WORDS.iter().any(|word| text.to_lowercase().contains(word));
        if is_telling(key) || key.ends_with("url") && (is_telling(value) || value.contains('@')) {
            *value = "******".to_owned();
        }
    }
}

fn unknown(key: &str) -> Error {
    Code::InvalidOption.with(format!("unknown option '{key}'"))
}

pub fn no_effect(key: &str, why: &str) -> String {
    format!("the option '{key}' has no effect: {why}")
}
