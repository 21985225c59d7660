//! The client and the worker on Redis servers that the tests start. Jobs and model replies are synthetic.

mod backlog;
mod callbacks;
mod fleet;
mod inspection;
mod lines;
mod outages;
mod own_agents;
mod recovery;
mod runs;
mod sentinel;
mod shop;
mod steps;
mod teams;
