//! `/tmp/hsperfdata_<user>/<pid>`, by which `jps`, `jcmd -l` and `VirtualMachine.list` find a process.
//!
//! The file has the format of HotSpot's performance counters, but holds only the constants that describe the process.

use std::ffi::CStr;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use dewar_runtime::{Handle, Result, Thread, exceptions};
use memmap2::Mmap;
use parking_lot::Mutex;

use super::{SHARED_FOLDER, make_temporary, own_ids};
use crate::objects::{BUFFER_ADDRESS, new_direct_buffer};
use crate::table::{NativeClass, natives};
use crate::{config, limits};

pub const NATIVES: &[NativeClass] = natives! {
    "jdk/internal/perf/Perf" { "attach0" => builtin(map_counters), "detach" => builtin(unmap_counters) }
};

/// A process that ends sooner makes no file.
pub const LISTING_DELAY: Duration = Duration::from_millis(500);

const FOLDER_PREFIX: &str = "hsperfdata_";
/// The magic number, then: little-endian, version 2.0, ready.
const SIGNATURE: [u8; 8] = [0xca, 0xfe, 0xc0, 0xc0, 1, 2, 0, 1];
const HEADER_BYTES: usize = 32;
const ENTRY_HEADER_BYTES: usize = 20;
/// Bytes, supported, a string, constant.
const TEXT_ENTRY: [u8; 4] = [b'B', 1, 5, 1];

/// Other processes' counters, while Java code reads them.
static MAPPED: Mutex<Vec<Mmap>> = Mutex::new(Vec::new());

/// A failure only leaves the process out of lists.
pub fn list_process() {
    if config().flags.use_perf_data && !config().flags.perf_disable_shared_mem {
        let _ = own_folder().and_then(|folder| {
            remove_stale_files(&folder)?;
            make_temporary(folder.join(std::process::id().to_string()), write_listing)
        });
    }
}

fn user_name() -> String {
    let (mut buffer, mut found) = ([0; 4096], std::ptr::null_mut());
    // SAFETY: zero is a valid `passwd`, and the name of one that was found is a string in the buffer.
    unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        libc::getpwuid_r(own_ids().0, &mut entry, buffer.as_mut_ptr(), buffer.len(), &mut found);
        found
            .as_ref()
            .map_or_else(|| own_ids().0.to_string(), |entry| CStr::from_ptr(entry.pw_name).to_string_lossy().into())
    }
}

fn own_folder() -> io::Result<PathBuf> {
    let folder = Path::new(SHARED_FOLDER).join(format!("{FOLDER_PREFIX}{}", user_name()));
    let _ = DirBuilder::new().mode(0o755).create(&folder);
    let found = fs::symlink_metadata(&folder)?;
    let is_own = found.is_dir() && found.uid() == own_ids().0 && found.mode() & 0o022 == 0;
    if is_own { Ok(folder) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

fn is_alive(process: &str) -> bool {
    Path::new("/proc").join(process).exists()
}

fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// Those of processes that were killed. A live one holds a lock on its file, since it may be in another container.
fn remove_stale_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.parse::<u32>().is_ok() && !is_alive(name))
            && let Ok(file) = open(&entry.path(), OpenOptions::new().read(true))
            && file.try_lock().is_ok()
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

fn write_listing(path: &Path) -> io::Result<()> {
    let config = config();
    let property = |name| config.property(name).unwrap_or_default();
    let arguments = config.joined_vm_arguments();
    let counters = [
        ("sun.rt.javaCommand", property("sun.java.command")),
        ("java.rt.vmArgs", arguments.as_bytes()),
        ("java.rt.vmFlags", b""),
        ("sun.rt.jvmCapabilities", if config.flags.disable_attach_mechanism { b"00" } else { b"10" }),
        ("java.property.java.home", property("java.home")),
        ("java.property.java.vm.name", property("java.vm.name")),
        ("java.property.java.vm.version", property("java.vm.version")),
    ];
    let mut file = open(path, OpenOptions::new().write(true).create(true).mode(0o600))?;
    file.try_lock()?;
    file.set_len(0)?;
    file.write_all(&encode(&counters))?;
    // The lock lasts as long as the process.
    std::mem::forget(file);
    Ok(())
}

fn encode(counters: &[(&str, &[u8])]) -> Vec<u8> {
    let word = |number: usize| (number as u32).to_le_bytes();
    let mut entries = Vec::new();
    for (name, text) in counters {
        let text_offset = ENTRY_HEADER_BYTES + name.len() + 1;
        let (start, length) = (entries.len(), (text_offset + text.len() + 1).next_multiple_of(8));
        entries.extend(
            [word(length), word(ENTRY_HEADER_BYTES), word(text.len() + 1), TEXT_ENTRY, word(text_offset)].concat(),
        );
        entries.extend([name.as_bytes(), text].join(&0));
        entries.resize(start + length, 0);
    }
    // The bytes in use, those that did not fit, the time of the last change in two words, and where the entries are.
    let header = [HEADER_BYTES + entries.len(), 0, 1, 0, HEADER_BYTES, counters.len()].map(word);
    let mut file = [&SIGNATURE, header.as_flattened(), &entries].concat();
    file.resize(file.len().next_multiple_of(limits::page_size()), 0);
    file
}

fn map_counters(thread: &Thread, _: Handle, process: i32) -> Result<Handle> {
    let name = process.to_string();
    let map = |folder: fs::DirEntry| {
        let path =
            folder.file_name().as_bytes().starts_with(FOLDER_PREFIX.as_bytes()).then(|| folder.path().join(&name))?;
        // SAFETY: Java code only reads the mapping, and expects the counters in it to change.
        unsafe { Mmap::map(&open(&path, OpenOptions::new().read(true)).ok()?) }.ok()
    };
    let found = is_alive(&name).then(|| fs::read_dir(SHARED_FOLDER).ok()?.flatten().find_map(map)).flatten();
    let Some(counters) = found else { return thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Process not found") };
    new_direct_buffer(thread, counters.as_ptr() as i64, counters.len() as i64).inspect(|_| MAPPED.lock().push(counters))
}

fn unmap_counters(_: &Thread, _: Handle, buffer: Handle) -> Result<()> {
    MAPPED.lock().retain(|counters| counters.as_ptr() as i64 != BUFFER_ADDRESS.get(buffer));
    Ok(())
}
