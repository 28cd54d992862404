//! A struct of the library's that a callback reads and changes, with the arrays that it points to.

use crate::drop_in::caller::Block;
use crate::drop_in::family::state::{HEADER, give_text};
use crate::drop_in::family::table::Record;
use crate::drop_in::table::bits_of;
use crate::{Context, Error, Result};

/// The most bytes of one array.
const MAX_ARRAY: usize = 1 << 20;

/// The host's copy. Its header has the token of the member that the struct is.
pub(super) struct RecordCopy {
    table: &'static Record,
    guest: u64,
    fields: Block,
    /// Where the guest has each array, and the copy.
    arrays: Vec<(u64, Block)>,
}

impl RecordCopy {
    pub fn new(cx: &Context, table: &'static Record, guest: u64, token: usize) -> Result<Self> {
        let mut bytes = cx.view_at(guest, table.size)?.to_vec();
        let mut arrays = Vec::new();
        for array in table.arrays {
            let (at, len) = (bits_of(&bytes[array.at..][..8]), bits_of(&bytes[array.len..][..4]));
            let len = Some(len as usize * array.size).filter(|len| *len <= MAX_ARRAY);
            let len = len.ok_or_else(|| Error::invalid("a struct's array is too long"))?;
            let copy = Block::new(if len == 0 { &[] } else { cx.view_at(at, len)? })?;
            bytes[array.at..][..8].copy_from_slice(&copy.address().to_le_bytes());
            arrays.push((at, copy));
        }
        for text in table.texts {
            bytes[text.at..][..8].fill(0);
            bytes[text.flag..][..4].fill(0);
        }
        Ok(Self {
            table,
            guest,
            fields: Block::new(&[&(token as u128).to_le_bytes(), &*bytes].concat())?,
            arrays,
        })
    }

    pub fn address(&self) -> usize {
        self.fields.address() + HEADER
    }

    /// Gives the guest what the callback has changed, and none of the host's addresses.
    pub fn write_back(mut self, cx: &mut Context) -> Result<()> {
        let texts: Vec<_> = self.table.texts.iter().map(|it| self.fields.take_text(it)).collect();
        let mut bytes = self.fields.bytes()[HEADER..].to_vec();
        for (array, (at, copy)) in self.table.arrays.iter().zip(&self.arrays) {
            bytes[array.at..][..8].copy_from_slice(&at.to_le_bytes());
            if array.is_changed && copy.len > 0 {
                cx.view_at_mut(*at, copy.len)?.copy_from_slice(copy.bytes());
            }
        }
        for (field, text) in self.table.texts.iter().zip(texts) {
            let at = text.map_or(Ok(0), |text| give_text(cx, field.allocate, &text))?;
            bytes[field.at..][..8].copy_from_slice(&at.to_le_bytes());
            bytes[field.flag..][..4].copy_from_slice(&u32::from(at != 0).to_le_bytes());
        }
        cx.view_at_mut(self.guest, bytes.len())?.copy_from_slice(&bytes);
        Ok(())
    }
}
