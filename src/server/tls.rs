//! The server's certificate, and how a connection comes to use it.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use ring::digest;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::error::{Code, Result};

/// A length of 8, and a code in place of the protocol's version.
const TLS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
const KERBEROS_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 48];
const TLS_HANDSHAKE: u8 = 22;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub type Socket = Box<dyn Stream>;

pub struct Tls {
    acceptor: TlsAcceptor,
    /// The certificate's hash, which ties a login to its connection. Some kinds of signature define none.
    pub binding: Option<Vec<u8>>,
}

impl Tls {
    /// Both files are PEM. The first holds the server's certificate, and then the rest of its chain.
    pub fn load(chain_file: &Path, key_file: &Path) -> Result<Tls> {
        let unusable = |what: &str, file: &Path, why: &dyn std::fmt::Display| {
            Code::InvalidOption.with(format!("cannot use the TLS {what} {}: {why}", file.display()))
        };
        let bad_chain = |why: &dyn std::fmt::Display| unusable("certificate", chain_file, why);
        let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|cause| bad_chain(&cause))?;
        let own = chain.first().ok_or_else(|| bad_chain(&"it holds no certificate in PEM"))?;
        let parsed = Certificate::from_der(own).map_err(|cause| bad_chain(&cause))?;
        let validity = parsed.tbs_certificate().validity();
        if !(validity.not_before.to_system_time()..validity.not_after.to_system_time()).contains(&SystemTime::now()) {
            return Err(bad_chain(&format!("it is valid only from {} to {}", validity.not_before, validity.not_after)));
        }
        let hash = binding_hash(&parsed.signature_algorithm().oid.to_string());
        let binding = hash.map(|hash| digest::digest(hash, own).as_ref().to_vec());

        let key = std::fs::read(key_file).map_err(|cause| unusable("key", key_file, &cause))?;
        // The cause may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&key)
            .map_err(|_| unusable("key", key_file, &"it holds no unencrypted private key in PEM"))?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but pgwire has it built already")]
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|cause| bad_chain(&format!("with the key {}: {cause}", key_file.display())))?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Tls { acceptor: Arc::new(config).into(), binding })
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<Socket> {
        Ok(Box::new(self.acceptor.accept(socket).await?))
    }
}

/// By RFC 5929 it is the hash of the certificate's signature, but at least SHA-256. These are RSA's and ECDSA's.
fn binding_hash(signature: &str) -> Option<&'static digest::Algorithm> {
    match signature {
        "1.2.840.113549.1.1.5" | "1.2.840.113549.1.1.11" | "1.2.840.10045.4.1" | "1.2.840.10045.4.3.2" => {
            Some(&digest::SHA256)
        }
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => Some(&digest::SHA384),
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => Some(&digest::SHA512),
        _ => None,
    }
}

/// Answers the client's requests for encryption. Returns `None` if a TLS handshake comes next, and otherwise what has
/// been read of the first message. Nothing is read ahead, so no plain bytes can pass for encrypted ones.
pub async fn negotiate(socket: &mut TcpStream, has_tls: bool) -> io::Result<Option<Vec<u8>>> {
    let mut head = [0; 8];
    if has_tls && socket.peek(&mut head[..1]).await? == 1 && head[0] == TLS_HANDSHAKE {
        return Ok(None);
    }
    for _ in [TLS_REQUEST, KERBEROS_REQUEST] {
        socket.read_exact(&mut head).await?;
        match head {
            TLS_REQUEST if has_tls => return socket.write_all(b"S").await.map(|()| None),
            TLS_REQUEST | KERBEROS_REQUEST => socket.write_all(b"N").await?,
            _ => return Ok(Some(head.into())),
        }
    }
    Ok(Some(Vec::new()))
}
