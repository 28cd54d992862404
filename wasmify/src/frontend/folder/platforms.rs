//! Tells the files that are for another system or processor.

use std::path::Path;

use crate::files::read_lossy;

/// The words that name one, in the name of a file or a folder.
const NAMES: &str = "aarch64 aix altivec amiga android apple arm arm64 armv7 armv8 avx avx2 avx512 \
    beos cygwin darwin freebsd haiku loongarch lsx macos macosx mingw mips msa msdos msvc neon netbsd \
    openbsd os2 osx powerpc ppc riscv s390 solaris sse sse2 sse4 sse41 sse42 ssse3 vms vsx win32 win64 \
    wince windows x64 x86";

/// How the names start of the headers that only one has.
const HEADERS: &str = "CoreFoundation/ android/ arm_ conio.h direct.h emmintrin.h immintrin.h intrin.h \
    io.h mach/ nmmintrin.h process.h smmintrin.h sys/event.h tchar.h tmmintrin.h windows.h winsock \
    wmmintrin.h x86intrin.h xmmintrin.h";

pub fn is_foreign(root: &Path, file: &Path) -> bool {
    let path = file.strip_prefix(root).unwrap_or(Path::new("")).to_string_lossy().to_lowercase();
    path.split(['/', '_', '-', '.']).any(|word| NAMES.split(' ').any(|name| name == word))
        || always_included(&read_lossy(file))
            .any(|header| HEADERS.split(' ').any(|start| header.starts_with(start)))
}

/// The system headers that a text includes outside any `#if`.
fn always_included(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.lines().filter_map(move |line| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        depth += i32::from(directive.starts_with("if")) - i32::from(directive.starts_with("endif"));
        directive.strip_prefix("include")?.trim_start().strip_prefix('<').filter(|_| depth == 0)
    })
}
