//! The Postgres server. pgwire does the framing and the login; the conversation after that is here, because results
//! must reach the client as they are made, and stop when it cancels or goes away.

mod cancel;
mod connection;
mod encode;
mod extended;
mod login;
mod portal;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use cancel::Cancels;
use connection::Connection;
use login::{Login, Secret};
use tokio::net::{TcpListener, TcpStream};

use crate::error::{Code, Result};
use crate::session::Engine;
use crate::settings::RuntimeMode;

/// The one user, and the one database.
pub const NAME: &str = "rillway";
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
    secret: Option<Arc<Secret>>,
}

impl Server {
    pub async fn bind(address: &str, password: Option<&str>) -> Result<Server> {
        let failed = |cause| Code::External.with(format!("cannot listen on {address}: {cause}"));
        let addresses: Vec<_> = tokio::net::lookup_host(address).await.map_err(failed)?.collect();
        if password.is_none() && addresses.iter().any(|address| !address.ip().is_loopback()) {
            let error = Code::InvalidOption
                .with(format!("{address} can be reached from other machines, so it needs a password"));
            return Err(error.hint("set RILLWAY_PASSWORD, or listen on 127.0.0.1"));
        }
        let listener = TcpListener::bind(addresses.as_slice()).await.map_err(failed)?;
        let secret = password.map(Secret::new).transpose()?.map(Arc::new);
        Ok(Server { address: listener.local_addr().map_err(failed)?, listener, secret })
    }

    pub async fn serve(self, engine: Engine) -> ! {
        let (login, cancels) = (Arc::new(Login::new(self.secret)), Cancels::default());
        loop {
            match self.listener.accept().await {
                Ok((socket, _)) => drop(tokio::spawn(converse(socket, login.clone(), cancels.clone(), engine.clone()))),
                Err(error) => {
                    // Most likely the process is out of file descriptors, until some connection closes.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

async fn converse(socket: TcpStream, login: Arc<Login>, cancels: Cancels, engine: Engine) {
    if let Ok(Some(client)) = tokio::time::timeout(LOGIN_TIMEOUT, login.admit(socket, &cancels)).await {
        let mut session = engine.session(RuntimeMode::Automatic);
        let given = |name| pgwire::api::ClientInfo::metadata(&client).get(name).map_or("", String::as_str);
        if given("application_name") != "psql" && !given("options").contains("table.sql-dialect=flink") {
            session.settings.dialect = rillway_udfs::Dialect::Postgres;
        }
        session.defaults = session.settings.clone();
        Connection::new(wire::Wire::new(client, &cancels), session).run().await;
    }
}
