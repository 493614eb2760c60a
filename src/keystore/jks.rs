//! Java's own format of key store.

use openssl::pkey::PKey;
use openssl::sha::sha1;
use openssl::x509::X509;

use super::{Cause, Contents};

pub const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const DAMAGED: &str = "it is damaged";
const PRIVATE_KEY: usize = 1;

/// A big-endian number of `width` bytes.
fn number(bytes: &mut &[u8], width: usize) -> Result<usize, Cause> {
    Ok(bytes.split_off(..width).ok_or(DAMAGED)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

/// What follows its length.
fn sized<'a>(bytes: &mut &'a [u8], width: usize) -> Result<&'a [u8], Cause> {
    let length = number(bytes, width)?;
    Ok(bytes.split_off(..length).ok_or(DAMAGED)?)
}

fn digest(password: &str, more: &[&[u8]]) -> [u8; 20] {
    sha1(&[password.encode_utf16().flat_map(u16::to_be_bytes).collect(), more.concat()].concat())
}

/// With a `key_password` it gives the first key and its chain, and else the certificate of each entry.
pub fn read(bytes: &[u8], password: Option<&str>, key_password: Option<&str>) -> Result<Contents, Cause> {
    let (mut rest, seal) = bytes.split_last_chunk::<20>().ok_or(DAMAGED)?;
    if password.is_some_and(|password| digest(password, &[b"Mighty Aphrodite", rest]) != *seal) {
        return Err("its password is wrong, or it is damaged".into());
    }
    let (rest, mut contents) = (&mut rest, Contents::default());
    number(rest, 4).and(number(rest, 4))?; // The magic and the version.
    for _ in 0..number(rest, 4)? {
        let (kind, _alias, _date) = (number(rest, 4)?, sized(rest, 2)?, number(rest, 8)?);
        let key = (kind == PRIVATE_KEY).then(|| sized(rest, 4)).transpose()?;
        let length = if key.is_some() { number(rest, 4)? } else { 1 };
        let certificate = |_| Ok(X509::from_der(sized(rest, 2).and_then(|_kind| sized(rest, 4))?)?);
        let certificates: Vec<_> = (0..length).map(certificate).collect::<Result<_, Cause>>()?;
        match key.zip(key_password) {
            Some((key, password)) => {
                return Ok(Contents { certificates, key: Some(PKey::private_key_from_der(&decrypt(key, password)?)?) });
            }
            None => contents.certificates.extend(certificates.into_iter().next()),
        }
    }
    Ok(contents)
}

/// The contents of the DER element that comes next.
fn element<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Cause> {
    let length = number(bytes, 2)? & 0xff;
    if length < 0x80 { Ok(bytes.split_off(..length).ok_or(DAMAGED)?) } else { sized(bytes, length & 3) }
}

/// A key is a salt, its bytes under a stream of chained hashes, and a hash to check them by.
fn decrypt(mut wrapped: &[u8], password: &str) -> Result<Vec<u8>, Cause> {
    let fields = &mut element(&mut wrapped)?;
    let encrypted = element(fields).and_then(|_algorithm| element(fields))?;
    let (salt, rest) = encrypted.split_first_chunk::<20>().ok_or(DAMAGED)?;
    let (key, check) = rest.split_last_chunk::<20>().ok_or(DAMAGED)?;
    let stream = std::iter::successors(Some(*salt), |last| Some(digest(password, &[last]))).skip(1).flatten();
    let key: Vec<_> = key.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
    if digest(password, &[&key]) == *check { Ok(key) } else { Err("its key's password is wrong".into()) }
}
