fn main() {
    include!("sandboxes/hook.rs");
}
