//! The listener and its threads: one per connection, and a timer.

use std::io::{self, BufReader};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::broker::Broker;
use crate::{Config, api, frame, os};

const TICK: Duration = Duration::from_millis(100);

/// A running broker. Dropping it stops it and leaves the data on disk.
pub struct TestBroker {
    broker: Arc<Broker>,
    threads: Vec<JoinHandle<()>>,
}

impl TestBroker {
    /// Recovers the data directory and starts serving on 127.0.0.1.
    pub fn start(config: Config) -> io::Result<Self> {
        if config.partitions < 1 {
            let message = "the default partition count must be at least 1";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        os::raise_open_file_limit();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, config.port))?;
        os::avoid_pacing(&listener);
        let broker = Arc::new(Broker::open(config, listener.local_addr()?)?);
        let (acceptor, timer) = (broker.clone(), broker.clone());
        let threads = vec![
            thread::spawn(move || accept(&listener, &acceptor)),
            thread::spawn(move || {
                while !timer.is_stopping() {
                    timer.tick();
                    thread::park_timeout(TICK);
                }
            }),
        ];
        Ok(Self { broker, threads })
    }

    /// The address to use as `bootstrap.servers`.
    pub fn address(&self) -> SocketAddr {
        self.broker.address
    }

    /// Closes every connection and waits until the port and the directory are free.
    pub fn stop(self) {}
}

impl Drop for TestBroker {
    fn drop(&mut self) {
        self.broker.stop();
        // A connection is what wakes a thread blocked in `accept`.
        let _ = TcpStream::connect(self.address());
        for handle in self.threads.drain(..) {
            handle.thread().unpark();
            let _ = handle.join();
        }
    }
}

fn accept(listener: &TcpListener, broker: &Arc<Broker>) {
    let mut connections: Vec<(Weak<TcpStream>, JoinHandle<()>)> = Vec::new();
    for socket in listener.incoming() {
        if broker.is_stopping() {
            break;
        }
        connections.retain(|(_, handle)| !handle.is_finished());
        match socket.map(Arc::new) {
            Ok(socket) => {
                let (broker, weak) = (broker.clone(), Arc::downgrade(&socket));
                connections.push((weak, thread::spawn(move || converse(&broker, &socket))));
            }
            Err(error) => {
                eprintln!("testbroker: cannot accept a connection: {error}");
                thread::sleep(TICK);
            }
        }
    }
    for (socket, handle) in connections {
        if let Some(socket) = socket.upgrade() {
            let _ = socket.shutdown(Shutdown::Both);
        }
        handle.thread().unpark();
        let _ = handle.join();
    }
}

/// Answers requests one at a time, as Kafka does, until either side hangs up.
fn converse(broker: &Broker, socket: &TcpStream) {
    let _ = socket.set_nodelay(true);
    let mut reader = BufReader::new(socket);
    while let Ok(request) = frame::read(&mut reader) {
        let sent = match api::handle(broker, request) {
            Ok(Some(response)) => response.send(socket),
            Ok(None) => Ok(()),
            Err(error) => return eprintln!("testbroker: closing a connection: {error:#}"),
        };
        if sent.is_err() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::time::Instant;

    use super::*;

    /// Fetch v4 for no partitions, which waits a minute for its one byte.
    const LONG_POLL: &[&[u8]] = &[
        &31_i32.to_be_bytes(),           // length
        &[0, 1, 0, 4, 0, 0, 0, 0, 0, 0], // API, version, correlation id, client id
        &(-1_i32).to_be_bytes(),         // replica id
        &60_000_i32.to_be_bytes(),       // longest wait
        &1_i32.to_be_bytes(),            // fewest bytes
        &1_i32.to_be_bytes(),            // most bytes
        &[0, 0, 0, 0, 0],                // isolation level, topic count
    ];

    #[test]
    fn stop_ends_long_polls_and_frees_the_port_and_the_directory() {
        let dir = tempfile::tempdir().unwrap();
        let config = Config::new(dir.path());
        let broker = TestBroker::start(config.clone()).unwrap();
        let address = broker.address();
        assert!(TestBroker::start(config.clone()).is_err(), "the directory is in use");

        let mut client = TcpStream::connect(address).unwrap();
        client.write_all(&LONG_POLL.concat()).unwrap();
        client.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
        assert!(client.read(&mut [0]).is_err(), "the fetch is waiting");

        let start = Instant::now();
        broker.stop();
        assert!(start.elapsed() < Duration::from_secs(10));
        TestBroker::start(Config { port: address.port(), ..config }).unwrap();
    }
}
