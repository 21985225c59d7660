//! The agents, against scripted models and real tools.

mod budget;
mod callbacks;
mod compaction;
mod crash;
mod nesting;
mod pes;
mod policy;
mod replay;
mod support;
mod suspension;
mod threads;
mod tool_loop;
mod typed;
