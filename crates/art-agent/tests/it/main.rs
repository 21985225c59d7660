//! The agents, against scripted models and real tools.

mod answers;
mod budget;
mod callbacks;
mod compaction;
mod context;
mod crash;
mod crash_teams;
mod failed_workflows;
mod hooks;
mod keys;
mod nesting;
mod pes;
mod policy;
mod refused;
mod replay;
mod steps;
mod stored;
mod support;
mod suspension;
mod team_spending;
mod team_waits;
mod teams;
mod threads;
mod tool_loop;
mod typed;
