//! TLS and SASL, from the Java client's `properties.*`. No message here repeats a value, since these hold passwords.

use regex::Regex;

use crate::error::{Code, Error, Result};
use crate::keystore::Credentials;
use crate::options::{Options, choice, declare, idle, option};
use crate::permits::reveal;

declare! {
    /// An `ssl.*` or `sasl.*` option that it would not use is refused.
    PROTOCOL: &str = choice(
        "properties.security.protocol",
        &[("PLAINTEXT", "PLAINTEXT"), ("SSL", "SSL"), ("SASL_PLAINTEXT", "SASL_PLAINTEXT"), ("SASL_SSL", "SASL_SSL")],
    )
    .or("PLAINTEXT");
    /// `PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`. Java's default, which is Kerberos, is not supported.
    MECHANISM: String = option("properties.sasl.mechanism").or("GSSAPI");
    /// A login module, with its `username` and `password`. A password may be [a reference](security.md#secrets).
    JAAS: String = option("properties.sasl.jaas.config");
    /// An empty one turns the check of the broker's name off.
    NAME_CHECK: &str =
        choice("properties.ssl.endpoint.identification.algorithm", &[("https", "https"), ("", "none")]).or("https");
    /// the newest version of TLS that the broker has is used
    TLS_VERSIONS: () = idle(&["properties.ssl.protocol", "properties.ssl.enabled.protocols"]);
}

/// librdkafka's settings for reaching `servers`.
pub fn settings(options: &Options, servers: &str) -> Result<Vec<(&'static str, String)>> {
    let protocol = options.require(&PROTOCOL)?;
    let without_scheme =
        |server: &'_ str| server.trim().strip_prefix(&format!("{protocol}://")).unwrap_or(server.trim()).to_owned();
    let addresses: Vec<_> = servers.split(',').map(without_scheme).filter(|address| !address.is_empty()).collect();
    let addresses: Vec<_> = addresses.iter().map(String::as_str).collect();
    let mut settings = vec![("security.protocol", protocol.to_owned())];
    for (prefix, word, read) in [("properties.ssl.", "SSL", tls as Read), ("properties.sasl.", "SASL", sasl)] {
        if protocol.contains(word) {
            settings.extend(read(options, &addresses)?);
        } else if let Some(key) = options.under(prefix).first_key() {
            // Java would ignore it, and so send in the clear what was meant to be protected.
            return Err(Code::InvalidOption
                .with(format!("'{key}' needs a '{}' with {word}, but that is {protocol}", PROTOCOL.key)));
        }
    }
    Ok(settings)
}

type Read = fn(&Options, &[&str]) -> Result<Vec<(&'static str, String)>>;

fn tls(options: &Options, addresses: &[&str]) -> Result<Vec<(&'static str, String)>> {
    options.ignore([&TLS_VERSIONS]);
    let mut settings = vec![("ssl.endpoint.identification.algorithm", options.require(&NAME_CHECK)?.to_owned())];
    let Credentials { trusted, identity } = Credentials::read(&options.under("properties.ssl."), addresses)?;
    settings.extend(trusted.map(|trusted| ("ssl.ca.pem", trusted)));
    settings
        .extend(identity.into_iter().flat_map(|(chain, key)| [("ssl.certificate.pem", chain), ("ssl.key.pem", key)]));
    Ok(settings)
}

fn sasl(options: &Options, addresses: &[&str]) -> Result<Vec<(&'static str, String)>> {
    let mechanism = options.require(&MECHANISM)?.trim().to_uppercase();
    if !["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"].contains(&mechanism.as_str()) {
        return Err(Error::unsupported(format!("the SASL mechanism {mechanism}"))
            .hint(format!("'{}' can be 'PLAIN', 'SCRAM-SHA-256' or 'SCRAM-SHA-512'", MECHANISM.key)));
    }
    let (key, login) = (JAAS.key, options.require(&JAAS)?);
    let field = |name: &str| {
        jaas_field(&login, name).ok_or_else(|| {
            Code::InvalidOption
                .with(format!("'{key}' has no {name}"))
                .hint(r#"expected the login module, and then: required username="…" password="…";"#)
        })
    };
    let password = reveal(&field("password")?, addresses)?;
    if password.contains('\0') {
        return Err(Code::InvalidOption.with(format!("the password in '{key}' holds a zero byte")));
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
