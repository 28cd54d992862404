//! `linux.rs` for other systems, where Wasmtime keeps no pages and a snapshot is copied.

#![allow(unsafe_code)]

use std::io;

use wasmify_mpk::__private::Stripe;

pub enum Overlay {}

impl Overlay {
    pub fn new(_: &[u8]) -> Option<Self> {
        None
    }

    pub fn map(&self, _: &mut [u8], _: Option<Stripe>) -> io::Result<()> {
        match *self {}
    }
}

pub fn clear(_: &mut [u8], _: Option<Stripe>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub unsafe fn release(_: &mut [u8], _: usize) {}
