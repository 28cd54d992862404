use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use tool_sandbox::{FaultKind, Grants, Limits, Result, Sandbox};

const EACCES: i32 = 2;
const EBADF: i32 = 8;
const EFBIG: i32 = 22;
const ENOENT: i32 = 44;
const EPERM: i32 = 63;

/// A file that the host has open for everything.
fn scratch(name: &str, text: &str) -> Result<(PathBuf, File)> {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("libc-{name}"));
    fs::write(&path, text)?;
    let file = File::options().read(true).write(true).open(&path)?;
    Ok((path, file))
}

#[test]
fn without_grants_c_gets_the_errors_that_it_expects() -> Result<()> {
    let mut tool = Sandbox::new()?;
    assert_eq!(tool.variable("PATH")?, None);
    assert_eq!(tool.shout()?, -EBADF);
    assert_eq!(tool.copy_file("Cargo.toml", "copy", "w")?, -ENOENT);
    assert_eq!(tool.last_byte(4)?, -EBADF);
    Ok(())
}

#[test]
fn getenv_sees_only_the_granted_variables_also_after_a_reset() -> Result<()> {
    let mut tool = Sandbox::builder().grants(Grants::new().env("GREETING", "grüß")).start()?;
    for _ in 0..2 {
        assert_eq!(
            (tool.variable("GREETING")?, tool.variable("PATH")?),
            (Some("grüß".into()), None)
        );
        tool.reset()?;
    }
    Ok(())
}

#[test]
fn stdio_reaches_the_granted_streams() -> Result<()> {
    let ((out, stdout), (err, stderr)) = (io::pipe()?, io::pipe()?);
    let grants = Grants::new().stdin(&b"one\ntwo"[..]).stdout(stdout, 99).stderr(stderr, 99);
    assert_eq!(Sandbox::builder().grants(grants).start()?.shout()?, 0);
    assert_eq!([io::read_to_string(out)?, io::read_to_string(err)?], ["ONE\nTWO", "7 bytes\n"]);
    Ok(())
}

#[test]
fn fopen_finds_granted_names_and_writes_up_to_the_maximum() -> Result<()> {
    let ((_, input), (path, output)) = (scratch("in", "abcd")?, scratch("out", "old contents")?);
    let grants = Grants::new().read_only("/etc/in", input).writable("out", output, 10);
    let mut tool = Sandbox::builder().grants(grants).start()?;
    assert_eq!(tool.copy_file("/etc/in", "./out", "w")?, 0);
    assert_eq!(tool.copy_file("/etc/in", "out", "a")?, 0);
    assert_eq!(tool.size_of_file("out")?, 8);
    assert_eq!(tool.copy_file("/etc/in", "out", "a")?, -EFBIG);
    assert_eq!(fs::read_to_string(&path)?, "abcdabcdab");
    assert_eq!(tool.copy_file("/etc/in", "other", "w")?, -EACCES);
    assert_eq!(tool.size_of_file("/etc/other")?, -ENOENT);
    assert_eq!((tool.truncate_file("out")?, fs::read_to_string(&path)?), (0, "a".into()));
    Ok(())
}

#[test]
fn a_read_only_file_cannot_be_truncated() -> Result<()> {
    let (path, file) = scratch("kept", "kept")?;
    let grants = Grants::new().read_only("kept", file);
    let descriptor = grants.descriptor("kept").unwrap();
    let mut tool = Sandbox::builder().grants(grants).start()?;
    assert_eq!(tool.copy_file("kept", "kept", "w")?, -EACCES);
    assert_eq!((tool.truncate_file("kept")?, tool.remove_file("kept")?), (-EACCES, -EACCES));
    assert_eq!((tool.truncate_descriptor(descriptor)?, tool.touch(descriptor)?), (-EBADF, -EPERM));
    assert_eq!(tool.last_byte(descriptor)?, b't'.into());
    assert_eq!(fs::read_to_string(path)?, "kept");
    Ok(())
}

#[test]
fn a_guest_that_sleeps_or_waits_for_input_meets_its_deadline() -> Result<()> {
    let (stdin, _never_written) = io::pipe()?;
    let limits = Limits::new().deadline(Duration::from_millis(100));
    let mut tool = Sandbox::builder().limits(limits).grants(Grants::new().stdin(stdin)).start()?;
    assert_eq!(tool.nap(3600).unwrap_err().fault().unwrap().kind(), FaultKind::Timeout);
    tool.reset()?;
    assert_eq!(tool.shout().unwrap_err().fault().unwrap().kind(), FaultKind::Timeout);
    Ok(())
}

#[test]
fn a_folder_gives_its_files_and_nothing_that_a_path_or_a_link_leads_out_to() -> Result<()> {
    let top = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).canonicalize()?.join("libc-folders");
    _ = fs::remove_dir_all(&top);
    ["in/deep", "out"].iter().try_for_each(|it| fs::create_dir_all(top.join(it)))?;
    ["in/deep/a", "secret"].iter().try_for_each(|it| fs::write(top.join(it), "text"))?;
    std::os::unix::fs::symlink("../secret", top.join("out/link"))?;
    std::os::unix::fs::symlink("..", top.join("out/up"))?;
    let grants = Grants::new()
        .read_only_folder(top.join("in"))
        .folder(top.join("out"))
        .path(top.join("db"), &["-log"]);
    let mut tool =
        Sandbox::builder().grants(grants.read_only("named", scratch("named", "abc")?.1)).start()?;
    let path = |name: &str| top.join(name).display().to_string();
    for to in ["out/b", "db", "db-log"] {
        assert_eq!(
            (tool.copy_file(path("in/deep/a"), path(to), "w")?, fs::read(path(to))?),
            (0, b"text".into())
        );
    }
    for to in
        ["in/deep/a", "in/new", "secret", "db-other", "out/../secret", "out/link", "out/up/secret"]
    {
        assert!(tool.copy_file("named", path(to), "w")? < 0, "{to}");
        assert!(tool.remove_file(path(to))? < 0 || to == "out/link", "{to}");
    }
    assert_eq!([fs::read(path("secret"))?, fs::read(path("in/deep/a"))?], [b"text"; 2]);
    tool.reset()?;
    assert_eq!((tool.size_of_file("named")?, tool.remove_file(path("out/b"))?), (3, 0));
    assert!(Sandbox::builder().grants(Grants::new().folder(top.join("secret"))).start().is_err());
    Ok(())
}

#[test]
fn only_a_granted_folder_can_be_listed() -> Result<()> {
    let top = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).canonicalize()?.join("libc-listing");
    _ = fs::remove_dir_all(&top);
    fs::create_dir_all(top.join("in/deep"))?;
    // So many names take the C library several calls.
    (0..1000).try_for_each(|it| fs::write(top.join(format!("in/deep/file-{it}")), "abc"))?;
    ["in/a", "secret"].iter().try_for_each(|it| fs::write(top.join(it), "text"))?;
    std::os::unix::fs::symlink("..", top.join("in/up"))?;
    let grants = Grants::new().read_only_folder(top.join("in")).path(top.join("secret"), &[]);
    let mut tool = Sandbox::builder().grants(grants).start()?;
    let path = |name: &str| top.join(name).display().to_string();
    assert_eq!(tool.size_of_folder(path("in"))?, 3004);
    for name in ["", "..", "in/..", "in/up", "in/up/in", "in/a"] {
        assert!(tool.size_of_folder(path(name))? < 0, "{name}");
    }
    Ok(())
}
