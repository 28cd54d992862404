//! Guests in C and in Rust lay out an exchange's objects as the host does.

#![forbid(unsafe_code)]

use libraries_sandbox::runtime::exchange::{Array, Child, Exchange, Object, Queue, data};
use libraries_sandbox::{Result, Sandbox};

data! {
    struct Node {
        value: u32,
        next: Child<Node>,
    }

    struct Bag {
        list: Child<Node>,
        numbers: Array<u32>,
        waiting: Queue<u32>,
    }
}

fn member() -> Result<(Exchange, Sandbox)> {
    let (exchange, mut sandbox) = (Exchange::new(1 << 20)?, Sandbox::new()?);
    exchange.admit(&mut sandbox, 4096).map(|()| (exchange, sandbox))
}

#[test]
fn c_reads_and_makes_children_arrays_and_queues() -> Result<()> {
    let (exchange, mut sandbox) = member()?;
    let mut bag: Object<Bag> = exchange.create(400)?;
    bag.write(|bag| {
        (bag.numbers, bag.waiting) = (bag.new_array(3)?, bag.new_queue(3)?);
        bag.slice_mut(bag.numbers)?.copy_from_slice(&[4, 5, 6]);
        // The queue wraps around.
        bag.push(bag.waiting, 0).and_then(|()| bag.pop(bag.waiting))?;
        for value in [3, 2, 1] {
            bag.list = bag.new_child(Node { value, next: bag.list })?;
            bag.push(bag.waiting, value + 6)?;
        }
        Ok(())
    })?;
    let mut turn = |bag: &_| exchange.lend(bag, &mut *sandbox, |cx, loan| cx.raw().turn_in_c(loan));
    let turned = turn(&bag)?;

    let used = exchange.used();
    bag.write(|bag| bag.new_array(4).map(|longer| bag.numbers = longer).map_err(Into::into))?;
    assert_eq!((turn(&bag)?, exchange.used()), (0, used));

    exchange.take::<Bag>(&mut sandbox, turned)?.read(|bag| {
        let list = std::iter::successors(bag.get(bag.list).ok(), |node| bag.get(node.next).ok());
        assert_eq!(list.map(|node| node.value).collect::<Vec<_>>(), [7, 8, 9]);
        assert_eq!(bag.slice(bag.numbers)?, [1, 2, 3]);
        assert!(bag.queued(bag.waiting)?.eq(&[4, 5, 6]));
        Ok(())
    })
}

#[test]
fn rust_borrows_opens_makes_and_frees() -> Result<()> {
    let (exchange, mut sandbox) = member()?;
    let numbers = |values: &[u32]| {
        let mut object: Object<Array<u32>> = exchange.create(16)?;
        object.write(|it| {
            **it = it.new_array(values.len())?;
            it.slice_mut(**it)?.copy_from_slice(values);
            Ok(())
        })?;
        Result::<_>::Ok(object)
    };
    let owned = exchange.give(numbers(&[3])?, &mut sandbox)?;
    let joined = exchange
        .lend(&numbers(&[1, 2])?, &mut *sandbox, |cx, loan| cx.raw().join_in_rust(loan, owned))?;
    let joined = exchange
        .take::<Array<u32>>(&mut sandbox, joined)?
        .read(|it| Ok(it.slice(**it)?.to_vec()))?;
    assert_eq!((joined, exchange.used()), (vec![1, 2, 3], 0));
    Ok(())
}
