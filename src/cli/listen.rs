//! The flags of the commands that serve clients.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::error::{Code, Result};
use crate::options::{OptionValue, Size};
use crate::server::{Limits, Server, Tls};
use crate::session::Engine;

const MIN_MESSAGE_SIZE: Size = Size(1 << 10);
/// The protocol has no longer messages.
const MAX_MESSAGE_SIZE: Size = Size(1 << 30);

#[derive(Args)]
pub struct Listen {
    /// Where to listen. An address beyond loopback needs RILLWAY_PASSWORD
    #[arg(long, env = "RILLWAY_LISTEN", default_value = "127.0.0.1:5433", value_name = "ADDR")]
    listen: String,
    /// The server's certificate and its chain, in PEM. Other machines must then use TLS
    #[arg(long, env = "RILLWAY_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "RILLWAY_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How many clients may be logged in at once
    #[arg(long, env = "RILLWAY_MAX_CONNECTIONS", default_value = "500", value_name = "N", value_parser = count)]
    max_connections: usize,
    /// The largest message that a client may send
    #[arg(long, env = "RILLWAY_MAX_MESSAGE_SIZE", default_value = "32MiB", value_name = "SIZE", value_parser = message_size)]
    max_message_size: Size,
    /// How long a client may take to log in
    #[arg(long, env = "RILLWAY_LOGIN_TIMEOUT", default_value = "30s", value_name = "TIME", value_parser = patience)]
    login_timeout: Duration,
    /// How much memory one query that ends may hold. 0 is no limit
    #[arg(long, env = "RILLWAY_QUERY_MEMORY", default_value = "2GiB", value_name = "SIZE", value_parser = Size::parse)]
    query_memory: Size,
    /// How many prepared statements one connection may keep
    #[arg(long, env = "RILLWAY_MAX_PREPARED_STATEMENTS", default_value = "10000", value_name = "N", value_parser = count)]
    max_prepared_statements: usize,
    /// How many cursors and named portals one connection may keep
    #[arg(long, env = "RILLWAY_MAX_PORTALS", default_value = "256", value_name = "N", value_parser = count)]
    max_portals: usize,
}

fn count(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|count| (1..=1_000_000).contains(count)).ok_or("expected 1 to 1000000".to_owned())
}

fn message_size(text: &str) -> Result<Size, String> {
    let size = Size::parse(text).ok().filter(|size| (MIN_MESSAGE_SIZE.0..=MAX_MESSAGE_SIZE.0).contains(&size.0));
    size.ok_or(format!("expected a size from {MIN_MESSAGE_SIZE} to {MAX_MESSAGE_SIZE}"))
}

fn patience(text: &str) -> Result<Duration, String> {
    let time = Duration::parse(text).ok().filter(|time| !time.is_zero() && *time <= Duration::from_hours(24));
    time.ok_or("expected a time such as 500ms or 10s, up to a day".to_owned())
}

impl Listen {
    pub async fn bind(&self, engine: &Engine) -> Result<Server> {
        // It has no flag, which every user of the machine could read.
        let password = std::env::var_os("RILLWAY_PASSWORD").filter(|password| !password.is_empty());
        let password = password.map(|password| password.into_string()).transpose();
        let password = password.map_err(|_| Code::InvalidOption.with("RILLWAY_PASSWORD is not UTF-8"))?;
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let tls = files.map(|(chain, key)| Tls::load(chain, key)).transpose()?;
        let limits = Limits {
            connections: self.max_connections,
            message_bytes: self.max_message_size.0,
            login_timeout: self.login_timeout,
            query_memory: Some(self.query_memory.0).filter(|bytes| *bytes > 0),
            prepared_statements: self.max_prepared_statements,
            portals: self.max_portals,
        };
        Server::bind(&self.listen, engine, password.as_deref(), tls, limits).await
    }
}
