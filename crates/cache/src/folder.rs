//! The cache's folder: where it is, whether to trust it, its lock, and the names of its files.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions, TryLockError};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fmt, io, thread};

use crate::Key;

/// The longest that a background writer lives, and so holds the lock.
pub const BACKGROUND_TIME_LIMIT: Duration = Duration::from_secs(20);
/// How long to wait for the lock, so as to outlast a background writer.
pub const PATIENCE: Duration = BACKGROUND_TIME_LIMIT.saturating_add(Duration::from_secs(5));
/// A file's modification time is the time of its last use, to within this much.
const USE_PRECISION: Duration = Duration::from_secs(10 * 60);
/// With less free than this, a write would fail after all its work, or take space that others need.
const MIN_FREE_BYTES: u64 = 16 << 20;

pub struct Folder {
    path: PathBuf,
    shared: bool,
    user: u32,
    /// A folder that goes missing after this was deleted on purpose.
    has_existed: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileName {
    pub identity: Key,
    pub kind: FileKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Index,
    /// An index that is not yet published.
    Draft,
    Pack(u64),
}

pub struct Listed {
    pub name: FileName,
    pub len: u64,
    pub last_use: SystemTime,
}

impl Folder {
    pub fn find(chosen: Option<PathBuf>, shared: bool) -> Result<Folder, String> {
        let user = current_user();
        let path = match chosen.or_else(|| variable("DEWAR_CACHE_DIR")) {
            Some(path) => std::path::absolute(&path).map_err(|error| format!("{}: {error}", path.display()))?,
            None => default_path(user).ok_or("this user has no home folder; set DEWAR_CACHE_DIR")?,
        };
        let folder = Folder { path, shared, user, has_existed: AtomicBool::new(false) };
        match fs::metadata(&folder.path).and_then(|metadata| folder.check_folder(&metadata)) {
            Ok(()) => folder.has_existed.store(true, Ordering::Relaxed),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(format!("{}: {error}", folder.path.display())),
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn path_of(&self, name: FileName) -> PathBuf {
        self.path.join(name.to_string())
    }

    fn check_folder(&self, metadata: &Metadata) -> io::Result<()> {
        if metadata.is_dir() { self.check_trust(metadata) } else { Err(io::ErrorKind::NotADirectory.into()) }
    }

    fn check_trust(&self, metadata: &Metadata) -> io::Result<()> {
        if metadata.uid() != self.user && metadata.uid() != 0 {
            Err(io::Error::other("it belongs to another user"))
        } else if metadata.mode() & 0o022 != 0 {
            Err(io::Error::other("other users can write to it"))
        } else {
            Ok(())
        }
    }

    /// Whether the folder can be written to or, if it has never existed, made.
    pub fn can_write(&self) -> bool {
        let levels = if self.has_existed.load(Ordering::Relaxed) { 1 } else { usize::MAX };
        let nearest = self.path.ancestors().take(levels).find_map(|path| Some((path, fs::metadata(path).ok()?)));
        nearest.is_some_and(|(path, metadata)| {
            let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return false };
            // SAFETY: the path is a live C string.
            let allowed = unsafe { libc::access(path.as_ptr(), libc::W_OK | libc::X_OK) } == 0;
            // Root may write anywhere, but a folder that is marked read-only is meant to stay as it is.
            allowed && !metadata.permissions().readonly()
        })
    }

    /// Opens a trusted file and records its use.
    pub fn open(&self, name: FileName) -> io::Result<(File, Metadata)> {
        let (file, metadata) = self.inspect(name)?;
        let is_recent = metadata.modified()?.elapsed().is_ok_and(|age| age < USE_PRECISION);
        if !is_recent && metadata.uid() == self.user {
            // In a read-only cache nothing is evicted, so a failure is harmless.
            let _ = file.set_modified(SystemTime::now());
        }
        Ok((file, metadata))
    }

    /// Opens a trusted file without counting that as a use.
    pub fn inspect(&self, name: FileName) -> io::Result<(File, Metadata)> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = OpenOptions::new().read(true).custom_flags(flags).open(self.path_of(name))?;
        let metadata = file.metadata()?;
        self.check_trust(&metadata)?;
        Ok((file, metadata))
    }

    pub fn create(&self, name: FileName) -> io::Result<File> {
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(self.path_of(name))?;
        if self.shared {
            file.set_permissions(Permissions::from_mode(0o644))?;
        }
        Ok(file)
    }

    pub fn remove(&self, name: FileName) -> io::Result<()> {
        fs::remove_file(self.path_of(name))
    }

    /// The cache's own files, of every identity.
    pub fn list(&self) -> io::Result<Vec<Listed>> {
        let describe = |entry: fs::DirEntry| {
            let name = FileName::parse(entry.file_name().to_str()?)?;
            let metadata = entry.metadata().ok()?;
            Some(Listed { name, len: metadata.len(), last_use: metadata.modified().ok()? })
        };
        fs::read_dir(&self.path)?.filter_map(|entry| entry.map(describe).transpose()).collect()
    }

    /// Makes the folder, unless it has been deleted, and locks it.
    pub fn begin_write(&self, patience: Duration) -> io::Result<File> {
        if !self.can_write() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the folder is read-only or deleted"));
        }
        if !self.has_existed.load(Ordering::Relaxed) {
            let missing: Vec<_> = self.path.ancestors().take_while(|path| !path.exists()).collect();
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
            self.has_existed.store(true, Ordering::Relaxed);
            missing.into_iter().try_for_each(|path| self.share(path, 0o755))?;
        }
        let lock = self.lock(patience)?;
        let is_full =
            |disk: libc::statfs| disk.f_blocks > 0 && disk.f_bavail < MIN_FREE_BYTES / disk.f_bsize.max(1) as u64;
        if file_system(&lock).is_some_and(is_full) {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is nearly full"));
        }
        Ok(lock)
    }

    /// Lets everyone read the folder and the identity's files, if the cache is a shared one.
    pub fn share_all(&self, identity: Key) -> io::Result<()> {
        if self.shared {
            self.share(&self.path, 0o755)?;
            for file in self.list()?.iter().filter(|file| file.name.identity == identity) {
                self.share(&self.path_of(file.name), 0o644)?;
            }
        }
        Ok(())
    }

    fn share(&self, path: &Path, mode: u32) -> io::Result<()> {
        if self.shared { fs::set_permissions(path, Permissions::from_mode(mode)) } else { Ok(()) }
    }

    /// Takes the writers' lock, which lasts until every copy of the descriptor is closed.
    pub fn lock(&self, patience: Duration) -> io::Result<File> {
        let folder = File::open(&self.path)?;
        self.check_folder(&folder.metadata()?)?;
        let deadline = Instant::now() + patience;
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => thread::sleep(Duration::from_millis(5)),
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::new(io::ErrorKind::WouldBlock, "another writer is at work"));
                }
            }
        }
    }

    /// Fails if the folder that was locked has been deleted or replaced.
    pub fn check_lock(&self, lock: &File) -> io::Result<()> {
        let (locked, current) = (lock.metadata()?, fs::metadata(&self.path)?);
        let is_same = (locked.dev(), locked.ino()) == (current.dev(), current.ino());
        if is_same { Ok(()) } else { Err(io::Error::other("the folder was replaced")) }
    }
}

pub fn current_user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

pub fn file_system(file: &File) -> Option<libc::statfs> {
    let mut system = MaybeUninit::uninit();
    // SAFETY: the call fills the structure when it succeeds.
    unsafe { (libc::fstatfs(file.as_raw_fd(), system.as_mut_ptr()) == 0).then(|| system.assume_init()) }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn default_path(user: u32) -> Option<PathBuf> {
    let absolute = |name| variable(name).filter(|path| path.is_absolute());
    if let Some(caches) = absolute("XDG_CACHE_HOME") {
        return Some(caches.join("dewar"));
    }
    let home = absolute("HOME")?;
    // Under sudo, HOME may be someone else's, who could not delete what root left there.
    let owner = fs::metadata(&home).ok()?.uid();
    (owner == user || owner == 0).then(|| home.join(".cache/dewar"))
}

impl FileName {
    fn parse(text: &str) -> Option<FileName> {
        let (identity, suffix) = text.split_once('.')?;
        let kind = match suffix {
            "index" => FileKind::Index,
            "draft" => FileKind::Draft,
            _ => FileKind::Pack(u64::from_str_radix(suffix.strip_suffix(".pack")?, 16).ok()?),
        };
        let name = FileName { identity: Key::parse(identity)?, kind };
        (name.to_string() == text).then_some(name)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let identity = self.identity;
        match self.kind {
            FileKind::Index => write!(formatter, "{identity:?}.index"),
            FileKind::Draft => write!(formatter, "{identity:?}.draft"),
            FileKind::Pack(id) => write!(formatter, "{identity:?}.{id:016x}.pack"),
        }
    }
}
