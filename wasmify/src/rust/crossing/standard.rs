//! The types of the standard library that the runtime's `wire` has impls for.

/// Types that own memory in proportion to their contents.
pub const UNBOUNDED: [&str; 18] = [
    "Vec",
    "String",
    "str",
    "Box",
    "Cow",
    "VecDeque",
    "LinkedList",
    "BinaryHeap",
    "BTreeSet",
    "HashSet",
    "BTreeMap",
    "HashMap",
    "CStr",
    "CString",
    "OsStr",
    "OsString",
    "Path",
    "PathBuf",
];

const BOUNDED: [&str; 8] = [
    "Option",
    "Result",
    "Range",
    "Duration",
    "Infallible",
    "TryFromIntError",
    "ParseIntError",
    "ParseFloatError",
];

/// Types whose bytes a borrowed result can share with an argument.
pub const TEXT: [&str; 4] = ["str", "CStr", "OsStr", "Path"];

/// Whether the type at this path in the standard library can cross. The path does not include the
/// crate.
pub fn crosses(path: &[String]) -> bool {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    match path[..] {
        ["io" | "fmt", "Error"] | ["io", "SeekFrom"] | ["cmp", "Ordering"] => true,
        [.., name] => {
            UNBOUNDED.contains(&name)
                || BOUNDED.contains(&name)
                || name.starts_with("NonZero")
                || matches!(path[0], "ffi" | "os")
                    && name.starts_with("c_")
                    && !name.ends_with("long")
                    && name != "c_void"
        }
        [] => false,
    }
}

/// The bounds that every number meets, and then those that only integers do.
pub const NUMERIC: [&str; 25] = [
    "Pod",
    "Copy",
    "Clone",
    "Default",
    "Debug",
    "Display",
    "PartialEq",
    "PartialOrd",
    "Send",
    "Sync",
    "Sized",
    "Unpin",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Rem",
    "AddAssign",
    "SubAssign",
    "MulAssign",
    "DivAssign",
    "Sum",
    "Product",
    "ToString",
    "FromStr",
];
pub const INTEGRAL: [&str; 7] = ["Eq", "Ord", "Hash", "BitAnd", "BitOr", "BitXor", "Not"];
