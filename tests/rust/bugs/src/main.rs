//! Runs each bug in a process of its own without a sandbox, and in this one with.

mod bugs;

use std::hint::black_box;
use std::process::{Command, Stdio};

use wasmify_runtime::{Fault, FaultKind};

#[wasmify_runtime::sandbox(deadline_ms = 10000)]
fn contained(name: &str, hostile: bool) -> Result<bool, Fault> {
    Ok(bugs::run(name, hostile))
}

fn main() {
    if let [_, name, input] = &*std::env::args().collect::<Vec<_>>() {
        std::process::exit(i32::from(!bugs::run(name, input == "hostile")));
    }
    let alone = |name, input| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args([name, input]).stderr(Stdio::null()).status().unwrap()
    };
    for name in bugs::NAMES {
        assert!(alone(name, "harmless").success(), "{name} fails on a harmless input");
        let without = alone(name, "hostile");
        assert!(
            !without.success() && without.code() != Some(101),
            "{name} does no harm: {without}"
        );
        let without = without.code().map_or(without.to_string(), |_| "wrong data".to_owned());

        let (stack, heap) = ([0xa5u8; 4096], (0..64).map(|_| vec![0x5au8; 64]).collect::<Vec<_>>());
        black_box((&stack, &heap));
        let with = match contained(name, true) {
            Ok(true) => panic!("{name} did not happen in the sandbox"),
            Ok(false) => "wrong data".to_owned(),
            Err(fault) => {
                let refused = [FaultKind::BadCall, FaultKind::Panic, FaultKind::Timeout]
                    .contains(&fault.kind());
                assert!(!refused, "{name} did not happen in the sandbox: {fault}");
                format!("{:?} in {}", fault.kind(), fault.backtrace().next().unwrap_or("the guest"))
            }
        };
        assert!(black_box(&stack).iter().all(|byte| *byte == 0xa5), "{name} reached the stack");
        assert!(
            black_box(&heap).concat().iter().all(|byte| *byte == 0x5a),
            "{name} reached the heap"
        );
        assert!(contained(name, false).unwrap(), "the call after {name} fails");
        println!("{name:14} without: {without:36} with: {with}");
    }
}
