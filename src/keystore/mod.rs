//! The certificates and the key that Java's `ssl.*` options lead to, as PEM.

mod jks;
mod options;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;
use regex::bytes::Regex;

#[cfg(test)]
pub use self::options::reference;
use self::options::*;
use crate::error::{Code, Result};
use crate::options::{Declaration, Options};
use crate::permits::{Location, reveal};

const MAX_BYTES: u64 = 16 << 20;

/// Why a store cannot be read.
type Cause = Box<dyn std::error::Error>;

#[derive(Clone, Default)]
pub struct Credentials {
    /// With none, the system's are trusted.
    pub trusted: Option<String>,
    /// The client's own chain, and its key.
    pub identity: Option<(String, String)>,
}

#[derive(Default)]
struct Contents {
    /// With a key, its own comes first.
    certificates: Vec<X509>,
    key: Option<PKey<Private>>,
}

impl Credentials {
    /// The prefix of `options` ends in `ssl.`. The passwords are revealed for `addresses`.
    pub fn read(options: &Options, addresses: &[&str]) -> Result<Credentials> {
        let prefix = &options.prefix;
        let secret =
            |option: &Declaration<String>| options.get(option)?.map(|text| reveal(&text, addresses)).transpose();
        let store = |store: &Store| -> Result<Option<Contents>> {
            options.get(&store.kind)?;
            let password = secret(&store.password)?;
            let inline: Vec<_> = store.inline.iter().map(secret).collect::<Result<_>>()?;
            let inline = String::from_iter(inline.into_iter().flatten());
            let key_password = store.key_password.as_ref().map(secret).transpose()?;
            let bytes = match options.get(&store.location)? {
                Some(_) if !inline.is_empty() => Err("it is given both as a file and as text".into()),
                Some(path) => read_file(&path),
                None if inline.is_empty() => return Ok(None),
                None => Ok(inline.into_bytes()),
            };
            let key_password = key_password.map(|own| own.or(password.clone()).unwrap_or_default());
            let contents = bytes.and_then(|bytes| Contents::read(&bytes, password.as_deref(), key_password.as_deref()));
            let unread = |cause| Code::InvalidOption.with(format!("cannot read '{prefix}{}.*': {cause}", store.name));
            contents.map(Some).map_err(unread)
        };
        let (trusted, own) = (store(&TRUSTSTORE)?, store(&KEYSTORE)?);
        let pems = || -> Result<_, Cause> {
            let identity = own.map(|own| Ok::<_, Cause>((own.chain()?, own.key()?))).transpose()?;
            Ok(Credentials { trusted: trusted.as_ref().map(Contents::chain).transpose()?, identity })
        };
        pems().map_err(|cause| Code::InvalidOption.with(format!("cannot use '{prefix}*': {cause}")))
    }
}

fn read_file(path: &str) -> Result<Vec<u8>, Cause> {
    Location::local(path.as_ref())?.check_is_not_closed()?;
    match std::fs::metadata(path).map_err(|cause| format!("{path}: {cause}"))? {
        file if file.is_file() && file.len() <= MAX_BYTES => Ok(std::fs::read(path)?),
        _ => Err(format!("{path} is not a file of up to {} MiB", MAX_BYTES >> 20).into()),
    }
}

impl Contents {
    /// A key is read only with a `key_password`.
    fn read(bytes: &[u8], password: Option<&str>, key_password: Option<&str>) -> Result<Contents, Cause> {
        // Java 8 encrypts its stores with RC2.
        static OLD_CIPHERS: LazyLock<Option<Provider>> =
            LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
        if bytes.starts_with(&jks::MAGIC) {
            return jks::read(bytes, password, key_password);
        }
        let Ok(store) = Pkcs12::from_der(bytes) else { return Contents::of_pem(bytes, key_password) };
        LazyLock::force(&OLD_CIPHERS);
        let store =
            store.parse2(password.unwrap_or_default()).map_err(|_| "its password is wrong, or it is damaged")?;
        Ok(Contents {
            certificates: store.cert.into_iter().chain(store.ca.into_iter().flatten()).collect(),
            key: store.pkey,
        })
    }

    /// As in Java, any white space may stand for a line break.
    fn of_pem(text: &[u8], key_password: Option<&str>) -> Result<Contents, Cause> {
        let mut contents = Contents::default();
        for block in Regex::new(r"-----BEGIN ([A-Z ]+)-----([^-]*)-----END")?.captures_iter(text) {
            let digits: Vec<_> = block[2].iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
            let der = BASE64_STANDARD.decode(digits).map_err(|_| "a PEM block is not base64")?;
            match (&block[1], key_password) {
                (b"CERTIFICATE", _) => contents.certificates.push(X509::from_der(&der)?),
                (b"ENCRYPTED PRIVATE KEY", Some(password)) if !password.contains('\0') => {
                    let key = PKey::private_key_from_pkcs8_passphrase(&der, password.as_bytes());
                    contents.key = Some(key.map_err(|_| "its key's password is wrong")?);
                }
                (label, Some(_)) if label.ends_with(b"PRIVATE KEY") => {
                    contents.key = Some(PKey::private_key_from_der(&der)?)
                }
                _ => {}
            }
        }
        Ok(contents)
    }

    fn chain(&self) -> Result<String, Cause> {
        if self.certificates.is_empty() {
            return Err("a store holds no certificate, or is neither JKS, PKCS#12 nor PEM".into());
        }
        self.certificates.iter().map(|certificate| Ok(String::from_utf8(certificate.to_pem()?)?)).collect()
    }

    fn key(&self) -> Result<String, Cause> {
        Ok(String::from_utf8(self.key.as_ref().ok_or("the keystore holds no key")?.private_key_to_pem_pkcs8()?)?)
    }
}
