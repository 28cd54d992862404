//! What a path among a call's arguments leads to: a family, and the files that it may use. The host
//! works both out from the caller's arguments, so the guest has no say in them.

use std::sync::{Arc, Mutex, Weak};

use percent_encoding::percent_decode;
use wasmify_mpk::__private::without_fork;

use super::shared::Family;
use crate::Result;
use crate::drop_in::caller::Value;
use crate::drop_in::instances::Library;
use crate::drop_in::table::{Effect, Kind, Opens, Operand};
use crate::poison::lock;
use crate::wasi::{FileGrant, grant_files, real_path};

/// A crate's name, and a path.
type Key = (&'static str, Vec<u8>);

/// The families that later calls may join.
static SHARED: Mutex<Vec<(Key, Weak<Family>)>> = Mutex::new(Vec::new());

/// The family for a call that makes a root of this kind.
pub(super) fn family(
    library: &'static Library,
    kind: &'static Kind,
    opens: &'static Opens,
    values: &[Value],
) -> Result<Arc<Family>> {
    let text = |slot: usize| until_nul(values[slot].input().unwrap_or_default());
    let uri = (!opens.options.is_empty()).then(|| parse_uri(text(opens.path))).flatten();
    let (name, mut options) = uri.unwrap_or_else(|| (text(opens.path).to_vec(), Vec::new()));
    let params = opens.option_params.iter();
    options.extend(params.map(|(key, slot)| [key.as_bytes(), b"=", text(*slot)].concat()));
    let is_given = |option: &str| options.iter().any(|it| it == option.as_bytes());
    let has = |effect| opens.options.iter().any(|it| it.1 == effect && is_given(it.0));

    let is_only_a_name = opens.has_no_file.holds(values)
        || has(Effect::NoFile)
        || opens.names.iter().any(|it| it.as_bytes() == name);
    let path = if is_only_a_name { None } else { real_path(&name) };
    // Making a family may have to wait, so it is done without the lock, and perhaps in vain.
    let mut family = Family::new(library, kind)?;
    if opens.shares.holds(values) || has(Effect::Shared) {
        let key = path.as_ref().map_or(&*name, |it| it.as_os_str().as_encoded_bytes());
        family = shared((library.name, key.to_vec()), &family);
    }
    let writes = opens.writes.holds(values) && !has(Effect::ReadOnly);
    let creates = writes && opens.creates.holds(values) && !has(Effect::Existing);
    let Opens { beside, always_written, .. } = *opens;
    let file = path.map(|path| FileGrant { name, path, writes, creates, beside, always_written });
    family.instance.enter(|cx| grant_files(cx, file, library.folders()))?;
    Ok(family)
}

/// The living family with this key, which is `new` if there was none.
fn shared(key: Key, new: &Arc<Family>) -> Arc<Family> {
    without_fork(|| {
        let mut all = lock(&SHARED);
        all.retain(|it| it.1.strong_count() > 0);
        let mut same = all.iter().filter(|it| it.0 == key).filter_map(|it| it.1.upgrade());
        same.find(|it| it.instance.is_alive()).unwrap_or_else(|| {
            all.push((key, Arc::downgrade(new)));
            new.clone()
        })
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
