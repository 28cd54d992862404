//! Copies the guest's structs, and all that they point to, to a mirror.
//!
//! The first pass checks everything and finds room for it. The second only copies. No guest runs in
//! between, so the caller sees either all of an answer or none.

use std::mem::take;

use super::flat;
use crate::drop_in::caller::Region;
use crate::drop_in::family::library::Families;
use crate::drop_in::family::state::{
    Body, Budget, Family, Holder, Mirror, Origin, Part, Stable, zeros,
};
use crate::drop_in::family::table::{
    Array, Formula, Holds, Kind, Layout, Refresh, Scope, This, Token,
};
use crate::drop_in::table::{Number, bits_of};
use crate::{Context, Error, Ptr, Result};

/// How many members may lead to each other.
const MAX_DEPTH: usize = 4;
/// What an array costs besides its bytes. A guest's list may go round in a circle.
const PART_COST: usize = 256;

static BYTES: Layout = Layout { size: 1, runs: &[(0, 1)], ..Layout::DEFAULT };

#[derive(Clone, Copy)]
pub struct Lifter<'a> {
    pub families: &'a Families,
    pub family: &'a Family,
    pub cx: &'a Context,
    pub scope: Scope<'a>,
    pub budget: &'a Budget,
    /// The token of the member whose struct it is, and how many members have led to that one.
    pub owner: (usize, usize),
    /// What the caller gets for a context.
    pub context: usize,
    /// Whether the call has failed.
    pub failed: bool,
    /// The caller owns the arrays, so each must be a block of its own.
    pub is_owned: bool,
}

impl<'a> Lifter<'a> {
    #[inline(always)]
    pub fn new(
        families: &'a Families,
        family: &'a Family,
        cx: &'a Context,
        scope: Scope<'a>,
    ) -> Self {
        Self {
            families,
            family,
            cx,
            scope,
            budget: &family.budget,
            owner: (0, 0),
            context: 0,
            failed: false,
            is_owned: false,
        }
    }

    /// Copies the struct that the guest has at `guest` to `to`. With `only`, other arrays stay as
    /// they are.
    pub fn structure(
        self,
        mirror: &mut Mirror,
        (layout, guest): (&'static Layout, u64),
        to: Region,
        only: Option<&[Refresh]>,
    ) -> Result<()> {
        let root = mirror.start(layout);
        (root.guest, root.count) = (guest, 1);
        self.check(mirror, only)?;
        self.copy(mirror, Some(to))
    }

    /// The address of the copy of an array, which has the `each` of its table or this one.
    pub fn array(
        self,
        mirror: &mut Mirror,
        array: &Array,
        guest: u64,
        each: Option<(Number, Formula)>,
    ) -> Result<usize> {
        mirror.start(array.of);
        let address =
            self.place(&mut mirror.parts[0], array, each.or(array.each), guest, self.scope)?;
        self.check(mirror, None)?;
        self.copy(mirror, None).map(|()| address)
    }

    /// The guest's bytes of an array, if they are as its table requires.
    #[inline]
    pub fn view(
        self,
        array: &Array,
        each: Option<(Number, Formula)>,
        guest: u64,
        mut scope: Scope<'_>,
    ) -> Result<&'a [u8]> {
        let len = scope.bytes(array.len, array.of.size)?;
        let bytes = if len == 0 { &[] } else { self.cx.view_at(guest, len)? };
        if array.is_utf8 {
            str::from_utf8(bytes).map_err(crate::access::not_utf8)?;
        }
        if let Some((number, each)) = each {
            scope.it = -1;
            for (index, element) in bytes.chunks_exact(number.size).enumerate() {
                (scope.before, scope.it) = (scope.it, number.decode(bits_of(element)));
                scope.index = index as i128;
                scope.ensure(Some(each))?;
            }
        }
        Ok(bytes)
    }

    /// Gives a new member the struct that the caller reads it as, and gives the caller's pointer.
    pub fn embody(
        self,
        token: usize,
        kind: &Kind,
        layout: Option<&'static Layout>,
    ) -> Result<usize> {
        if kind.variants.is_empty() {
            return Ok(token);
        }
        let address = self.family.state().members.any(token)?.address;
        let base = kind.variants[kind.variants.len() - 1].1;
        let scope = Scope { this: This::Guest(self.cx.view_at(address, base.size)?), ..self.scope };
        let fits = kind.variants.iter().find(|it| it.0.is_none_or(|when| scope.holds(when)));
        let layout = layout.or(fits.map(|it| it.1)).unwrap_or(base);
        let mut block = Stable::new(std::ptr::from_ref(layout).addr(), layout.size, token)?;
        let pointer = block.with_region(Region::address);
        let body =
            Body { layout, block: Some(block), mirror: Mirror::default(), links: Vec::new() };
        let mut state = self.family.state();
        let member = state.members.any(token)?;
        (member.pointer, member.body) = (pointer, Some(Box::new(body)));
        drop(state);
        self.refresh(token).map(|()| pointer)
    }

    /// Copies a member's struct again.
    pub fn refresh(self, token: usize) -> Result<()> {
        let lifter = Self { owner: (token, self.owner.1 + 1), ..self };
        self.family.with_body(token, |address, Body { layout, block, mirror, .. }| {
            let block = block.as_mut().filter(|_| lifter.owner.1 <= MAX_DEPTH);
            let block = block.ok_or_else(|| Error::invalid("its structs lead on for ever"))?;
            block.with_region(|to| lifter.structure(mirror, (layout, address), to, None))
        })
    }

    /// The same for the member that its struct has last pointed to at this offset.
    pub fn refresh_linked(self, token: usize, offset: usize) -> Result<()> {
        let pointer = self.family.with_body(token, |_, body| {
            Ok(body
                .block
                .as_mut()
                .map_or(0, |it| it.with_region(|at| at.after(offset).pointer().addr())))
        })?;
        let linked = self.family.state().members.lent_at(token, pointer);
        linked.map_or(Ok(()), |it| self.refresh(it))
    }

    /// The caller's pointer for an object that `self.owner` lends.
    pub fn borrow(self, kind: &'static Kind, address: u64) -> Result<usize> {
        let (lender, mut state) = (self.owner.0, self.family.state());
        let members = &mut state.members;
        // A struct that another member has could be gone before the one that points to it.
        let owned = || members.owned(kind, address).filter(|_| kind.token == Token::Itself);
        if let Some(known) = members.relative(lender, kind, address).or_else(owned) {
            return Ok(members.any(known)?.pointer);
        }
        let root = Some(members.any(lender)?.root);
        let token = members.add(kind, address, Origin { root, lender, holder: Holder::Member })?;
        drop(state);
        self.embody(token, kind, None).inspect_err(|_| self.family.state().members.remove(token))
    }

    /// The caller's pointer for a place in an argument. It never lies inside a string's character.
    pub fn within(self, slot: usize, guest: u64, is_string: bool) -> Result<usize> {
        let arg = self.scope.args[slot].get();
        let offset = guest.checked_sub(arg.guest).filter(|it| *it <= arg.region.len() as u64);
        match offset.filter(|it| !is_string || self.scope.splits(slot, (*it).into()) == Ok(0)) {
            _ if guest == 0 => Ok(0),
            Some(offset) => Ok(arg.region.address() + offset as usize),
            None if self.failed => Ok(arg.region.address()),
            None => Err(Error::invalid("it pointed outside its input, or into a character")),
        }
    }

    fn check(self, mirror: &mut Mirror, only: Option<&[Refresh]>) -> Result<()> {
        let (mut next, mut room) = (0, Budget::limit(self.cx));
        while let Some(&part) = mirror.queue.get(next) {
            let Part { layout, guest, count, .. } = mirror.parts[part];
            next += 1;
            room = room.checked_sub(count * layout.size + PART_COST).ok_or_else(|| {
                Error::limit("the library's structs are too large for their copies")
            })?;
            if guest == 0 || layout.is_bytes() {
                continue;
            }
            let (fields, children) = (layout.pointers.len(), &mut mirror.parts[part].children);
            children.resize(children.len().max(count * fields), 0);
            let elements = self.cx.view_at(guest, count * layout.size)?.chunks_exact(layout.size);
            for (index, bytes) in elements.enumerate() {
                flat::check(layout, bytes, self.scope)?;
                for (field, pointer) in layout.pointers.iter().enumerate() {
                    let child = (part, index * fields + field);
                    let value =
                        self.pointer(mirror, child, pointer, bytes, only.filter(|_| part == 0))?;
                    mirror.values.push(value);
                }
            }
        }
        Ok(())
    }

    /// The caller's value for a pointer in the guest's struct `bytes`.
    #[inline(always)]
    fn pointer(
        self,
        mirror: &mut Mirror,
        child: (usize, usize),
        (at, holds): &(usize, Holds),
        bytes: &[u8],
        only: Option<&[Refresh]>,
    ) -> Result<Option<usize>> {
        let (guest, scope) =
            (bits_of(&bytes[*at..][..8]), Scope { this: This::Guest(bytes), ..self.scope });
        let is_named = |it: &Refresh| matches!(it, Refresh::Array(named) if named == at);
        Ok(Some(match holds {
            Holds::Link(_) | Holds::End(_) => return Ok(None),
            // The caller must not find an array shorter than its length.
            Holds::Array(array) if only.is_some_and(|it| !it.iter().any(is_named)) => {
                let part = mirror.parts[child.0].children[child.1];
                let have = if part == 0 { 0 } else { mirror.parts[part].count };
                match scope.bytes(array.len, 1).is_ok_and(|count| count <= have) {
                    true => return Ok(None),
                    false if array.optional => 0,
                    false => return Err(Error::invalid("it made an array longer")),
                }
            }
            Holds::Array(array) if guest != 0 || !array.optional => {
                let part = mirror.child(child, array.of);
                self.place(&mut mirror.parts[part], array, array.each, guest, scope)?
            }
            Holds::Text if guest != 0 => {
                let len = self.cx.view_c_str(Ptr::from_bits(guest))?.count_bytes() + 1;
                let part = mirror.child(child, &BYTES);
                mirror.parts[part].fit(self, guest, len)?
            }
            Holds::Member { kind, .. } if guest != 0 => self.borrow(kind, guest)?,
            Holds::Member { optional: false, .. } => {
                return Err(Error::invalid("a handle is null"));
            }
            Holds::Constant(ty) => self.families.lift_constant(*ty, guest)?,
            Holds::Place(slot) => self.within(*slot, guest, false)?,
            Holds::Context => self.context,
            Holds::Callback(table) => table.standard.map_or(0, |address| address()),
            Holds::Null | Holds::Text | Holds::Array(_) | Holds::Member { .. } => 0,
        }))
    }

    /// Checks an array, finds room for it in `part`, and gives the address of that.
    #[inline]
    fn place(
        self,
        part: &mut Part,
        array: &Array,
        each: Option<(Number, Formula)>,
        guest: u64,
        scope: Scope<'_>,
    ) -> Result<usize> {
        if guest == 0 && array.of.is_bytes() && each.is_none() && !self.is_owned {
            (part.guest, part.count) = (0, 0);
            return zeros(scope.bytes(array.len, array.of.size)?);
        }
        part.fit(self, guest, self.view(array, each, guest, scope)?.len())
    }

    fn copy(self, mirror: &mut Mirror, mut root: Option<Region>) -> Result<()> {
        let mut values = mirror.values.iter();
        for part in &mirror.queue {
            let Part { layout, guest, count, block, .. } = &mut mirror.parts[*part];
            let len = *count * layout.size;
            let bytes = if len == 0 { &[] } else { self.cx.view_at(*guest, len)? };
            let mut write = |to: Region| {
                if layout.is_bytes() {
                    return to.write(bytes);
                }
                for (index, bytes) in bytes.chunks_exact(layout.size).enumerate() {
                    let to = to.after(index * layout.size);
                    flat::deliver(layout, bytes, to, self.family.stamp);
                    for ((at, _), value) in layout.pointers.iter().zip(&mut values) {
                        value.inspect(|it| to.after(*at).set_pointer(*it));
                    }
                }
            };
            match (root.take(), block) {
                (Some(to), _) => write(to),
                (None, block) => block.iter_mut().for_each(|it| it.with_region(&mut write)),
            }
        }
        Ok(())
    }
}

impl Family {
    /// Lends `work` a member's address and its body. Nothing else finds that body meanwhile.
    pub fn with_body<T>(
        &self,
        token: usize,
        work: impl FnOnce(u64, &mut Body) -> Result<T>,
    ) -> Result<T> {
        let taken = self.state().members.any(token).map(|it| (it.address, it.body.take()));
        let (address, body) = taken?;
        let mut body = body.ok_or_else(|| Error::invalid("a struct is in use"))?;
        let result = work(address, &mut body);
        self.state().members.any(token)?.body = Some(body);
        result
    }
}

impl Mirror {
    /// Starts a copy, and gives the root.
    #[inline]
    fn start(&mut self, layout: &'static Layout) -> &mut Part {
        self.queue.clear();
        self.values.clear();
        self.queue.push(0);
        if self.parts.is_empty() {
            self.parts.push(Part::new(layout));
        }
        // One function may have lent it, and another have rules of its own for it.
        self.parts[0].layout = layout;
        &mut self.parts[0]
    }

    /// Queues the part that a pointer of another leads to.
    #[inline]
    fn child(&mut self, (parent, pointer): (usize, usize), layout: &'static Layout) -> usize {
        if self.parts[parent].children[pointer] == 0 {
            self.parts[parent].children[pointer] = self.parts.len();
            self.parts.push(Part::new(layout));
        }
        let child = self.parts[parent].children[pointer];
        self.parts[child].layout = layout;
        *self.queue.push_mut(child)
    }
}

impl Part {
    fn new(layout: &'static Layout) -> Self {
        let (guest, count, block, outgrown, children) = Default::default();
        Self { layout, guest, count, block, outgrown, children }
    }

    /// Makes it stand for `len` bytes of the guest's, and gives the address of their copy.
    #[inline]
    fn fit(&mut self, lifter: Lifter<'_>, guest: u64, len: usize) -> Result<usize> {
        let address = match &self.block {
            Some(block) if block.len() >= len => block.address(),
            old => {
                let doubled = old.as_ref().map_or(0, |it| 2 * it.len());
                let block = lifter.budget.copy(lifter.cx, len.max(doubled))?;
                self.outgrown.extend(take(&mut self.block));
                self.block.insert(block).address()
            }
        };
        (self.guest, self.count) = (guest, len / self.layout.size);
        Ok(address)
    }
}
