//! The members of one family.

use std::collections::BTreeMap;
use std::mem::take;

use super::{Body, Loans, Stamp, stale};
use crate::drop_in::family::table::Kind;
use crate::drop_in::table::Kept;
use crate::{Error, Result};

/// A token is aligned, because wrappers make references of them.
const POSITION_SHIFT: u32 = 4;
const SERIAL_SHIFT: u32 = 28;
const POSITIONS: usize = 1 << 24;
const SERIALS: usize = 1 << 16;
/// A guest chooses how many members a callback borrows.
const MAX_BORROWED: usize = 1 << 16;

pub struct Member {
    /// It is 0 while the position is vacant.
    token: usize,
    pub kind: &'static Kind,
    /// Where the guest has it.
    pub address: u64,
    /// The caller's pointer for it.
    pub pointer: usize,
    /// The tokens of its root, and of the member that it is borrowed from or else 0.
    pub root: usize,
    lender: usize,
    pub holder: Holder,
    /// How many more calls it takes to free it, besides the last.
    pub retained: usize,
    /// The last answer of a measure that grows.
    pub longest: usize,
    /// The loans that last as long as it does, and those that a call can end.
    pub lasting: Loans,
    pub passing: Loans,
    /// The tokens of the members that are borrowed from it. They end with its passing loans.
    lent: Vec<usize>,
    /// The arguments that the library keeps with it.
    pub kept: Vec<Kept>,
    pub body: Option<Box<Body>>,
}

/// Where a new member comes from. Without a `root`, it is one.
pub struct Origin {
    pub root: Option<usize>,
    pub lender: usize,
    pub holder: Holder,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    /// The caller frees it.
    Caller,
    Member,
    /// It is an argument of a callback of the context with this number and this address. `annex`
    /// is the guest's address for the one that the callback has asked for.
    Callback {
        context: u64,
        address: usize,
        annex: Option<u64>,
    },
}

pub struct Members {
    /// The bits that all tokens have.
    place: usize,
    pub serial: usize,
    all: Vec<Member>,
    vacant: Vec<usize>,
    /// The tokens of the caller's own members, by their addresses.
    by_address: BTreeMap<u64, usize>,
    /// How many of them the caller has yet to free.
    pub owned: usize,
}

impl Members {
    pub fn new(stamp: Stamp, serial: usize) -> Self {
        Self {
            place: stamp.of_tokens(),
            serial,
            all: Vec::new(),
            vacant: Vec::new(),
            by_address: BTreeMap::new(),
            owned: 0,
        }
    }

    #[inline(always)]
    pub fn get(&mut self, token: usize, kind: &Kind) -> Result<&mut Member> {
        Some(self.any(token)?).filter(|it| std::ptr::eq(it.kind, kind)).ok_or_else(stale)
    }

    /// The member with this token, of whatever kind.
    #[inline(always)]
    pub fn any(&mut self, token: usize) -> Result<&mut Member> {
        let member = self.all.get_mut(position(token));
        member.filter(|it| it.token == token && token != 0).ok_or_else(stale)
    }

    /// Gives the new member's token.
    pub fn add(&mut self, kind: &'static Kind, address: u64, origin: Origin) -> Result<usize> {
        let (Origin { root, lender, holder }, count) = (origin, self.all.len() - self.vacant.len());
        if count == POSITIONS || holder != Holder::Caller && count - self.owned >= MAX_BORROWED {
            return Err(Error::limit("a family has too many handles"));
        }
        self.owned += usize::from(holder == Holder::Caller);
        self.serial = (self.serial + 1) % SERIALS;
        let at = self.vacant.pop().unwrap_or(self.all.len());
        let token = self.place | self.serial << SERIAL_SHIFT | at << POSITION_SHIFT;
        if holder == Holder::Caller {
            self.by_address.insert(address, token);
        }
        let (lasting, passing, lent, kept, body, retained, longest) = Default::default();
        let (root, pointer) = (root.unwrap_or(token), token);
        let member = Member {
            token,
            kind,
            address,
            pointer,
            root,
            lender,
            holder,
            retained,
            longest,
            lasting,
            passing,
            lent,
            kept,
            body,
        };
        match self.all.get_mut(at) {
            // The next one's text can have the blocks of the last one's.
            Some(old) => *old = Member { passing: take(&mut old.passing), ..member },
            None => self.all.push(member),
        }
        self.any(lender).into_iter().for_each(|it| it.lent.push(token));
        Ok(token)
    }

    /// The token for an object, if `lender` has lent it or lasts no longer than it.
    pub fn relative(&self, lender: usize, kind: &Kind, address: u64) -> Option<usize> {
        let find = |token: usize| {
            self.all.get(position(token)).filter(|it| it.token == token && token != 0)
        };
        let own = find(lender)?;
        let lenders = std::iter::successors(Some(own), |it| find(it.lender));
        let mut all =
            lenders.chain(find(own.root)).chain(own.lent.iter().filter_map(|it| find(*it)));
        all.find(|it| std::ptr::eq(it.kind, kind) && it.address == address).map(|it| it.token)
    }

    /// The token of the member that `lender` has lent, and that the caller has this pointer for.
    pub fn lent_at(&self, lender: usize, pointer: usize) -> Option<usize> {
        let lent = self.all.get(position(lender))?.lent.iter();
        lent.copied().find(|it| self.all[position(*it)].pointer == pointer)
    }

    /// The token for an object, if the caller has yet to free it.
    pub fn owned(&self, kind: &Kind, address: u64) -> Option<usize> {
        let token = self.by_address.get(&address).copied();
        token.filter(|it| std::ptr::eq(self.all[position(*it)].kind, kind))
    }

    /// Ends what a member has lent for the time being.
    #[inline]
    pub fn expire(&mut self, token: usize) {
        let Ok(member) = self.any(token) else { return };
        member.passing.clear();
        if !member.lent.is_empty() {
            take(&mut member.lent).into_iter().for_each(|it| self.remove(it));
        }
    }

    /// Removes a member, and those that last no longer.
    pub fn remove(&mut self, token: usize) {
        let (mut next, mut later) = (Some(token), Vec::new());
        while let Some(token) = next.take().or_else(|| later.pop()) {
            let Ok(member) = self.any(token) else { continue };
            member.passing.clear();
            (member.token, member.lasting, member.kept, member.body) = Default::default();
            later.append(&mut member.lent);
            let (kind, is_owned) = (member.kind, member.holder == Holder::Caller);
            let address = member.address;
            if is_owned && self.by_address.get(&address) == Some(&token) {
                self.by_address.remove(&address);
            }
            if kind.frees_all {
                later.extend(self.all.iter().filter(|it| it.root == token).map(|it| it.token));
            }
            if kind.is_interrupted && is_owned {
                super::places::set_interrupted(token, None);
            }
            self.owned -= usize::from(is_owned);
            self.vacant.push(position(token));
        }
    }
}

#[inline(always)]
fn position(token: usize) -> usize {
    (token >> POSITION_SHIFT) % POSITIONS
}
