//! Answering `jcmd`, `jstack` and the Attach API, as HotSpot does.
//!
//! Nothing listens until a tool asks, by leaving a file and sending `SIGQUIT`. The socket is for the process's own
//! user and root alone.
//!
//! - `operations`: what a request can ask for.
//! - `listing`: the file by which `jps` finds a process.

mod listing;
mod operations;

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use listing::{LISTING_DELAY, list_process};
use parking_lot::Mutex;

use crate::table::NativeClass;
use crate::{adoption, config, process};

pub const TABLES: &[&[NativeClass]] = &[listing::NATIVES, operations::NATIVES];

/// Tools look here, whatever `java.io.tmpdir` is.
const SHARED_FOLDER: &str = "/tmp";
const PROTOCOL_VERSION: &[u8] = b"1";
const BAD_VERSION: i32 = 101;
const MAX_REQUEST_BYTES: u64 = 256 << 10;
/// A peer that stalls for longer is dropped, so that the next can be served.
const PATIENCE: Duration = Duration::from_secs(30);

/// The files to remove at exit. `None` once that is done.
static FILES: Mutex<Option<Vec<PathBuf>>> = Mutex::new(Some(Vec::new()));

fn socket_path() -> PathBuf {
    format!("{SHARED_FOLDER}/.java_pid{}", std::process::id()).into()
}

/// The effective user and group.
fn own_ids() -> (u32, u32) {
    // SAFETY: these calls cannot fail.
    unsafe { (libc::geteuid(), libc::getegid()) }
}

/// `make` does not run if the process is ending.
fn make_temporary<T>(path: PathBuf, make: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let mut files = FILES.lock();
    let files = files.as_mut().ok_or(io::ErrorKind::Interrupted)?;
    make(&path).inspect(|_| files.push(path))
}

pub fn before_exit() {
    FILES.lock().take().into_iter().flatten().for_each(|path| drop(fs::remove_file(path)));
}

/// A process that had this one's id and was killed may have left a socket, which tools would take for a live one.
pub fn remove_stale_socket() {
    let (files, path) = (FILES.lock(), socket_path());
    if !files.iter().flatten().any(|own| *own == path) {
        let _ = fs::remove_file(path);
    }
}

/// For a `SIGQUIT`: if a tool sent it in order to attach, starts to listen and says so.
pub fn answer_knock() -> bool {
    let is_trusted = |folder| {
        let knock = fs::metadata(format!("{folder}/.attach_pid{}", std::process::id()));
        knock.is_ok_and(|file| [0, own_ids().0].contains(&file.uid()))
    };
    // A cleaner of `/tmp` may have removed an earlier listener's socket.
    let is_wanted = !socket_path().exists() && [".", SHARED_FOLDER].into_iter().any(is_trusted);
    is_wanted && start_listening()
}

/// Says whether tools may attach.
pub fn start_listening() -> bool {
    if config().flags.disable_attach_mechanism {
        return false;
    }
    if let Err(error) = make_temporary(socket_path(), listen).and_then(serve_in_background) {
        process::hooks().report(&format!("Warning: cannot listen for tools at {}: {error}", socket_path().display()));
    }
    true
}

/// The socket gets its name only once it is private.
fn listen(path: &Path) -> io::Result<UnixListener> {
    let draft = path.with_added_extension("tmp");
    let _ = fs::remove_file(&draft);
    let listener = UnixListener::bind(&draft)?;
    fs::set_permissions(&draft, Permissions::from_mode(0o600))
        .and_then(|()| lchown(&draft, None, Some(own_ids().1)))
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))?;
    Ok(listener)
}

fn serve_in_background(listener: UnixListener) -> io::Result<()> {
    adoption::start_system_thread(c"Attach Listener", move |thread| {
        loop {
            match thread.blocking(|| listener.accept()) {
                Ok((peer, _)) => drop(thread.scope(|| serve(thread, peer))),
                // The process may be out of descriptors for now.
                Err(_) => thread.blocking(|| std::thread::sleep(Duration::from_secs(1))),
            }
        }
    })
}

fn serve(thread: &dewar_runtime::Thread, mut peer: UnixStream) -> io::Result<()> {
    if !may_attach(credentials_of(&peer)?, own_ids()) {
        return Ok(());
    }
    peer.set_read_timeout(Some(PATIENCE)).and(peer.set_write_timeout(Some(PATIENCE)))?;
    let (status, output) = match thread.blocking(|| read_request(&peer))? {
        None => (BAD_VERSION, String::new()),
        Some([name, arguments @ ..]) => match operations::perform(thread, &name, arguments) {
            Ok(output) => (0, output),
            Err(problem) => (-1, problem + "\n"),
        },
    };
    thread.blocking(|| write!(peer, "{status}\n{output}"))
}

fn may_attach(peer: (u32, u32), own: (u32, u32)) -> bool {
    peer.0 == 0 || peer == own
}

fn credentials_of(peer: &UnixStream) -> io::Result<(u32, u32)> {
    let mut found = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let mut size = size_of_val(&found) as libc::socklen_t;
    // SAFETY: there is room for `size` bytes.
    match unsafe {
        libc::getsockopt(peer.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut found).cast(), &mut size)
    } {
        0 => Ok((found.uid, found.gid)),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The version, an operation's name and three arguments, each ended by a zero. `None` for another version.
fn read_request(peer: impl Read) -> io::Result<Option<[String; 4]>> {
    let mut input = BufReader::new(peer.take(MAX_REQUEST_BYTES));
    let mut next = || {
        let mut word = Vec::new();
        input.read_until(0, &mut word)?;
        if word.pop() == Some(0) { Ok(word) } else { Err(io::Error::from(io::ErrorKind::UnexpectedEof)) }
    };
    if next()? != PROTOCOL_VERSION {
        return Ok(None);
    }
    Ok(Some([next()?, next()?, next()?, next()?].map(|word| String::from_utf8_lossy(&word).into_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_user_and_group_or_root_may_attach() {
        let allowed = [(7, 8), (0, 9), (7, 9), (9, 8), (9, 0)].map(|peer| may_attach(peer, (7, 8)));
        assert_eq!(allowed, [true, true, false, false, false]);
        assert_eq!(credentials_of(&UnixStream::pair().unwrap().0).unwrap(), own_ids());
    }

    #[test]
    fn a_request_must_be_whole_and_of_bounded_size() {
        assert_eq!(read_request(&b"1\0jcmd\0help\0\0\0"[..]).unwrap().unwrap(), ["jcmd", "help", "", ""]);
        assert_eq!(read_request(&b"7\0"[..]).unwrap(), None);
        assert!(read_request(&b"1\0jcmd\0he"[..]).is_err());
        assert!(read_request(io::repeat(b'1')).is_err());
    }
}
