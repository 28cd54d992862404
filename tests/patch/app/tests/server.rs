//! An axum server whose only C is behind tower-http's decompression.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use patched_app::{gzip, resident_kib, text};
use tower_http::decompression::RequestDecompressionLayer;
use wasmify_runtime::drop_in::Settings;

const INSTANCES: usize = 300;

fn serve(runtime: &tokio::runtime::Runtime) -> SocketAddr {
    let length = axum::routing::post(async |body: Bytes| body.len().to_string());
    let app = axum::Router::new().route("/", length).layer(RequestDecompressionLayer::new());
    let listener =
        runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(axum::serve(listener, app).into_future());
    address
}

/// Announces all of `body`, and sends the first `sent` bytes.
fn upload(address: SocketAddr, body: &[u8], sent: usize) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let head = "POST / HTTP/1.1\r\nhost: test\r\nconnection: close\r\ncontent-encoding: gzip";
    let head = format!("{head}\r\ncontent-length: {}\r\n\r\n", body.len());
    // The server may refuse before it has read everything.
    let _ = socket.write_all(&[head.as_bytes(), &body[..sent]].concat());
    socket
}

/// The status and the body of the response.
fn post(address: SocketAddr, body: &[u8]) -> (u16, String) {
    let mut response = Vec::new();
    let _ = upload(address, body, body.len()).read_to_end(&mut response);
    let response = String::from_utf8(response).unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < end, "{what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn it_survives_bombs_crashes_and_stalled_uploads() {
    Settings::new().instances(INSTANCES).apply();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    let address = serve(&runtime);
    let good = gzip(&text(100_000)).unwrap();
    let works = || post(address, &good) == (200, "100000".to_owned());
    assert!(works());

    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    (0..4096).for_each(|_| bomb.write_all(&[0; 1 << 16]).unwrap());
    let (bomb, before) = (bomb.finish().unwrap(), resident_kib());
    (0..20).for_each(|_| assert_eq!(post(address, &bomb).0, 413));
    println!("resident: {before} KiB before 20 bombs of 256 MiB, {} KiB after", resident_kib());
    assert!(resident_kib() < before + (32 << 10));

    let crash = [&good[..10], &patched_app::trick('t')].concat();
    assert_eq!(post(address, &crash).0, 400);
    assert!(works());

    let stall = |count| (0..count).map(|_| upload(address, &good, 1000)).collect::<Vec<_>>();
    let stalled = stall(200);
    assert!(works());
    println!("resident with 200 stalled uploads: {} KiB", resident_kib());
    // An upload that arrives while a probe has the last instance is refused, so more keep coming.
    let mut more = stall(INSTANCES - 200);
    eventually("a full server refuses", || {
        more.extend(stall(1));
        post(address, &good).0 == 400
    });
    drop((stalled, more));
    eventually("it recovers", works);
}
