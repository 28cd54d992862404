//! What a path among a call's arguments leads to: a family, and the files that it may use. The host
//! works both out from the caller's arguments, so the guest has no say in them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use percent_encoding::percent_decode;
use wasmify_mpk::__private::without_fork;

use super::Call;
use crate::Result;
use crate::drop_in::family::state::{Family, Held, Stamp};
use crate::drop_in::family::table::{Effect, Opens};
use crate::drop_in::instances::Instance;
use crate::poison::lock;
use crate::wasi::{FileGrant, grant_files, real_path};

/// A crate's name, and a path.
type Key = (&'static str, Vec<u8>);

/// The families that later calls may join.
static SHARED: Mutex<Vec<(Key, Stamp, Weak<Instance>)>> = Mutex::new(Vec::new());

/// What the arguments say.
struct Named {
    name: Vec<u8>,
    /// `None` if the name is not that of a file.
    path: Option<PathBuf>,
    effects: Vec<Effect>,
}

impl Call<'_> {
    /// The family for a call that makes a root.
    pub(super) fn family_for(self, opens: &Opens) -> Result<Held> {
        let Named { name, path, effects } = self.named(opens);
        if !self.scope().holds(opens.shares) && !effects.contains(&Effect::Shared) {
            return self.families.start();
        }
        let key = (
            self.families.library.name,
            path.map_or(name, |it| it.into_os_string().into_encoded_bytes()),
        );
        loop {
            // Another thread may be making the family as well, or ending it.
            let stamp = match shared(&key, None) {
                Some(stamp) => stamp,
                None => {
                    let new = self.families.start()?;
                    match shared(&key, Some(&new)) {
                        Some(stamp) => stamp,
                        None => return Ok(new),
                    }
                }
            };
            if let Ok(family) = Held::of(stamp) {
                return Ok(family);
            }
        }
    }

    pub(super) fn grant(self, family: &Family, opens: &'static Opens) -> Result<()> {
        let (Named { name, path, effects }, scope) = (self.named(opens), self.scope());
        let writes = scope.holds(opens.writes) && !effects.contains(&Effect::ReadOnly);
        let creates = writes && scope.holds(opens.creates) && !effects.contains(&Effect::Existing);
        let Opens { beside, always_written, .. } = *opens;
        let file =
            path.map(|path| FileGrant { name, path, writes, creates, beside, always_written });
        family.enter(|cx| grant_files(cx, file, self.families.library.folders()))
    }

    fn named(self, opens: &Opens) -> Named {
        let text = |slot: usize| {
            let region = self.arg(slot).region;
            until_nul(region.bytes(region.len())).to_vec()
        };
        let uri = (!opens.options.is_empty()).then(|| parse_uri(&text(opens.path))).flatten();
        let (name, mut options) = uri.unwrap_or_else(|| (text(opens.path), Vec::new()));
        let params = opens.option_params.iter();
        options.extend(params.map(|(key, slot)| [key.as_bytes(), b"=", &text(*slot)].concat()));
        let given =
            opens.options.iter().filter(|known| options.iter().any(|it| it == known.0.as_bytes()));
        let effects: Vec<_> = given.map(|it| it.1).collect();
        let is_only_a_name = self.scope().holds(opens.has_no_file)
            || effects.contains(&Effect::NoFile)
            || opens.names.iter().any(|it| it.as_bytes() == name);
        Named { path: if is_only_a_name { None } else { real_path(&name) }, name, effects }
    }
}

/// The living family with this key. If there is none, `new` becomes it.
fn shared(key: &Key, new: Option<&Family>) -> Option<Stamp> {
    without_fork(|| {
        let mut all = lock(&SHARED);
        all.retain(|it| it.2.upgrade().is_some_and(|it| it.is_alive()));
        let known = all.iter().find(|it| it.0 == *key).map(|it| it.1);
        let new = new.filter(|_| known.is_none());
        all.extend(new.map(|it| (key.clone(), it.stamp, Arc::downgrade(&it.instance))));
        known
    })
}

/// The path of a `file:` URI, and its options as `key=value`.
fn parse_uri(text: &[u8]) -> Option<(Vec<u8>, Vec<Vec<u8>>)> {
    let mut rest = text.strip_prefix(b"file:")?.split(|it| *it == b'#').next()?;
    if let Some(after) = rest.strip_prefix(b"//") {
        let (host, path) = after.split_at(after.iter().take_while(|it| **it != b'/').count());
        rest = if matches!(host, b"" | b"localhost") { path } else { b"" };
    }
    let mut parts = rest.splitn(2, |it| *it == b'?');
    let (path, query) = (parts.next()?, parts.next().unwrap_or_default());
    let decode = |part: &[u8]| until_nul(&percent_decode(part).collect::<Vec<_>>()).to_vec();
    let option = |option: &[u8]| {
        option.splitn(2, |it| *it == b'=').map(decode).collect::<Vec<_>>().join(&b'=')
    };
    Some((decode(path), query.split(|it| *it == b'&').map(option).collect()))
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|it| *it == 0).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::parse_uri;

    #[test]
    fn a_uri_gives_its_path_and_its_options() {
        for (uri, path, options) in [
            ("file:a.db", "a.db", ""),
            ("file:///a%20b?mode=r%6f&cache=shared#mode=rw", "/a b", "mode=ro cache=shared"),
            ("file://localhost/a%3Fb%00c?mode%00x=ro%00w", "/a?b", "mode=ro"),
            ("file://elsewhere/a", "", ""),
        ] {
            let (found, given) = parse_uri(uri.as_bytes()).unwrap();
            assert_eq!((&*found, &*given.join(&b' ')), (path.as_bytes(), options.as_bytes()));
        }
        assert_eq!(parse_uri(b"a.db?mode=ro"), None);
    }
}
