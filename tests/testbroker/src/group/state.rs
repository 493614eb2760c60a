//! The rebalance state machine of one group (the classic protocol).

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse, SyncGroupRequest};
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::millis;

/// The variants carry Kafka's names, which clients see.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
}

/// Who a request says it is from.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub member_id: &'a StrBytes,
    pub instance_id: &'a Option<StrBytes>,
    pub generation: i32,
}

#[derive(Clone)]
pub struct Member {
    pub client_id: StrBytes,
    pub instance_id: Option<StrBytes>,
    pub assignment: Bytes,
    protocols: Vec<JoinGroupRequestProtocol>,
    session_timeout: Duration,
    rebalance_timeout: Duration,
    last_seen: Instant,
    /// Blocked in JoinGroup or SyncGroup, and so unable to send heartbeats.
    waiting: bool,
}

impl Member {
    pub fn metadata(&self, protocol: &StrBytes) -> Option<Bytes> {
        self.protocols.iter().find(|p| p.name == *protocol).map(|p| p.metadata.clone())
    }
}

#[derive(Clone, Default)]
pub struct Group {
    pub phase: Phase,
    pub generation: i32,
    pub protocol_type: StrBytes,
    pub protocol: StrBytes,
    pub members: BTreeMap<StrBytes, Member>,
    leader: StrBytes,
    /// The members of the current generation, as its leader is told of them.
    roster: Vec<JoinGroupResponseMember>,
    /// When members that have not rejoined are dropped.
    rejoin_deadline: Option<Instant>,
}

impl Group {
    /// Admits a member. Returns its id, and the generation that it has to wait for.
    pub fn join(&mut self, request: &JoinGroupRequest, client: StrBytes) -> Result<(StrBytes, i32)> {
        let mut id = request.member_id.clone();
        let others = || self.members.iter().filter(|(other, _)| **other != id).map(|(_, m)| m);
        let shared = |p: &JoinGroupRequestProtocol| others().all(|m| m.metadata(&p.name).is_some());
        if !request.protocols.iter().any(shared)
            || (others().next().is_some() && request.protocol_type != self.protocol_type)
        {
            return Err(Error::InconsistentGroupProtocol);
        }
        let instance_id = request.group_instance_id.clone();
        if id.is_empty() {
            id = format!("{client}-{}", Uuid::new_v4()).into();
            self.members.retain(|_, m| instance_id.is_none() || m.instance_id != instance_id);
        } else {
            let unchanged = self.touch(&id, &instance_id)?.protocols == request.protocols;
            let settled =
                self.phase == Phase::CompletingRebalance || (self.phase == Phase::Stable && id != self.leader);
            if unchanged && settled {
                return Ok((id, self.generation));
            }
        }
        let member = Member {
            client_id: client,
            instance_id,
            assignment: Bytes::new(),
            protocols: request.protocols.clone(),
            session_timeout: millis(request.session_timeout_ms),
            // Version 0 has no rebalance timeout.
            rebalance_timeout: millis(match request.rebalance_timeout_ms {
                ..0 => request.session_timeout_ms,
                timeout => timeout,
            }),
            last_seen: Instant::now(),
            waiting: true,
        };
        self.protocol_type = request.protocol_type.clone();
        self.prepare_rebalance();
        self.members.insert(id.clone(), member);
        let generation = self.generation + 1;
        self.try_next_generation();
        Ok((id, generation))
    }

    /// What a member is told of the current generation.
    pub fn joined(&self, id: &StrBytes) -> JoinGroupResponse {
        JoinGroupResponse::default()
            .with_generation_id(self.generation)
            .with_protocol_type(Some(self.protocol_type.clone()))
            .with_protocol_name(Some(self.protocol.clone()))
            .with_leader(self.leader.clone())
            .with_member_id(id.clone())
            .with_members(if *id == self.leader { self.roster.clone() } else { Vec::new() })
    }

    /// Returns the caller's assignment, or `None` until the leader has brought them all.
    pub fn sync(&mut self, caller: Caller, request: &SyncGroupRequest) -> Result<Option<Bytes>> {
        self.heartbeat(caller)?;
        if self.phase == Phase::CompletingRebalance && *caller.member_id == self.leader {
            for assigned in &request.assignments {
                if let Some(member) = self.members.get_mut(&assigned.member_id) {
                    member.assignment = assigned.assignment.clone();
                }
            }
            self.enter(Phase::Stable);
        }
        let stable = self.phase == Phase::Stable;
        let member = self.touch(caller.member_id, caller.instance_id)?;
        member.waiting = !stable;
        Ok(stable.then(|| member.assignment.clone()))
    }

    pub fn heartbeat(&mut self, caller: Caller) -> Result<()> {
        self.check_current(caller)?;
        match self.phase {
            Phase::PreparingRebalance => Err(Error::RebalanceInProgress),
            _ => Ok(()),
        }
    }

    /// Whether the caller may commit offsets for this group.
    pub fn check_commit(&mut self, caller: Caller, transactional: bool) -> Result<()> {
        let outsider = caller.generation < 0 && caller.member_id.is_empty();
        if outsider && (transactional || self.phase == Phase::Empty) {
            return Ok(());
        }
        self.check_current(caller)?;
        match self.phase {
            Phase::CompletingRebalance if !transactional => Err(Error::RebalanceInProgress),
            _ => Ok(()),
        }
    }

    /// Removes a member. A static one may be named by its instance id alone.
    pub fn leave(&mut self, id: &StrBytes, instance_id: &Option<StrBytes>) -> Result<()> {
        let holder = self.holder_of(instance_id).filter(|_| id.is_empty());
        let id = holder.unwrap_or(id).clone();
        self.touch(&id, instance_id)?;
        self.members.remove(&id);
        self.prepare_rebalance();
        self.try_next_generation();
        Ok(())
    }

    /// Drops members that fell silent or failed to rejoin, and says whether there were any.
    pub fn expire(&mut self, now: Instant) -> bool {
        let overdue = self.rejoin_deadline.is_some_and(|deadline| now > deadline);
        let before = self.members.len();
        self.members.retain(|_, m| m.waiting || (!overdue && now < m.last_seen + m.session_timeout));
        let changed = self.members.len() < before;
        if changed {
            self.prepare_rebalance();
            self.try_next_generation();
        }
        changed
    }

    fn check_current(&mut self, caller: Caller) -> Result<()> {
        self.touch(caller.member_id, caller.instance_id)?;
        if caller.generation == self.generation { Ok(()) } else { Err(Error::IllegalGeneration) }
    }

    /// Finds a member and renews its session.
    fn touch(&mut self, id: &StrBytes, instance_id: &Option<StrBytes>) -> Result<&mut Member> {
        if self.holder_of(instance_id).is_some_and(|holder| holder != id) {
            return Err(Error::FencedInstanceId);
        }
        let member = self.members.get_mut(id).ok_or(Error::UnknownMemberId)?;
        member.last_seen = Instant::now();
        Ok(member)
    }

    fn holder_of(&self, instance_id: &Option<StrBytes>) -> Option<&StrBytes> {
        instance_id.as_ref()?;
        self.members.iter().find(|(_, m)| m.instance_id == *instance_id).map(|(id, _)| id)
    }

    fn prepare_rebalance(&mut self) {
        if self.phase != Phase::PreparingRebalance {
            self.enter(Phase::PreparingRebalance);
            let timeout = self.members.values().map(|member| member.rebalance_timeout).max();
            self.rejoin_deadline = timeout.map(|timeout| Instant::now() + timeout);
        }
    }

    /// Starts the next generation once every member has rejoined.
    fn try_next_generation(&mut self) {
        if !self.members.values().all(|member| member.waiting) {
            return;
        }
        self.generation += 1;
        let incumbent = self.members.get_key_value(&self.leader);
        let Some((leader_id, leader)) = incumbent.or(self.members.first_key_value()) else {
            return self.enter(Phase::Empty);
        };
        let shared = |name: &&StrBytes| self.members.values().all(|m| m.metadata(name).is_some());
        let protocol = leader.protocols.iter().map(|protocol| &protocol.name).find(shared);
        self.protocol = protocol.cloned().unwrap_or_default();
        self.leader = leader_id.clone();
        let introduce = |(id, member): (&StrBytes, &Member)| {
            JoinGroupResponseMember::default()
                .with_member_id(id.clone())
                .with_group_instance_id(member.instance_id.clone())
                .with_metadata(member.metadata(&self.protocol).unwrap_or_default())
        };
        self.roster = self.members.iter().map(introduce).collect();
        self.enter(Phase::CompletingRebalance);
    }

    /// A change of phase answers every waiting member, so their sessions start afresh.
    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.rejoin_deadline = None;
        for member in self.members.values_mut().filter(|member| member.waiting) {
            member.waiting = false;
            member.last_seen = Instant::now();
        }
    }
}
