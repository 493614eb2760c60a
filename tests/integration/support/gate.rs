//! A loopback proxy that puts TLS and SASL before a test's own broker.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use openssl::ssl::SslAcceptor;

const API_VERSIONS: u8 = 18;
const HANDSHAKE: u8 = 17;
const AUTHENTICATE: u8 = 36;
const FAILED: i16 = 58;
const SALT: &[u8] = b"salt";

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Lets in the user `app`, by PLAIN or SCRAM-SHA-256.
pub fn guard(listener: TcpListener, broker: String, tls: SslAcceptor, password: &'static str) {
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (tls, broker) = (tls.clone(), broker.clone());
            std::thread::spawn(move || drop(tls.accept(client).map(|client| serve(client, &broker, password))));
        }
    });
}

fn receive(from: &mut impl Read) -> Outcome<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame)?;
    Ok(frame)
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn serve(mut client: impl Read + Write, broker: &str, password: &str) -> Outcome<()> {
    let (mut broker, mut login) = (TcpStream::connect(broker)?, Login { password, ..Login::default() });
    loop {
        let request = receive(&mut client)?;
        let (id, body) = (&request[4..8], &request[10 + usize::from(request[9])..]);
        let reply = match request[1] {
            HANDSHAKE => [id, &[0; 6]].concat(),
            AUTHENTICATE => match login.step(str::from_utf8(&body[4..])?) {
                Some(answer) => [id, &[0, 0, 0xff, 0xff], &sized(answer.as_bytes())].concat(),
                None => [id, &FAILED.to_be_bytes(), &[0xff, 0xff], &sized(b"")].concat(),
            },
            kind if kind == API_VERSIONS || login.is_done => {
                broker.write_all(&sized(&request))?;
                let mut reply = receive(&mut broker)?;
                if kind == API_VERSIONS && reply[5] == 0 {
                    // Two more entries, each a key, its first and last version, and no tags.
                    reply[6] += 2;
                    reply.splice(7..7, [0, HANDSHAKE, 0, 0, 0, 1, 0, 0, AUTHENTICATE, 0, 0, 0, 0, 0]);
                }
                reply
            }
            _ => return Err("not logged in".into()),
        };
        client.write_all(&sized(&reply))?;
    }
}

#[derive(Default)]
struct Login<'a> {
    password: &'a str,
    /// SCRAM's first two messages.
    said: String,
    is_done: bool,
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let key = PKey::hmac(key).unwrap();
    Signer::new(MessageDigest::sha256(), &key).unwrap().sign_oneshot_to_vec(text.as_bytes()).unwrap()
}

impl Login<'_> {
    fn step(&mut self, message: &str) -> Option<String> {
        if let Some(nonce) = message.strip_prefix("n,,n=app,r=") {
            let challenge = format!("r={nonce}server,s={},i=4096", BASE64_STANDARD.encode(SALT));
            self.said = format!("{},{challenge}", &message[3..]);
            return Some(challenge);
        }
        let Some((last, proof)) = message.split_once(",p=") else {
            self.is_done = message == format!("\0app\0{}", self.password);
            return self.is_done.then(String::new);
        };
        let (said, mut salted) = (format!("{},{last}", self.said), [0; 32]);
        openssl::pkcs5::pbkdf2_hmac(self.password.as_bytes(), SALT, 4096, MessageDigest::sha256(), &mut salted)
            .unwrap();
        let key = hmac(&salted, "Client Key");
        let expected: Vec<_> = hmac(&openssl::sha::sha256(&key), &said).iter().zip(key).map(|(a, b)| a ^ b).collect();
        self.is_done = BASE64_STANDARD.encode(expected) == proof;
        self.is_done.then(|| format!("v={}", BASE64_STANDARD.encode(hmac(&hmac(&salted, "Server Key"), &said))))
    }
}
