//! Checks what a recipe says about a function as a whole.

use super::formula::fact;
use super::{
    Formula, Gives, Holds, Lasts, Life, Named, Opens, Operand, Owner, Param, Pass, Registers, Role,
    Routine, Site, declare,
};
use crate::abi::{self, MAX_FLAT_PARAMS};
use crate::contract::checker::{Checked, param_index};
use crate::contract::expression::Expr;
use crate::contract::shims::{Shim, ShimChecker, Table, merge};
use crate::interface::Signature;
use crate::recipe::{self, Annotation, Expression};

impl ShimChecker<'_> {
    pub(in crate::contract::shims) fn family_shim(
        &mut self,
        name: &str,
        signature: &Signature,
        entry: &recipe::Function,
    ) -> Checked<Shim> {
        let whole = || vec![entry.clone()];
        let cases = entry.cases.as_ref().map_or_else(whole, |all| {
            all.iter().map(|it| merge::over(it.clone(), entry.clone())).collect()
        });
        let mut routines = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            let in_case = |why| {
                if entry.cases.is_some() { format!("in case {}, {why}", index + 1) } else { why }
            };
            routines.push(self.routine(name, signature, case).map_err(in_case)?);
        }
        let may_panic = self.recipe.drop_in.unwinds || routines.iter().any(|it| it.panics);
        let chain = routines
            .into_iter()
            .rev()
            .reduce(|later, it| Routine { otherwise: Some(Box::new(later)), ..it });
        let table = Table::Routine(Box::new(chain.ok_or("`cases` is empty")?));
        Ok(Shim { table, may_panic, relied_on: std::mem::take(&mut self.contract.relied_on) })
    }

    fn routine(
        &mut self,
        name: &str,
        signature: &Signature,
        entry: &recipe::Function,
    ) -> Checked<Routine> {
        if let Some(key) = entry.codec_keys().chain(entry.method_keys()).next() {
            return Err(format!("`{key}` means nothing in a recipe with a `family`"));
        }
        let (declared, signature) = (
            signature.variadic.then_some(signature.params.len()),
            &self.with_rest(signature, entry)?,
        );
        // An entry inherits annotations through `like` for parameters that it may not have.
        if entry.like.is_none() {
            entry.args.keys().try_for_each(|name| param_index(signature, name).map(drop))?;
        }
        let params = signature
            .params
            .iter()
            .map(|it| (&*it.name, &it.ty, entry.args.get(&it.name).cloned().unwrap_or_default()));
        let result = Annotation {
            status: entry.status.clone(),
            ..entry.returns.clone().unwrap_or_default()
        };
        let (mut types, mut notes) = (Vec::new(), Vec::new());
        for (name, ty, note) in params.chain([("return", &signature.result, result)]) {
            types.push((name, self.stated_type(ty, &note).map_err(|why| about(name, &why))?));
            notes.push(note);
        }
        let site = Site {
            name,
            slots: &types.iter().map(|(name, ty)| (*name, ty)).collect::<Vec<_>>(),
            notes: &notes,
        };
        let slots = site.slots.iter().enumerate().map(|(at, (name, ty))| {
            let pass = self.pass(at, site).map_err(|why| about(name, &why))?;
            Ok(Param { size: self.interface.layout(ty).map_or(0, |it| it.size), pass })
        });
        let slots = slots.collect::<Checked<Vec<_>>>()?;
        let subject = slots
            .iter()
            .position(|it| matches!(it.pass, Pass::Member(_) | Pass::Out { reads: Some(_), .. }));
        let status = entry.status.as_ref().map(|name| self.status(name)).transpose()?;
        let mut routine = Routine {
            name: name.to_owned(),
            export: self.export(name)?,
            declared,
            subject,
            role: self.role(entry, &slots, site)?,
            requires: self.optional_formula("requires", entry.requires.as_ref(), site.before())?,
            failed: self.optional_formula("failed", status.map(|it| &it.failed), site.after())?,
            ensures: self.optional_formula("ensures", entry.ensures.as_ref(), site.after())?,
            pure: entry.pure == Some(true),
            hot: entry.hot == Some(true),
            expires: entry.expires == Some(true),
            registers: self.registers(&slots, site)?.map(Box::new),
            opens: entry.opens.as_ref().map(|it| self.opens(it, site).map(Box::new)).transpose()?,
            slots,
            ..Routine::default()
        };
        self.failures(&mut routine, entry)?;
        self.description(&mut routine, entry, site)?;
        Ok(routine)
    }

    /// A variadic function's signature with the further parameters that its entry states.
    fn with_rest(&self, signature: &Signature, entry: &recipe::Function) -> Checked<Signature> {
        let mut whole = Signature { variadic: false, ..signature.clone() };
        match (&entry.rest, signature.variadic) {
            (None, true) => {
                return Err(
                    "it is variadic, and the recipe does not give the `rest` of its parameters"
                        .to_owned(),
                );
            }
            (Some(_), false) => {
                return Err("`rest` is accepted only for a variadic function".to_owned());
            }
            _ => {}
        }
        for text in entry.rest.iter().flatten() {
            let param =
                declare::param(self.interface, text).map_err(|why| format!("in `rest`, {why}"))?;
            if !self.interface.is_integer(&param.ty) && self.interface.pointer(&param.ty).is_none()
            {
                return Err(format!("in `rest`, `{text}` is neither an integer nor a pointer"));
            }
            whole.params.push(param);
        }
        let is_short = abi::flatten(self.interface, &whole).params.len() < MAX_FLAT_PARAMS;
        is_short
            .then_some(whole)
            .ok_or_else(|| "it has more parameters than a shim passes".to_owned())
    }

    fn role(&mut self, entry: &recipe::Function, slots: &[Param], site: Site) -> Checked<Role> {
        let (name, recipe, result) = (site.name, self.recipe, &site.notes[slots.len() - 1]);
        let first =
            site.slots[..slots.len() - 1].iter().find_map(|it| self.member(it.1)).map(|it| it.1);
        let frees = first.is_some_and(|it| it.free.iter().any(|it| it == name));
        let is_fixed = self.subject_life(site) == Some(Life::Fixed);
        let mut results = recipe.functions.values().filter_map(|it| it.returns.as_ref());
        Ok(match (&result.value, &result.recalls) {
            _ if entry.frees_if.is_some() && !(frees && is_fixed) => {
                return Err(
                    "`frees-if` is accepted only for a function under a member's `free`".to_owned()
                );
            }
            (Some(value), _) => Role::Answer(self.family_formula("value", value, site.before())?),
            (_, Some(setting)) => {
                let (is_setting, (_, signature)) = (
                    recipe.functions.get(setting).is_some_and(|it| it.setting.is_some()),
                    self.bound(setting)?,
                );
                match &signature.params[..] {
                    [_, value] if is_setting && value.ty == *site.slots[slots.len() - 1].1 => Role::Recall(self.export(setting)?),
                    _ => return Err("`recalls` must name a `setting` that takes the member and a value of this type".to_owned()),
                }
            }
            _ if frees => Role::Free(self.optional_formula(
                "frees-if",
                entry.frees_if.as_ref(),
                site.after(),
            )?),
            _ if recipe
                .structs
                .values()
                .any(|it| it.owns.as_ref().is_some_and(|it| it.free == name)) =>
            {
                Role::Release
            }
            _ if entry.interrupts == Some(true) => match slots {
                [_, Param { pass: Pass::Void, .. }] if is_fixed => Role::Interrupt,
                _ => {
                    return Err(
                        "a function that `interrupts` takes only its member, and has no result"
                            .to_owned(),
                    );
                }
            },
            _ if entry.detaches == Some(true) => match slots {
                [Param { pass: Pass::Member(it), .. }, Param { pass: Pass::Gives(gives), .. }]
                    if is_fixed && first.is_some_and(|it| it.save.is_some()) && matches!(&**gives, Gives::New(kind, _) if *kind == it.kind) =>
                {
                    Role::Detach
                }
                _ => return Err("a function that `detaches` takes only a fixed member with `save` and `load`, and gives a \"new\" one".to_owned()),
            },
            _ if entry.retains == Some(true) => is_fixed
                .then_some(Role::Retain)
                .ok_or("`retains` is accepted only with a fixed member")?,
            _ if results.any(|it| it.measure.as_deref() == Some(name)) => {
                Role::Measure { grows: entry.grows == Some(true) }
            }
            _ => Role::Call,
        })
    }

    /// Fills in the results that stand for a success and for a failure.
    fn failures(&self, routine: &mut Routine, entry: &recipe::Function) -> Checked<()> {
        let (status, last) = (
            entry.status.as_ref().map(|name| self.status(name)).transpose()?,
            routine.slots.len() - 1,
        );
        let constant =
            |key, it: Option<&Expression>| it.map(|it| self.constant(key, it)).transpose();
        let codes = entry.codes.as_ref().or(status.map(|it| &it.codes)).into_iter().flatten();
        routine.codes = codes.map(|it| self.constant("codes", it)).collect::<Checked<_>>()?;
        let valid = if let Pass::Number(number) = &routine.slots[last].pass {
            &number.valid[..]
        } else {
            &[]
        };
        let known = [&routine.codes[..], valid]
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or(&[0, -1, 1]);
        let fails = |code: &i128| {
            routine.failed.as_ref().and_then(|it| it.with(last, *code)).is_some_and(|it| it != 0)
        };
        let stated =
            constant("fault", entry.fault.as_ref().or(status.and_then(|it| it.fault.as_ref())))?;
        let fault = stated.or_else(|| known.iter().copied().find(fails));
        // A wrapper may panic over a code that the function never gives.
        let no_memory = constant("no-memory", status.and_then(|it| it.no_memory.as_ref()))?;
        let no_memory =
            no_memory.filter(|it| routine.codes.is_empty() || routine.codes.contains(it));
        if fault.into_iter().chain(no_memory).any(|it| !valid.is_empty() && !valid.contains(&it)) {
            return Err(
                "its `fault` or its `no-memory` is no value of its result's type".to_owned()
            );
        }
        let answers = |it: &Param| {
            matches!(&it.pass, Pass::Output { .. } | Pass::Rows(_))
                || matches!(&it.pass, Pass::Struct(it) if it.write)
        };
        let would_mislead = match &routine.slots[last].pass {
            Pass::Gives(gives) => match &**gives {
                Gives::Array(array, _) => !array.optional,
                other => matches!(other, Gives::Measured { .. } | Gives::Constant(_)),
            },
            Pass::Void => routine.slots.iter().any(answers),
            _ => true,
        };
        let must_return = matches!(routine.role, Role::Free(_) | Role::Retain | Role::Release)
            && matches!(routine.slots[last].pass, Pass::Void | Pass::Number(_));
        routine.panics = !must_return
            && (entry.panics == Some(true)
                || self.recipe.drop_in.unwinds
                || would_mislead && fault.is_none());
        routine.success = known.iter().copied().find(|it| !fails(it)).filter(|it| *it != 0);
        (routine.fault, routine.no_memory) =
            if routine.panics { (None, None) } else { (fault, no_memory) };
        Ok(())
    }

    /// Fills in what has to do with described members.
    fn description(
        &mut self,
        routine: &mut Routine,
        entry: &recipe::Function,
        site: Site,
    ) -> Checked<()> {
        let (life, result) = (self.subject_life(site), &routine.slots[routine.slots.len() - 1]);
        let is_described =
            |slot: usize| self.life(site.slots[slot].1).is_some_and(|it| it != Life::Fixed);
        let makes = routine.slots.iter().zip(site.slots).any(|(slot, (_, ty))| match slot.pass {
            Pass::Gives(_) => self.life(ty).is_some_and(|it| it != Life::Fixed),
            Pass::Out { .. } => {
                self.life(self.interface.through_pointer(ty)).is_some_and(|it| it != Life::Fixed)
            }
            _ => false,
        });
        let is_later_moving = |at: usize| {
            self.life(site.slots[at].1) == Some(Life::Moving) && routine.subject != Some(at)
        };
        if (0..site.slots.len() - 1).any(is_later_moving) {
            return Err("a member that is \"moving\" must be the function's first".to_owned());
        }
        if makes || entry.setting.is_some() {
            let can_be_saved = |(at, slot): (usize, &Param)| match &slot.pass {
                Pass::Member(_) => {
                    is_described(at)
                        && (routine.subject == Some(at) && !makes
                            || self.life(site.slots[at].1) == Some(Life::Shared))
                }
                Pass::Struct(it) if it.read => {
                    let layout = self.laid_out(&it.layout);
                    layout.opaques.is_empty()
                        && !layout.pointers.iter().any(|it| matches!(it.1, Holds::Array(_)))
                }
                Pass::Gives(gives) | Pass::Out { gives, .. } => {
                    matches!(**gives, Gives::New(..) | Gives::Nothing)
                }
                other => !matches!(
                    other,
                    Pass::Output { .. }
                        | Pass::Rows(_)
                        | Pass::Destructor { .. }
                        | Pass::Notification
                        | Pass::Peer(_)
                ),
            };
            if let Some((at, _)) = routine.slots.iter().enumerate().find(|it| !can_be_saved(*it)) {
                return Err(about(
                    site.slots[at].0,
                    "a `setting`, or a call that makes a described member, is made again, and this cannot be",
                ));
            }
        }
        if routine.registers.as_ref().is_some_and(|it| it.lasts != Lasts::Call)
            && life.is_none_or(|it| it == Life::Shared)
        {
            return Err("only a fixed or a moving member can keep a callback or a context; give it `lasts = \"call\"`".to_owned());
        }
        if entry.stable == Some(true) {
            let fits = life == Some(Life::Shared)
                && routine.slots.len() == 2
                && (matches!(result.pass, Pass::Number(_))
                    || matches!(&result.pass, Pass::Gives(it) if matches!(**it, Gives::Constant(_))));
            fits.then_some(()).ok_or("a function that is `stable` takes only a shared member, and gives a number or a constant")?;
            routine.stable = Some(fact(&mut self.contract.family.facts, site.name)?);
        }
        if !entry.tells.is_empty() && !makes && life.is_none_or(|it| it == Life::Fixed)
            || entry.restarts.is_some() && life != Some(Life::Moving)
        {
            return Err("`tells` is accepted only for a described member, and `restarts` only for a moving one".to_owned());
        }
        // These are evaluated when the caller has the answer.
        for (name, it) in &entry.tells {
            routine.tells.push((
                fact(&mut self.contract.family.facts, name)?,
                self.family_formula(
                    "tells",
                    it,
                    if life == Some(Life::Moving) { site.after() } else { site.before() },
                )?,
            ));
        }
        routine.restarts = entry
            .restarts
            .as_ref()
            .map(|it| self.constant("restarts", it))
            .transpose()?
            .is_some_and(|it| it != 0);
        routine.setting = entry
            .setting
            .as_ref()
            .map(|per| per.iter().map(|it| site.param(it)).collect())
            .transpose()?;
        routine.asks = self.asks(routine)?;
        Ok(())
    }

    /// The stable functions that the lengths of a routine's results call.
    fn asks(&mut self, routine: &Routine) -> Checked<Vec<Named>> {
        let (mut names, facts) = (Vec::new(), &self.contract.family.facts);
        let arrays = routine.slots.iter().filter_map(|slot| match &slot.pass {
            Pass::Gives(gives) | Pass::Out { gives, .. }
                if let Gives::Array(array, Owner::Description | Owner::Subject(_)) = &**gives =>
            {
                Some(&array.len)
            }
            _ => None,
        });
        for formula in arrays.chain(&routine.ensures) {
            formula.operands(&mut |it| {
                names.extend(if let Operand::Told(fact) = it {
                    Some(facts[*fact].clone())
                } else {
                    None
                })
            });
        }
        names.retain(|name| {
            self.recipe.functions.get(name).is_some_and(|it| it.stable == Some(true))
        });
        names.into_iter().map(|name| self.export(&name).map(|_| Named::Routine(name))).collect()
    }

    fn registers(&self, slots: &[Param], site: Site) -> Checked<Option<Registers>> {
        let mut contexts = (0..slots.len()).filter(|at| matches!(slots[*at].pass, Pass::Context));
        let has_callback = |slot: &Param| match &slot.pass {
            Pass::Struct(it) if it.read => self
                .laid_out(&it.layout)
                .pointers
                .iter()
                .any(|it| matches!(it.1, Holds::Callback(_) | Holds::Context)),
            other => matches!(other, Pass::Callback(_)),
        };
        let (context, note, lasts) =
            match (contexts.next(), contexts.next(), slots.iter().position(has_callback)) {
                (_, Some(_), _) => {
                    return Err("a function of a family has only one `context`".to_owned());
                }
                (Some(at), ..) => (Some(at), &site.notes[at], Lasts::Member),
                (_, _, Some(at)) => (None, &site.notes[at], Lasts::Call),
                _ => return Ok(None),
            };
        if note.lasts == Some(Lasts::Forever) {
            return Err("a context `lasts` as long as the \"member\", or until the end of the \"call\", its \"expiry\" or its \"replacement\"".to_owned());
        }
        let (label, destroyed_on_failure) =
            (self.label(site.name, note, site)?, note.destroyed_on_failure);
        Ok(Some(Registers {
            context,
            label,
            lasts: note.lasts.unwrap_or(lasts),
            destroyed_on_failure,
        }))
    }

    fn opens(&mut self, entry: &recipe::Opens, site: Site) -> Checked<Opens> {
        let string = |name: &str| match site.param(name)? {
            at if site.notes[at].is == Some(recipe::Role::String) => Ok(at),
            _ => Err(format!("under `opens`, `{name}` must be a `string`")),
        };
        if self.subject_life(site).is_some_and(|it| it != Life::Fixed) {
            return Err("`opens` is not accepted with a described member".to_owned());
        }
        let mut condition = |key, it: &Option<Expression>| -> Checked<Formula> {
            Ok(self.optional_formula(key, it.as_ref(), site.before())?.unwrap_or(Expr::Number(0)))
        };
        if let Some(ending) = entry.beside.iter().find(|it| it.is_empty() || it.contains('/')) {
            return Err(format!("under `opens`, `{ending}` is no ending of a file's name"));
        }
        let params = entry.option_params.iter().map(|(key, name)| Ok((key.clone(), string(name)?)));
        Ok(Opens {
            path: string(&entry.path)?,
            writes: condition("writes", &entry.writes)?,
            creates: condition("creates", &entry.creates)?,
            shares: condition("shares", &entry.shares)?,
            has_no_file: condition("no-file", &entry.no_file)?,
            option_params: params.collect::<Checked<_>>()?,
            names: entry.names.clone(),
            beside: entry.beside.clone(),
            always_written: entry.always_written.clone(),
            options: entry
                .options
                .iter()
                .flat_map(|(it, effects)| effects.iter().map(|effect| (it.clone(), *effect)))
                .collect(),
        })
    }
}

/// Says which slot a problem is about.
fn about(slot: &str, why: &str) -> String {
    if slot == "return" { format!("its result: {why}") } else { format!("`{slot}`: {why}") }
}
