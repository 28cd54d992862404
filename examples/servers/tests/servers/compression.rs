use std::process::Command;

use crate::client::Server;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_compression");

/// Words that compress, but not at once. They differ with the seed.
pub fn text(seed: u64, len: usize) -> Vec<u8> {
    let words = (seed..).map(|at| format!("{} ", at.wrapping_mul(at ^ 0x9e37_79b9) % 9973));
    words.flat_map(String::into_bytes).take(len).collect()
}

fn message((status, body): (u16, Vec<u8>)) -> (u16, String) {
    (status, String::from_utf8(body).unwrap())
}

#[test]
fn it_compresses_and_refuses_what_is_wrong() {
    let tenants = ["--tenant", "free:16:20000:4", "--tenant", "pro:256:20000:4"];
    let (server, plain) = (Server::start(PROGRAM, &tenants), text(0, 300_000));
    let (status, packed) = server.post("/free/compress?level=5", &plain);
    assert!(status == 200 && zstd_sandbox::decompress(&packed, plain.len()).unwrap() == plain);
    assert!(server.post("/pro/decompress", &packed) == (200, plain.clone()));
    assert!(server.post("/pro/decompress", &packed.repeat(2)) == (200, plain.repeat(2)));

    let bomb = zstd_sandbox::compress(&vec![0; 20 << 20], 3).unwrap();
    for (path, body, status) in [
        ("/free/decompress", &packed[..1000], 400),
        ("/free/decompress", b"not zstd", 400),
        ("/free/compress?level=99", b"", 400),
        ("/nobody/compress", b"", 404),
        ("/free/decompress", &bomb, 413),
        ("/pro/decompress", &bomb, 200),
        ("/free/compress", &vec![0; (4 << 20) + 1], 413),
    ] {
        assert_eq!(server.post(path, body).0, status, "{path}");
    }
    assert_eq!(server.metric("sandbox_faults"), 0);
}

#[test]
fn a_tenant_that_exceeds_its_limits_gets_a_fault_of_its_own() {
    let tenants =
        ["--tenant", "small:8:20000:4", "--tenant", "hasty:256:1:4", "--tenant", "pro:256:20000:4"];
    let (server, plain) = (Server::start(PROGRAM, &tenants), text(0, 600_000));
    for (tenant, cause) in [("small", "the limit is 8388608"), ("hasty", "deadline of 1ms")] {
        let (status, text) = message(server.post(&format!("/{tenant}/compress?level=19"), &plain));
        assert!(status == 422 && text.contains(cause), "{status} {text}");
    }
    assert_eq!(server.post("/pro/compress?level=19", &plain).0, 200);
    assert_eq!(server.post("/small/compress", &plain).0, 200);
    server.await_metric("sandbox_faults", 2);
}

#[test]
fn a_full_pool_is_a_503_until_the_client_that_fills_it_hangs_up() {
    let args = [
        "--instances",
        "1",
        "--wait",
        "10",
        "--tenant",
        "a:512:60000:1",
        "--tenant",
        "b:16:1000:1",
    ];
    let server = Server::start(PROGRAM, &args);
    let (mut slow, started) = (server.connect(), server.metric("sandbox_instances"));
    slow.send("POST", "/a/compress?level=19", &text(0, 30 << 20));
    server.await_metric("sandbox_instances", started + 1);
    assert_eq!((server.post("/a/compress", b"").0, server.post("/b/compress", b"").0), (429, 503));
    drop(slow);
    // The fault is the cancellation: the guest has not been left to finish.
    server.await_metric("sandbox_faults", 1);
    server.await_metric("sandbox_live", 0);
    assert_eq!(server.post("/b/compress", b"").0, 200);
}

#[test]
fn a_wrong_option_is_an_error_at_the_start() {
    for (args, cause) in [
        (["--tenant", "a:1"], "NAME:MIB:MS:N"),
        (["--tenant", "a:1:1:1"], "limit"),
        (["--instances", "0"], "capacity"),
        (["--port", "80"], "not an option"),
    ] {
        let output = Command::new(PROGRAM).args(args).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && errors.contains(cause), "{errors}");
    }
}
