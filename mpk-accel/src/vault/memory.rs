//! A vault's pages. All vaults lie in one zone of the address space, which a filter can name, with
//! a closed page after each.

use std::ops::Range;
use std::sync::Mutex;
use std::{io, ptr};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::keys::{self, KeyLease};
use super::sys;
use crate::Access;
use crate::poison::lock;
use crate::ranges::Ranges;
use crate::system::{OPEN, page_size};

const FIRST_GIB: u64 = 64;
const ZONE: usize = 256 << 20;
/// The zone's bounds are multiples of this, and nothing else is mapped this close below it.
const MARGIN: usize = 2 << 20;
const CLOSED: MprotectFlags = MprotectFlags::empty();

static FREE: Mutex<Option<(Range<usize>, Ranges)>> = Mutex::new(None);

pub struct VaultMemory {
    pages: *mut [u8],
    /// The addresses of the pages and of the closed page after them.
    taken: Range<usize>,
    key: Option<KeyLease>,
}

pub fn zone() -> io::Result<Range<usize>> {
    let mut free = lock(&FREE);
    if let Some((zone, _)) = &*free {
        return Ok(zone.clone());
    }
    // A child process inherits the filter, so the zone is far below where it will map anything. If
    // this is such a child, the first place is its parent's zone, and is left alone.
    let mut zone = reserve(FIRST_GIB);
    for gib in FIRST_GIB + 1..2 * FIRST_GIB {
        if zone.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EPERM)) {
            zone = reserve(gib);
        }
    }
    let zone = zone?;
    Ok(free.insert((zone.clone(), Ranges::new(zone))).0.clone())
}

fn reserve(gib: u64) -> io::Result<Range<usize>> {
    let hint = ptr::without_provenance_mut(usize::try_from(gib << 30).unwrap_or(0));
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: the kernel picks an address that is free, and the pages there stay closed.
    unsafe {
        let start = mm::mmap_anonymous(hint, ZONE + 2 * MARGIN, ProtFlags::empty(), flags)?;
        let start = (start.expose_provenance() + MARGIN).next_multiple_of(MARGIN);
        let all = ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), ZONE);
        sys::protect(all, CLOSED, None).map(|()| start..start + ZONE)
    }
}

impl VaultMemory {
    /// Open pages of zeros.
    pub fn new(len: usize, align: usize) -> io::Result<Self> {
        zone()?;
        let page = page_size();
        let size = len.clamp(1, ZONE).next_multiple_of(page);
        let taken =
            lock(&FREE).as_mut().and_then(|(_, free)| free.take(size + page, align.max(page)));
        let taken = taken.ok_or_else(|| {
            let message = format!("no room for {len} bytes: all vaults together have {ZONE}");
            io::Error::new(io::ErrorKind::OutOfMemory, message)
        })?;
        let pages =
            ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(taken.start), size);
        let memory = Self { pages, taken, key: keys::lend() };
        // SAFETY: the pages are this vault's. Locking them is only an attempt.
        unsafe {
            sys::conceal(pages)?;
            sys::protect(pages, OPEN, memory.key.as_ref().map(|key| key.number()))?;
            memory.admit_thread();
            sys::lock(pages);
        }
        Ok(memory)
    }

    pub fn start(&self) -> *mut u8 {
        self.pages.cast()
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    pub fn give_up_key(&mut self) -> io::Result<()> {
        if self.has_key() {
            // SAFETY: the pages are this vault's, and stay open.
            unsafe { sys::protect(self.pages, OPEN, Some(0)) }?;
        }
        self.key = None;
        Ok(())
    }

    /// Opens the vault's key to this thread. A thread that has started under a seal has inherited
    /// the closed key.
    #[inline]
    pub fn admit_thread(&self) {
        self.key.iter().for_each(|key| key.open());
    }

    #[inline]
    pub fn seal<R>(&mut self, access: Access, scope: impl FnOnce() -> R) -> R {
        struct Sealed(*mut [u8]);
        impl Drop for Sealed {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: the pages are the vault's.
                unsafe { sys::protect(self.0, OPEN, None) }.expect("cannot unseal a vault");
            }
        }

        if let Some(key) = &self.key {
            return key.with_access(access, scope);
        }
        let left = if access == Access::Read { MprotectFlags::READ } else { CLOSED };
        // SAFETY: the pages are this vault's, which is borrowed for as long as they are sealed.
        unsafe { sys::protect(self.pages, left, None) }.expect("cannot seal a vault");
        let _sealed = Sealed(self.pages);
        scope()
    }
}

impl Drop for VaultMemory {
    fn drop(&mut self) {
        let (pages, uncoloured) = (self.pages, self.has_key().then_some(0));
        // SAFETY: the pages are this vault's, and are written only if they have been opened.
        let closed = unsafe {
            sys::protect(pages, OPEN, uncoloured).and_then(|()| {
                let words = pages.cast::<u64>();
                (0..pages.len() / 8).for_each(|index| words.add(index).write_volatile(0));
                let _ = mm::munlock(pages.cast(), pages.len());
                sys::release(pages);
                sys::protect(pages, CLOSED, None)
            })
        };
        match (closed, &mut *lock(&FREE)) {
            (Ok(()), Some((_, free))) => free.give_back(self.taken.clone()),
            // The pages may still carry the key, so no other vault may get it.
            _ => std::mem::forget(self.key.take()),
        }
    }
}
