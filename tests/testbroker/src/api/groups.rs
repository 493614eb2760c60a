//! Membership and administration of consumer groups.

use std::collections::BTreeMap;

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{
    DeleteGroupsRequest, DeleteGroupsResponse, DescribeGroupsRequest, DescribeGroupsResponse, HeartbeatRequest,
    HeartbeatResponse, JoinGroupRequest, JoinGroupResponse, LeaveGroupRequest, LeaveGroupResponse, ListGroupsRequest,
    ListGroupsResponse, SyncGroupRequest, SyncGroupResponse,
};

use super::{Context, text};
use crate::broker::Broker;
use crate::error::{Error, Result, code};
use crate::group::{Caller, Group};

pub fn join(context: &Context, request: JoinGroupRequest) -> JoinGroupResponse {
    let client = context.header.client_id.clone().unwrap_or_default();
    context.broker.groups.join(&request, client).unwrap_or_else(|error| {
        JoinGroupResponse::default().with_error_code(error.code()).with_member_id(request.member_id)
    })
}

pub fn sync(context: &Context, request: SyncGroupRequest) -> SyncGroupResponse {
    let result = context.broker.groups.sync(&request);
    result.unwrap_or_else(|error| SyncGroupResponse::default().with_error_code(error.code()))
}

pub fn heartbeat(context: &Context, request: HeartbeatRequest) -> HeartbeatResponse {
    let caller = Caller {
        member_id: &request.member_id,
        instance_id: &request.group_instance_id,
        generation: request.generation_id,
    };
    let result = context.broker.groups.update(&request.group_id, |group| group.heartbeat(caller));
    HeartbeatResponse::default().with_error_code(code(&result))
}

pub fn leave(context: &Context, request: LeaveGroupRequest) -> LeaveGroupResponse {
    context.broker.groups.update(&request.group_id, |group| {
        let response = LeaveGroupResponse::default();
        if context.version < 3 {
            return response.with_error_code(code(&group.leave(&request.member_id, &None)));
        }
        let members = request.members.into_iter().map(|member| {
            MemberResponse::default()
                .with_error_code(code(&group.leave(&member.member_id, &member.group_instance_id)))
                .with_member_id(member.member_id)
                .with_group_instance_id(member.group_instance_id)
        });
        response.with_members(members.collect())
    })
}

pub fn list(context: &Context, request: ListGroupsRequest) -> ListGroupsResponse {
    let states = &request.states_filter;
    let groups = known_groups(context.broker).into_iter().map(|(name, group)| {
        ListedGroup::default()
            .with_group_id(text(name))
            .with_group_state(text(format!("{:?}", group.phase)))
            .with_protocol_type(group.protocol_type)
    });
    let wanted = groups.filter(|group| states.is_empty() || states.contains(&group.group_state));
    ListGroupsResponse::default().with_groups(wanted.collect())
}

pub fn describe(context: &Context, request: DescribeGroupsRequest) -> DescribeGroupsResponse {
    let known = known_groups(context.broker);
    let groups = request.groups.into_iter().map(|name| {
        let Some(group) = known.get(name.as_str()) else {
            return DescribedGroup::default().with_group_id(name).with_group_state(text("Dead"));
        };
        let members = group.members.iter().map(|(id, member)| {
            DescribedGroupMember::default()
                .with_member_id(id.clone())
                .with_group_instance_id(member.instance_id.clone())
                .with_client_id(member.client_id.clone())
                .with_client_host(text("/127.0.0.1"))
                .with_member_metadata(member.metadata(&group.protocol).unwrap_or_default())
                .with_member_assignment(member.assignment.clone())
        });
        DescribedGroup::default()
            .with_group_id(name)
            .with_group_state(text(format!("{:?}", group.phase)))
            .with_protocol_type(group.protocol_type.clone())
            .with_protocol_data(group.protocol.clone())
            .with_members(members.collect())
    });
    DescribeGroupsResponse::default().with_groups(groups.collect())
}

pub fn delete(context: &Context, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
    let results = request.groups_names.into_iter().map(|name| {
        let result = delete_one(context.broker, &name);
        DeletableGroupResult::default().with_group_id(name).with_error_code(code(&result))
    });
    DeleteGroupsResponse::default().with_results(results.collect())
}

fn delete_one(broker: &Broker, name: &str) -> Result<()> {
    let known = broker.groups.delete(name)?;
    let offsets = broker.offsets.delete(|key| key.group == name)?;
    if known || offsets > 0 { Ok(()) } else { Err(Error::GroupIdNotFound) }
}

/// After a restart, a group is known only by its committed offsets.
fn known_groups(broker: &Broker) -> BTreeMap<String, Group> {
    let mut groups = broker.groups.all();
    for key in broker.offsets.keys(|_| true) {
        groups.entry(key.group).or_default();
    }
    groups
}
