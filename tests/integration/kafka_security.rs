//! TLS and SASL to Kafka, and secrets from the environment.

use std::path::Path;
use std::process::Command;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode};
use openssl::symm::Cipher;
use openssl::x509::X509;

use crate::support::{Kafka, Server, files, is_installed};

const PASSWORD: &str = "open sesame";

fn identity(host: &str) -> (X509, PKey<Private>) {
    let (key, mut certificate) =
        (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([host.to_owned()]).unwrap());
    certificate.distinguished_name.push(rcgen::DnType::CommonName, host);
    (
        X509::from_der(certificate.self_signed(&key).unwrap().der()).unwrap(),
        PKey::private_key_from_der(&key.serialize_der()).unwrap(),
    )
}

/// A broker that shows `own`, and asks for `client`'s certificate.
fn broker(own: &(X509, PKey<Private>), client: Option<&X509>) -> Kafka {
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    tls.set_certificate(&own.0).and_then(|()| tls.set_private_key(&own.1)).unwrap();
    if let Some(client) = client {
        tls.cert_store_mut().add_cert(client.clone()).unwrap();
        tls.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    }
    Kafka::guarded(tls.build(), PASSWORD)
}

fn table(name: &str, kafka: &Kafka, mechanism: &str, password: &str, more: &str) -> String {
    format!(
        r#"CREATE TABLE {name} (id INT) WITH ({}, {more}, 'properties.security.protocol' = 'SASL_SSL',
           'properties.sasl.mechanism' = '{mechanism}',
           'properties.sasl.jaas.config' = 'org.example.LoginModule required username="app" password="{password}";')"#,
        kafka.json("guarded")
    )
}

fn on_one_line(pem: Vec<u8>) -> String {
    String::from_utf8(pem).unwrap().replace('\n', " ")
}

fn trusting(certificate: &X509) -> String {
    format!("'properties.ssl.truststore.certificates' = '{}'", on_one_line(certificate.to_pem().unwrap()))
}

fn keytool(dir: &Path, arguments: &str) {
    let output = Command::new("keytool").args(arguments.split(' ')).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn each_kind_of_store_and_of_login_gets_in() {
    let (own, (certificate, key), dir) = (identity("127.0.0.1"), identity("app"), tempfile::tempdir().unwrap());
    let (kafka, server) = (broker(&own, Some(&certificate)), Server::start());
    let encrypted = key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), b"key word").unwrap();
    let mut stores = vec![format!(
        "{}, 'properties.ssl.keystore.key' = '{}', 'properties.ssl.key.password' = 'key word',
         'properties.ssl.keystore.certificate.chain' = '{}'",
        trusting(&own.0),
        on_one_line(encrypted),
        on_one_line(certificate.to_pem().unwrap())
    )];
    if is_installed("keytool") {
        let p12 = Pkcs12::builder().name("app").pkey(&key).cert(&certificate).build2("changeit").unwrap();
        std::fs::write(dir.path().join("key.pkcs12"), p12.to_der().unwrap()).unwrap();
        std::fs::write(dir.path().join("broker.pem"), own.0.to_pem().unwrap()).unwrap();
        let copy = "-importkeystore -srckeystore key.pkcs12 -destkeystore key.jks -deststoretype jks";
        keytool(dir.path(), &format!("{copy} -srcstorepass changeit -deststorepass changeit"));
        for kind in ["jks", "pkcs12"] {
            let trust = format!("-importcert -noprompt -file broker.pem -keystore trust.{kind} -storetype {kind}");
            keytool(dir.path(), &format!("{trust} -storepass changeit"));
            let store = |role| {
                let (prefix, dir) = (format!("properties.ssl.{role}store"), dir.path().display());
                format!("'{prefix}.location' = '{dir}/{role}.{kind}', '{prefix}.password' = 'changeit'")
            };
            stores.push(["key", "trust"].map(store).join(", "));
        }
    }
    let client = server.connect().await;
    client.run("SET 'table.dml-sync' = 'true'").await;
    for (at, (stores, mechanism)) in stores.iter().zip(["SCRAM-SHA-256", "PLAIN", "PLAIN"]).enumerate() {
        client.run(&table(&format!("t{at}"), &kafka, mechanism, PASSWORD, stores)).await;
        client.run(&format!("INSERT INTO t{at} VALUES ({at})")).await;
        assert_eq!(client.row(&format!("SELECT COUNT(*) FROM t{at}")).await, (at + 1).to_string());
        let shown = client.row(&format!("SHOW CREATE TABLE t{at}")).await;
        assert!([PASSWORD, "changeit", "key word", "PRIVATE"].iter().all(|secret| !shown.contains(secret)), "{shown}");
    }
    for stores in &stores[1..] {
        let error =
            client.error(&table("wrong", &kafka, "PLAIN", PASSWORD, &stores.replace("changeit", "other"))).await;
        assert!(error.message().ends_with("its password is wrong, or it is damaged"), "{error}");
    }
}

#[tokio::test]
async fn a_wrong_password_certificate_or_host_is_named() {
    let (own, elsewhere, server) = (identity("127.0.0.1"), identity("elsewhere.test"), Server::start());
    let (kafka, misnamed) = (broker(&own, None), broker(&elsewhere, None));
    let fault = async |name, kafka, password, trusted, cause| {
        let client = server.connect().await;
        client.run(&table(name, kafka, "PLAIN", password, &trusting(trusted))).await;
        let error = client.error(&format!("SELECT * FROM {name}")).await;
        assert!(error.detail().unwrap().contains(cause) && !format!("{error:?}").contains(password), "{error:?}");
    };
    tokio::join!(
        fault("a", &kafka, "mistaken", &own.0, "SASL authentication"),
        fault("b", &kafka, PASSWORD, &elsewhere.0, "certificate"),
        fault("c", &misnamed, PASSWORD, &elsewhere.0, "certificate"),
    );
}

#[tokio::test]
async fn a_variable_goes_only_to_the_hosts_that_it_is_allowed_for() {
    let own = identity("127.0.0.1");
    let (kafka, other) = (broker(&own, None), broker(&own, None));
    let allowed = format!("KAFKA_PASSWORD@{}", kafka.address());
    let server = Server::start_with(&["--secret", &allowed], &[("KAFKA_PASSWORD", PASSWORD), ("PRIVATE", PASSWORD)]);
    let client = server.connect().await;
    client.run(&table("t", &kafka, "PLAIN", "${env:KAFKA_PASSWORD}", &trusting(&own.0))).await;
    client.run("SET 'table.dml-sync' = 'true'; INSERT INTO t VALUES (1)").await;
    assert_eq!(client.row("SELECT * FROM t").await, "1");
    assert!(files(server.data_dir()).values().all(|stored| !String::from_utf8_lossy(stored).contains(PASSWORD)));

    let both = format!("{},{}", kafka.address(), other.address());
    let redirected = format!("SELECT * FROM t /*+ OPTIONS('properties.bootstrap.servers' = '{both}') */");
    for refused in [redirected, table("u", &kafka, "PLAIN", "${env:PRIVATE}", &trusting(&own.0))] {
        assert_eq!(client.error(&refused).await.code().code(), "42501");
    }
}
