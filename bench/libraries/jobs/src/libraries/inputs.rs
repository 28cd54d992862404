//! Inputs that are the same in every run.

/// SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    /// Small numbers are the more common, as popular pages and words are.
    fn skewed(&mut self, limit: u64) -> u64 {
        self.below(limit).min(self.below(limit)).min(self.below(limit))
    }

    fn pick<'a>(&mut self, from: &[&'a str]) -> &'a str {
        from[self.skewed(from.len() as u64) as usize]
    }

    /// One of 500 made-up words.
    fn word(&mut self) -> String {
        const SYLLABLES: [&str; 12] =
            ["ka", "lo", "min", "ter", "su", "ran", "de", "vi", "pol", "ex", "qua", "ny"];
        let mut spelling = Random(self.skewed(500));
        (0..2 + spelling.below(3)).map(|_| SYLLABLES[spelling.below(12) as usize]).collect()
    }
}

/// A web server's log, whose lines are `address user time method path status bytes agent`.
pub fn log(lines: usize) -> Vec<u8> {
    const AGENTS: [&str; 4] = [
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
        "Mozilla/5.0 (Macintosh; Intel Mac OS X 14_5) AppleWebKit/605.1.15 Safari/605.1.15",
        "curl/8.5.0",
        "Büchersuche/2.1 (für Bibliotheken)",
    ];
    let (mut random, mut time, mut text) = (Random(1), 1_700_000_000, String::new());
    for _ in 0..lines {
        time += random.skewed(40);
        let client = random.skewed(1000);
        let address = format!("10.{}.{}.{}", client % 7, client % 31, client % 251);
        let user = format!("{}@example.org", Random(client).word());
        let method = random.pick(&["GET", "GET", "POST", "PUT", "DELETE"]);
        let path = format!("/{}/{}?id={}", random.word(), random.word(), random.skewed(100_000));
        let status = random.pick(&["200", "200", "304", "404", "500"]);
        let (bytes, agent) = (random.skewed(200_000), random.pick(&AGENTS));
        text += &format!("{address} {user} {time} {method} {path} {status} {bytes} {agent}\n");
    }
    text.into()
}

/// A valid module with this many declarations.
pub fn javascript(declarations: usize) -> Vec<u8> {
    let (mut random, mut text) = (Random(2), String::new());
    for index in 0..declarations {
        let (name, parameter) = (random.word(), random.word());
        let count = 2 + random.below(5);
        let body: String = (0..count).map(|_| statement(&mut random, 2)).collect();
        text += &match random.below(3) {
            0 => format!("export function {name}{index}({parameter}, ...rest) {{\n{body}}}\n"),
            1 => format!("const {name}{index} = async ({{ {parameter} = 1 }}) => {{\n{body}}};\n"),
            _ => format!("class C{index} extends Base {{\n{name}({parameter}) {{\n{body}}}\n}}\n"),
        };
    }
    text.into()
}

fn statement(random: &mut Random, depth: u32) -> String {
    let (name, value) = (random.word(), expression(random, 2));
    match random.below(if depth == 0 { 3 } else { 6 }) {
        0 => format!("let {name} = {value}; // {}\n", random.word()),
        1 => format!("this.{name} += {value};\n"),
        2 => format!("console.log(`{name}: ${{{value}}}`);\n"),
        3 => format!("if ({value}) {{\n{}}} else return null;\n", statement(random, depth - 1)),
        4 => format!("for (const {name} of {value}) {{\n{}}}\n", statement(random, depth - 1)),
        _ => format!("try {{\n{}}} catch (e) {{ throw {value}; }}\n", statement(random, depth - 1)),
    }
}

fn expression(random: &mut Random, depth: u32) -> String {
    if depth == 0 {
        return match random.below(4) {
            0 => random.below(1000).to_string(),
            1 => format!("{:?}", random.word()),
            _ => random.word(),
        };
    }
    let (left, right) = (expression(random, depth - 1), expression(random, depth - 1));
    match random.below(4) {
        0 => format!("({left} {} {right})", random.pick(&["+", "*", "===", "&&", "??"])),
        1 => format!("{}.{}({left}, {right})", random.word(), random.word()),
        2 => format!("[{left}, {{ {}: {right} }}]", random.word()),
        _ => left,
    }
}

/// Pairs of a secret key and a message's digest, of 32 bytes each.
pub fn keys_and_digests(pairs: usize) -> Vec<u8> {
    let mut random = Random(3);
    (0..pairs * 8).flat_map(|_| random.bits().to_le_bytes()).collect()
}

/// The cost of entering each cell of a square map.
pub fn terrain(side: usize) -> Vec<u8> {
    let mut random = Random(4);
    (0..side * side).map(|_| 1 + random.skewed(30) as u8).collect()
}
