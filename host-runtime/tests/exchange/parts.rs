//! Children, arrays and queues, well made and not.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wasmify_runtime::exchange::{Array, Child, Object, ObjectError, Queue, data};

use crate::member::{Guest, enforced, member};

data! {
    struct Node {
        value: u32,
        next: Child<Node>,
    }

    struct Tree {
        list: Child<Node>,
        rows: Array<Array<u16>>,
        waiting: Queue<u64>,
    }
}

#[test]
fn parts_move_with_their_object() {
    let exchange = enforced();
    let (mut guest, mut tree) = (member(&exchange), exchange.create::<Tree>(1 << 20).unwrap());
    let build = tree.write(|tree| {
        for value in 0..10_000 {
            tree.list = tree.new_child(Node { value, next: tree.list })?;
        }
        tree.rows = tree.new_array(2)?;
        let row = tree.new_array(3)?;
        tree.slice_mut(row)?.copy_from_slice(&[1, 2, 3]);
        tree.slice_mut(tree.rows)?[1] = row;
        assert_eq!(tree.new_array::<u64>(1 << 20).unwrap_err(), ObjectError::Full);
        Ok(())
    });
    build.unwrap();
    let handle = exchange.give(tree, &mut guest).unwrap();
    let mut tree: Object<Tree> = exchange.take(&mut guest, handle).unwrap();
    let check = tree.write(|tree| {
        let nodes =
            std::iter::successors(tree.get(tree.list).ok(), |node| tree.get(node.next).ok());
        assert!(nodes.map(|node| node.value).eq((0..10_000).rev()));
        let rows = tree.slice(tree.rows)?;
        assert_eq!((tree.slice(rows[0])?, tree.slice(rows[1])?), (&[][..], &[1, 2, 3][..]));
        tree.clear();
        assert!(tree.list.is_none() && tree.new_array::<u8>(1 << 20).is_ok());
        Ok(())
    });
    check.unwrap();
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_queue_is_a_bounded_deque(capacity in 0..5usize, steps: Vec<Option<u64>>) {
        let (mut tree, mut model) = (enforced().create::<Tree>(100).unwrap(), VecDeque::new());
        tree.write(|tree| {
            let queue = tree.new_queue(capacity)?;
            for step in steps {
                match step {
                    Some(value) if model.len() == capacity => assert_eq!(tree.push(queue, value), Err(ObjectError::Full)),
                    Some(value) => tree.push(queue, value).map(|()| model.push_back(value))?,
                    None => assert_eq!(tree.pop(queue)?, model.pop_front()),
                }
                assert!(tree.queued(queue)?.eq(&model));
            }
            Ok(())
        }).unwrap();
    }

    #[test]
    fn whatever_a_guest_writes_the_host_stays_inside_the_object(
        words in prop::collection::vec(prop_oneof![0..20u32, (0..20u32).prop_map(|n| n * 16), u32::MAX - 40..], 64),
    ) {
        let exchange = enforced();
        let mut guest = member(&exchange);
        let handle = guest.create(size_of::<Tree>() as u32, 224).unwrap();
        let start = guest.open(handle, size_of::<Tree>() as u32, false).unwrap() as u32;
        words.iter().flat_map(|word| word.to_le_bytes()).zip(start..).for_each(|(byte, at)| guest.store(at, byte).unwrap());
        exchange.take::<Tree>(&mut guest, handle).unwrap().write(|tree| {
            let object = std::ptr::from_ref::<Tree>(tree).addr() - 16;
            let inside = |at: *const u8, len: usize| assert!(at.addr() >= object && at.addr() + len <= object + 256);
            tree.get(tree.list).into_iter().for_each(|node| inside(std::ptr::from_ref(node).cast(), 8));
            let rows = tree.slice(tree.rows).unwrap_or_default().iter();
            rows.flat_map(|row| tree.slice(*row)).for_each(|row| inside(row.as_ptr().cast(), 2 * row.len()));
            tree.queued(tree.waiting).into_iter().flatten().for_each(|it| inside(std::ptr::from_ref(it).cast(), 8));
            let _ = (tree.push(tree.waiting, 1), tree.pop(tree.waiting), tree.new_queue::<u8>(3), tree.new_child(1u8));
            Ok(())
        }).unwrap();
    }
}
