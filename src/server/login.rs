//! Admits a client: with SCRAM-SHA-256 if the server has a password, and otherwise on trust.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{SinkExt, StreamExt};
use pgwire::api::auth::sasl::SASLAuthStartupHandler;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramAuth, gen_salted_password};
use pgwire::api::auth::{self, AuthSource, DefaultServerParameterProvider, LoginInfo, Password, StartupHandler};
use pgwire::api::{ClientInfo, PgWireConnectionState, PidSecretKeyGenerator, RandomPidSecretKeyGenerator};
use pgwire::error::{ErrorInfo, PgWireError, PgWireResult};
use pgwire::messages::startup::Startup;
use pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::server::{MaybeTls, PgWireMessageServerCodec, negotiate_tls};
use tokio::net::TcpStream;
use tokio_util::codec::Framed;

use super::NAME;
use super::cancel::Cancels;
use crate::error::{Code, Result};

pub type Client = Framed<MaybeTls, PgWireMessageServerCodec<()>>;

/// The password, salted and hashed.
pub struct Secret {
    salt: Vec<u8>,
    salted: Vec<u8>,
}

impl Secret {
    pub fn new(password: &str) -> Result<Secret> {
        let salt = uuid::Uuid::new_v4().as_bytes().to_vec();
        let salted = gen_salted_password(password, &salt, SCRAM_ITERATIONS);
        Ok(Secret { salted: salted.map_err(|_| Code::InvalidOption.with("the password cannot be used"))?, salt })
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret")
    }
}

#[async_trait]
impl AuthSource for Secret {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<Password> {
        Ok(Password::new(Some(self.salt.clone()), self.salted.clone()))
    }
}

pub struct Login {
    parameters: Arc<DefaultServerParameterProvider>,
    keys: RandomPidSecretKeyGenerator,
    scram: Option<SASLAuthStartupHandler<DefaultServerParameterProvider>>,
}

impl Login {
    pub fn new(secret: Option<Arc<Secret>>) -> Self {
        let mut parameters = DefaultServerParameterProvider::default();
        // Clients choose features by the number, and psql warns of one that is above its own.
        parameters.server_version = format!("15.0 (Rillway {})", env!("CARGO_PKG_VERSION"));
        parameters.client_encoding = Some("UTF8".to_owned());
        parameters.date_style = "ISO, MDY".to_owned();
        parameters.time_zone = "UTC".to_owned();
        let parameters = Arc::new(parameters);
        let scram =
            secret.map(|secret| SASLAuthStartupHandler::new(parameters.clone()).with_scram(ScramAuth::new(secret)));
        Login { parameters, keys: RandomPidSecretKeyGenerator::default(), scram }
    }

    /// `None` if the client was refused, left, or came only to cancel another's query.
    pub async fn admit(&self, socket: TcpStream, cancels: &Cancels) -> Option<Client> {
        let mut client: Client = negotiate_tls(socket, None).await.ok()??;
        while !matches!(client.state(), PgWireConnectionState::ReadyForQuery) {
            let outcome = match client.next().await? {
                Ok(PgWireFrontendMessage::CancelRequest(request)) => {
                    cancels.cancel(request.pid, &request.secret_key);
                    return None;
                }
                Ok(message) => self.step(&mut client, message).await,
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                let mut refusal = ErrorInfo::from(error);
                refusal.severity = "FATAL".to_owned();
                let _ = client.send(PgWireBackendMessage::ErrorResponse(refusal.into())).await;
                return None;
            }
        }
        Some(client)
    }

    async fn step(&self, client: &mut Client, message: PgWireFrontendMessage) -> PgWireResult<()> {
        if let PgWireFrontendMessage::Startup(startup) = &message {
            check_names(startup)?;
        }
        match (&self.scram, message) {
            (Some(scram), message) => scram.on_startup(client, message).await,
            (None, PgWireFrontendMessage::Startup(startup)) => {
                auth::protocol_negotiation(client, &startup).await?;
                auth::save_startup_parameters_to_metadata(client, &startup);
                let (pid, secret) = self.keys.generate(client);
                client.set_pid_and_secret_key(pid, secret);
                auth::finish_authentication(client, &self.parameters).await
            }
            (None, _) => Err(PgWireError::InvalidStartupMessage),
        }
    }
}

fn check_names(startup: &Startup) -> PgWireResult<()> {
    for (parameter, sqlstate) in [("user", "28000"), ("database", "3D000")] {
        if let Some(name) = startup.parameters.get(parameter).filter(|name| *name != NAME) {
            let message = format!("{parameter} \"{name}\" does not exist: the only one is \"{NAME}\"");
            return Err(PgWireError::UserError(Box::new(ErrorInfo::new(
                "FATAL".to_owned(),
                sqlstate.to_owned(),
                message,
            ))));
        }
    }
    Ok(())
}
