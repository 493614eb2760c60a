//! The state that all connections share.

use std::fs::{self, File};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Config;
use crate::group::Groups;
use crate::offsets::Offsets;
use crate::topics::Topics;
use crate::transactions::Transactions;

pub struct Broker {
    pub config: Config,
    pub address: SocketAddr,
    pub topics: Arc<Topics>,
    pub offsets: Arc<Offsets>,
    pub transactions: Transactions,
    pub groups: Groups,
    stopping: AtomicBool,
    _directory_lock: File,
}

impl Broker {
    /// Recovers whatever an earlier run left in the data directory.
    pub fn open(config: Config, address: SocketAddr) -> io::Result<Self> {
        fs::create_dir_all(&config.dir)?;
        let lock = File::create(config.dir.join("lock"))?;
        lock.try_lock().map_err(|error| io::Error::other(format!("cannot lock {}: {error}", config.dir.display())))?;
        let topics = Arc::new(Topics::open(&config.dir)?);
        let offsets = Arc::new(Offsets::open(&config.dir)?);
        let transactions = Transactions::open(&config, topics.clone(), offsets.clone())?;
        Ok(Self {
            config,
            address,
            topics,
            offsets,
            transactions,
            groups: Groups::default(),
            stopping: AtomicBool::new(false),
            _directory_lock: lock,
        })
    }

    /// Acts on the timeouts that have passed.
    pub fn tick(&self) {
        self.transactions.expire();
        self.groups.expire();
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        self.groups.close();
    }

    pub fn advertised_port(&self) -> u16 {
        self.config.advertised_port.unwrap_or(self.address.port())
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }
}
