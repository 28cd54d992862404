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
    usize::BITS
}
