//! Connects to the database that a JDBC URL names.

use std::error::Error as _;
use std::sync::LazyLock;
use std::time::Duration;

use futures::channel::oneshot;
use futures::executor::block_on;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use postgres_openssl::MakeTlsConnector;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use url::Url;

use super::options::{PASSWORD, URL, USERNAME};
use crate::error::{Code, Error, Result};
use crate::options::{Options, parse_choice};
use crate::permits::{Location, reveal};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Each with whether it checks the certificate.
const SSL_MODES: [(&str, (SslMode, Check)); 6] = [
    ("disable", (SslMode::Disable, Check::Nothing)),
    ("allow", (SslMode::Prefer, Check::Nothing)),
    ("prefer", (SslMode::Prefer, Check::Nothing)),
    ("require", (SslMode::Require, Check::Nothing)),
    ("verify-ca", (SslMode::Require, Check::Chain)),
    ("verify-full", (SslMode::Require, Check::ChainAndName)),
];

/// They only tune Java's driver.
const IDLE_PARAMETERS: [&str; 6] =
    ["stringtype", "reWriteBatchedInserts", "connectTimeout", "socketTimeout", "tcpKeepAlive", "prepareThreshold"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Check {
    Nothing,
    Chain,
    ChainAndName,
}

/// Printing it leaves the password out.
#[derive(Debug)]
pub struct Database {
    config: Config,
    /// As `host:port/name`.
    pub address: String,
    check: Check,
    root_certificates: Option<String>,
    schema: Option<String>,
}

impl Database {
    /// No message here repeats the URL, which may hold a password.
    pub fn read(options: &Options) -> Result<Database> {
        let given = options.require(&URL)?;
        let url = given.strip_prefix("jdbc:").and_then(|url| Url::parse(url).ok()).filter(Url::has_host);
        let url =
            url.ok_or_else(|| Code::InvalidOption.with("'url' must be like 'jdbc:postgresql://host:5432/database'"))?;
        if url.scheme() != "postgresql" {
            return Err(Error::unsupported(format!("a 'jdbc' table in {}", url.scheme())).hint("PostgreSQL is"));
        }
        let (host, port) = (url.host_str().unwrap_or_default(), url.port().unwrap_or(5432));
        let name = percent_encoding::percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy();
        let mut config = Config::new();
        config.host(host.trim_matches(['[', ']'])).port(port).dbname(&*name).application_name("rillway");
        config.connect_timeout(TIMEOUT).tcp_user_timeout(6 * TIMEOUT).keepalives_idle(TIMEOUT);
        let (mut ssl, mut root_certificates, mut schema) = (None, None, None);
        for (key, value) in url.query_pairs() {
            match &*key {
                "user" => _ = config.user(value),
                "password" => _ = config.password(&*value),
                "ApplicationName" => _ = config.application_name(value),
                "currentSchema" => schema = Some(value.into()),
                "sslmode" => ssl = Some(parse_choice("sslmode", &value, &SSL_MODES)?),
                "ssl" => ssl = ssl.or((value != "false").then_some((SslMode::Require, Check::ChainAndName))),
                "sslrootcert" => root_certificates = Some(value.into()),
                idle if IDLE_PARAMETERS.contains(&idle) => {}
                other => return Err(Error::unsupported(format!("the parameter {other} in 'url'"))),
            }
        }
        options.get(&USERNAME)?.inspect(|user| _ = config.user(user));
        if let Some(password) = options.get(&PASSWORD)? {
            config.password(reveal(&password, &[&format!("{host}:{port}")])?);
        }
        let (mode, check) = ssl.unwrap_or((SslMode::Prefer, Check::Nothing));
        let check = if check == Check::Nothing && root_certificates.is_some() { Check::Chain } else { check };
        config.ssl_mode(mode);
        Ok(Database { config, address: format!("{host}:{port}/{name}"), check, root_certificates, schema })
    }

    fn tls(&self) -> Result<MakeTlsConnector> {
        let unusable = |cause| Code::InvalidOption.with(format!("cannot set TLS up for {}: {cause}", self.address));
        let mut builder = SslConnector::builder(SslMethod::tls()).map_err(unusable)?;
        if let Some(path) = &self.root_certificates {
            let file = Location::local(path.as_ref())?;
            file.check_is_not_closed()?;
            builder.set_cert_store(openssl::x509::store::X509StoreBuilder::new().map_err(unusable)?.build());
            builder.set_ca_file(file.path()).map_err(unusable)?;
        }
        builder.set_verify(if self.check == Check::Nothing { SslVerifyMode::NONE } else { SslVerifyMode::PEER });
        let (mut tls, check) = (MakeTlsConnector::new(builder.build()), self.check);
        tls.set_callback(move |connection, _| {
            connection.set_verify_hostname(check == Check::ChainAndName);
            Ok(())
        });
        Ok(tls)
    }

    /// A statement that is `brief` may not wait for more than a minute, since nothing else would end it.
    pub fn connect(&self, brief: bool) -> Result<Client> {
        // Its own, so that a thread of any other runtime can wait for it.
        static RUNTIME: LazyLock<std::io::Result<Runtime>> =
            LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());
        let (config, tls, (sender, receiver)) = (self.config.clone(), self.tls()?, oneshot::channel());
        RUNTIME.as_ref().map_err(Error::no_thread)?.spawn(async move {
            match tokio::time::timeout(TIMEOUT, config.connect(tls)).await {
                Ok(Ok((client, connection))) => _ = (sender.send(Ok(client)), connection.await),
                Ok(Err(cause)) => _ = sender.send(Err(cause)),
                Err(_) => {}
            }
        });
        let silent = |_| Code::Unavailable.with(format!("PostgreSQL at {} does not answer", self.address));
        let client = self.outcome(block_on(receiver).map_err(silent)?)?;
        let set_up = "SELECT set_config('TimeZone', 'UTC', false), set_config('statement_timeout', $1, false), \
                      set_config('search_path', COALESCE($2, current_setting('search_path')), false)";
        self.wait(client.execute(set_up, &[&if brief { "60s" } else { "0" }, &self.schema]))?;
        Ok(client)
    }

    pub fn wait<T>(&self, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.outcome(block_on(call))
    }

    fn outcome<T>(&self, outcome: Result<T, tokio_postgres::Error>) -> Result<T> {
        outcome.map_err(|error| {
            // A lost connection, a deadlock, a lack of resources, a shutdown or a timeout.
            let may_pass = error.code().is_none_or(|code| matches!(&code.code()[..2], "08" | "40" | "53" | "57"));
            let cause =
                error.as_db_error().map(|own| own.message().to_owned()).or(error.source().map(ToString::to_string));
            let code = if may_pass { Code::Unavailable } else { Code::External };
            code.with(format!("PostgreSQL at {}: {}", self.address, cause.unwrap_or_else(|| error.to_string())))
        })
    }
}
