//! The model server: HTTP/1.1 on loopback, serving one workload from replies that are rendered beforehand.

mod chat;
mod script;
mod wires;

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use memchr::memmem;
use script::{Reply, Script};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};
use workload::Workload;

const TOKEN_PAUSE: Duration = Duration::from_millis(20);

/// Prints its URL, and serves until its standard input closes.
pub fn serve(workload: Workload) -> Result<()> {
    workload::raise_file_limit()?;
    let script = Arc::new(Script::new(workload));
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(0);
    });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = socket.listen(16_384)?;
        println!("http://{}", listener.local_addr()?);
        loop {
            let (connection, _) = listener.accept().await.context("the mock cannot accept; see `ulimit -Hn`")?;
            // A client may hang up once it has read a stream's last event, so a broken connection is no fault.
            tokio::spawn(converse(connection, script.clone()));
        }
    })
}

async fn converse(mut connection: TcpStream, script: Arc<Script>) -> Result<()> {
    connection.set_nodelay(true)?;
    let mut request = Vec::with_capacity(1024);
    while let Some(head_length) = read_request(&mut connection, &mut request).await? {
        let (head, body) = request.split_at(head_length);
        match script.reply(head, body) {
            Ok(Reply::AtOnce(bytes)) => connection.write_all(bytes).await?,
            Ok(Reply::Paced { start, tokens, end, all_open }) => {
                connection.write_all(start).await?;
                all_open.wait().await;
                for token in tokens {
                    tokio::time::sleep(TOKEN_PAUSE).await;
                    connection.write_all(token).await?;
                }
                connection.write_all(end).await?;
            }
            Err(fault) => {
                eprintln!("the mock refuses a request: {fault}");
                connection.write_all(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n").await?;
            }
        }
    }
    Ok(())
}

/// Reads one request into `buffer` and gives the length of its head, or `None` if the client has gone.
async fn read_request(connection: &mut TcpStream, buffer: &mut Vec<u8>) -> Result<Option<usize>> {
    buffer.clear();
    let mut lengths = None;
    while connection.read_buf(buffer).await? > 0 {
        if lengths.is_none()
            && let Some(end) = memmem::find(buffer, b"\r\n\r\n")
        {
            let length = str::from_utf8(&buffer[..end])?.lines().find_map(|it| it.strip_prefix("content-length: "));
            let body: usize = length.context("the request has no length")?.parse()?;
            buffer.reserve(body);
            lengths = Some((end + 4, body));
        }
        if let Some((head, _)) = lengths.filter(|(head, body)| buffer.len() >= head + body) {
            return Ok(Some(head));
        }
    }
    Ok(None)
}
