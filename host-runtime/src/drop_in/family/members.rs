//! The members of one family.

use std::collections::BTreeMap;
use std::mem::take;

use super::loans::Loans;
use super::tokens::{Tokens, stale};
use crate::drop_in::table::{Kept, Kind};
use crate::{Error, Result};

/// A guest chooses how many members a callback borrows.
const MAX_BORROWED: usize = 1 << 18;

pub(super) struct Member {
    kind: &'static Kind,
    /// Where the guest has it.
    pub address: u64,
    /// The token of its root.
    pub root: usize,
    pub holder: Holder,
    /// The last answer of a measure that `grows`.
    pub longest: usize,
    /// The loans that last as long as it does, and those that a call can end.
    pub lasting: Loans,
    pub passing: Loans,
    /// The tokens of the members that are borrowed from it. They end with its passing loans.
    lent: Vec<usize>,
    /// The guest's ways to the members of other families that it was made from.
    pub peers: Vec<Kept>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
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

pub(super) struct Members {
    pub tokens: Tokens,
    all: BTreeMap<usize, Member>,
    /// How many of them the caller has yet to free.
    pub owned: usize,
    /// What all of the family's copies cost together.
    pub bytes: usize,
}

impl Members {
    pub fn new(tokens: Tokens) -> Self {
        Self { tokens, all: BTreeMap::new(), owned: 0, bytes: 0 }
    }

    #[inline]
    pub fn get(&mut self, token: usize, kind: &Kind) -> Result<&mut Member> {
        self.all.get_mut(&token).filter(|it| std::ptr::eq(it.kind, kind)).ok_or_else(stale)
    }

    /// Gives the new member's token. Without a `root`, it is one.
    pub fn add(
        &mut self,
        kind: &'static Kind,
        address: u64,
        root: Option<usize>,
        holder: Holder,
    ) -> Result<usize> {
        if holder == Holder::Caller {
            self.owned += 1;
        } else if self.all.len() - self.owned >= MAX_BORROWED {
            return Err(Error::limit("the library lends too many handles"));
        }
        let (token, (lasting, passing, lent, peers)) = (self.tokens.next(), Default::default());
        let root = root.unwrap_or(token);
        self.all.insert(
            token,
            Member { kind, address, root, holder, longest: 0, lasting, passing, lent, peers },
        );
        Ok(token)
    }

    /// The token for an object that the library hands out in a call on `lender`.
    pub fn borrow(&mut self, lender: usize, kind: &'static Kind, address: u64) -> Result<usize> {
        let Member { root, lent, .. } = self.all.get(&lender).ok_or_else(stale)?;
        let is_it = |it: &Member| std::ptr::eq(it.kind, kind) && it.address == address;
        let known =
            std::iter::once(root).chain(lent).find(|token| self.all.get(token).is_some_and(is_it));
        let owned = || self.all.iter().find(|it| it.1.holder == Holder::Caller && is_it(it.1));
        if let Some(token) = known.or_else(|| owned().map(|it| it.0)) {
            return Ok(*token);
        }
        let token = self.add(kind, address, Some(*root), Holder::Member)?;
        self.all.entry(lender).and_modify(|it| it.lent.push(token));
        Ok(token)
    }

    /// Ends what a member has lent for the time being. The copies last until the result is dropped.
    #[inline]
    pub fn expire(&mut self, token: usize) -> Option<Loans> {
        let member = self.all.get_mut(&token)?;
        if member.passing.is_empty() && member.lent.is_empty() {
            return None;
        }
        let (loans, lent) = (take(&mut member.passing), take(&mut member.lent));
        self.bytes -= loans.bytes;
        self.remove(lent);
        Some(loans)
    }

    /// Removes these members, and those that are borrowed from them.
    pub fn remove(&mut self, mut tokens: Vec<usize>) {
        while let Some(token) = tokens.pop() {
            let Some(member) = self.all.remove(&token) else { continue };
            self.owned -= usize::from(member.holder == Holder::Caller);
            self.bytes -= member.lasting.bytes + member.passing.bytes;
            tokens.extend(member.lent);
        }
    }

    /// Lets `change` add to a member's loans, and counts what that costs.
    pub fn with_loans<T>(
        &mut self,
        token: usize,
        is_lasting: bool,
        change: impl FnOnce(&mut Loans) -> Result<T>,
    ) -> Result<T> {
        let member = self.all.get_mut(&token).ok_or_else(stale)?;
        let loans = if is_lasting { &mut member.lasting } else { &mut member.passing };
        self.bytes -= loans.bytes;
        let result = change(loans);
        self.bytes += loans.bytes;
        result
    }
}
