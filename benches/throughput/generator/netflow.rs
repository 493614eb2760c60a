//! Network flows behind a carrier-grade NAT, and the leases that tie them to customers.

use std::net::Ipv4Addr;

use fastrand::Rng;

use super::clock::ORIGIN_EPOCH_MS;
use super::{Messages, routed};

// An address is cut into port blocks, each leased to one customer per half day.
const BLOCKS: u64 = 4;
const BLOCK_PORTS: u64 = 16_000;
const FIRST_PORT: u64 = 1024;
const LEASE_SECONDS: u64 = 43_200;
const LEASES_PER_ADDRESS: u64 = 2 * BLOCKS;
const FLOWS_PER_LEASE: u64 = 30;

/// The number of leases in a benchmark of size `events`.
pub fn lease_count(events: u64) -> u64 {
    (events / 50).max(LEASES_PER_ADDRESS)
}

pub fn flow_count(events: u64) -> u64 {
    lease_count(events) * FLOWS_PER_LEASE
}

fn address(index: u64) -> Ipv4Addr {
    Ipv4Addr::from(0x6440_0000 + index as u32)
}

/// Which customer held which ports of which address, and when.
pub fn leases(count: u64, seed: u64) -> Messages {
    let mut rng = Rng::with_seed(seed);
    Box::new((0..count).map(move |n| {
        let (customer, ip) = (rng.u64(..count / 2), address(n / LEASES_PER_ADDRESS));
        let low = FIRST_PORT + n % BLOCKS * BLOCK_PORTS;
        let start = ORIGIN_EPOCH_MS / 1000 + n / BLOCKS % 2 * LEASE_SECONDS;
        let (high, end) = (low + BLOCK_PORTS - 1, start + LEASE_SECONDS - rng.u64(1..3600));
        routed(n, format!(
            r#"{{"CUSTOMER_ID":"Customer-{customer}","PRIVATE_IP":"{ip}","START_REAL_PORT":{low},"END_REAL_PORT":{high},"START_DATETIME":"{start}","END_DATETIME":"{end}"}}"#
        ))
    }))
}

/// One day of flows. Each meets all the leases of its address and falls within at most one.
pub fn flows(count: u64, seed: u64) -> Messages {
    let mut rng = Rng::with_seed(!seed);
    let addresses = count / FLOWS_PER_LEASE / LEASES_PER_ADDRESS;
    Box::new((0..count).map(move |n| {
        let time = ORIGIN_EPOCH_MS / 1000 + n * 2 * LEASE_SECONDS / count;
        let (ip, port, bytes) = (address(rng.u64(..addresses)), rng.u64(FIRST_PORT..65_536), rng.u32(40..100_000));
        routed(
            n,
            format!(
                r#"{{"NETFLOW_DATETIME":"{time}","SOURCE_ADDRESS":"{ip}","SOURCE_PORT":"{port}","IN_BYTES":{bytes}}}"#
            ),
        )
    }))
}
