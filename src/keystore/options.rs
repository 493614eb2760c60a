//! The options that give a store, as Kafka's Java clients spell them after `ssl.`.

use crate::options::{Declaration, choice, declare, option};

const KINDS: &[(&str, ())] = &[("JKS", ()), ("PKCS12", ()), ("PEM", ())];

declare! {
    /// A file of the certificates to trust. By default they are the system's.
    TRUST_LOCATION: String = option("truststore.location");
    /// In place of that file, its PEM text.
    TRUST_CERTIFICATES: String = option("truststore.certificates");
    /// The file's password.
    TRUST_PASSWORD: String = option("truststore.password");
    /// The file's own first bytes say which it is.
    TRUST_KIND: () = choice("truststore.type", KINDS);
    /// A file of the client's own key and certificates.
    OWN_LOCATION: String = option("keystore.location");
    /// In place of that file, the key as PEM text.
    OWN_KEY: String = option("keystore.key");
    /// And its certificates.
    OWN_CHAIN: String = option("keystore.certificate.chain");
    /// The file's password.
    OWN_PASSWORD: String = option("keystore.password");
    /// The key's password, if it is another.
    KEY_PASSWORD: String = option("key.password");
    /// The file's own first bytes say which it is.
    OWN_KIND: () = choice("keystore.type", KINDS);
}

pub struct Store {
    pub name: &'static str,
    pub location: Declaration<String>,
    pub inline: &'static [Declaration<String>],
    pub kind: Declaration<()>,
    pub password: Declaration<String>,
    /// If it holds a key.
    pub key_password: Option<Declaration<String>>,
}

pub const TRUSTSTORE: Store = Store {
    name: "truststore",
    location: TRUST_LOCATION,
    inline: &[TRUST_CERTIFICATES],
    kind: TRUST_KIND,
    password: TRUST_PASSWORD,
    key_password: None,
};

pub const KEYSTORE: Store = Store {
    name: "keystore",
    location: OWN_LOCATION,
    inline: &[OWN_KEY, OWN_CHAIN],
    kind: OWN_KIND,
    password: OWN_PASSWORD,
    key_password: Some(KEY_PASSWORD),
};
