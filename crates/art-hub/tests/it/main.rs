//! The hub, as a client sees it over HTTP. Every journal and job here is synthetic.

mod guards;
mod monitor;
mod queue;
mod scale;
mod support;
mod teams;
mod threads;
