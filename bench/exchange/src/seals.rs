//! Sealing and unsealing a vault, beside the two bare system calls on a written page of its own.

use std::ptr::null_mut;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};
use wasmify_runtime::vault::Vault;

use crate::timer::{Timer, Variant};

const PAGE: usize = 4096;

pub fn run(timer: &mut Timer) {
    // SAFETY: the pages are new. The advice keeps the middle one a mapping of its own, which spares
    // each call a split or a merge.
    let page = unsafe {
        let pages = libc::mmap(null_mut(), 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ne!(pages, MAP_FAILED);
        let page = pages.add(PAGE);
        assert_eq!(libc::madvise(page, PAGE, libc::MADV_DONTDUMP), 0);
        assert_eq!(libc::mprotect(page, PAGE, PROT_READ | PROT_WRITE), 0);
        page.cast::<u8>().write(1);
        page
    };
    // SAFETY: nothing else uses the page.
    let bare = move || {
        [PROT_NONE, PROT_READ | PROT_WRITE].map(|it| unsafe { libc::mprotect(page, PAGE, it) })
    };
    let mut paged = Vault::new([1u8; 32]).and_then(Vault::for_all_threads).unwrap();
    let name = "seal and unseal a vault with mprotect";
    let mut rows = vec![
        (name, Variant::new("unsandboxed", bare)),
        (name, Variant::new("native", move || paged.private(|| ()))),
    ];
    match Vault::new([1u8; 32]).unwrap() {
        mut keyed if keyed.has_key() => {
            rows.push((
                "seal and unseal a vault with a key",
                Variant::new("native", move || keyed.private(|| ())),
            ));
        }
        _ => eprintln!("a vault with a key is not measured: there is none to be had"),
    }
    timer.interleave(1, rows);
}
