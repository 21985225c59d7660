//! What every route has.

use std::{sync::Arc, time::Duration};

use art_core::{Result, journal::Journal};
use art_host::{Delivery, Host};
use art_web::Access;
use futures_util::future::BoxFuture;
use http::{StatusCode, request::Parts};

use crate::{Caller, failure::Failure, limits::Limits};

pub(crate) type Identify = dyn Fn(Parts) -> BoxFuture<'static, Result<Caller>> + Send + Sync;

pub(crate) struct App {
    pub(crate) host: Host,
    pub(crate) access: Access,
    pub(crate) identify: Option<Box<Identify>>,
    pub(crate) limits: Arc<Limits>,
    pub(crate) max_body_bytes: usize,
    pub(crate) shows_thinking: bool,
    pub(crate) delivery: Delivery,
    pub(crate) grace: Duration,
}

impl App {
    pub(crate) fn check_agent(&self, name: &str) -> Result<(), Failure> {
        match self.host.team().agent(name) {
            Ok(_) => Ok(()),
            Err(error) => Err(Failure::new(StatusCode::NOT_FOUND, error.message())),
        }
    }

    pub(crate) fn journal(&self) -> &dyn Journal {
        &**self.host.threads().journal()
    }
}
