//! Uses zstd in the versions of 2024.

#[test]
fn a_frame_goes_there_and_back() {
    let packed = zstd::encode_all(&b"hello"[..], 3).unwrap();
    assert_eq!(zstd::decode_all(&packed[..]).unwrap(), b"hello");
    assert!(zstd::decode_all(&packed[1..]).is_err());
}
