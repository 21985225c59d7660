//! Finds a server a loopback port.

use std::net::{Ipv4Addr, TcpListener};

use art_core::{Error, ErrorKind, Result};

const PORTS_TRIED: usize = 5;

pub(crate) fn on_a_free_port(mut start: impl FnMut(u16) -> Result<()>) -> Result<()> {
    let mut tried = 0;
    loop {
        tried += 1;
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let free = free.map_err(|error| Error::new(ErrorKind::Other, format!("no loopback port is free: {error}")))?;
        match start(free.port()) {
            // Another process took the port between our look and the server's bind.
            Err(error) if tried < PORTS_TRIED && error.message().contains("already in use") => {}
            outcome => return outcome,
        }
    }
}
