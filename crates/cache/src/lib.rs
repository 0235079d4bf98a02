//! A store of bytes by [`Key`], shared between runs. It knows nothing of Java.
//!
//! Each identity (a build of Dewar and a JDK) has one hash `index` over immutable `pack` files in a `folder`. Readers
//! take no lock, and check each entry as they fetch it, so the worst that damage causes is a miss. One `writer` at a
//! time adds packs and republishes the index, often from a `background` process.
//!
//! Each module uses only those before it:
//! - `key`, `row`, `published`, `build_id`: the small parts.
//! - `folder`, `file_keys`, `foundation`: the cache's folder, and telling whether other files have changed.
//! - `pack`, `index`: the two formats.
//! - `snapshot`, `eviction`, `writer`, `background`: reading and writing a [`Cache`].
//! - `unpacked`, `maintenance`: what needs no open cache.

mod background;
mod build_id;
mod eviction;
mod file_keys;
mod folder;
mod foundation;
mod index;
mod key;
mod maintenance;
mod pack;
mod published;
mod row;
mod snapshot;
mod unpacked;
mod writer;

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

pub use file_keys::{change_time, reliable_stamp, stamp};
use folder::Folder;
use foundation::Foundation;
pub use key::Key;
pub use maintenance::{Section, Status, clear, status};
use pack::Window;
use published::Published;
use snapshot::{Miss, Snapshot};
pub use unpacked::unpacked;
pub use writer::Writer;

pub const DEFAULT_MAX_BYTES: u64 = 1 << 30;

pub struct Options {
    /// By default `DEWAR_CACHE_DIR`, `$XDG_CACHE_HOME/dewar` or `~/.cache/dewar`.
    pub directory: Option<PathBuf>,
    /// What every entry depends on. The running executable's build is added to it.
    pub identity: Key,
    /// A large file that every entry depends on. Entries made when it had other bytes are not used.
    pub foundation: PathBuf,
    /// Unmapped addresses for the packs.
    pub window: Range<usize>,
    /// The cap on the whole folder, other identities included.
    pub max_bytes: u64,
    /// Let all users read what is written.
    pub shared: bool,
    pub log: bool,
}

pub struct Cache {
    folder: Folder,
    identity: Key,
    foundation: Foundation,
    window: Window,
    snapshots: Published<Snapshot>,
    has_seen_damage: AtomicBool,
    max_bytes: u64,
    log: bool,
}

impl Cache {
    /// Gives `None` if the folder is not trusted, or has nothing to read and cannot be written. Creates nothing.
    pub fn open(options: Options) -> Option<Cache> {
        let log = options.log;
        let cache = Cache::try_open(options);
        match &cache {
            Ok(cache) => cache.log(format_args!("using {}", cache.folder.path().display())),
            Err(reason) if log => print_log(format_args!("not used: {reason}")),
            Err(_) => {}
        }
        cache.ok()
    }

    fn try_open(options: Options) -> Result<Cache, String> {
        let cache = Cache {
            folder: Folder::find(options.directory, options.shared)?,
            identity: options.identity.with(build_id::of_this_code().ok_or("the executable has no build id")?),
            foundation: Foundation::new(options.foundation)?,
            window: Window::new(options.window),
            snapshots: Published::default(),
            has_seen_damage: AtomicBool::new(false),
            max_bytes: options.max_bytes,
            log: options.log,
        };
        if cache.refresh().is_none() && !cache.can_write() {
            return Err(format!("{} cannot be written", cache.folder.path().display()));
        }
        Ok(cache)
    }

    /// The entry's bytes: checked, aligned to 64, inside the window, and executable. Takes no lock.
    ///
    /// Each call checks the bytes again. Once a write has begun, this sees what other processes published before it.
    pub fn get(&self, key: Key) -> Option<&'static [u8]> {
        match self.snapshots.newest()?.get(self, key) {
            // A writer may have merged the pack into another.
            Err(Miss::PackJustLost) => self.refresh()?.get(self, key).ok(),
            found => found.ok(),
        }
    }

    /// Whether even a write that puts nothing would help later runs, by repairing damage.
    pub fn needs_write(&self) -> bool {
        self.has_seen_damage.load(Ordering::Relaxed)
            || self.snapshots.newest().is_some_and(|snapshot| self.foundation.outdates(snapshot.index.foundation()))
    }

    pub fn can_write(&self) -> bool {
        self.folder.can_write()
    }

    pub fn is_logging(&self) -> bool {
        self.log
    }

    pub fn log(&self, message: fmt::Arguments) {
        if self.log {
            print_log(message);
        }
    }
}

/// Avoids the lock on `stderr`, which a thread that did not survive a fork may hold.
#[cold]
fn print_log(message: fmt::Arguments) {
    let line = format!("[cache] {message}\n");
    // SAFETY: the pointer and length are those of a live string.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
