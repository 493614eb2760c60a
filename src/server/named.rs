//! What a connection keeps by name, within a limit on how many and how large.

use std::collections::HashMap;

use crate::error::{Code, Result};
use crate::options::Size;

/// The one with the empty name is outside the limits, since each replaces the last.
pub struct Named<T> {
    /// With the size of the text and values that each was made from.
    items: HashMap<String, (T, usize)>,
    bytes: usize,
    max_count: usize,
    max_bytes: usize,
    /// What they are called, and the flag for their count.
    words: [&'static str; 2],
}

impl<T> Named<T> {
    pub fn new(words: [&'static str; 2], max_count: usize, max_bytes: usize) -> Self {
        Named { items: HashMap::new(), bytes: 0, max_count, max_bytes, words }
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.items.get(name).map(|(item, _)| item)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut T> {
        self.items.get_mut(name).map(|(item, _)| item)
    }

    /// Replaces any of that name.
    pub fn insert(&mut self, name: String, item: T, bytes: usize) -> Result<()> {
        self.remove(&name);
        let ([things, flag], bytes) = (self.words, if name.is_empty() { 0 } else { name.len() + bytes });
        let too_many = |limit: String, flag: &str| {
            let error = Code::LimitExceeded.with(format!("a connection can keep at most {limit} {things}"));
            Err(error.hint(format!("close some, or raise the server's {flag}")))
        };
        if !name.is_empty() && self.items.len() - usize::from(self.items.contains_key("")) >= self.max_count {
            return too_many(self.max_count.to_string(), flag);
        }
        if self.bytes + bytes > self.max_bytes {
            return too_many(format!("{} of", Size(self.max_bytes)), "--max-message-size");
        }
        self.bytes += bytes;
        self.items.insert(name, (item, bytes));
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Option<T> {
        let (item, bytes) = self.items.remove(name)?;
        self.bytes -= bytes;
        Some(item)
    }

    pub fn retain(&mut self, keeps: impl Fn(&T) -> bool) {
        self.bytes -= self.items.extract_if(|_, (item, _)| !keeps(item)).map(|(_, (_, bytes))| bytes).sum::<usize>();
    }
}
