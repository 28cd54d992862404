//! The seccomp filter, in classic BPF. It has to add two arguments and to see the address of the
//! caller, and the libraries for such filters can do neither.

use std::ffi::c_long;
use std::ops::Range;

use libc::{
    BPF_ABS, BPF_ADD, BPF_ALU, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX, BPF_LSH,
    BPF_MEM, BPF_MISC, BPF_RET, BPF_RSH, BPF_ST, BPF_X, sock_filter,
};

type Code = Vec<sock_filter>;

/// Offsets in `seccomp_data`. A 64-bit value has its low half first.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const CALLER: u32 = 8;
const X86_64: u32 = 0xc000_003e;
const X32_CALLS: u32 = 0x4000_0000;
const SYS_MSEAL: c_long = 462;

/// These reach memory whatever its protection, or through arguments that a filter cannot see.
const ALWAYS_REFUSED: [c_long; 6] = [
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_process_madvise,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
];

/// These start with an address and a length.
const ON_RANGES: [c_long; 7] = [
    libc::SYS_mprotect,
    libc::SYS_pkey_mprotect,
    libc::SYS_madvise,
    libc::SYS_munmap,
    libc::SYS_mremap,
    libc::SYS_remap_file_pages,
    SYS_MSEAL,
];

/// Refuses, with `EPERM`, what would touch `zone` or free one of `keys`, unless it comes from the
/// address `own`. The zone's bounds must be whole MiB.
pub fn program(zone: Range<usize>, keys: &[u32], own: u64) -> Code {
    let is_own = when(CALLER + 4, BPF_JEQ, (own >> 32) as u32, allow());
    let fixed = |flag, address, len| when(argument(3), BPF_JSET, flag, guard(&zone, address, len));
    let dumpable = when(argument(1), BPF_JGE, 1, refuse());
    let mut rules = vec![
        load(ARCHITECTURE),
        unless(BPF_JEQ, X86_64, refuse()),
        when(NUMBER, BPF_JGE, X32_CALLS, refuse()),
        on(libc::SYS_mmap, fixed(libc::MAP_FIXED as u32, 0, 1)),
        on(libc::SYS_mremap, fixed(libc::MREMAP_FIXED as u32, 4, 2)),
        on(libc::SYS_shmat, when(argument(2), BPF_JSET, libc::SHM_REMAP as u32, refuse())),
        on(libc::SYS_prctl, when(argument(0), BPF_JEQ, libc::PR_SET_DUMPABLE as u32, dumpable)),
    ];
    // Whoever frees a key can allocate it again, with full rights.
    let freed = |key: &u32| on(libc::SYS_pkey_free, when(argument(0), BPF_JEQ, *key, refuse()));
    rules.extend(keys.iter().map(freed));
    rules.extend(ALWAYS_REFUSED.map(|call| on(call, refuse())));
    let foreign = [when(CALLER, BPF_JEQ, own as u32, is_own), guard(&zone, 0, 1)].concat();
    rules.extend(ON_RANGES.map(|call| on(call, foreign.clone())));
    rules.push(allow());
    rules.concat()
}

/// Refuses if the range that two arguments give may overlap the zone. BPF has 32 bits, so this
/// counts in MiB, and also refuses a range that ends in the 2 MiB before the zone.
fn guard(zone: &Range<usize>, address: u32, len: u32) -> Code {
    let (first, end) = ((zone.start >> 20) as u32, (zone.end >> 20) as u32);
    let reaches = [
        op(BPF_ST, 0),
        in_mib(len),
        op(BPF_LDX | BPF_MEM, 0),
        op(BPF_ALU | BPF_ADD | BPF_X, 0),
        provided(BPF_JGE, first - 1, refuse()),
    ];
    [in_mib(address), unless(BPF_JGE, end, reaches.concat())].concat()
}

/// Loads an argument as less than 2^31 MiB, or refuses.
fn in_mib(index: u32) -> Code {
    const TO_X: u32 = BPF_MISC;
    [
        when(argument(index) + 4, BPF_JGE, 1 << 19, refuse()),
        op(BPF_ALU | BPF_LSH, 12),
        op(TO_X, 0),
        load(argument(index)),
        op(BPF_ALU | BPF_RSH, 20),
        op(BPF_ALU | BPF_ADD | BPF_X, 0),
    ]
    .concat()
}

fn argument(index: u32) -> u32 {
    16 + 8 * index
}

fn on(call: c_long, then: Code) -> Code {
    when(NUMBER, BPF_JEQ, call as u32, then)
}

fn when(place: u32, test: u32, value: u32, then: Code) -> Code {
    [load(place), provided(test, value, then)].concat()
}

fn provided(test: u32, value: u32, then: Code) -> Code {
    let jf = then.len().try_into().expect("rules are short");
    [vec![sock_filter { code: (BPF_JMP | test) as u16, jt: 0, jf, k: value }], then].concat()
}

fn unless(test: u32, value: u32, then: Code) -> Code {
    let mut code = provided(test, value, then);
    (code[0].jt, code[0].jf) = (code[0].jf, 0);
    code
}

fn load(place: u32) -> Code {
    op(BPF_LD | BPF_ABS, place)
}

fn allow() -> Code {
    op(BPF_RET, libc::SECCOMP_RET_ALLOW)
}

fn refuse() -> Code {
    op(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32)
}

fn op(code: u32, k: u32) -> Code {
    vec![sock_filter { code: code as u16, jt: 0, jf: 0, k }]
}
