//! Text with one meaning in C and in Rust.

#[derive(Clone, Default)]
pub struct Code {
    pub c: String,
    pub rust: String,
}

impl Code {
    pub fn new(c: impl Into<String>, rust: impl Into<String>) -> Code {
        Code { c: c.into(), rust: rust.into() }
    }

    pub fn same(text: impl Into<String>) -> Code {
        let text = text.into();
        Code::new(text.clone(), text)
    }

    /// Puts each part in the place of its `$0`, `$1` and so on, in a template for each language.
    pub fn fill(c: &str, rust: &str, parts: &[&Code]) -> Code {
        let mut code = Code::new(c, rust);
        for (index, part) in parts.iter().enumerate() {
            let place = format!("${index}");
            code =
                Code::new(code.c.replace(&place, &part.c), code.rust.replace(&place, &part.rust));
        }
        code
    }

    pub fn join(parts: &[Code], separator: &str) -> Code {
        let (c, rust): (Vec<_>, Vec<_>) = parts.iter().map(|it| (&*it.c, &*it.rust)).unzip();
        Code::new(c.join(separator), rust.join(separator))
    }
}
