//! The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), with the channel binding of RFC 5929.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use subtle::ConstantTimeEq;

use crate::catalog::users::verifier::{Key, Verifier, hash, sign};
use crate::error::{Code, Error, Result};

const PLAIN: &str = "SCRAM-SHA-256";
const BOUND: &str = "SCRAM-SHA-256-PLUS";

/// `binding` is the hash of the certificate, if the connection has one.
pub fn mechanisms(binding: Option<&[u8]>) -> Vec<String> {
    binding.map(|_| BOUND).into_iter().chain([PLAIN]).map(String::from).collect()
}

/// An exchange that awaits the client's proof.
pub struct Exchange {
    /// The server's first message.
    pub challenge: String,
    /// The client's, after its header.
    opening: String,
    /// What its last must say before the proof.
    expected: String,
}

fn malformed(why: &str) -> Error {
    Code::ProtocolViolation.with("malformed SCRAM message").detail(why)
}

impl Exchange {
    pub fn begin(
        mechanism: &str,
        message: &str,
        verifier: &Verifier,
        binding: Option<&[u8]>,
        own_nonce: &str,
    ) -> Result<Exchange> {
        let (flag, opening) = message.split_once(",,").ok_or_else(|| malformed("it has no plain header"))?;
        let bound_to = match (mechanism, flag, binding) {
            (BOUND, "p=tls-server-end-point", Some(binding)) => binding,
            (PLAIN, "n", _) | (PLAIN, "y", None) => &[],
            // The client could bind the channel but saw no offer to, so someone between has taken that out.
            (PLAIN, "y", Some(_)) => return Err(Code::LoginRefused.with("SCRAM channel binding negotiation error")),
            _ => return Err(malformed("its mechanism or channel binding was not offered")),
        };
        // The user is the one of the startup message, whatever name is here.
        let nonce = opening.strip_prefix("n=").and_then(|rest| rest.split(',').nth(1)?.strip_prefix("r="));
        let nonce = nonce.ok_or_else(|| malformed("it has no name and nonce"))?.to_owned() + own_nonce;
        let channel = BASE64.encode([flag.as_bytes(), b",,", bound_to].concat());
        Ok(Exchange {
            challenge: format!("r={nonce},s={},i={}", BASE64.encode(&verifier.salt), verifier.iterations),
            opening: opening.to_owned(),
            expected: format!("c={channel},r={nonce}"),
        })
    }

    /// The server's last message, or `None` if the password is wrong.
    pub fn finish(self, message: &str, verifier: &Verifier) -> Result<Option<String>> {
        let (said, proof) = message.rsplit_once(",p=").ok_or_else(|| malformed("it has no proof"))?;
        if !said.split(',').take(2).eq(self.expected.split(',')) {
            return Err(Code::LoginRefused.with("the SCRAM channel binding or nonce does not match"));
        }
        let proof = BASE64.decode(proof).ok().and_then(|proof| Key::try_from(proof).ok());
        let proof = proof.ok_or_else(|| malformed("its proof is not 32 bytes in base64"))?;
        let signed = format!("{},{},{said}", self.opening, self.challenge);
        let signature = sign(&verifier.stored_key, signed.as_bytes());
        let client_key = std::array::from_fn(|index| proof[index] ^ signature[index]);
        let is_right: bool = hash(&client_key).ct_eq(&verifier.stored_key).into();
        Ok(is_right.then(|| format!("v={}", BASE64.encode(sign(&verifier.server_key, signed.as_bytes())))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example of RFC 7677.
    #[test]
    fn only_the_right_password_is_proved() {
        let salt = BASE64.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap().try_into().unwrap();
        let (first, nonce) = ("n,,n=user,r=rOprNGfwEbeRWgbNEkqO", "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
        let last = format!("c=biws,r=rOprNGfwEbeRWgbNEkqO{nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=");
        let answer = |verifier, nonce| Exchange::begin(PLAIN, first, &verifier, None, nonce)?.finish(&last, &verifier);
        // SASLprep takes a soft hyphen out.
        for password in ["pencil", "pen\u{ad}cil"] {
            let answer = answer(Verifier::of(password, salt), nonce).unwrap();
            assert_eq!(answer.unwrap(), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        }
        assert_eq!(answer(Verifier::of("crayon", salt), nonce).unwrap(), None);
        assert_eq!(answer(Verifier::of_nobody(salt), nonce).unwrap(), None);
        assert!(answer(Verifier::of("pencil", salt), "another").is_err());
    }

    #[test]
    fn the_channel_is_bound_only_as_it_was_offered() {
        let begins = |mechanism, flag: &str, binding| {
            Exchange::begin(mechanism, &format!("{flag},,n=,r=a"), &Verifier::of_nobody([0; 16]), binding, "b").is_ok()
        };
        let (bound, hash) = ("p=tls-server-end-point", Some(&[1_u8][..]));
        assert!(begins(BOUND, bound, hash) && begins(PLAIN, "n", hash) && begins(PLAIN, "y", None));
        assert!(!begins(BOUND, bound, None) && !begins(BOUND, "n", hash));
        assert!(!begins(PLAIN, "y", hash) && !begins(PLAIN, bound, hash));
    }
}
