//! The benchmark's inputs. The same seed and size give the same messages in the same partitions.

mod auctions;
mod clock;
mod debezium;
mod netflow;
mod taxi;
mod viewers;

use fastrand::Rng;

use crate::support::Message;

pub const PARTITIONS: usize = 4;

pub type Messages = Box<dyn Iterator<Item = Message>>;

pub struct Input {
    pub name: &'static str,
    /// The number of messages in a benchmark of a given size.
    pub count: fn(events: u64) -> u64,
    pub generate: fn(count: u64, seed: u64) -> Messages,
}

/// The counts give each workload a similar running time on Flink.
pub const INPUTS: &[Input] = &[
    Input { name: "nexmark", count: |events| events, generate: auctions::events },
    Input { name: "viewers", count: |events| events * 3 / 5, generate: viewers::events },
    Input { name: "cdr", count: netflow::lease_count, generate: netflow::leases },
    Input { name: "netflow", count: netflow::flow_count, generate: netflow::flows },
    Input { name: "taxi", count: |events| events * 3 / 5, generate: taxi::rides },
    Input { name: "triggers", count: |events| events / 5, generate: debezium::changes },
];

/// A message for partition `route`, modulo the number of partitions.
fn routed(route: u64, value: String) -> Message {
    Message { partition: (route % PARTITIONS as u64) as i32, ..value.into() }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}
