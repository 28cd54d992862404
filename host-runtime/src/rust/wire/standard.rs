//! Text, paths, time and errors, each by way of a simpler type.

use std::error::Error as StdError;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::num::{ParseFloatError, ParseIntError, TryFromIntError};
#[cfg(unix)]
use std::os::unix::ffi::OsStrExt;
#[cfg(target_os = "wasi")]
use std::os::wasi::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{convert, fmt, io};

use super::{Lift, Lower, Reader, Writer, malformed};
use crate::fault::printable;
use crate::{Error, Fault, FaultKind, Result};

/// A type that crosses as another. The way back validates.
macro_rules! converted {
    ($ty:ty as $carrier:ty, $into:expr, $from:expr) => {
        impl<S> Lower<S> for $ty {
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                let into: fn(&Self) -> $carrier = $into;
                to.temporary::<S, $carrier>(into(self))
            }
        }

        impl<'a, S> Lift<'a, S> for $ty {
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                let back: fn($carrier) -> Option<Self> = $from;
                back(Lift::<S>::lift(from)?).ok_or_else(|| malformed(stringify!($ty)))
            }
        }
    };
}
pub(super) use converted;

/// A string type and its owned form, which cross as bytes.
macro_rules! strings {
    ($($view:ty, $owned:ty: $bytes:expr, $into:expr, $borrow:expr, $own:expr;)*) => {$(
        impl<S> Lower<S> for $view {
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                let bytes: fn(&Self) -> &[u8] = $bytes;
                to.plain(bytes(self))
            }
        }

        impl<S> Lower<S> for &$view {
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                to.target(|to| <$view as Lower<S>>::lower(self, to))
            }

            fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
                <$view as Lower<S>>::lower(self, &mut to.lasting())
            }
        }

        impl<'a: 'r, 'r, S> Lift<'a, S> for &'r $view {
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                let borrow: fn(&[u8], bool) -> Option<&$view> = $borrow;
                borrow(from.plain_slice()?, from.trusted()).ok_or_else(|| malformed(stringify!($view)))
            }
        }

        impl<S> Lower<S> for $owned {
            fn lower<'a>(&'a self, to: &mut Writer<'_, 'a>) -> Result<()> {
                <$view as Lower<S>>::lower(self, to)
            }

            fn give(self, to: &mut Writer<'_, '_>) -> Result<()> {
                let into: fn(Self) -> Vec<u8> = $into;
                to.give_plain(into(self))
            }
        }

        impl<'a, S> Lift<'a, S> for $owned {
            #[inline]
            fn lift(from: &mut Reader<'_, 'a>) -> Result<Self> {
                let own: fn(Vec<u8>, bool) -> Option<Self> = $own;
                own(from.plain()?, from.trusted()).ok_or_else(|| malformed(stringify!($owned)))
            }
        }
    )*};
}

strings! {
    str, String: str::as_bytes, String::into_bytes, Reader::str, Reader::string;
    CStr, CString: CStr::to_bytes_with_nul, CString::into_bytes_with_nul,
        |bytes, _| CStr::from_bytes_with_nul(bytes).ok(),
        |bytes, _| CString::from_vec_with_nul(bytes).ok();
    OsStr, OsString: OsStr::as_encoded_bytes, OsString::into_encoded_bytes,
        |bytes, _| os_str(bytes), |bytes, _| os_str(&bytes).map(OsStr::to_owned);
    Path, PathBuf: |path| path.as_os_str().as_encoded_bytes(),
        |path| path.into_os_string().into_encoded_bytes(),
        |bytes, _| os_str(bytes).map(Path::new), |bytes, _| os_str(&bytes).map(PathBuf::from);
}

fn os_str(bytes: &[u8]) -> Option<&OsStr> {
    #[cfg(any(unix, target_os = "wasi"))]
    return Some(OsStr::from_bytes(bytes));
    #[cfg(not(any(unix, target_os = "wasi")))]
    return str::from_utf8(bytes).ok().map(OsStr::new);
}

converted!(Box<str> as String, |text| text.to_string(), |text| Some(text.into()));
converted!(Arc<str> as String, |text| text.to_string(), |text| Some(text.into()));
converted!(Duration as (u64, u32), |time| (time.as_secs(), time.subsec_nanos()), duration);

converted!(
    io::SeekFrom as (u8, i64),
    |to| match *to {
        io::SeekFrom::Start(offset) => (0, offset.cast_signed()),
        io::SeekFrom::End(offset) => (1, offset),
        io::SeekFrom::Current(offset) => (2, offset),
    },
    |(from, offset)| {
        use io::SeekFrom::*;
        [Start(offset.cast_unsigned()), End(offset), Current(offset)]
            .get(usize::from(from))
            .copied()
    }
);

fn duration((seconds, nanos): (u64, u32)) -> Option<Duration> {
    (nanos < 1_000_000_000).then(|| Duration::new(seconds, nanos))
}

converted!(convert::Infallible as (), |_| (), |()| None);
converted!(fmt::Error as (), |_| (), |()| Some(fmt::Error));
converted!(TryFromIntError as (), |_| (), |()| u8::try_from(-1).err());
converted!(Box<dyn StdError> as String, |error| error.to_string(), |text| Some(text.into()));
converted!(
    Box<dyn StdError + Send + Sync> as String,
    |error| error.to_string(),
    |text| Some(text.into())
);

// These errors have no constructor, so the receiver provokes the one with the same message.
converted!(ParseIntError as String, |error| error.to_string(), |message| {
    let mut errors =
        ["", "x", "999", "-999", "0"].iter().map(|it| it.parse::<std::num::NonZeroI8>());
    errors.find_map(|result| result.err().filter(|error| error.to_string() == message))
});
converted!(ParseFloatError as String, |error| error.to_string(), |message| {
    let mut errors = ["", "x"].iter().map(|it| it.parse::<f32>());
    errors.find_map(|result| result.err().filter(|error| error.to_string() == message))
});

/// The first stands for every kind that is not listed.
const IO_KINDS: [io::ErrorKind; 24] = {
    use io::ErrorKind::*;
    [
        Other,
        NotFound,
        PermissionDenied,
        BrokenPipe,
        AlreadyExists,
        WouldBlock,
        InvalidInput,
        InvalidData,
        TimedOut,
        WriteZero,
        Interrupted,
        Unsupported,
        UnexpectedEof,
        ConnectionRefused,
        ConnectionReset,
        ConnectionAborted,
        NotConnected,
        OutOfMemory,
        StorageFull,
        NotSeekable,
        QuotaExceeded,
        FileTooLarge,
        IsADirectory,
        ReadOnlyFilesystem,
    ]
};

converted!(
    io::Error as (usize, String),
    |error| (IO_KINDS.iter().position(|it| *it == error.kind()).unwrap_or(0), error.to_string()),
    |(kind, message)| {
        let plain = io::Error::from(*IO_KINDS.get(kind)?);
        Some(if plain.to_string() == message {
            plain
        } else {
            io::Error::new(plain.kind(), message)
        })
    }
);

fn fault_kinds(status: i32) -> [FaultKind; 13] {
    use FaultKind::*;
    [
        Abort,
        OutOfBounds,
        StackOverflow,
        BadCall,
        Arithmetic,
        Exception,
        Panic,
        Exit(status),
        Timeout,
        MemoryLimit,
        Corrupt,
        Callback,
        Cancelled,
    ]
}

converted!(
    Fault as (usize, i32, String),
    |fault| {
        let status = if let FaultKind::Exit(status) = fault.kind() { status } else { 0 };
        let kind = fault_kinds(status).iter().position(|kind| *kind == fault.kind());
        (kind.unwrap_or(0), status, fault.message().to_owned())
    },
    |(kind, status, message)| {
        Some(Fault::new(*fault_kinds(status).get(kind)?, printable(message.as_bytes())))
    }
);
converted!(
    Error as std::result::Result<Fault, String>,
    |error| error.fault().cloned().ok_or_else(|| error.to_string()),
    |error| Some(
        error.map_or_else(|message| Error::host(printable(message.as_bytes())), Error::from)
    )
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancelled_call_is_a_kind_of_fault_that_crosses() {
        assert!(fault_kinds(0).contains(&Fault::cancelled().kind()));
    }
}
