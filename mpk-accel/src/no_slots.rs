//! What the runtime needs of `slots/` on a system other than Linux, where it can have none of it.

#![allow(unsafe_code, missing_docs, clippy::missing_safety_doc)]

use std::io;
use std::ops::Range;

use crate::keys::Stripe;

fn unsupported() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "it needs Linux")
}

pub unsafe fn map_zeros(_: *mut [u8], _: Option<Stripe>) -> io::Result<()> {
    Err(unsupported())
}

#[derive(Clone, Copy)]
pub enum FaultCount {}

impl FaultCount {
    pub fn now() -> Option<Self> {
        None
    }
}

#[derive(Debug)]
pub enum Store {}

impl Store {
    pub fn span() -> usize {
        2 << 20
    }

    pub fn new(_: usize) -> io::Result<Self> {
        Err(unsupported())
    }

    pub fn at(&self, _: usize) -> *mut u8 {
        match *self {}
    }

    pub unsafe fn discard(&self, _: Range<usize>) -> io::Result<()> {
        match *self {}
    }

    pub unsafe fn show(&self, _: Range<usize>, _: *mut u8, _: Option<Stripe>) -> io::Result<()> {
        match *self {}
    }

    pub unsafe fn lend(&self, _: Range<usize>, _: *mut u8, _: Option<Stripe>) -> io::Result<()> {
        match *self {}
    }

    pub unsafe fn move_pages(&self, _: Range<usize>, _: *mut u8, _: *mut u8) -> io::Result<()> {
        match *self {}
    }
}
