//! The entries of a granted folder.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::ffi::OsStringExt;

use cap_std::fs::Dir;

use crate::wasi::descriptors::Entry;
use crate::wasi::files::{FOLDER, REGULAR_FILE};

pub(super) fn read(folder: &Dir) -> io::Result<Vec<Entry>> {
    let own = super::describe(&folder.dir_metadata()?).1;
    let mut entries = vec![entry(b".".into(), own, FOLDER), entry(b"..".into(), own, FOLDER)];
    for found in folder.entries()? {
        let found = found?;
        // It has been removed since it was found.
        let Ok(metadata) = found.metadata() else { continue };
        let kind = match (metadata.is_dir(), metadata.is_file()) {
            (true, _) => FOLDER,
            (_, true) => REGULAR_FILE,
            _ => 0,
        };
        entries.push(entry(found.file_name().into_vec(), super::describe(&metadata).1, kind));
    }
    entries.sort_unstable_by_key(|it| it.cookie);
    Ok(entries)
}

fn entry(name: Vec<u8>, inode: u64, kind: u64) -> Entry {
    // The cookie 0 stands for the start, and C keeps a cookie in a signed number.
    let cookie = BuildHasherDefault::<DefaultHasher>::new().hash_one(&name) >> 1 | 1;
    Entry { cookie, name, inode, kind: kind as u8 }
}
