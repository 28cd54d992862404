wit_bindgen::generate!();

struct Talker;
export!(Talker);

impl Guest for Talker {
    fn words(count: u32) -> Vec<String> {
        (0..count).map(|word| format!("{word:08}")).collect()
    }

    fn bytes(count: u32) -> Vec<u8> {
        vec![7; count as usize]
    }

    fn complain(lines: u32) {
        (0..lines).for_each(|_| eprintln!("a line of thirty-two characters"));
    }
}
