//! TLS and SASL, from the Java client's `properties.*`. No message here repeats a value, since these hold passwords.

use regex::Regex;

use crate::error::{Code, Error, Result};
use crate::keystore::Credentials;
use crate::options::Options;
use crate::permits::reveal;

const PROTOCOL: &str = "properties.security.protocol";
const MECHANISM: &str = "properties.sasl.mechanism";
const JAAS: &str = "properties.sasl.jaas.config";

/// librdkafka's settings for reaching `servers`.
pub fn settings(options: &Options, servers: &str) -> Result<Vec<(&'static str, String)>> {
    let protocols = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"].map(|name| (name, name));
    let protocol = options.choice(PROTOCOL, &protocols)?.unwrap_or("PLAINTEXT");
    let without_scheme =
        |server: &'_ str| server.trim().strip_prefix(&format!("{protocol}://")).unwrap_or(server.trim()).to_owned();
    let addresses: Vec<_> = servers.split(',').map(without_scheme).filter(|address| !address.is_empty()).collect();
    let addresses: Vec<_> = addresses.iter().map(String::as_str).collect();
    let mut settings = vec![("security.protocol", protocol.to_owned())];
    for (prefix, word, read) in [("properties.ssl.", "SSL", tls as Read), ("properties.sasl.", "SASL", sasl)] {
        if protocol.contains(word) {
            settings.extend(read(options, &addresses)?);
        } else if let Some(key) = options.keys_under(prefix).next() {
            // Java would ignore it, and so send in the clear what was meant to be protected.
            return Err(
                Code::InvalidOption.with(format!("'{key}' needs a '{PROTOCOL}' with {word}, but that is {protocol}"))
            );
        }
    }
    Ok(settings)
}

type Read = fn(&Options, &[&str]) -> Result<Vec<(&'static str, String)>>;

fn tls(options: &Options, addresses: &[&str]) -> Result<Vec<(&'static str, String)>> {
    for key in ["properties.ssl.protocol", "properties.ssl.enabled.protocols"] {
        options.ignore(key, "the newest version of TLS that the broker has is used");
    }
    let check =
        options.choice("properties.ssl.endpoint.identification.algorithm", &[("https", "https"), ("", "none")])?;
    let Credentials { trusted, identity } = Credentials::read("properties.ssl.", options, addresses)?;
    let mut settings = vec![("ssl.endpoint.identification.algorithm", check.unwrap_or("https").to_owned())];
    settings.extend(trusted.map(|trusted| ("ssl.ca.pem", trusted)));
    settings
        .extend(identity.into_iter().flat_map(|(chain, key)| [("ssl.certificate.pem", chain), ("ssl.key.pem", key)]));
    Ok(settings)
}

fn sasl(options: &Options, addresses: &[&str]) -> Result<Vec<(&'static str, String)>> {
    // Java's default is Kerberos.
    let mechanism = options.text(MECHANISM).unwrap_or("GSSAPI").trim().to_uppercase();
    if !["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].contains(&mechanism.as_str()) {
        return Err(Error::unsupported(format!("the SASL mechanism {mechanism}"))
            .hint(format!("'{MECHANISM}' can be 'PLAIN', 'SCRAM-SHA-256' or 'SCRAM-SHA-512'")));
    }
    let login = options.require::<String>(JAAS)?;
    let field = |name: &str| {
        jaas_field(&login, name).ok_or_else(|| {
            Code::InvalidOption
                .with(format!("'{JAAS}' has no {name}"))
                .hint(r#"expected the login module, and then: required username="…" password="…";"#)
        })
    };
    let password = reveal(&field("password")?, addresses)?;
    if password.contains('\0') {
        return Err(Code::InvalidOption.with(format!("the password in '{JAAS}' holds a zero byte")));
    }
    Ok(vec![("sasl.mechanism", mechanism), ("sasl.username", field("username")?), ("sasl.password", password)])
}

fn jaas_field(login: &str, name: &str) -> Option<String> {
    let fields = Regex::new(r#"(?s)([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;"']+))"#).ok()?;
    let (_, [_, value]) =
        fields.captures_iter(login).map(|field| field.extract()).find(|(_, [own, _])| *own == name)?;
    Some(Regex::new(r"(?s)\\(.)").ok()?.replace_all(value, "$1").into_owned())
}

#[test]
fn a_field_is_found_however_it_is_quoted() {
    let login = r#"a.PlainLoginModule required note="password=no" username = 'd\'or' password="a\"b\\;" plain=x;"#;
    let fields = ["username", "password", "plain", "required"].map(|name| jaas_field(login, name));
    assert_eq!(fields.each_ref().map(Option::as_deref), [Some("d'or"), Some(r#"a"b\;"#), Some("x"), None]);
}
