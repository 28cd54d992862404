//! The line under the messages that shows how far a step is. It is drawn only on a terminal.
//!
//! Some long steps run in a copy of the tool that cargo has started, whose stderr nobody sees. That
//! copy writes its count to a file, the *relay*, and the first process draws it.

use std::ffi::OsString;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, io, thread};

use indicatif::{ProgressBar, ProgressStyle};

/// The variable that holds the relay's path.
pub const RELAY: &str = "WASMIFY_PROGRESS";

const TICK: Duration = Duration::from_millis(200);

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::no_length);

pub fn is_shown() -> bool {
    !BAR.is_hidden()
}

/// Shows that a step of unknown length has begun.
pub(super) fn spin() {
    if is_shown() {
        BAR.reset();
        draw("{spinner} {elapsed}");
        BAR.enable_steady_tick(TICK);
    }
}

/// Shows that so many parts of a step are done.
pub fn count(what: &str, done: usize, total: usize) {
    if is_shown() {
        BAR.set_message(what.to_owned());
        BAR.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
        draw("{spinner} {elapsed} {msg} [{bar:30}] {pos}/{len}");
    } else if let Some(relay) = env::var_os(RELAY) {
        // A count that is lost only leaves the bar where it was.
        _ = fs::write(relay, format!("{done} {total} {what}\n"));
    }
}

/// Runs `work`, which sets [`RELAY`] to its argument for the processes that it starts.
pub fn relaying<T>(work: impl FnOnce(Option<OsString>) -> T) -> io::Result<T> {
    if !is_shown() {
        return Ok(work(env::var_os(RELAY)));
    }
    let file = tempfile::NamedTempFile::new()?;
    let (relay, (running, ended)) = (file.path(), mpsc::channel::<()>());
    Ok(thread::scope(|scope| {
        scope.spawn(move || {
            let mut last = String::new();
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let line = fs::read_to_string(relay).unwrap_or_default();
                if let [done, total, what] = line.trim_end().splitn(3, ' ').collect::<Vec<_>>()[..]
                    && let (Ok(done), Ok(total)) = (done.parse(), total.parse())
                    && line != last
                {
                    count(what, done, total);
                    last = line;
                }
            }
        });
        let _running = running;
        work(Some(relay.into()))
    }))
}

/// Takes the bar off the screen while `print` runs.
pub(super) fn above(print: impl FnOnce()) {
    BAR.suspend(print);
}

pub fn clear() {
    BAR.disable_steady_tick();
    BAR.finish_and_clear();
}

fn draw(template: &str) {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    BAR.set_style(style.tick_chars("|/-\\ ").progress_chars("=> "));
}
