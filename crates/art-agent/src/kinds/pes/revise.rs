//! Merges a drafted todo list into the saved one, and checks that the result can be run.

use art_core::{
    ToolSet,
    journal::{ItemStatus, Plan, Revision, Timestamp, TodoItem},
};

use super::is_running;

/// The plan for a new question.
pub(super) fn refine(saved: Option<&Plan>, mut draft: Plan, tools: &ToolSet) -> Result<Plan, String> {
    let Some(saved) = saved else {
        for item in &mut draft.items {
            item.status = ItemStatus::Pending;
        }
        return check(draft, tools);
    };
    rename_reused_ids(saved, &mut draft);
    update(saved, draft, tools)
}

/// The saved plan with the draft's list. Completed and running items stay as they are, listed or not.
pub(super) fn update(saved: &Plan, mut draft: Plan, tools: &ToolSet) -> Result<Plan, String> {
    let is_fixed = |item: &&TodoItem| item.status == ItemStatus::Completed || is_running(item);
    let mut items: Vec<_> = saved.items.iter().filter(is_fixed).map(bare).collect();
    draft.items.retain(|item| items.iter().all(|fixed| fixed.id != item.id));
    for mut item in draft.items {
        // Only running an item can complete or fail it.
        let was = find(saved, &item.id).map(|known| known.status);
        if item.status != ItemStatus::Cancelled && was != Some(item.status) {
            item.status = ItemStatus::Pending;
        }
        items.push(item);
    }
    draft.items = items;
    for (drafted, kept) in
        [(&mut draft.title, &saved.title), (&mut draft.intent, &saved.intent), (&mut draft.approach, &saved.approach)]
    {
        if drafted.is_empty() {
            drafted.clone_from(kept);
        }
    }
    draft.revision = Some(compare(saved, &draft));
    check(draft, tools)
}

/// Models like to number a new question's steps from 1 again. Those are new steps, not the completed ones.
fn rename_reused_ids(saved: &Plan, draft: &mut Plan) {
    for index in 0..draft.items.len() {
        let item = &draft.items[index];
        let is_other_work = |known: &TodoItem| {
            known.status == ItemStatus::Completed
                && item.status != known.status
                && item.description != known.description
        };
        if !find(saved, &item.id).is_some_and(is_other_work) {
            continue;
        }
        let is_free = |id: &String| find(saved, id).is_none() && find(draft, id).is_none();
        let fresh = (1_usize..).map(|number| number.to_string()).find(is_free).unwrap_or_default();
        let reused = std::mem::replace(&mut draft.items[index].id, fresh.clone());
        let later = draft.items[index + 1..].iter_mut().flat_map(|item| &mut item.dependencies);
        for id in later.filter(|id| **id == reused) {
            id.clone_from(&fresh);
        }
    }
}

fn find<'a>(plan: &'a Plan, id: &str) -> Option<&'a TodoItem> {
    plan.items.iter().find(|item| item.id == id)
}

/// Without what the journal already holds.
fn bare(item: &TodoItem) -> TodoItem {
    let mut item = item.clone();
    item.result = None;
    item.created_at = Timestamp::default();
    item.updated_at = Timestamp::default();
    item
}

fn compare(old: &Plan, new: &Plan) -> Revision {
    let mut revision = Revision::default();
    for item in &new.items {
        match find(old, &item.id) {
            None => revision.added.push(item.id.clone()),
            Some(known) if bare(known) != *item => revision.modified.push(item.id.clone()),
            Some(_) => {}
        }
    }
    revision.removed = old.items.iter().filter(|it| find(new, &it.id).is_none()).map(|it| it.id.clone()).collect();
    revision
}

/// "result of step 1" can only mean step 1, and a step that needs itself needs nothing.
fn tidy_dependencies(plan: &mut Plan) {
    let ids: Vec<_> = plan.items.iter().map(|item| item.id.clone()).collect();
    for item in &mut plan.items {
        for needed in item.dependencies.iter_mut().filter(|needed| !ids.contains(needed)) {
            let is_named =
                |id: &&String| needed.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == *id);
            if let [only] = ids.iter().filter(is_named).collect::<Vec<_>>()[..] {
                needed.clone_from(only);
            }
        }
        item.dependencies.retain(|needed| *needed != item.id);
    }
}

fn check(mut plan: Plan, tools: &ToolSet) -> Result<Plan, String> {
    tidy_dependencies(&mut plan);
    let (mut waiting, settled): (Vec<_>, Vec<_>) = plan.items.iter().partition(|it| it.status == ItemStatus::Pending);
    for item in &waiting {
        let id = &item.id;
        if plan.items.iter().filter(|other| other.id == *id).count() > 1 {
            return Err(format!("two steps have the id {id}"));
        }
        if let Some(unknown) = item.dependencies.iter().find(|needed| find(&plan, needed).is_none()) {
            return Err(format!("step {id} needs {unknown}, which is not the id of a step"));
        }
        if let Some(unknown) = item.required_tools.iter().find(|name| tools.find(name).is_none()) {
            return Err(format!("step {id} uses {unknown}, which is not one of the tools"));
        }
    }
    let mut reached: Vec<_> = settled.into_iter().map(|item| &item.id).collect();
    while let Some(next) = waiting.iter().position(|item| item.dependencies.iter().all(|id| reached.contains(&id))) {
        reached.push(&waiting.remove(next).id);
    }
    match waiting.first() {
        Some(stuck) => Err(format!("step {} can never start, because its `needs` form a cycle", stuck.id)),
        None => Ok(plan),
    }
}
