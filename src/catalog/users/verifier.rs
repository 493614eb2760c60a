//! What is kept of a password: enough to check a SCRAM-SHA-256 login, and not enough to make one.

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::rand::SecureRandom;
use ring::{digest, hmac, pbkdf2};
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};

/// PostgreSQL's. The client pays for them at each login.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const MAX_PASSWORD_BYTES: usize = 1024;
const PREFIX: &str = "SCRAM-SHA-256$";

pub type Key = [u8; 32];
pub type Salt = [u8; 16];

/// It is stored as PostgreSQL writes one: `SCRAM-SHA-256$iterations:salt$stored key:server key`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Verifier {
    pub iterations: NonZeroU32,
    pub salt: Vec<u8>,
    pub stored_key: Key,
    pub server_key: Key,
}

impl Verifier {
    /// `text` is a password, or a verifier that the client has made, as psql's `\password` does.
    pub fn read(text: &str) -> Result<Verifier> {
        let is_md5 = |hash: &str| hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        if text.starts_with(PREFIX) {
            Verifier::try_from(text.to_owned())
        } else if text.strip_prefix("md5").is_some_and(is_md5) {
            Err(Error::unsupported("a password that is hashed by MD5"))
        } else if text.is_empty() || text.len() > MAX_PASSWORD_BYTES {
            Err(Code::InvalidOption.with(format!("a password must have 1 to {MAX_PASSWORD_BYTES} bytes")))
        } else {
            Ok(Verifier::of(text, random()?))
        }
    }

    pub fn of(password: &str, salt: Salt) -> Verifier {
        // As in PostgreSQL and its clients, what SASLprep refuses is taken as it is.
        let prepared = stringprep::saslprep(password).ok().filter(|prepared| !prepared.is_empty());
        let (password, mut salted) = (prepared.unwrap_or(password.into()), Key::default());
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, &salt, password.as_bytes(), &mut salted);
        let (stored_key, server_key) = (hash(&sign(&salted, b"Client Key")), sign(&salted, b"Server Key"));
        Verifier { iterations: ITERATIONS, salt: salt.into(), stored_key, server_key }
    }

    /// One that no password matches.
    pub fn of_nobody(salt: Salt) -> Verifier {
        Verifier { iterations: ITERATIONS, salt: salt.into(), stored_key: Key::default(), server_key: Key::default() }
    }
}

pub fn sign(key: &Key, message: &[u8]) -> Key {
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message);
    std::array::from_fn(|index| signature.as_ref()[index])
}

pub fn hash(key: &Key) -> Key {
    let hash = digest::digest(&digest::SHA256, key);
    std::array::from_fn(|index| hash.as_ref()[index])
}

/// Bytes that nobody can guess.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = ring::rand::SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| Code::External.with("the system gives no random numbers"))
}

impl From<Verifier> for String {
    fn from(verifier: Verifier) -> String {
        let [salt, stored, server] =
            [&verifier.salt[..], &verifier.stored_key, &verifier.server_key].map(|bytes| BASE64.encode(bytes));
        format!("{PREFIX}{}:{salt}${stored}:{server}", verifier.iterations)
    }
}

impl TryFrom<String> for Verifier {
    type Error = Error;

    fn try_from(text: String) -> Result<Verifier> {
        let read = || {
            let (salting, keys) = text.strip_prefix(PREFIX)?.split_once('$')?;
            let ((iterations, salt), (stored, server)) = (salting.split_once(':')?, keys.split_once(':')?);
            let key = |text| BASE64.decode(text).ok()?.try_into().ok();
            Some(Verifier {
                iterations: iterations.parse().ok().filter(|iterations| *iterations >= ITERATIONS)?,
                salt: BASE64.decode(salt).ok().filter(|salt| (1..=MAX_PASSWORD_BYTES).contains(&salt.len()))?,
                stored_key: key(stored)?,
                server_key: key(server)?,
            })
        };
        read().ok_or_else(|| {
            Code::InvalidOption.with(format!("the SCRAM verifier is malformed, or has under {ITERATIONS} iterations"))
        })
    }
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Verifier")
    }
}
