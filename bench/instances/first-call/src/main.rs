fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("zlib") => assert_eq!(libz_sandbox::crc32(0, b"123456789").unwrap(), 0xcbf4_3926),
        _ => assert!(!zstd_sandbox::compress(b"123456789", 3).unwrap().is_empty()),
    }
}
