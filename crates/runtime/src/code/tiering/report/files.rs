//! The files of `-XX:+PrintIRToFile`, and the Java sources that its pages show.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{LazyLock, Once};

use dewar_classfile::mutf8::to_string_lossy;
use dewar_image::Archive;
use dewar_optimizer::inspect::{Dump, printable};

use crate::{Class, Method, vm};

const FOLDER: &str = "dewar-ir";
/// Where sources are looked for, after `-XX:SourcePath`.
const SOURCE_ROOTS: [&str; 4] = [".", "src", "src/main/java", "src/test/java"];
/// Leaves room for a number and an extension in a file name's 255 bytes.
const MAX_STEM_BYTES: usize = 200;

/// Makes a file in place of whatever has its name. It never writes through a link, or into another user's file.
pub(super) fn create(path: &Path, mode: u32) -> io::Result<File> {
    let _ = fs::remove_file(path);
    File::options().append(true).create_new(true).mode(mode).open(path)
}

/// `List.size-7`. The class file may call things anything, so only what is plain to a shell and a URL is kept.
fn stem(id: u32, method: &Method) -> String {
    let class = method.holder().name().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let plain = |name| to_string_lossy(name).replace(|letter: char| !letter.is_alphanumeric(), "_");
    let name = format!("{}.{}", plain(class), plain(method.name()));
    format!("{}-{id}", &name[..name.floor_char_boundary(MAX_STEM_BYTES)])
}

pub(super) fn write(id: u32, method: &Method, osr_bci: Option<u16>, remark: &str, dump: &Dump) {
    let (name, stem) = (super::name_of(method), stem(id, method));
    let entry = osr_bci.map(|bci| format!(", entered in the loop at {bci}")).unwrap_or_default();
    let size = method.code().map_or(0, |code| code.bytecode.len());
    let summary = format!("{} · compilation {id}{entry} · {size} bytes, {remark}", printable(method.descriptor().0));
    let graphs = dump.graphs(&name).into_iter().map(|(kind, text)| (format!("{stem}.{kind}.dot"), text));
    let mut files = graphs.chain([(format!("{stem}.html"), dump.page(&name, &summary))]);
    let write =
        |(name, text): (String, String)| create(&Path::new(FOLDER).join(name), 0o666)?.write_all(text.as_bytes());
    if let Err(error) = fs::create_dir_all(FOLDER).and_then(|()| files.try_for_each(write)) {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| eprintln!("dewar: cannot write the compiler's dumps in {FOLDER}: {error}"));
    }
}

pub(super) fn source_of(class: &Class) -> Option<String> {
    static JDK_SOURCES: LazyLock<Option<Archive>> =
        LazyLock::new(|| Archive::open(&vm().options.jdk_home.join("lib/src.zip"), b".java"));
    // The class file chooses this name, and must not reach any other kind of file with it.
    let file = to_string_lossy(class.file()?.source_file()?);
    let is_source = |extension| ["java", "kt", "scala", "groovy", "clj"].contains(&extension);
    if file.contains('/') || !file.rsplit_once('.').is_some_and(|(_, extension)| is_source(extension)) {
        return None;
    }
    let package = to_string_lossy(class.package().name());
    let path = Path::new(&package).join(&file);
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let in_root = |root: &Path| {
        // A file that is run as it is need not lie in its package's folder.
        let declares_package = |text: &String| text.contains(&format!("package {}", package.replace('/', ".")));
        fs::read(root.join(&path))
            .map(text)
            .ok()
            .or_else(|| fs::read(root.join(&file)).map(text).ok().filter(declares_package))
    };
    let roots = vm().options.compiler.source_path.iter().map(|root| root.as_path());
    roots.chain(SOURCE_ROOTS.map(Path::new)).find_map(in_root).or_else(|| {
        let entry = format!("{}/{}", to_string_lossy(class.module().name()?), path.display());
        JDK_SOURCES.as_ref()?.read(entry.strip_suffix(".java")?.as_bytes()).map(text)
    })
}
