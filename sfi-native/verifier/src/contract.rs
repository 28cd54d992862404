//! What the runtime provides. Its `abi.rs` explains each item.
//!
//! While guest code runs, one register points into the instance's state. The runtime's fields lie below
//! that address, and the guest's own cells from there on. The memory's base is in another register, and
//! every address up to 4 GiB and a page above that is the guest's memory or faults.

pub const VERSION: u64 = 3;
pub const MAX_FRAME: i64 = 32 << 10;
pub const MAX_ORIGIN: u64 = 64 << 20;
pub const PAGE: u64 = 64 << 10;
pub const CELL: u64 = 16;
/// The number of instruction sets that a module has code for. Each includes those before it.
pub const LEVELS: usize = 2;
/// The numbers of the type that takes two words, and of the last type.
pub const VECTOR_TYPE: u8 = 4;
pub const LAST_TYPE: u8 = 7;

/// The offsets of the fields that guest code may read.
pub const STACK_LIMIT: i64 = -80;
pub const MEMORY_LEN: i64 = -72;
/// This function never returns.
pub const STOP: i64 = -64;
/// These go on to a function of the module.
pub const TO_GUEST: [i64; 2] = [-56, -48];
/// These are C functions, which trust none of their arguments.
pub const TO_HOST: [i64; 5] = [-40, -32, -24, -16, -8];

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wasmify_sfi_runtime::abi::{self, Header, Level, ValType};

    use super::*;

    #[test]
    fn the_runtime_agrees() {
        macro_rules! offsets {
            ($($field:ident)*) => { [$(offset_of!(Header, $field) as i64 - size_of::<Header>() as i64),*] };
        }
        assert_eq!(offsets!(stack_limit memory_len stop), [STACK_LIMIT, MEMORY_LEN, STOP]);
        assert_eq!(offsets!(indirect target), TO_GUEST);
        assert_eq!(offsets!(import callback copy fill service), TO_HOST);
        let sizes = [abi::VERSION, abi::MAX_FRAME, abi::MAX_ORIGIN as usize, abi::PAGE, abi::CELL];
        assert_eq!(sizes.map(|it| it as u64), [VERSION, MAX_FRAME as u64, MAX_ORIGIN, PAGE, CELL]);
        assert_eq!((abi::REACH, Level::ALL.len()), ((1 << 32) + PAGE, LEVELS));
        assert_eq!([ValType::V128 as u8, ValType::ExnRef as u8], [VECTOR_TYPE, LAST_TYPE]);
    }
}
