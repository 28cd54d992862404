//! Keeps the build machine's headers and libraries out of a guest, whatever a build script asks
//! for.

use std::path::Path;

const SYSTEM_FOLDERS: &[&str] = &[
    "/Applications/Xcode.app",
    "/Library/Developer",
    "/lib",
    "/lib64",
    "/opt/homebrew",
    "/opt/local",
    "/usr/X11R6",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/Cellar",
    "/usr/local/include",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/opt",
];

pub struct SystemPaths<'a> {
    /// Folders of this build, which count as ours even inside a system folder.
    pub ours: Vec<&'a Path>,
}

impl SystemPaths<'_> {
    fn contains(&self, path: &str) -> bool {
        let path = Path::new(path);
        SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
            && !self.ours.iter().any(|folder| path.starts_with(folder))
    }

    /// Removes each of `options` that names a system folder, as one argument or as two.
    pub fn remove(&self, args: Vec<String>, options: &[&str]) -> Vec<String> {
        let mut kept = Vec::new();
        let mut args = args.into_iter().peekable();
        while let Some(arg) = args.next() {
            let is_system = match options.iter().find_map(|option| arg.strip_prefix(option)) {
                Some("") => args.next_if(|path| self.contains(path)).is_some(),
                Some(path) => self.contains(path),
                None => false,
            };
            if !is_system {
                kept.push(arg);
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn system_folders_go_and_the_builds_own_stay() {
        let paths = SystemPaths { ours: vec![Path::new("/usr/lib/crate")] };
        let args = "-I/usr/include/x -I /usr/local/include -isystem /opt/homebrew/include \
                    -I include -I/usr/lib/crate/include -I/usr/library a.c";
        let args = args.split(' ').map(String::from).collect();
        let kept = paths.remove(args, &["-I", "-isystem"]).join(" ");
        assert_eq!(kept, "-I include -I/usr/lib/crate/include -I/usr/library a.c");
    }
}
