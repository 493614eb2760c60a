//! URLs and IPv4 addresses.

use arrow::array::ArrayRef;
use datafusion::error::Result;

use super::Parameter::{Integer, Text};
use super::{Function, function};
use crate::cast::write_lossy;
use crate::kernel::{Input, append, or_null};
use crate::text::hex_digit;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("PARSE_URL", &[Text, Text, Text], |call| call.returns(Type::STRING, url_part)).optional(1).about("The `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `FILE`, `PATH`, `QUERY` or `REF` as it is written, or one key's value in the `QUERY`. NULL for a protocol that Java lacks."),
    function("URL_ENCODE", &[Text], |call| call.returns(Type::STRING, encode)).about("Text as a form encodes it, and back. A bad escape gives NULL."),
    function("URL_DECODE", &[Text], |call| call.returns(Type::STRING, decode)),
    function("INET_ATON", &[Text], |call| call.returns(Type::BigInt, address_to_number)).about("An IPv4 address as a number, and back, or NULL."),
    function("INET_NTOA", &[Integer], |call| call.returns(Type::STRING, number_to_address)),
];

const PROTOCOLS: [&str; 6] = ["https", "http", "ftp", "file", "mailto", "jar"];

/// As `java.net.URL` splits one. Unlike a browser, it changes none of the parts.
#[derive(Default)]
struct Url<'a> {
    protocol: &'a str,
    authority: Option<&'a str>,
    user: Option<&'a str>,
    host: &'a str,
    /// The path and the query.
    file: &'a str,
    path: &'a str,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

/// What is before the first `separator`, and what is after it.
fn split(text: &str, separator: u8) -> (&str, Option<&str>) {
    memchr::memchr(separator, text.as_bytes()).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

impl<'a> Url<'a> {
    fn read(text: &'a str) -> Option<Url<'a>> {
        let (mut protocol, mut rest) = split(text.trim_matches(|blank| blank <= ' '), b':');
        if protocol.eq_ignore_ascii_case("url") {
            (protocol, rest) = split(rest?, b':');
        }
        let protocol = PROTOCOLS.into_iter().find(|known| known.eq_ignore_ascii_case(protocol))?;
        let (file, fragment) = split(rest?, b'#');
        let mut url = Url { protocol, file, fragment, ..Url::default() };
        if let Some(rest) = file.strip_prefix("//").filter(|rest| !rest.starts_with("//")) {
            let authority;
            (authority, url.file) = rest.split_at(memchr::memchr2(b'/', b'?', rest.as_bytes()).unwrap_or(rest.len()));
            let address;
            (url.user, address) = match split(authority, b'@') {
                (_, Some(rest)) if rest.contains('@') => (None, ""),
                (user, Some(address)) => (Some(user), address),
                (address, None) => (None, address),
            };
            let end = if address.starts_with('[') { address.find(']')? + 1 } else { split(address, b':').0.len() };
            if !matches!(&address[end..], "" | ":") {
                address[end..].strip_prefix(':')?.parse::<i32>().ok().filter(|port| *port >= -1)?;
            }
            (url.authority, url.host) = (Some(authority), &address[..end]);
        }
        (url.path, url.query) = split(url.file, b'?');
        Some(url)
    }

    fn part(&self, name: &str, key: Option<&str>) -> Option<&'a str> {
        match (name, key) {
            ("QUERY", Some(key)) => self.query?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')),
            (_, Some(_)) => None,
            ("PROTOCOL", _) => Some(self.protocol),
            ("AUTHORITY", _) => self.authority,
            ("USERINFO", _) => self.user,
            ("HOST", _) => Some(self.host),
            ("FILE", _) => Some(self.file),
            ("PATH", _) => Some(self.path),
            ("QUERY", _) => self.query,
            ("REF", _) => self.fragment,
            _ => None,
        }
    }
}

fn url_part(input: &Input) -> Result<ArrayRef> {
    let (url, name, key) = (input[0].text(), input[1].text(), input.operands.get(2).map(|key| key.text()));
    input.output().optional_bytes(|row, out| {
        let part = Url::read(url(row)).and_then(|url| url.part(name(row), key.as_ref().map(|key| key(row))));
        part.map(|part| append(out, part)).transpose()
    })
}

fn encode(input: &Input) -> Result<ArrayRef> {
    let text = input[0].bytes();
    input.output().bytes(|row, out| form_urlencoded::byte_serialize(text(row)).try_for_each(|part| append(out, part)))
}

fn decode(input: &Input) -> Result<ArrayRef> {
    let (text, mut bytes) = (input[0].bytes(), Vec::new());
    input
        .output()
        .optional_bytes(|row, out| unescape(text(row), &mut bytes).map(|()| write_lossy(out, &bytes)).transpose())
}

fn unescape(mut text: &[u8], bytes: &mut Vec<u8>) -> Option<()> {
    bytes.clear();
    loop {
        let byte;
        (byte, text) = match text {
            [] => return Some(()),
            [b'%', high, low, rest @ ..] => (hex_digit(*high)? << 4 | hex_digit(*low)?, rest),
            [b'%', ..] => return None,
            [b'+', rest @ ..] => (b' ', rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
    }
}

/// Of fewer than four parts, the last is still the lowest byte.
fn address_to_number(input: &Input) -> Result<ArrayRef> {
    let text = input[0].bytes();
    let byte = |digits: &[u8]| {
        let add = |sum: u8, digit: &u8| sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)? as u8);
        digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
    };
    let number = |row| {
        let (mut parts, mut bytes) = (text(row).split(|byte| *byte == b'.'), [0; 4]);
        bytes[3] = byte(parts.next_back()?)?;
        for (at, part) in parts.enumerate() {
            *bytes[..3].get_mut(at)? = byte(part)?;
        }
        Some(i64::from(u32::from_be_bytes(bytes)))
    };
    input.output().values(number, or_null)
}

fn number_to_address(input: &Input) -> Result<ArrayRef> {
    let number = input[0].integers();
    input.output().null_where(|row| u32::try_from(number(row)).is_err()).bytes(|row, out| {
        for (at, byte) in (number(row) as u32).to_be_bytes().into_iter().enumerate() {
            out.extend((at > 0).then_some(b'.'));
            out.extend_from_slice(itoa::Buffer::new().format(byte).as_bytes());
        }
        Ok(())
    })
}
