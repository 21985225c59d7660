//! Writes as the first release does, which keeps no indexes. The values are synthetic.

use redis::{Commands, Connection};
use serde_json::json;

/// Writes the summary of a thread of one record.
pub(crate) fn old_append(redis: &mut Connection, id: &str, status: &str) {
    let summary = json!({
        "id": id, "title": "", "status": status, "records": 1, "last_run": 0, "last_plan": null,
        "open_suspension": null, "created_at": 1, "updated_at": 1,
    });
    let order: u64 = redis.incr("savant:threads:appends", 1).unwrap();
    let mut append = redis::pipe();
    append.hset(format!("savant:thread:head:{id}"), "summary", summary.to_string());
    append.zadd("savant:threads:order", id, order).exec(redis).unwrap();
}

pub(crate) fn old_delete(redis: &mut Connection, id: &str) {
    redis::pipe().del(format!("savant:thread:head:{id}")).zrem("savant:threads:order", id).exec(redis).unwrap();
}
