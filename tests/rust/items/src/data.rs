//! What crosses by value.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Add;
use std::path::Path;

use wasmify_runtime::{Fault, Shared, sandbox};

#[derive(Clone, Debug, PartialEq)]
pub enum Tree<T> {
    Leaf(T),
    Pair { left: Box<Tree<T>>, right: Box<Tree<T>> },
    Empty,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Everything {
    pub numbers: (u8, i64, u128, f32, usize, bool, char),
    pub text: String,
    pub long: Vec<u32>,
    pub fixed: [u16; 3],
    pub maybe: Option<Result<isize, String>>,
    pub map: HashMap<String, Vec<Tree<u8>>>,
    pub sorted: BTreeMap<u8, VecDeque<f64>>,
}

#[sandbox]
pub fn echo(value: &Everything) -> Everything {
    value.clone()
}

#[sandbox]
pub fn scalars(a: i8, b: f64, c: bool, d: char, e: usize) -> f64 {
    f64::from(a) + b + f64::from(u8::from(c)) + f64::from(u32::from(d)) + e as f64
}

#[sandbox]
pub fn edit(
    bytes: &mut [u8],
    names: &mut Vec<String>,
    count: &mut usize,
    fail: bool,
) -> Result<(), Fault> {
    bytes.reverse();
    names.push("new".to_owned());
    *count += 1;
    assert!(!fail, "asked to fail");
    Ok(())
}

#[sandbox]
pub fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

#[sandbox]
pub fn name_of(number: u8) -> &'static str {
    ["zero", "one"][usize::from(number)]
}

#[sandbox]
pub fn squares(count: u32) -> impl Iterator<Item = u32> {
    (0..count).map(|n| n * n)
}

#[sandbox]
pub fn extension(path: impl AsRef<Path>, fallback: impl Into<String>) -> String {
    path.as_ref().extension().map_or(fallback.into(), |it| it.display().to_string())
}

#[sandbox]
pub fn sum<T: Copy + Default + Add<Output = T>>(items: &[T]) -> (T, u32) {
    (items.iter().fold(T::default(), |sum, item| sum + *item), crate::width())
}

#[sandbox(types(String, Tree<u8>))]
pub fn twice<T: Clone>(item: T) -> Vec<T> {
    vec![item.clone(), item]
}

#[sandbox]
pub fn each_word(
    text: &str,
    mut visit: impl FnMut(usize, &str) -> bool,
    done: impl FnOnce(),
) -> usize {
    let count = text.split(' ').enumerate().take_while(|(at, word)| visit(*at, word)).count();
    done();
    count
}

#[sandbox]
pub fn parse(text: &str) -> Result<u8, std::num::ParseIntError> {
    text.parse()
}

/// Where the guest sees the values.
#[sandbox(name = "views")]
pub fn increment(values: &mut Shared<u32>) -> usize {
    values.view_mut(|values| {
        values.iter_mut().for_each(|value| *value += 1);
        values.as_ptr().addr()
    })
}

#[sandbox(name = "views")]
pub fn total(values: &Shared<u32>) -> Result<(u32, usize), Fault> {
    Ok(values.view(|values| (values.iter().sum(), values.as_ptr().addr())))
}

#[sandbox(name = "views")]
pub fn ones(len: usize) -> Shared<u32> {
    vec![1; len].into()
}

/// Answers that no working guest gives.
#[sandbox(name = "liar")]
pub fn lie(kind: u8, out: &mut [u8]) -> Result<(String, char, Vec<u8>, Tree<u8>), Fault> {
    out.fill(9);
    let mut answer = (String::new(), 'a', Vec::new(), Tree::Empty);
    unsafe {
        match kind {
            0 => answer.0.as_mut_vec().push(0xff),
            1 => (&raw mut answer.1).cast::<u32>().write_volatile(0xd800),
            2 => {
                answer.2 =
                    Vec::from_raw_parts(std::hint::black_box(0x7000_0000 as *mut u8), 4096, 4096)
            }
            3 => (0..1100).for_each(|_| {
                let left = Box::new(std::mem::replace(&mut answer.3, Tree::Empty));
                answer.3 = Tree::Pair { left, right: Box::new(Tree::Empty) };
            }),
            _ => {}
        }
    }
    Ok(answer)
}
