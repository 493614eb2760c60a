//! A loopback proxy before a test's own broker, which can tamper with commits.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

const END_TRANSACTION: [u8; 2] = 26_i16.to_be_bytes();

pub struct Proxy {
    port: u16,
    rules: Arc<Mutex<Rules>>,
}

#[derive(Default)]
struct Rules {
    broker_port: u16,
    holds_commits: bool,
    drops_replies: bool,
    /// How many commits have been held, or have lost their reply, since the rules last changed.
    victims: usize,
}

impl Proxy {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let proxy = Proxy { port: listener.local_addr().expect("an address").port(), rules: Arc::default() };
        let rules = proxy.rules.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(connect(client, &rules))));
        proxy
    }

    pub(super) fn port(&self) -> u16 {
        self.port
    }

    pub(super) fn lead_to(&self, port: u16) {
        self.rules.lock().broker_port = port;
    }

    /// While it is on, a request to commit does not reach the broker.
    pub fn hold_commits(&self, on: bool) {
        let mut rules = self.rules.lock();
        (rules.holds_commits, rules.victims) = (on, 0);
    }

    /// While it is on, the broker commits, and the connection breaks in place of its reply.
    pub fn drop_commit_replies(&self, on: bool) {
        let mut rules = self.rules.lock();
        (rules.drops_replies, rules.victims) = (on, 0);
    }

    pub fn victims(&self) -> usize {
        self.rules.lock().victims
    }
}

fn connect(client: TcpStream, rules: &Arc<Mutex<Rules>>) -> io::Result<()> {
    let broker = TcpStream::connect(("127.0.0.1", rules.lock().broker_port))?;
    // The correlation ids of the requests whose replies are to be lost.
    let (doomed, rules) = (Arc::new(Mutex::new(HashSet::new())), rules.clone());
    let own_doomed = doomed.clone();
    relay(broker.try_clone()?, client.try_clone()?, move |reply| !own_doomed.lock().contains(&reply[..4]))?;
    relay(client, broker, move |request| {
        if request[..2] == END_TRANSACTION {
            let mut now = rules.lock();
            now.victims += usize::from(now.holds_commits || now.drops_replies);
            doomed.lock().extend(now.drops_replies.then(|| request[4..8].to_vec()));
            drop(now);
            while rules.lock().holds_commits {
                thread::sleep(Duration::from_millis(10));
            }
        }
        true
    })
}

/// Passes frames on for as long as `passes` allows.
fn relay(mut from: TcpStream, mut to: TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) -> io::Result<()> {
    to.set_nodelay(true)?;
    thread::spawn(move || {
        let mut pass_one = || -> io::Result<bool> {
            let mut frame = vec![0; 4];
            from.read_exact(&mut frame)?;
            frame.resize(4 + u32::from_be_bytes([frame[0], frame[1], frame[2], frame[3]]) as usize, 0);
            from.read_exact(&mut frame[4..])?;
            Ok(passes(&frame[4..]) && to.write_all(&frame).is_ok())
        };
        while pass_one().unwrap_or(false) {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
    Ok(())
}
