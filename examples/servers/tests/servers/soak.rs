//! Many requests, one in ten of which faults. `SOAK_REQUESTS` says how many.

#![cfg(target_os = "linux")]

use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, thread};

use crate::client::Server;
use crate::{compression, images};

const CONNECTIONS: usize = 6;
const STAGES: u64 = 10;

/// A path, a body, and the answer: `None` for a fault.
type Request = (&'static str, Vec<u8>, Option<Vec<u8>>);

/// Resident bytes, mappings and file descriptors.
fn holdings(server: &Server) -> [usize; 3] {
    let read = |file| fs::read_to_string(server.proc(file)).unwrap();
    let pages: usize = read("statm").split(' ').nth(1).unwrap().parse().unwrap();
    [pages * 4096, read("maps").lines().count(), fs::read_dir(server.proc("fd")).unwrap().count()]
}

fn soak(name: &str, server: &Server, sound: &[Request], faulty: &[Request]) {
    let total = std::env::var("SOAK_REQUESTS").map_or(5000, |count| count.parse().unwrap());
    let (next, mut seen) = (AtomicU64::new(0), Vec::new());
    let mut connections: Vec<_> = (0..CONNECTIONS).map(|_| server.connect()).collect();
    let before = server.metric("sandbox_faults");
    for stage in 1..=STAGES {
        let more = |number| (number < total * stage / STAGES).then_some(number + 1);
        thread::scope(|scope| {
            for connection in &mut connections {
                scope.spawn(|| {
                    while let Ok(number) =
                        next.fetch_update(Ordering::SeqCst, Ordering::SeqCst, more)
                    {
                        let (path, body, answer) = match number % 10 {
                            9 => &faulty[(number / 10) as usize % faulty.len()],
                            _ => &sound[number as usize % sound.len()],
                        };
                        let (status, found) = connection.post(path, body);
                        let right = match answer {
                            Some(answer) => status == 200 && found == *answer,
                            None => status == 422 && found.starts_with(b"sandbox fault"),
                        };
                        assert!(
                            right,
                            "request {number}: {status} {}",
                            String::from_utf8_lossy(&found)
                        );
                    }
                });
            }
        });
        seen.push(holdings(server));
    }
    server.await_metric("sandbox_live", 0);
    assert_eq!(server.metric("sandbox_faults") - before, total / 10);
    eprintln!(
        "{name}: {total} requests; bytes, mappings and descriptors after each tenth: {seen:?}"
    );
    // Slots, their pages and threads come and go with the load, but a leak would grow with the requests.
    for (index, slack) in [4 << 20, 100, 1].into_iter().enumerate() {
        let early = seen[..4].iter().map(|held| held[index]).max().unwrap();
        let late = seen[6..].iter().map(|held| held[index]).min().unwrap();
        assert!(late <= early + slack, "{seen:?}");
    }
}

#[test]
fn the_compression_service_stays_right_and_flat() {
    let tenants = [
        "--tenant",
        "pro:64:20000:24",
        "--tenant",
        "small:6:20000:24",
        "--tenant",
        "hasty:64:1:24",
    ];
    let server = Server::start(compression::PROGRAM, &tenants);
    let mut sound = Vec::new();
    for seed in 0..50 {
        let plain = compression::text(seed * 1000, 100 + seed as usize * 150);
        let packed = zstd_sandbox::compress(&plain, 3).unwrap();
        sound.push(("/pro/compress", plain.clone(), Some(packed.clone())));
        sound.push(("/small/decompress", packed, Some(plain)));
    }
    sound.push(("/pro/decompress", Vec::new(), Some(Vec::new())));
    let large = compression::text(0, 140_000);
    let mut faulty = vec![("/small/compress?level=19", large.clone(), None); 9];
    faulty.push(("/hasty/compress?level=19", large, None));
    soak("compression", &server, &sound, &faulty);
}

#[test]
fn the_image_service_stays_right_and_flat() {
    let server = Server::start(images::PROGRAM, &["--deadline", "20000"]);
    let mut sound = Vec::new();
    for file in [images::PNG, images::JPEG, &images::webp()] {
        for path in ["/thumbnail?size=6", "/thumbnail?size=9", "/thumbnail?size=12"] {
            sound.push((path, file.to_vec(), Some(server.post(path, file).1)));
        }
    }
    soak("images", &server, &sound, &[("/thumbnail", images::greedy(), None)]);
}
