//! Random operations and crashes, against a model of who owns what. The fuzz target `exchange` and a
//! seeded test both run this.

use wasmify_runtime::exchange::Exchange;
use wasmify_runtime::{Context, Sandbox};

use crate::member::*;

const MEMBERS: usize = 3;
const LENGTHS: [usize; 5] = [600, 5000, 200 << 10, 300 << 10, 2 << 20];

enum Owner {
    Host(Bytes),
    Member(usize, u64),
}

/// Each object has a byte of its own.
struct Known {
    owner: Owner,
    len: usize,
    byte: u8,
    /// What it adds to `Exchange::used`.
    size: usize,
}

struct World {
    exchange: Exchange,
    enforced: bool,
    members: [Sandbox<Context>; MEMBERS],
    objects: Vec<Known>,
    /// Handles that have been valid.
    stale: Vec<(usize, u64)>,
    last_byte: u8,
}

impl World {
    fn step(&mut self, action: u8, choice: usize, who: usize) {
        let Self { exchange, members, objects, stale, .. } = self;
        let before = exchange.used();
        match action {
            0 | 1 => {
                self.last_byte += 1;
                let (len, byte) = (LENGTHS[choice % LENGTHS.len()], self.last_byte);
                let owner = match action {
                    0 => filled(exchange, len, byte).ok().map(Owner::Host),
                    _ => {
                        make(&mut members[who], len, byte).map(|handle| Owner::Member(who, handle))
                    }
                };
                let size = exchange.used() - before;
                objects.extend(owner.map(|owner| Known { owner, len, byte, size }));
            }
            2 => {
                match choice % 3 {
                    0 => drop(members[who].trap().unwrap_err()),
                    1 => drop(members[who].load(u32::MAX).unwrap_err()),
                    _ => {}
                }
                objects.retain(|known| match known.owner {
                    Owner::Member(owner, handle) if owner == who => {
                        stale.push((who, handle));
                        false
                    }
                    _ => true,
                });
                members[who].reset().unwrap();
                exchange.admit(&mut members[who], usize::MAX).unwrap();
            }
            3 if !stale.is_empty() => {
                let (owner, handle) = stale[choice % stale.len()];
                assert!(!members[owner].release(handle).unwrap());
                assert!(exchange.take::<[u32; 2]>(&mut members[owner], handle).is_err());
            }
            _ if !objects.is_empty() => {
                let known = objects.swap_remove(choice % objects.len());
                let owner = self.moved(known.owner, action, who, known.len, known.byte);
                self.objects.extend(owner.map(|owner| Known { owner, ..known }));
            }
            _ => {}
        }
    }

    /// `None` if it has been freed.
    fn moved(
        &mut self,
        owner: Owner,
        action: u8,
        who: usize,
        len: usize,
        byte: u8,
    ) -> Option<Owner> {
        let Self { exchange, members, stale, .. } = self;
        match (owner, action) {
            (Owner::Host(_), 4) => None,
            (Owner::Host(object), 5) => {
                let read = |cx: &mut Context, loan| {
                    let at = payload(cx, loan, true);
                    assert_eq!(cx.load(at + len as u32 - 1)?, byte);
                    stale.push((who, loan));
                    if self.enforced { cx.fill(at, 0, len as u32) } else { Ok(()) }
                };
                exchange.lend(&object, &mut *members[who], read).unwrap();
                Some(Owner::Host(object))
            }
            (Owner::Host(object), _) => {
                Some(Owner::Member(who, exchange.give(object, &mut members[who]).unwrap()))
            }
            (Owner::Member(from, handle), _) => {
                stale.push((from, handle));
                match (action, members.get_disjoint_mut([from, who])) {
                    (4, _) => {
                        assert!(members[from].release(handle).unwrap());
                        None
                    }
                    (5.., Ok([from, to])) => {
                        Some(Owner::Member(who, exchange.pass(from, handle, to).unwrap()))
                    }
                    _ => Some(Owner::Host(exchange.take(&mut members[from], handle).unwrap())),
                }
            }
        }
    }

    fn check(&mut self, choice: usize, who: usize) {
        assert_eq!(
            self.exchange.used(),
            self.objects.iter().map(|known| known.size).sum::<usize>()
        );
        let byte = (choice % usize::from(self.last_byte.max(1))) as u8 + 1;
        let owns = |known: &Known| {
            known.byte == byte && matches!(known.owner, Owner::Member(owner, _) if owner == who)
        };
        if self.enforced {
            assert_eq!(sees(&mut self.members[who], byte), self.objects.iter().any(owns));
        }
    }
}

/// An object that the guest makes and lays out as [`filled`] does.
fn make(cx: &mut Context, len: usize, byte: u8) -> Option<u64> {
    let handle = Some(cx.create(ROOT, len as u32).unwrap()).filter(|handle| *handle != 0)?;
    let at = payload(cx, handle, false);
    assert_eq!(cx.load(at + len as u32 - 1).unwrap(), 0);
    let root = [PAYLOAD.to_le_bytes(), (len as u32).to_le_bytes()].concat();
    root.into_iter().zip(at - 16..).for_each(|(byte, at)| cx.store(at, byte).unwrap());
    cx.fill(at, byte, len as u32).unwrap();
    Some(handle)
}

/// Each step is an action, a choice of size or object, and a member.
pub fn run(enforced: bool, steps: &[[u8; 3]]) {
    let exchange = both_modes()[usize::from(!enforced)].clone();
    let pool = guests().pool(1).unwrap();
    let mut members = [guests().start().unwrap(), guests().start().unwrap(), pool.get().unwrap()];
    members.iter_mut().for_each(|it| exchange.admit(it, usize::MAX).unwrap());
    let mut world =
        World { exchange, enforced, members, objects: vec![], stale: vec![], last_byte: 0 };
    for &[action, choice, who] in steps.iter().take(250) {
        let (action, choice, who) = (action % 9, choice.into(), usize::from(who) % MEMBERS);
        world.step(action, choice, who);
        world.check(choice, who);
    }
    let World { exchange, mut members, objects, .. } = world;
    for Known { owner, len, byte, .. } in objects {
        let object = match owner {
            Owner::Host(object) => object,
            Owner::Member(who, handle) => exchange.take(&mut members[who], handle).unwrap(),
        };
        assert!(holds(&object, len, byte));
    }
    // All of it is free, in one piece, and zeros.
    assert_eq!(exchange.used(), 0);
    filled(&exchange, CAPACITY - 32, 1).unwrap();
}
