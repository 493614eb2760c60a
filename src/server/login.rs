//! From a new socket to a user whose password has been checked.

use std::collections::BTreeMap;
use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion, SASLInitialResponse, Startup};
use pgwire::messages::{DecodeContext, Message};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::inbound::{Frame, gone, malformed, text};
use super::scram::{self, Exchange};
use super::wire::Wire;
use super::{Shared, tls};
use crate::catalog::users::OWNER;
use crate::catalog::users::verifier::{Verifier, random};
use crate::error::{Code, Result};

const CANCEL_REQUEST: i32 = 80_877_102;
/// The start of the name of an extension of the protocol.
const EXTENSION: &str = "_pq_.";

pub struct Login {
    pub user: String,
    pub is_read_only: bool,
    pub revoked: CancellationToken,
    /// The rest of the startup message.
    pub parameters: BTreeMap<String, String>,
}

/// `None` if the client was refused, left, or came only to cancel another's query.
pub async fn admit(mut socket: TcpStream, shared: &Shared) -> Option<(Wire, Login)> {
    let (tls, patience) = (shared.tls.as_ref(), shared.limits.login_timeout);
    let (deadline, peer) = (Instant::now() + patience, socket.peer_addr().ok()?.ip());
    let (mut wire, used_tls) = match timeout_at(deadline, tls::negotiate(&mut socket, tls.is_some())).await {
        Ok(Ok(None)) => (Wire::new(timeout_at(deadline, tls?.accept(socket)).await.ok()?.ok()?, &[]), tls),
        Ok(head) => (Wire::new(Box::new(socket), &head.ok()??), None),
        Err(_) => (Wire::new(Box::new(socket), &[]), None),
    };
    let log_in = async {
        let Some(parameters) = start_up(&mut wire, shared).await? else { return Ok(None) };
        (tls.is_some() && used_tls.is_none()).then(|| check_is_local(peer)).transpose()?;
        identify(&mut wire, parameters, used_tls.and_then(|tls| tls.binding.as_deref()), shared).await.map(Some)
    };
    let too_slow = |_| {
        let error = Code::Cancelled.with(format!("the login took longer than its limit of {patience:?}"));
        Err(error.hint("the server's --login-timeout sets the limit"))
    };
    match timeout_at(deadline, log_in).await.unwrap_or_else(too_slow) {
        Ok(Some(login)) => return Some((wire, login)),
        Ok(None) => wire.close(None).await,
        Err(error) => {
            tracing::info!("a login from {peer} has failed: {:?}", error.message);
            wire.close(Some(&error)).await;
        }
    }
    None
}

/// For a client that has passed TLS by.
fn check_is_local(peer: IpAddr) -> Result<()> {
    let error = Code::LoginRefused.with("the server takes connections from other machines only over TLS");
    if peer.to_canonical().is_loopback() { Ok(()) } else { Err(error.hint("connect with sslmode=verify-full")) }
}

async fn start_up(wire: &mut Wire, shared: &Shared) -> Result<Option<BTreeMap<String, String>>> {
    let Some(mut message) = wire.inbound.first().await? else { return Ok(None) };
    let words: Vec<_> = message.as_chunks().0.iter().take(5).map(|word| i32::from_be_bytes(*word)).collect();
    match words[1..] {
        [CANCEL_REQUEST, id, secret] => {
            shared.cancels.cancel(id, secret);
            return Ok(None);
        }
        [version, ..] if version >> 16 != 3 => {
            let (major, minor) = (version >> 16, version & 0xffff);
            return Err(Code::Unsupported.with(format!("unsupported frontend protocol {major}.{minor}: use 3.0")));
        }
        _ => {}
    }
    let mut startup = Startup::decode(&mut message, &DecodeContext::default()).map_err(malformed)?.ok_or_else(gone)?;
    let extensions = startup.parameters.extract_if(.., |name, _| name.starts_with(EXTENSION));
    let extensions: Vec<_> = extensions.map(|(name, _)| name).collect();
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        wire.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions))?;
    }
    Ok(Some(startup.parameters))
}

async fn identify(
    wire: &mut Wire,
    mut parameters: BTreeMap<String, String>,
    binding: Option<&[u8]>,
    shared: &Shared,
) -> Result<Login> {
    let name = parameters.remove("user").ok_or_else(|| Code::LoginRefused.with("the startup message names no user"))?;
    let users = &shared.engine.catalog.users;
    // One who does not exist goes through the same exchange, and fails as a wrong password does.
    let (nobody, created) = (Verifier::of_nobody(users.salt_for(&name)), users.get(&name));
    let verifier = match &created {
        Some(user) => Some(&user.verifier),
        None if name == OWNER => shared.owner.as_ref(),
        None => Some(&nobody),
    };
    if let Some(verifier) = verifier
        && !knows_password(wire, verifier, binding).await?
    {
        return Err(Code::WrongPassword.with(format!("password authentication failed for user \"{name}\"")));
    }
    wire.send(Authentication::Ok)?;
    if let Some(database) = parameters.remove("database").filter(|database| ![OWNER, ""].contains(&database.as_str())) {
        let error = Code::UndefinedDatabase.with(format!("database \"{database}\" does not exist"));
        return Err(error.hint(format!("the only one is \"{OWNER}\"")));
    }
    let (is_read_only, revoked) =
        created.map(|user| (user.is_read_only, user.revoked.child_token())).unwrap_or_default();
    Ok(Login { user: name, is_read_only, revoked, parameters })
}

async fn knows_password(wire: &mut Wire, verifier: &Verifier, binding: Option<&[u8]>) -> Result<bool> {
    let first: SASLInitialResponse = ask(wire, Authentication::SASL(scram::mechanisms(binding))).await?.read(1)?;
    let (message, nonce) = (first.data.unwrap_or_default(), BASE64.encode(random::<18>()?));
    let exchange = Exchange::begin(&first.auth_method, text(&message)?, verifier, binding, &nonce)?;
    let last = ask(wire, Authentication::SASLContinue(exchange.challenge.clone().into())).await?;
    let Some(signature) = exchange.finish(text(last.body())?, verifier)? else { return Ok(false) };
    wire.send(Authentication::SASLFinal(signature.into())).map(|()| true)
}

async fn ask(wire: &mut Wire, question: Authentication) -> Result<Frame> {
    wire.send(question)?;
    wire.flush().await?;
    let answer = wire.inbound.next().await?.ok_or_else(gone)?;
    if answer.kind() == b'p' { Ok(answer) } else { Err(malformed("expected an answer to the request for a password")) }
}

#[test]
fn only_this_machine_may_pass_tls_by() {
    let may = |peer: &str| check_is_local(peer.parse().unwrap()).is_ok();
    assert!(["127.0.0.1", "::1", "::ffff:127.0.0.1"].into_iter().all(may));
    assert!(!["192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1"].into_iter().any(may));
}
