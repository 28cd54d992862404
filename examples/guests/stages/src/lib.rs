//! The network functions of `packets`, as a guest. Each instance is used for one of them.

use std::cell::RefCell;

use packets::{Balancer, Batch, Firewall, Nat, Stage, Ttl};
use wasmify_exchange::guest::Object;

wit_bindgen::generate!();

struct Stages;
export!(Stages);

fn process(stage: &mut impl Stage, handle: u64) -> u64 {
    let mut batch = Object::<Batch>::open(handle).expect("the host gives a batch");
    let packets = batch.packets;
    stage.process(batch.slice_mut(packets).expect("the last stage has spoilt the batch"));
    batch.into_handle()
}

macro_rules! stages {
    ($($name:ident: $stage:ty),*) => {$(
        fn $name(batch: u64) -> u64 {
            thread_local!(static STAGE: RefCell<$stage> = RefCell::default());
            STAGE.with_borrow_mut(|stage| process(stage, batch))
        }
    )*};
}

impl Guest for Stages {
    stages!(ttl: Ttl, nat: Nat, firewall: Firewall, balance: Balancer);
}
