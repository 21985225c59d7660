//! The client and the worker on Redis servers that the tests start. Jobs and model replies are synthetic.

mod fleet;
mod inspection;
mod recovery;
mod runs;
mod steps;
mod teams;
