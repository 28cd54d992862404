//! Follows a path through a crate's modules, to learn which members of a folder it leads into.

use crate::modules::{Modules, Segments};

/// Resolves paths for one folder. Its *members* are the modules whose files lie directly in it.
pub struct Resolver<'a> {
    pub modules: &'a Modules,
    /// The module of the folder itself.
    pub parent: &'a [String],
}

/// The state of one resolution.
#[derive(Default)]
struct Search<'a> {
    /// The members that the path has led into.
    reached: Vec<&'a str>,
    /// The names that are being looked up, each with its module. Globs can form a cycle.
    open: Vec<(Segments, String)>,
}

impl<'a> Resolver<'a> {
    /// The member that `module` is, or is inside of.
    pub fn member(&self, module: &[String]) -> Option<&'a str> {
        module.strip_prefix(self.parent)?.first()?;
        let (path, member) = self.modules.get_key_value(&module[..=self.parent.len()])?;
        path.last().filter(|_| !member.inline).map(String::as_str)
    }

    /// The members that `path` leads into, when it is written in the module `scope`.
    pub fn members_reached(&self, scope: &[String], path: &[String]) -> Vec<&'a str> {
        let mut search = Search::default();
        self.follow(scope, path, &mut search);
        search.reached
    }

    /// Returns the module that `path` names, if it names one of this crate.
    fn follow(
        &self,
        scope: &[String],
        path: &[String],
        search: &mut Search<'a>,
    ) -> Option<Segments> {
        let mut module = scope.to_vec();
        for segment in path {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()?),
                "self" => {}
                name => module = self.look_up(&module, name, scope, search)??,
            }
        }
        Some(module)
    }

    /// Looks for `name` in `module`, as code in `viewer` sees it. The outer option says whether
    /// the name is there, and the inner one holds the module that it names, if it names one.
    fn look_up(
        &self,
        module: &[String],
        name: &str,
        viewer: &[String],
        search: &mut Search<'a>,
    ) -> Option<Option<Segments>> {
        let key = (module.to_vec(), name.to_string());
        if search.open.contains(&key) {
            return None;
        }
        let child = [module, &[name.to_string()]].concat();
        if self.modules.contains_key(&child) {
            search.reached.extend(self.member(&child));
            return Some(Some(child));
        }
        search.open.push(key);
        let before = search.reached.len();
        let names = self.modules[module].names.iter();
        let visible = names.filter(|it| it.public || viewer.starts_with(module));

        // A member's `use` is checked where it stands, and not again wherever the name is used.
        let follow_use = |path: &[String], search: &mut Search<'a>| {
            let target = self.follow(module, path, search);
            if self.member(module).is_some() {
                search.reached.truncate(before);
            }
            target
        };

        let mut found = None;
        // A name can have several meanings, under different `cfg`s or in different namespaces.
        for it in visible.clone().filter(|it| it.name == name) {
            let target = it.source.as_ref().and_then(|path| follow_use(path, search));
            found = Some(found.flatten().or(target));
        }
        for path in visible.filter(|it| it.name == "*").filter_map(|it| it.source.as_ref()) {
            if found.is_none() {
                let source = follow_use(path, search);
                found = source.and_then(|it| self.look_up(&it, name, module, search));
                if found.is_none() {
                    search.reached.truncate(before);
                }
            }
        }
        search.open.pop();
        found
    }
}
