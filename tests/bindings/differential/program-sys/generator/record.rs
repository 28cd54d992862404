//! Structs of scalars, arrays and earlier structs.

use crate::code::Code;
use crate::random::Random;
use crate::scalar::Scalar;

/// Only a struct with at most this many scalars is nested in another.
const SMALL: usize = 5;

pub struct Record {
    pub name: String,
    pub definition: Code,
    pub fields: Vec<String>,
    /// Each scalar inside it, with a path such as `.f1[2].f0`.
    pub leaves: Vec<(String, Scalar)>,
}

impl Record {
    pub fn generate(random: &mut Random, earlier: &[Record]) -> Record {
        let small: Vec<_> = earlier.iter().filter(|it| it.leaves.len() <= SMALL).collect();
        let fields: Vec<_> = (0..1 + random.below(6)).map(|index| format!("f{index}")).collect();
        let (mut lines, mut leaves) = (Vec::new(), Vec::new());
        for field in &fields {
            let (ty, inner) = if !small.is_empty() && random.below(5) == 0 {
                let record = random.pick(&small);
                (Code::same(&record.name), record.leaves.clone())
            } else {
                let scalar = *random.pick(&Scalar::all());
                (scalar.name(), vec![(String::new(), scalar)])
            };
            let (c, rust, places) = match random.below(12) {
                len @ 1..=3 => {
                    let places = (0..len).map(|index| format!("[{index}]")).collect();
                    (format!("$0 $1[{len}];"), format!("pub $1: [$0; {len}],"), places)
                }
                _ => ("$0 $1;".to_owned(), "pub $1: $0,".to_owned(), vec![String::new()]),
            };
            lines.push(Code::fill(&c, &rust, &[&ty, &Code::same(field)]));
            for place in places {
                leaves
                    .extend(inner.iter().map(|(path, ty)| (format!(".{field}{place}{path}"), *ty)));
            }
        }
        let name = format!("Record{}", earlier.len());
        let definition = Code::fill(
            "typedef struct { $1 } $0;\n",
            "#[repr(C)]\n#[derive(Clone, Copy)]\npub struct $0 { $1 }\n",
            &[&Code::same(&name), &Code::join(&lines, " ")],
        );
        Record { name, definition, fields, leaves }
    }
}
