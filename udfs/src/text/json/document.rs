//! A JSON text as a flat list of its values. One list serves row after row, so reading allocates nothing.

use std::borrow::Cow;
use std::ops::Range;

use super::{key_order, write_exact, write_string};
use crate::text::{digits_and_scale, hex_digit, split_digits};

pub(crate) const ROOT: usize = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    /// A number that is not in the text, but was computed from it.
    Computed,
    Text,
    EscapedText,
    Array,
    /// Its keys and values take turns.
    Object,
}

#[derive(Clone, Copy)]
struct Node {
    kind: Kind,
    /// Of a scalar's bytes, without quotes.
    start: u32,
    end: u32,
    /// How many nodes it takes, with those within it.
    size: u32,
}

#[derive(Debug)]
pub(crate) enum Malformed {
    /// At this byte.
    Syntax(usize),
    /// The text goes on at this byte, after a whole value, which has been read.
    Trailing(usize),
    TooDeep,
}

/// A value is known by its position in the list.
pub(crate) struct Document<'a> {
    text: &'a str,
    nodes: Vec<Node>,
    computed: Vec<u8>,
    max_depth: usize,
    /// The keys of the objects that are being written.
    keys: Vec<usize>,
}

impl Kind {
    pub fn is_scalar(self) -> bool {
        !matches!(self, Kind::Array | Kind::Object)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Kind::Text | Kind::EscapedText)
    }
}

impl Default for Document<'_> {
    /// With the limit that Flink has.
    fn default() -> Self {
        Document::new(1000)
    }
}

impl<'a> Document<'a> {
    pub fn new(max_depth: usize) -> Self {
        Document { text: "", nodes: Vec::new(), computed: Vec::new(), max_depth, keys: Vec::new() }
    }

    /// Takes the place of what was read before.
    pub fn read(&mut self, text: &'a str) -> Result<(), Malformed> {
        self.text = text;
        self.nodes.clear();
        self.computed.clear();
        let end = self.value(0, 0)?;
        match self.next(end) {
            (_, None) => Ok(()),
            (at, _) if at == end && matches!(self.kind(ROOT), Kind::Null | Kind::Boolean | Kind::Number) => {
                Err(Malformed::Syntax(at))
            }
            (at, _) => Err(Malformed::Trailing(at)),
        }
    }

    /// The first byte from `at` on that is no white space, and its place.
    #[inline]
    fn next(&self, mut at: usize) -> (usize, Option<u8>) {
        loop {
            match self.text.as_bytes().get(at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => at += 1,
                byte => return (at, byte.copied()),
            }
        }
    }

    #[inline]
    fn push(&mut self, kind: Kind, bytes: Range<usize>) -> usize {
        self.nodes.push(Node { kind, start: bytes.start as u32, end: bytes.end as u32, size: 1 });
        bytes.end
    }

    /// Like the readers that it calls, it gives the place after what it has read.
    fn value(&mut self, at: usize, depth: usize) -> Result<usize, Malformed> {
        let (at, first) = self.next(at);
        let rest = &self.text.as_bytes()[at..];
        match first {
            Some(b'"') => self.string(at + 1),
            Some(b'[' | b'{') if depth >= self.max_depth => Err(Malformed::TooDeep),
            Some(b'[') => self.container(Kind::Array, b']', at + 1, depth + 1),
            Some(b'{') => self.container(Kind::Object, b'}', at + 1, depth + 1),
            Some(b'n') if rest.starts_with(b"null") => Ok(self.push(Kind::Null, at..at + 4)),
            Some(b't') if rest.starts_with(b"true") => Ok(self.push(Kind::Boolean, at..at + 4)),
            Some(b'f') if rest.starts_with(b"false") => Ok(self.push(Kind::Boolean, at..at + 5)),
            _ => Ok(self.push(Kind::Number, at..at + number_length(rest).ok_or(Malformed::Syntax(at))?)),
        }
    }

    fn container(&mut self, kind: Kind, close: u8, mut at: usize, depth: usize) -> Result<usize, Malformed> {
        let own = self.open(kind);
        if let (end, Some(byte)) = self.next(at)
            && byte == close
        {
            return Ok(end + 1);
        }
        loop {
            if kind == Kind::Object {
                let key_end = self.string(self.after(b'"', at)?)?;
                at = self.after(b':', key_end)?;
            }
            at = self.value(at, depth)?;
            match self.after(b',', at) {
                Ok(next) => at = next,
                Err(_) => break,
            }
        }
        self.close(own);
        self.after(close, at)
    }

    #[inline]
    fn after(&self, expected: u8, at: usize) -> Result<usize, Malformed> {
        let (at, byte) = self.next(at);
        if byte == Some(expected) { Ok(at + 1) } else { Err(Malformed::Syntax(at)) }
    }

    #[inline]
    fn string(&mut self, start: usize) -> Result<usize, Malformed> {
        let (bytes, mut at, mut kind) = (self.text.as_bytes(), start, Kind::Text);
        loop {
            at += plain_length(&bytes[at..]);
            (kind, at) = match &bytes[at..] {
                [b'"', ..] => return Ok(self.push(kind, start..at) + 1),
                [b'\\', b'u', rest @ ..] if code_unit(rest).is_some() => (Kind::EscapedText, at + 6),
                [b'\\', letter, ..] if escaped(*letter).is_some() => (Kind::EscapedText, at + 2),
                _ => return Err(Malformed::Syntax(at)),
            };
        }
    }

    pub fn kind(&self, node: usize) -> Kind {
        self.nodes[node].kind
    }

    /// A value and all that is within it.
    pub fn extent(&self, node: usize) -> Range<usize> {
        node..node + self.nodes[node].size as usize
    }

    /// An array's elements, or an object's keys and values.
    pub fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        let extent = self.extent(node);
        let within = move |child: usize| (child < extent.end).then_some(child);
        std::iter::successors(within(node + 1), move |child| within(self.extent(*child).end))
    }

    /// An object's keys. The value of each is the next node.
    pub fn keys(&self, node: usize) -> impl Iterator<Item = usize> {
        self.children(node).step_by(2)
    }

    /// The last key with this name.
    pub fn key(&self, object: usize, name: &str) -> Option<usize> {
        let is_it = |key: &usize| match self.kind(*key) {
            Kind::Text => self.bytes(*key) == name.as_bytes(),
            _ => self.text(*key) == name,
        };
        self.keys(object).filter(is_it).last()
    }

    /// A scalar as it is written.
    pub fn bytes(&self, node: usize) -> &[u8] {
        let Node { kind, start, end, .. } = self.nodes[node];
        &(if kind == Kind::Computed { &self.computed } else { self.text.as_bytes() })[start as usize..end as usize]
    }

    /// A scalar of the text, with its escapes read.
    pub fn text(&self, node: usize) -> Cow<'a, str> {
        let Node { kind, start, end, .. } = self.nodes[node];
        if kind != Kind::EscapedText {
            return self.text[start as usize..end as usize].into();
        }
        let mut text = Vec::new();
        self.write_unescaped(node, &mut text);
        String::from_utf8(text).unwrap_or_default().into()
    }

    /// Half of a surrogate pair becomes `?`, as in Java. Gives whether there was none.
    pub fn write_unescaped(&self, node: usize, out: &mut Vec<u8>) -> bool {
        let (mut rest, mut is_whole) = (self.bytes(node), true);
        while let Some(found) = memchr::memchr(b'\\', rest) {
            out.extend_from_slice(&rest[..found]);
            let letter = rest[found + 1];
            rest = &rest[found + 2..];
            let Some(first) = code_unit(rest).filter(|_| letter == b'u') else {
                out.extend(escaped(letter));
                continue;
            };
            let second = rest[4..].strip_prefix(b"\\u").and_then(code_unit);
            let character = char::decode_utf16([first].into_iter().chain(second)).next().and_then(Result::ok);
            is_whole &= character.is_some();
            let character = character.unwrap_or('?');
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            rest = &rest[6 * character.len_utf16() - 2..];
        }
        out.extend_from_slice(rest);
        is_whole
    }

    /// Text without its quotes, and any other value as JSON.
    pub fn write_bare(&mut self, node: usize, out: &mut Vec<u8>) {
        if self.kind(node).is_text() {
            self.write_unescaped(node, out);
        } else {
            self.write(node, out);
        }
    }

    /// As Flink writes it: with no spaces, keys in order, and numbers as Java's `BigDecimal` prints them.
    pub fn write(&mut self, node: usize, out: &mut Vec<u8>) {
        let mut keys = std::mem::take(&mut self.keys);
        self.write_with(node, &mut keys, out);
        self.keys = keys;
    }

    fn write_with(&self, node: usize, keys: &mut Vec<usize>, out: &mut Vec<u8>) {
        match self.kind(node) {
            Kind::Text => [b"\"", self.bytes(node), b"\""].into_iter().for_each(|part| out.extend_from_slice(part)),
            Kind::EscapedText => write_string(out, self.text(node).as_bytes()),
            Kind::Number
                if self.bytes(node).iter().any(|byte| matches!(byte, b'-' | b'.' | b'e' | b'E'))
                    && let Some((digits, scale)) = digits_and_scale(self.bytes(node)) =>
            {
                write_exact(out, digits, scale);
            }
            Kind::Array => {
                out.push(b'[');
                for element in self.children(node) {
                    out.extend((element > node + 1).then_some(b','));
                    self.write_with(element, keys, out);
                }
                out.push(b']');
            }
            Kind::Object => {
                let start = keys.len();
                keys.extend(self.keys(node));
                keys[start..].sort_unstable_by(|a, b| key_order(&self.text(*a), &self.text(*b)).then(b.cmp(a)));
                out.push(b'{');
                for at in start..keys.len() {
                    let key = keys[at];
                    if at == start || self.text(keys[at - 1]) != self.text(key) {
                        out.extend((at > start).then_some(b','));
                        self.write_with(key, keys, out);
                        out.push(b':');
                        self.write_with(key + 1, keys, out);
                    }
                }
                out.push(b'}');
                keys.truncate(start);
            }
            _ => out.extend_from_slice(self.bytes(node)),
        }
    }

    fn open(&mut self, kind: Kind) -> usize {
        self.push(kind, 0..0);
        self.nodes.len() - 1
    }

    fn close(&mut self, node: usize) {
        self.nodes[node].size = (self.nodes.len() - node) as u32;
    }

    /// Makes an array or an object of copies of these values.
    pub fn gather(&mut self, kind: Kind, children: &[usize]) -> usize {
        let own = self.open(kind);
        children.iter().for_each(|child| self.nodes.extend_from_within(self.extent(*child)));
        self.close(own);
        own
    }

    /// Makes the number that `write` spells.
    pub fn compute(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let start = self.computed.len();
        write(&mut self.computed);
        self.push(Kind::Computed, start..self.computed.len());
        self.nodes.len() - 1
    }
}

/// How many bytes come before a quote, a backslash or a control character. It looks at eight at a time.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let (words, rest) = bytes.as_chunks();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let stops =
            below(word ^ (ONES * u64::from(b'"')), 1) | below(word ^ (ONES * u64::from(b'\\')), 1) | below(word, b' ');
        if stops != 0 {
            return index * 8 + stops.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

fn number_length(text: &[u8]) -> Option<usize> {
    fn some_digits(text: &[u8]) -> Option<&[u8]> {
        let (digits, rest) = split_digits(text);
        (!digits.is_empty()).then_some(rest)
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let rest = unsigned.strip_prefix(b"0").or_else(|| some_digits(unsigned))?;
    let rest = match rest.strip_prefix(b".").map_or(Some(rest), some_digits)? {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => some_digits(exponent)?,
        rest => rest,
    };
    Some(text.len() - rest.len())
}

fn escaped(letter: u8) -> Option<u8> {
    b"\"\\/bfnrt".iter().position(|own| *own == letter).map(|found| b"\"\\/\x08\x0c\n\r\t"[found])
}

fn code_unit(text: &[u8]) -> Option<u16> {
    text.get(..4)?.iter().try_fold(0, |unit, digit| Some(unit << 4 | u16::from(hex_digit(*digit)?)))
}

#[test]
fn it_accepts_what_serde_json_does_and_writes_the_same_value() {
    const SAMPLE: &str =
        r#" {"b": [1, -2.5, true, null, {}], "a\n\u00e9": "some longer text \"\\", "b": {"c": [[]], "": 7}} "#;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut text = SAMPLE.as_bytes().to_vec();
        for _ in 0..random.usize(..3) {
            let at = random.usize(..text.len());
            text.splice(at..at + random.usize(..2), random.choice(*b"\"\\,:[]{}0.- \tu").filter(|_| random.bool()));
        }
        let (text, mut document, mut written) = (String::from_utf8(text).unwrap(), Document::default(), Vec::new());
        let expected = serde_json::from_str::<serde_json::Value>(&text).ok();
        let read = document.read(&text).ok().map(|()| document.write(ROOT, &mut written));
        assert_eq!(read.map(|()| serde_json::from_slice(&written).unwrap()), expected, "{text}");
    }
}
