//! Memory bugs, each set off by an input that fits the word size of whatever runs it. Each returns
//! whether all went as it should.

use std::ffi::{c_char, c_int};
use std::hint::black_box;
use std::mem::MaybeUninit;

use elf_rs::{Elf, ElfFile};

unsafe extern "C" {
    fn log_line(out: *mut u8, size: usize, text: *const c_char, id: usize) -> c_int;
    fn consume(data: *mut u8);
    fn copy_name(name: *const u8, len: usize) -> c_int;
}

pub const NAMES: [&str; 7] = [
    "transpose",
    "elf_rs",
    "size-hint",
    "lifetime",
    "format-string",
    "foreign-free",
    "stack-smash",
];

pub fn run(name: &str, hostile: bool) -> bool {
    match name {
        "transpose" => transposed(hostile),
        "elf_rs" => section(hostile),
        "size-hint" => size_hint(hostile),
        "lifetime" => lifetime(hostile),
        "format-string" => format_string(hostile),
        "foreign-free" => foreign_free(hostile),
        _ => stack_smash(hostile),
    }
}

/// As an address or an offset, it leads to no memory, on the host or in a sandbox.
const WILD: usize = 1 << 62 | 1 << 30;

/// RUSTSEC-2023-0080: the product of the sides wraps around to the length.
fn transposed(hostile: bool) -> bool {
    let mut output = vec![0u64; 2];
    let height = black_box(if hostile { usize::MAX / 2 + 2 } else { 1 });
    transpose::transpose(black_box(&[1, 2][..]), black_box(&mut output[..]), black_box(2), height);
    output == [1, 2]
}

/// RUSTSEC-2022-0079: the offset of the section headers is not checked.
fn section(hostile: bool) -> bool {
    let mut file = vec![0u8; 128];
    file[..5].copy_from_slice(b"\x7fELF\x02");
    let offset = if hostile { WILD } else { 64 };
    file[40..48].copy_from_slice(&(offset as u64).to_le_bytes());
    file[60] = 1;
    Elf::from_bytes(&file).unwrap().section_header_nth(0).unwrap().size() == 0
}

/// The kind of CVE-2021-29939, whose stackvector is yanked: a vector on the stack that checks its
/// capacity against `size_hint`, and then writes all that the iterator has.
fn size_hint(hostile: bool) -> bool {
    #[inline(never)]
    fn collect(items: impl Iterator<Item = u64>) -> usize {
        let (mut slots, mut len) = ([MaybeUninit::<u64>::uninit(); 4], 0);
        assert!(items.size_hint().0 <= slots.len());
        for item in items {
            unsafe { black_box(slots.as_mut_ptr()).add(len).cast::<u64>().write_volatile(item) };
            len += 1;
        }
        len
    }
    let count = if hostile { 1 << 24 } else { 4 };
    collect((0..count).filter(|_| black_box(true))) == 4
}

/// rust-lang/rust#25860: safe code makes a borrow outlive its owner.
#[forbid(unsafe_code)]
fn lifetime(hostile: bool) -> bool {
    fn witness<'a, 'b, T: ?Sized>(_: &'a &'b (), value: &'b T) -> &'a T {
        value
    }
    fn extend<'a, T: ?Sized>(value: &T) -> &'a T {
        let forget: for<'x> fn(_, &'x T) -> &'a T = witness;
        forget(&&(), value)
    }

    let owner = black_box(Box::new([7u8; 64]));
    let borrowed: &[u8; 64] = extend(&*owner);
    let _kept = (!hostile).then_some(owner);
    let _secret = black_box(Box::new([42u8; 64]));
    *black_box(borrowed) == [7; 64]
}

/// The format takes an argument that is a number for a pointer.
fn format_string(hostile: bool) -> bool {
    let (mut out, text) = ([0; 32], if hostile { c"%s%n" } else { c"hello" });
    unsafe { log_line(out.as_mut_ptr(), out.len(), text.as_ptr(), WILD) == 5 }
}

/// C frees a buffer that Rust goes on to use.
fn foreign_free(hostile: bool) -> bool {
    let mut data = std::mem::ManuallyDrop::new(black_box(vec![7u8; 64]));
    if hostile {
        unsafe { consume(data.as_mut_ptr()) };
    }
    let _secret = black_box(vec![42u8; 64]);
    **black_box(&data) == [7; 64]
}

fn stack_smash(hostile: bool) -> bool {
    let name = vec![b'A'; if hostile { 16 << 20 } else { 8 }];
    unsafe { copy_name(name.as_ptr(), name.len()) == c_int::from(b'A') && !hostile }
}
