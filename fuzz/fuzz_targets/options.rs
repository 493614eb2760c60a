//! A byte chooses an option that has a syntax of its own, and the rest is its value, or the key store that it names.
//! Creating a table connects to nothing.
#![no_main]

use rillway::connector::{Layout, create};
use rillway::error::Code;
use rillway_fuzz::named;
use rillway_udfs::Type;

const KAFKA: &str = "connector=kafka topic=t format=json properties.bootstrap.servers=127.0.0.1:1";
/// Each key, and the options that it needs beside it.
const OPTIONS: [(&str, &str); 6] = [
    ("properties.ssl.truststore.location", "properties.security.protocol=SSL"),
    ("properties.ssl.keystore.location", "properties.security.protocol=SSL properties.ssl.key.password=secret"),
    ("properties.sasl.jaas.config", "properties.security.protocol=SASL_PLAINTEXT properties.sasl.mechanism=PLAIN"),
    ("scan.startup.specific-offsets", ""),
    ("scan.topic-partition-discovery.interval", ""),
    ("fields.a.expression", "connector=faker"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chosen, value @ ..] = input else { return };
    let (key, more) = OPTIONS[usize::from(*chosen) % OPTIONS.len()];
    let file = key.ends_with("location").then(|| tempfile::NamedTempFile::new().unwrap());
    file.iter().for_each(|file| std::fs::write(file, value).unwrap());
    let value = file.as_ref().map_or(String::from_utf8_lossy(value), |file| file.path().to_string_lossy());
    let others = KAFKA.split(' ').chain(more.split(' ')).filter_map(|option| option.split_once('='));
    let options = others.chain([(key, &*value)]).map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let (columns, (primary_key, partition_key, not_null, has_inner_not_null)) =
        (named([Type::STRING]), Default::default());
    let created = create(&Layout { columns, primary_key, partition_key, not_null, has_inner_not_null }, &options);
    assert!(!created.is_err_and(|error| error.code == Code::Internal));
});
