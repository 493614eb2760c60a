//! The Postgres server. pgwire reads and writes single messages; the conversation is here, because results must reach
//! the client as they are made, and stop when it cancels or goes away.
//!
//! | Modules | Job |
//! | --- | --- |
//! | `tls`, `login`, `scram` | From a socket to a user |
//! | `connection`, `extended` | The simple and the extended query protocol |
//! | `statement`, `transaction`, `settings`, `set_config`, `portal`, `access` | What statements do to a connection |
//! | `reader`, `encode`, `decode` | Results out, and parameters in |
//! | `wire`, `inbound`, `cancel` | Bytes, and interruptions |

mod access;
mod cancel;
mod connection;
mod decode;
mod encode;
mod extended;
mod inbound;
mod login;
mod named;
mod portal;
mod reader;
mod scram;
mod set_config;
mod settings;
mod statement;
mod tls;
mod transaction;
mod wire;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use cancel::Cancels;
use connection::Connection;
use login::Login;
use socket2::{SockRef, TcpKeepalive};
pub use tls::Tls;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::AbortHandle;
use wire::Wire;

use crate::catalog::users::OWNER;
use crate::catalog::users::verifier::Verifier;
use crate::error::{Code, Result};
use crate::session::Engine;

/// So many clients may be logging in at once, or as many as may be logged in if that is more.
const MIN_LOGINS: usize = 256;
/// After so long a silence, the system starts to ask whether the client is still there.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    pub message_bytes: usize,
    pub login_timeout: Duration,
    pub query_memory: Option<usize>,
    /// This and the next are for each connection.
    pub prepared_statements: usize,
    pub portals: usize,
}

pub struct Server {
    listener: TcpListener,
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    engine: Engine,
    limits: Limits,
    tls: Option<Tls>,
    /// Of the server's own user, who without one is asked for no password.
    owner: Option<Verifier>,
    cancels: Cancels,
    seats: Semaphore,
}

impl Server {
    pub async fn bind(
        address: &str,
        engine: &Engine,
        password: Option<&str>,
        tls: Option<Tls>,
        limits: Limits,
    ) -> Result<Server> {
        let failed = |cause| Code::External.with(format!("cannot listen on {address}: {cause}"));
        let addresses: Vec<_> = tokio::net::lookup_host(address).await.map_err(failed)?.collect();
        let is_exposed = addresses.iter().any(|address| !address.ip().is_loopback());
        if is_exposed && password.is_none() {
            let error = Code::InvalidOption
                .with(format!("{address} can be reached from other machines, so it needs a password"));
            return Err(error.hint("set RILLWAY_PASSWORD, or listen on 127.0.0.1"));
        }
        if is_exposed && tls.is_none() {
            tracing::warn!("queries and results on {address} are not encrypted: see --tls-cert and --tls-key");
        }
        let listener = TcpListener::bind(addresses.as_slice()).await.map_err(failed)?;
        let owner = password.map(|password| Verifier::of(password, engine.catalog.users.salt_for(OWNER)));
        let (cancels, seats) = (Cancels::default(), Semaphore::new(limits.connections));
        let shared = Arc::new(Shared { engine: engine.clone(), limits, tls, owner, cancels, seats });
        Ok(Server { address: listener.local_addr().map_err(failed)?, listener, shared })
    }

    pub async fn serve(self) -> ! {
        let mut logins: VecDeque<AbortHandle> = VecDeque::new();
        loop {
            match self.listener.accept().await {
                Ok((socket, _)) => {
                    // The oldest gives way, so that sockets which never log in cannot keep users out.
                    logins.retain(|login| !login.is_finished());
                    if logins.len() >= self.shared.limits.connections.max(MIN_LOGINS) {
                        logins.pop_front().inspect(AbortHandle::abort);
                    }
                    logins.push_back(tokio::spawn(welcome(socket, self.shared.clone())).abort_handle());
                }
                Err(error) => {
                    // Most likely the process is out of file descriptors, until some connection closes.
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

async fn welcome(socket: TcpStream, shared: Arc<Shared>) {
    let _ = socket.set_nodelay(true);
    let _ = SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE));
    if let Some((wire, login)) = login::admit(socket, &shared).await {
        tokio::spawn(converse(wire, login, shared));
    }
}

async fn converse(wire: Wire, login: Login, shared: Arc<Shared>) {
    // The seat is given up before the farewell, which may be slow.
    let (wire, outcome) = match shared.seat(&login) {
        Ok(_seat) => Connection::run(wire, login, &shared).await,
        Err(error) => (wire, Err(error)),
    };
    wire.close(outcome.err().as_ref()).await;
}

impl Shared {
    /// A few are kept from read-only users, so that someone can still come in and drop them.
    fn seat(&self, login: &Login) -> Result<SemaphorePermit<'_>> {
        let limit = self.limits.connections;
        let kept = if login.is_read_only { (limit / 10).min(3) } else { 0 };
        self.seats.try_acquire().ok().filter(|_| self.seats.available_permits() >= kept).ok_or_else(|| {
            let error =
                Code::TooManyConnections.with(format!("too many clients already: the limit is {}", limit - kept));
            error.hint("the server's --max-connections sets the limit")
        })
    }
}
