//! A system without protection keys. Nothing gets past [`check`].

use std::io;

use super::Unavailable;

pub fn check() -> Result<(), Unavailable> {
    Err(Unavailable::because("protection keys need Linux on x86-64"))
}

pub fn allocate() -> io::Result<u32> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn free(_: u32) {}

pub fn read() -> u32 {
    0
}

pub unsafe fn write(_: u32) {}

pub unsafe fn protect(_: *mut [u8], _: bool, _: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub unsafe fn change_everywhere(_: u32, _: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
