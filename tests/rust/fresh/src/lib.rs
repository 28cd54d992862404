//! A project with no mark and no entry, for `wasmify audit --apply`.

pub fn checksum(data: &[u8]) -> u32 {
    (0..data.len()).map(|at| u32::from(unsafe { *data.get_unchecked(at) })).sum()
}

/// # Safety
///
/// `byte` must be readable.
pub unsafe fn cannot_cross(byte: *const u8) -> u8 {
    unsafe { *byte }
}

pub fn link(document: &str) -> String {
    let numbers = json::parse(document).unwrap();
    let numbers: smallvec::SmallVec<[u8; 4]> =
        numbers.members().filter_map(|it| it.as_u8()).collect();
    let mut turned = [0; 4];
    transpose::transpose(&numbers, &mut turned, 2, 2);
    urlencoding::encode(&format!("{turned:?} {}", checksum(&turned))).into_owned()
}

#[test]
fn the_work_is_done_in_sandboxes() {
    assert_eq!(link("[1, 2, 3, 4]"), "%5B1%2C%203%2C%202%2C%204%5D%2010");
    let mut called: Vec<_> = wasmify_runtime::counters()
        .into_iter()
        .filter(|it| it.calls > 0)
        .map(|it| it.name)
        .collect();
    called.sort();
    assert_eq!(called, ["fresh", "json", "transpose", "urlencoding"]);
}
