//! A stand-in for a user's own proxy and all that is behind it. Every `.test` host is one scripted
//! server on loopback, so nothing leaves this machine.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::support::Server;

const HOSTS: [&str; 4] = ["shop.test", "status.test", "llm.test", "eu.stats.test"];

const SOCKS_VERSION: u8 = 5;

pub struct Internet {
    url: String,
    certificate: NamedTempFile,
    /// The first line of each connection that gave the password.
    asked: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

impl Internet {
    pub fn to(server: &Server) -> Self {
        let made = rcgen::generate_simple_self_signed(HOSTS.map(String::from)).unwrap();
        let (certificate, encoded) = (NamedTempFile::new().unwrap(), BASE64_STANDARD.encode(made.cert.der()));
        let pem = format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
        std::fs::write(&certificate, pem).unwrap();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.into()], key.into()).unwrap();
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://me:pw@{}", listener.local_addr().unwrap());
        let (asked, origin) = (Arc::<Mutex<Vec<String>>>::default(), server.url("").replace("http://", ""));
        let log = Arc::clone(&asked);
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, origin.clone(), acceptor.clone(), Arc::clone(&log)));
            }
        });
        Self { url, certificate, asked, _runtime: runtime }
    }

    /// The user's variables.
    pub fn variables(&self) -> [(&str, &str); 3] {
        let certificate = self.certificate.path().to_str().unwrap();
        [("HTTPS_PROXY", &self.url), ("http_proxy", &self.url), ("SSL_CERT_FILE", certificate)]
    }

    /// What was asked for since the last call of this, each once and sorted.
    pub fn take(&self) -> Vec<String> {
        let mut asked = std::mem::take(&mut *self.asked.lock().unwrap());
        asked.sort();
        asked.dedup();
        asked
    }
}

async fn carry(
    mut client: TcpStream,
    origin: String,
    acceptor: TlsAcceptor,
    log: Arc<Mutex<Vec<String>>>,
) -> std::io::Result<(u64, u64)> {
    let mut first = [0];
    if client.peek(&mut first).await? == 1 && first == [SOCKS_VERSION] {
        let (host, port) = greet_socks(&mut client).await?;
        log.lock().unwrap().push(format!("SOCKS {host}:{port}"));
        let mut server = TcpStream::connect(origin).await?;
        return copy_bidirectional(&mut acceptor.accept(client).await?, &mut server).await;
    }
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }
    assert!(head.contains(&BASE64_STANDARD.encode("me:pw")), "{head}");
    log.lock().unwrap().push(head.split(" HTTP/").next().unwrap().into());
    let mut server = TcpStream::connect(origin).await?;
    if !head.starts_with("CONNECT") {
        server.write_all(head.as_bytes()).await?;
        return copy_bidirectional(&mut client, &mut server).await;
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut acceptor.accept(client).await?, &mut server).await
}

/// Takes the password, and gives the host and port that the client asks for by name.
async fn greet_socks(client: &mut TcpStream) -> std::io::Result<(String, u16)> {
    async fn counted(client: &mut TcpStream, skipped: usize) -> std::io::Result<String> {
        client.read_exact(&mut vec![0; skipped]).await?;
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await?;
        Ok(String::from_utf8(bytes).unwrap())
    }
    counted(client, 1).await?;
    client.write_all(&[SOCKS_VERSION, 2]).await?;
    assert_eq!([counted(client, 1).await?, counted(client, 0).await?], ["me", "pw"]);
    client.write_all(&[1, 0]).await?;
    let asked = (counted(client, 4).await?, client.read_u16().await?);
    client.write_all(&[SOCKS_VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(asked)
}
