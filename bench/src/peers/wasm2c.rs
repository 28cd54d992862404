//! A library that `scripts/lib/wasm2c.py` has built.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Peer;

#[repr(C)]
struct Export {
    name: *const c_char,
    call: unsafe extern "C" fn(*const u64) -> u64,
}

/// The library has one instance, so only one of these may be in use for it at a time.
pub struct Wasm2c {
    exports: *const Export,
    memory: unsafe extern "C" fn(*mut usize) -> *mut u8,
}

impl Wasm2c {
    /// `None` if there is no such library.
    pub fn start(library: &Path) -> Option<Self> {
        let path = CString::new(library.as_os_str().as_bytes()).unwrap();
        // SAFETY: the script has written these symbols with these types.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW).as_mut()?;
            let mut symbol = |name: &CStr| libc::dlsym(library, name.as_ptr());
            std::mem::transmute::<*mut c_void, unsafe extern "C" fn()>(symbol(c"peer_start"))();
            let memory = symbol(c"peer_memory");
            let memory = std::mem::transmute::<*mut c_void, unsafe extern "C" fn(_) -> _>(memory);
            Some(Self { exports: symbol(c"peer_functions").cast(), memory })
        }
    }
}

impl Peer for Wasm2c {
    fn find(&mut self, wanted: &str) -> usize {
        // SAFETY: the names are C strings, and a null one ends the table.
        let name =
            |index| unsafe { Some(CStr::from_ptr((*self.exports.add(index)).name.as_ref()?)) };
        (0..).map_while(name).position(|name| name.to_bytes() == wanted.as_bytes()).expect(wanted)
    }

    fn run(&mut self, function: usize, args: &[u64]) -> u64 {
        let words: [u64; 16] = std::array::from_fn(|at| args.get(at).copied().unwrap_or(0));
        // SAFETY: `find` gave the position, and no function has more parameters.
        unsafe { ((*self.exports.add(function)).call)(words.as_ptr()) }
    }

    fn memory(&mut self) -> &mut [u8] {
        let mut len = 0;
        // SAFETY: the library gives its memory and the length of that.
        unsafe { std::slice::from_raw_parts_mut((self.memory)(&mut len), len) }
    }
}
