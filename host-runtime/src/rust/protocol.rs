//! The numbers in messages and in a guest's requests. The guest is built from this file too.
//!
//! A request names a *target*, which is one of the host's objects or a service of the runtime's, and
//! a *method* of that target.

/// The size of each half of the guest's inbox. The first has the arguments of an outermost call, and
/// nothing overwrites those before the call ends. The second has all other messages.
pub const INBOX: usize = 4096;
/// An address below this means that a sequence of numbers follows, after as many bytes of padding.
pub const INLINE_ALIGN: usize = 16;

/// The target of a lent object is its position among the call's parameters, and above this many bits
/// the call's serial number. The targets with no serial number follow.
pub const SERIAL_SHIFT: u32 = 8;
/// The object that the call's handle keeps.
pub const KEPT: u64 = 0xff;
/// What makes the values of the call's `T: Deserialize`.
pub const BUILDER: u64 = 0xfe;
/// The visitor or the seed whose turn it is.
pub const TURN: u64 = 0xfd;
/// A function of another sandbox. The method is its export.
pub const RELAY: u64 = 0xfc;
/// Lets other threads run, since one of them may hold a lock that the guest waits for.
pub const WAIT: u64 = 0xfb;
/// The bit that marks the target of a stored object. The rest is its number.
pub const STORED: u64 = 1 << 63;

/// The reply for a target that the guest cannot reach now.
pub const ABSENT: u64 = u64::MAX;

/// The methods of the standard library's traits. Those of other traits count from 0.
pub mod method {
    /// `Read::read`.
    pub const READ: u32 = 1 << 16;
    /// `BufRead::fill_buf`.
    pub const FILL: u32 = READ + 1;
    /// `BufRead::consume`.
    pub const CONSUME: u32 = READ + 2;
    /// `io::Write::write`.
    pub const WRITE: u32 = READ + 3;
    /// `io::Write::flush`.
    pub const FLUSH: u32 = READ + 4;
    /// `Seek::seek`.
    pub const SEEK: u32 = READ + 5;
    /// `fmt::Write::write_str`.
    pub const WRITE_STR: u32 = READ + 6;
    /// `Debug::fmt`.
    pub const DEBUG: u32 = READ + 7;
    /// `Display::fmt`.
    pub const DISPLAY: u32 = READ + 8;
    /// `Serialize::serialize`.
    pub const SERIALIZE: u32 = READ + 9;
    /// Drops a stored object.
    pub const RELEASE: u32 = READ + 10;
}
