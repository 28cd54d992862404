//! The small subset of C in which a recipe states sizes and conditions.

use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmify_runtime::__private::drop_in::Operator;

/// Together these bound how deeply an expression nests.
const MAX_LENGTH: usize = 400;
const MAX_OPERATORS: usize = 48;

/// An expression that has been parsed.
#[derive(Clone, Debug)]
pub struct Expression {
    /// As the recipe has it, for messages.
    pub text: String,
    /// Its outermost part.
    pub term: Term,
}

/// A part of an expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A literal.
    Number(i128),
    /// A parameter, a constant or `return`.
    Name(String),
    /// `sizeof` is a call too.
    Call(String, Vec<Term>),
    /// `pointer->field`, or `value.field`.
    Field(Box<Term>, String),
    /// A call through a function pointer in a field.
    Apply(Box<Term>, Vec<Term>),
    /// Only ever the whole of an expression.
    Assign(Box<Term>, Box<Term>),
    /// Two operands.
    Binary(Box<Term>, Operator, Box<Term>),
}

/// From the loosest binding to the tightest.
const LEVELS: [&[(&str, Operator)]; 5] = {
    use Operator::*;
    [
        &[("||", Or)],
        &[("&&", And)],
        &[
            ("==", Equal),
            ("!=", NotEqual),
            ("<=", LessOrEqual),
            (">=", GreaterOrEqual),
            ("<", Less),
            (">", Greater),
        ],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("/", Divide)],
    ]
};

impl Term {
    /// Whether this name stands anywhere in it.
    pub fn mentions(&self, name: &str) -> bool {
        match self {
            Term::Number(_) => false,
            Term::Name(other) => other == name,
            Term::Call(_, args) => args.iter().any(|arg| arg.mentions(name)),
            Term::Field(base, _) => base.mentions(name),
            Term::Apply(base, args) => args.iter().chain([&**base]).any(|it| it.mentions(name)),
            Term::Binary(left, _, right) | Term::Assign(left, right) => {
                left.mentions(name) || right.mentions(name)
            }
        }
    }
}

impl std::str::FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH
            || text.matches(['(', '+', '-', '*', '/']).count() > MAX_OPERATORS
        {
            return Err(format!(
                "an expression has at most {MAX_LENGTH} characters and {MAX_OPERATORS} operators"
            ));
        }
        let mut parser = Parser { rest: text.trim_start() };
        let mut term = parser.binary(0)?;
        if parser.eat("=") {
            term = Term::Assign(Box::new(term), Box::new(parser.binary(0)?));
        }
        match parser.rest {
            "" => Ok(Self { text: text.to_owned(), term }),
            _ => Err(parser.expected("an operator")),
        }
    }
}

struct Parser<'a> {
    /// Never starts with white space.
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn binary(&mut self, level: usize) -> Result<Term, String> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut term = self.binary(level + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(token, _)| self.eat(token)) {
            term = Term::Binary(Box::new(term), *operator, Box::new(self.binary(level + 1)?));
        }
        Ok(term)
    }

    fn operand(&mut self) -> Result<Term, String> {
        if self.eat("-") {
            return Ok(match self.operand()? {
                Term::Number(number) => Term::Number(-number),
                term => Term::Binary(Box::new(Term::Number(0)), Operator::Subtract, Box::new(term)),
            });
        }
        let mut term = if self.eat("(") {
            let term = self.binary(0)?;
            self.close()?;
            term
        } else {
            self.word_or_call()?
        };
        while self.eat("->") || self.eat(".") {
            term = Term::Field(Box::new(term), self.word()?.to_owned());
            if self.eat("(") {
                term = Term::Apply(Box::new(term), self.arguments()?);
            }
        }
        Ok(term)
    }

    fn word_or_call(&mut self) -> Result<Term, String> {
        let word = self.word()?;
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            let number = word
                .strip_prefix("0x")
                .map_or_else(|| word.parse(), |hex| u64::from_str_radix(hex, 16));
            return number
                .map(|n| Term::Number(n.into()))
                .map_err(|_| format!("`{word}` is not a number of 64 bits"));
        }
        if !self.eat("(") {
            return Ok(Term::Name(word.to_owned()));
        }
        Ok(Term::Call(word.to_owned(), self.arguments()?))
    }

    fn arguments(&mut self) -> Result<Vec<Term>, String> {
        let mut args = Vec::new();
        while !self.rest.starts_with(')') && (args.is_empty() || self.eat(",")) {
            args.push(self.binary(0)?);
        }
        self.close()?;
        Ok(args)
    }

    fn word(&mut self) -> Result<&'a str, String> {
        let end =
            self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let word = &self.rest[..end];
        if word.is_empty() {
            return Err(self.expected("a name or a number"));
        }
        self.eat(word);
        Ok(word)
    }

    fn close(&mut self) -> Result<(), String> {
        if self.eat(")") { Ok(()) } else { Err(self.expected("`)`")) }
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.strip_prefix(token);
        self.rest = rest.map_or(self.rest, str::trim_start);
        rest.is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("the expression ends where it needs {what}"),
            rest => format!("the expression needs {what} at `{rest}`"),
        }
    }
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrNumber;

        impl Visitor<'_> for TextOrNumber {
            type Value = Expression;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an integer, or an expression in quotes")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Expression, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_bool<E: Error>(self, truth: bool) -> Result<Expression, E> {
                self.visit_i64(truth.into())
            }

            fn visit_i64<E: Error>(self, number: i64) -> Result<Expression, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(TextOrNumber)
    }
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Term, String> {
        text.parse::<Expression>().map(|expression| expression.term)
    }

    #[test]
    fn operators_bind_as_in_c() {
        assert_eq!(parse("a + b * 2 <= c && d || e"), parse("(((a + (b * 2)) <= c) && d) || e"));
        assert_eq!(parse("a - b - c"), parse("(a - b) - c"));
        assert_ne!(parse("a - b - c"), parse("a - (b - c)"));
        let field = Term::Field(Box::new(Term::Name("s".into())), "msg".into());
        let args = vec![field, Term::Number(-1), Term::Number(16)];
        assert_eq!(parse(" f( s->msg, -1, 0x10 ) "), Ok(Term::Call("f".into(), args)));
    }

    #[test]
    fn a_field_can_be_assigned_to_and_called() {
        let name = |name: &str| Box::new(Term::Name(name.into()));
        let field = Box::new(Term::Field(name("s"), "f".into()));
        let call = Box::new(Term::Apply(field.clone(), vec![*name("s")]));
        assert_eq!(parse("s.f = s->f(s)"), Ok(Term::Assign(field, call)));
        for text in ["a = b = c", "f(a = b)", "a =", "1.5.", "f(a)(b)"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["", "a +", "f(a", "a b", "a; exit()", "\"x\"", "1x", "f(a,)", "99999999999999999999"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
        let nested = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
        assert_eq!(parse(&nested(MAX_OPERATORS)), Ok(Term::Number(1)));
        assert!(parse(&nested(MAX_OPERATORS + 1)).is_err());
    }
}
