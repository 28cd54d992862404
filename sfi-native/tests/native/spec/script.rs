//! Runs one script. An assertion passes if it holds at every CPU level.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use wasmify_sfi::{Error, Translation};
use wasmify_sfi_runtime::{Level, Module, Trap, Type, ValType};
use wasmify_sfi_testing::Loaded;
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, Wast, WastDirective, WastExecute, WastInvoke};

use super::{Tally, values};
use crate::guest::{self, Guest, Import};

/// Why something gave no values.
#[derive(Clone, Debug)]
enum Ended {
    LeftOut(String),
    Trap(Trap),
    Unlinkable,
    Wrong(#[expect(dead_code, reason = "it is printed")] String),
}

type Outcome<T> = Result<T, Ended>;
/// An instance for each level.
type Instances = Rc<RefCell<Outcome<Vec<Rc<RefCell<Guest>>>>>>;

#[derive(Default)]
struct Script {
    levels: Vec<Level>,
    /// By their identifiers. The latest is under the empty one too.
    instances: HashMap<String, Instances>,
    registered: HashMap<String, Instances>,
    /// What ended the latest call of an import from another instance.
    import_trap: Rc<Cell<Option<Trap>>>,
}

pub fn run(path: &Path) -> Tally {
    let text = std::fs::read_to_string(path).unwrap();
    let mut lexer = Lexer::new(&text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).unwrap();
    let (mut script, mut tally) =
        (Script { levels: guest::levels(), ..Script::default() }, Tally::default());
    for directive in parser::parse::<Wast<'_>>(&buffer).unwrap().directives {
        use WastDirective::*;
        let span = directive.span();
        let counts =
            !matches!(directive, Module(_) | ModuleDefinition(_) | Register { .. } | Invoke(_));
        match script.follow(directive) {
            Ok(()) => tally.passed += usize::from(counts),
            Err(Ended::LeftOut(reason)) if counts => {
                *tally.left_out.entry(reason).or_default() += 1
            }
            Err(Ended::LeftOut(_)) => {}
            Err(ended) => {
                let line = span.linecol_in(&text).0 + 1;
                tally.failures.push(format!("{}:{line}: {ended:?}", path.display()));
            }
        }
    }
    tally
}

impl Script {
    fn follow(&mut self, directive: WastDirective<'_>) -> Outcome<()> {
        match directive {
            WastDirective::Module(mut module) => {
                let outcome = self.instantiate(&module.encode().unwrap());
                let instances = Rc::new(RefCell::new(outcome.clone()));
                for name in ["", module.name().map_or("", |id| id.name())] {
                    self.instances.insert(name.to_owned(), instances.clone());
                }
                outcome.map(drop)
            }
            WastDirective::ModuleDefinition(mut module) => {
                load(&module.encode().unwrap()).map(drop)
            }
            WastDirective::Register { name, module, .. } => {
                self.registered.insert(name.to_owned(), self.named(module));
                Ok(())
            }
            WastDirective::Invoke(invoke) => self
                .execute(WastExecute::Invoke(invoke))?
                .into_iter()
                .try_for_each(|it| it.map(drop)),
            WastDirective::AssertReturn { exec, results, .. } => {
                self.execute(exec)?.into_iter().try_for_each(|words| match words? {
                    words if values::are_expected(&words, &results) => Ok(()),
                    words => Err(Ended::Wrong(format!("{words:x?} is not {results:x?}"))),
                })
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                self.expect_trap(exec, trap(message))
            }
            WastDirective::AssertException { exec, .. } => self.expect_trap(exec, Trap::Exception),
            WastDirective::AssertExhaustion { call, .. } => {
                self.expect_trap(WastExecute::Invoke(call), Trap::StackOverflow)
            }
            WastDirective::AssertInvalid { module, .. }
            | WastDirective::AssertMalformed { module, .. } => expect_refusal(module),
            WastDirective::AssertUnlinkable { mut module, .. } => {
                match self.link(load(&module.encode().unwrap())?, 0) {
                    Ok(_) => Err(Ended::Wrong("the module links".to_owned())),
                    Err(Ended::Unlinkable) => Ok(()),
                    Err(other) => Err(other),
                }
            }
            other => Err(Ended::Wrong(format!("unknown: {other:?}"))),
        }
    }

    fn ended(&self, trap: Trap) -> Ended {
        match self.import_trap.take() {
            Some(Trap::Exception) => {
                Ended::LeftOut("exceptions from imported functions".to_owned())
            }
            inner => Ended::Trap(inner.unwrap_or(trap)),
        }
    }

    fn named(&self, id: Option<Id<'_>>) -> Instances {
        self.instances[id.map_or("", |id| id.name())].clone()
    }

    fn expect_trap(&mut self, action: WastExecute<'_>, expected: Trap) -> Outcome<()> {
        let outcomes = self.execute(action).unwrap_or_else(|ended| vec![Err(ended)]);
        outcomes.into_iter().try_for_each(|outcome| match outcome {
            Err(Ended::Trap(trap)) if trap == expected => Ok(()),
            Err(ended) => Err(ended),
            Ok(words) => Err(Ended::Wrong(format!("{words:x?} is not {expected:?}"))),
        })
    }

    /// The outcome at each level.
    fn execute(&mut self, action: WastExecute<'_>) -> Outcome<Vec<Outcome<Vec<u64>>>> {
        let at_each = |id, act: &dyn Fn(&mut Guest) -> Outcome<Vec<u64>>| {
            let guests = self.named(id).borrow().clone()?;
            Ok(guests.iter().map(|guest| act(&mut guest.borrow_mut())).collect())
        };
        match action {
            WastExecute::Invoke(WastInvoke { module, name, args, .. }) => {
                let args: Vec<_> = args.iter().flat_map(values::words).collect();
                at_each(module, &|guest| {
                    guest.call(name, &args).map_err(|stop| self.ended(stop.trap))
                })
            }
            WastExecute::Get { module, global, .. } => at_each(module, &|guest| {
                let (ty, words) = guest.global(global);
                Ok(words[..ValType::words(&[ty])].to_vec())
            }),
            WastExecute::Wat(mut module) => {
                self.instantiate(&module.encode().unwrap()).map(|_| vec![Ok(Vec::new())])
            }
        }
    }

    fn instantiate(&self, wasm: &[u8]) -> Outcome<Vec<Rc<RefCell<Guest>>>> {
        let module = load(wasm).inspect_err(|ended| self.leave_out_providers(wasm, ended))?;
        let start = |(position, level): (usize, &Level)| {
            let guest = Guest::start(module, *level, self.link(module, position)?);
            Ok(Rc::new(RefCell::new(guest.map_err(|stop| Ended::Trap(stop.trap))?)))
        };
        self.levels.iter().enumerate().map(start).collect()
    }

    /// A module that is left out might have changed the tables and memories that it imports.
    fn leave_out_providers(&self, wasm: &[u8], ended: &Ended) {
        for payload in wasmparser::Parser::new(0).parse_all(wasm) {
            let Ok(wasmparser::Payload::ImportSection(imports)) = payload else { continue };
            for import in imports.into_imports().flatten() {
                let shared = matches!(
                    import.ty,
                    wasmparser::TypeRef::Table(_) | wasmparser::TypeRef::Memory(_)
                );
                if let Some(provider) = self.registered.get(import.module).filter(|_| shared) {
                    *provider.borrow_mut() = Err(ended.clone());
                }
            }
        }
    }

    fn link(&self, module: &Module, level: usize) -> Outcome<Vec<Import>> {
        let resolve = |(from, name, ty): (&str, &str, &Type)| -> Outcome<Import> {
            if from == "spectest" {
                let fits = printer(name).is_some_and(|params| *params == *ty.params);
                return if fits && ty.results.is_empty() {
                    Ok(Box::new(|_| true))
                } else {
                    Err(Ended::Unlinkable)
                };
            }
            let provider = self.registered.get(from).ok_or(Ended::Unlinkable)?.borrow().clone()?
                [level]
                .clone();
            let same = |other: &&Type| *other.params == *ty.params && *other.results == *ty.results;
            provider.borrow().type_of(name).filter(same).ok_or(Ended::Unlinkable)?;
            assert!(!ty.results.contains(&ValType::FuncRef));
            let (name, given) = (name.to_owned(), ValType::words(&ty.params));
            let import_trap = self.import_trap.clone();
            Ok(Box::new(move |words| {
                let results = provider.borrow_mut().call(&name, &words[..given]);
                import_trap.set(results.as_ref().err().map(|stop| stop.trap));
                results.map(|results| words[..results.len()].copy_from_slice(&results)).is_ok()
            }))
        };
        module.imports().map(resolve).collect()
    }
}

fn load(wasm: &[u8]) -> Outcome<&'static Module> {
    Loaded::new(wasm).map(Loaded::leak).map_err(|error| match error {
        Error::Unsupported(what) => Ended::LeftOut(what),
        other => Ended::Wrong(other.to_string()),
    })
}

fn expect_refusal(mut module: QuoteWat<'_>) -> Outcome<()> {
    let wasm = match module.to_test() {
        Ok(QuoteWatTest::Binary(wasm)) => Some(wasm),
        Ok(QuoteWatTest::Text(text)) => wat::parse_bytes(&text).ok().map(|wasm| wasm.into_owned()),
        Err(_) => None,
    };
    let wasm = wasm
        .ok_or(Ended::LeftOut("malformed text, which never reaches the translator".to_owned()))?;
    match Translation::new(&wasm) {
        Ok(_) => Err(Ended::Wrong("the module is accepted".to_owned())),
        Err(_) => Ok(()),
    }
}

/// The parameters of the functions that every script may import.
fn printer(name: &str) -> Option<&'static [ValType]> {
    use ValType::*;
    Some(match name.strip_prefix("print")? {
        "" => &[],
        "_i32" => &[I32],
        "_i64" => &[I64],
        "_f32" => &[F32],
        "_f64" => &[F64],
        "_i32_f32" => &[I32, F32],
        "_f64_f64" => &[F64, F64],
        _ => return None,
    })
}

fn trap(message: &str) -> Trap {
    let known = [
        ("out of bounds memory", Trap::OutOfBounds),
        ("out of bounds table", Trap::TableOutOfBounds),
        ("undefined", Trap::TableOutOfBounds),
        ("uninitialized", Trap::NullCall),
        ("indirect call type", Trap::BadSignature),
        ("integer divide by zero", Trap::DivisionByZero),
        ("integer overflow", Trap::IntegerOverflow),
        ("invalid conversion", Trap::BadConversion),
        ("null exception", Trap::NullException),
    ];
    known
        .into_iter()
        .find(|(start, _)| message.starts_with(start))
        .map_or(Trap::Unreachable, |it| it.1)
}
