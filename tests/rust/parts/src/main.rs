fn main() {
    println!(
        "{} {} {} {}",
        helper::listed(),
        helper::unlisted(),
        helper::Sum::default().grow(),
        own()
    );
}

fn own() -> u32 {
    u32::from(cfg!(target_family = "wasm"))
}
