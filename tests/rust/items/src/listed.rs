//! A module that only wasmify.toml marks.

pub struct Stack {
    items: Vec<u32>,
}

impl Stack {
    pub fn of(items: &[u32]) -> Self {
        Self { items: items.to_vec() }
    }

    pub fn pop(&mut self) -> Option<(u32, u32)> {
        take_last(self).map(|item| (item, crate::width()))
    }
}

fn take_last(stack: &mut Stack) -> Option<u32> {
    stack.items.pop()
}
