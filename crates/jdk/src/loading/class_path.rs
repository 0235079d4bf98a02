//! Searching the jars and folders of a `URLClassPath`, in its order.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dewar_runtime::{Handle, Result, Thread, Value, java_classes, java_fields, java_methods};

use super::contents::Packed;
use super::holding;
use super::jar::{self, EntryName, Probe};
use crate::agents;

java_classes! {
    CLASS_PATH = "jdk/internal/loader/URLClassPath";
    SOURCE = "jdk/internal/loader/URLClassPath$Loader";
    JAR_SOURCE = "jdk/internal/loader/URLClassPath$JarLoader";
    JAR_RESOURCE = "jdk/internal/loader/URLClassPath$JarLoader$1";
    ARRAY_LIST = "java/util/ArrayList";
    FILE = "java/io/File";
    FOLDER_SOURCE = "jdk/internal/loader/URLClassPath$FileLoader";
}

java_fields! {
    IS_CLOSED: bool = CLASS_PATH, "closed";
    OPENED: Handle = CLASS_PATH, "loaders";
    ELEMENTS: Handle = ARRAY_LIST, "elementData";
    JAR: Handle = JAR_SOURCE, "jar";
    JAR_URL: Handle = JAR_SOURCE, "csu";
    RESOURCE_SOURCE: Handle = JAR_RESOURCE, "this$0";
    RESOURCE_NAME: Handle = JAR_RESOURCE, "val$name";
    FOLDER: Handle = FOLDER_SOURCE, "dir";
    FOLDER_URL: Handle = SOURCE, "base";
    PATH: Handle = FILE, "path";
}

java_methods! {
    OPEN = CLASS_PATH, "getLoader", "(I)Ljdk/internal/loader/URLClassPath$Loader;";
}

/// An `index` counts the jars and folders that the class path has opened.
pub enum Search {
    Absent,
    /// Only the Java code can tell.
    Doubtful,
    Located {
        index: usize,
        url: Handle,
    },
    /// `is_lasting` if the bytes are known not to be this run's own work.
    Read {
        index: usize,
        bytes: Cow<'static, [u8]>,
        is_lasting: bool,
    },
}

enum Content {
    Plain(Vec<u8>),
    Packed(Packed),
}

/// Reads the file only if its index `is_wanted`.
pub fn search(thread: &Thread, path: Handle, name: &EntryName, is_wanted: impl Fn(usize) -> bool) -> Result<Search> {
    // The class path's monitor keeps its jars from being closed.
    let (index, url, probe) = holding(thread, path, || {
        let mut index = 0;
        while let Some(source) = source_at(thread, path, index)? {
            match probe(thread, source, name, || is_wanted(index)) {
                (_, Probe::Absent) => index += 1,
                (url, probe) => return Ok((index, url, probe)),
            }
        }
        Ok((index, None, Probe::Absent))
    })?;
    let read = |(bytes, is_lasting)| Search::Read { index, bytes, is_lasting };
    Ok(match probe {
        Probe::Absent => Search::Absent,
        Probe::Doubtful => Search::Doubtful,
        Probe::Present(None) => url.map_or(Search::Doubtful, |url| Search::Located { index, url }),
        Probe::Present(Some(Content::Plain(bytes))) => read((bytes.into(), false)),
        Probe::Present(Some(Content::Packed(packed))) => packed.unpack().map_or(Search::Doubtful, read),
    })
}

/// `Resource.getBytes` for a jar's entry, which is how Java code reads a class.
pub fn resource_bytes(thread: &Thread, resource: Handle) -> Result<Value> {
    let name = RESOURCE_NAME.get(thread, resource).map(Handle::to_mutf8);
    let name = name.filter(|name| name.is_ascii() && name.ends_with(b".class")).map(EntryName::new);
    let jar = RESOURCE_SOURCE.get(thread, resource).and_then(|source| JAR.get(thread, source));
    if let Some((name, jar)) = name.zip(jar).filter(|_| !agents::has_altered(agents::Part::Loaders))
        && let Probe::Present(Some(packed)) = holding(thread, jar, || Ok(jar::probe(thread, jar, &name, || true)))?
        && let Some((bytes, _)) = packed.unpack()
    {
        return thread.new_primitive_array(&bytes).map(Value::from);
    }
    thread.run_wrapped(&[resource.into()])
}

fn source_at(thread: &Thread, path: Handle, index: usize) -> Result<Option<Handle>> {
    let opened = OPENED.get(thread, path).and_then(|list| ELEMENTS.get(thread, list));
    match opened.filter(|array| index < array.length() && !IS_CLOSED.get(path)) {
        Some(array) if let Some(source) = array.element(thread, index) => Ok(Some(source)),
        _ => Ok(OPEN.call(thread, &[path.into(), (index as i32).into()])?.object()),
    }
}

/// Also gives the source's URL. Classes are told by name, so that a kind that is not in use is not loaded.
fn probe(
    thread: &Thread,
    source: Handle,
    name: &EntryName,
    wants: impl Fn() -> bool,
) -> (Option<Handle>, Probe<Content>) {
    let kind = source.class().name();
    if kind == JAR_SOURCE.name().as_bytes() {
        let probe = JAR.get(thread, source).map_or(Probe::Doubtful, |jar| jar::probe(thread, jar, name, wants));
        let probe = match probe {
            Probe::Absent => return (None, Probe::Absent),
            Probe::Doubtful => Probe::Doubtful,
            Probe::Present(packed) => Probe::Present(packed.map(Content::Packed)),
        };
        (JAR_URL.get(thread, source), probe)
    } else if kind == FOLDER_SOURCE.name().as_bytes() {
        (FOLDER_URL.get(thread, source), probe_folder(thread, source, &name.bytes, wants()))
    } else {
        (None, Probe::Doubtful)
    }
}

fn probe_folder(thread: &Thread, source: Handle, name: &[u8], wants_content: bool) -> Probe<Content> {
    let folder = FOLDER.get(thread, source).and_then(|folder| PATH.get(thread, folder)).map(Handle::to_mutf8);
    // Other characters depend on the locale's encoding.
    let Some(folder) = folder.filter(|folder| folder.is_ascii()) else { return Probe::Doubtful };
    let file = Path::new(OsStr::from_bytes(&folder)).join(OsStr::from_bytes(name));
    let found = thread.blocking(|| match wants_content {
        true => std::fs::read(file).map(|bytes| Some(Content::Plain(bytes))),
        false => std::fs::metadata(file).map(|_| None),
    });
    match found {
        Ok(content) => Probe::Present(content),
        Err(error) if error.kind() == ErrorKind::NotFound => Probe::Absent,
        Err(_) => Probe::Doubtful,
    }
}
