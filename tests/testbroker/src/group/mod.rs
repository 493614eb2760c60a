//! The group coordinator: holds the groups, and blocks members until a rebalance moves on.

mod state;

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};
use std::time::Instant;

use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse, SyncGroupRequest, SyncGroupResponse};
use kafka_protocol::protocol::StrBytes;

pub use self::state::{Caller, Group, Phase};
use crate::error::{Error, Result};

/// Kafka's `group.min.session.timeout.ms` and `group.max.session.timeout.ms`.
const SESSION_TIMEOUTS_MS: std::ops::RangeInclusive<i32> = 6_000..=1_800_000;

#[derive(Default)]
pub struct Groups {
    inner: Mutex<Inner>,
    changed: Condvar,
}

#[derive(Default)]
struct Inner {
    groups: BTreeMap<String, Group>,
    closed: bool,
}

impl Groups {
    /// Blocks until the generation that the member is part of has formed.
    pub fn join(&self, request: &JoinGroupRequest, client: StrBytes) -> Result<JoinGroupResponse> {
        if request.group_id.is_empty() {
            return Err(Error::InvalidGroupId);
        }
        if !SESSION_TIMEOUTS_MS.contains(&request.session_timeout_ms) {
            return Err(Error::InvalidSessionTimeout);
        }
        let (id, generation) = self.update(&request.group_id, |group| group.join(request, client))?;
        self.wait(&request.group_id, |group| {
            if !group.members.contains_key(&id) {
                return Err(Error::UnknownMemberId);
            }
            Ok((group.generation >= generation).then(|| group.joined(&id)))
        })
    }

    /// Blocks until the leader has handed in the assignments.
    pub fn sync(&self, request: &SyncGroupRequest) -> Result<SyncGroupResponse> {
        let caller = Caller {
            member_id: &request.member_id,
            instance_id: &request.group_instance_id,
            generation: request.generation_id,
        };
        let attempt = |group: &mut Group| {
            Ok(group.sync(caller, request)?.map(|assignment| {
                SyncGroupResponse::default()
                    .with_protocol_type(Some(group.protocol_type.clone()))
                    .with_protocol_name(Some(group.protocol.clone()))
                    .with_assignment(assignment)
            }))
        };
        match self.update(&request.group_id, attempt)? {
            Some(response) => Ok(response),
            None => self.wait(&request.group_id, attempt),
        }
    }

    /// Runs `change` on a group, which is created if need be, and wakes those who wait.
    pub fn update<T>(&self, name: &str, change: impl FnOnce(&mut Group) -> T) -> T {
        let outcome = change(self.inner.lock().unwrap().groups.entry(name.to_owned()).or_default());
        self.changed.notify_all();
        outcome
    }

    /// Forgets a group that has no members, and says whether it was known.
    pub fn delete(&self, name: &str) -> Result<bool> {
        let groups = &mut self.inner.lock().unwrap().groups;
        if groups.get(name).is_some_and(|group| group.phase != Phase::Empty) {
            return Err(Error::NonEmptyGroup);
        }
        Ok(groups.remove(name).is_some())
    }

    pub fn all(&self) -> BTreeMap<String, Group> {
        self.inner.lock().unwrap().groups.clone()
    }

    pub fn expire(&self) {
        let now = Instant::now();
        for group in self.inner.lock().unwrap().groups.values_mut() {
            if group.expire(now) {
                self.changed.notify_all();
            }
        }
    }

    /// Releases every blocked member, for shutdown.
    pub fn close(&self) {
        self.inner.lock().unwrap().closed = true;
        self.changed.notify_all();
    }

    fn wait<T>(&self, name: &str, poll: impl Fn(&mut Group) -> Result<Option<T>>) -> Result<T> {
        let mut inner = self.inner.lock().unwrap();
        while !inner.closed {
            if let Some(outcome) = poll(inner.groups.get_mut(name).ok_or(Error::UnknownMemberId)?)? {
                return Ok(outcome);
            }
            inner = self.changed.wait(inner).unwrap();
        }
        Err(Error::NotCoordinator)
    }
}
