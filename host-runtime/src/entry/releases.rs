//! Frees what the host has dropped since the last call.

use super::{as_one_call, call_builtin};
use crate::instance::Release;
use crate::module::Builtin;
use crate::{Context, Result};

impl Context {
    /// Frees what has been dropped, in the order of the drops. Only a fault is an error.
    #[inline]
    pub(crate) fn release_pending(&mut self) -> Result<()> {
        if self.state().releases.pending() && !self.state().releasing {
            // A free can run a callback that drops more, without end, so all frees share one
            // deadline.
            as_one_call(self.machine_mut(), |machine| Context::new_mut(machine).release_all());
        }
        self.state().alive()
    }

    #[inline(never)]
    fn release_all(&mut self) {
        self.state_mut().releasing = true;
        // The guard also runs when a callback's panic unwinds through here.
        let cx = &mut scopeguard::guard(self, |cx| cx.state_mut().releasing = false);
        while cx.state().releases.pending() {
            for release in cx.state().releases.take() {
                match release {
                    Release::Block(at) => drop(call_builtin(cx, Builtin::Release, &[at])),
                    Release::With(free, ptr) => drop(free(cx, ptr)),
                    Release::Callback(index) => cx.state_mut().callbacks().release(index),
                }
            }
        }
    }
}
