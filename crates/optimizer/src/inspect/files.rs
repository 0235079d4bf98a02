//! The files of `PrintIRToFile`, and the Java sources that its pages show.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use dewar_classfile::mutf8::to_string_lossy;

use super::dump::Dump;
use super::text::printable;

const FOLDER: &str = "dewar-ir";
/// Where sources are looked for, after the user's own folders.
const SOURCE_ROOTS: [&str; 4] = [".", "src", "src/main/java", "src/test/java"];
/// Leaves room for a number and an extension in a file name's 255 bytes.
const MAX_STEM_BYTES: usize = 200;

/// Makes a file in place of whatever has its name. It never writes through a link, or into another user's file.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    let _ = fs::remove_file(path);
    File::options().append(true).create_new(true).mode(mode).open(path)
}

/// What was compiled.
pub struct Subject<'a> {
    /// The compilation's number.
    pub id: u32,
    /// For titles.
    pub name: &'a str,
    pub class: &'a [u8],
    pub method: &'a [u8],
    pub descriptor: &'a [u8],
    /// Of its bytecode.
    pub size: usize,
    pub osr_bci: Option<u16>,
}

/// `List.size-7`. The class file may call things anything, so only what is plain to a shell and a URL is kept.
fn stem(&Subject { id, class, method, .. }: &Subject) -> String {
    let class = class.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let plain = |name| to_string_lossy(name).replace(|letter: char| !letter.is_alphanumeric(), "_");
    let name = format!("{}.{}", plain(class), plain(method));
    format!("{}-{id}", &name[..name.floor_char_boundary(MAX_STEM_BYTES)])
}

impl Dump {
    pub fn write_files(&self, subject: &Subject, remark: &str) {
        let (&Subject { id, name, descriptor, size, osr_bci, .. }, stem) = (subject, stem(subject));
        let entry = osr_bci.map(|bci| format!(", entered in the loop at {bci}")).unwrap_or_default();

        let summary = format!("{} · compilation {id}{entry} · {size} bytes, {remark}", printable(descriptor));
        let graphs = self.graphs(name).into_iter().map(|(kind, text)| (format!("{stem}.{kind}.dot"), text));
        let mut files = graphs.chain([(format!("{stem}.html"), self.page(name, &summary))]);
        let write = |(name, text): (String, String)| {
            create_file(&Path::new(FOLDER).join(name), 0o666)?.write_all(text.as_bytes())
        };
        if let Err(error) = fs::create_dir_all(FOLDER).and_then(|()| files.try_for_each(write)) {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| eprintln!("dewar: cannot write the compiler's dumps in {FOLDER}: {error}"));
        }
    }
}

/// The text of the source `file` of `class`. `in_jdk` is asked last, for a path with no extension.
pub fn find_source(
    roots: &[PathBuf],
    class: &[u8],
    file: &[u8],
    in_jdk: impl FnOnce(&str) -> Option<Vec<u8>>,
) -> Option<String> {
    // The class file chooses this name, and must not reach any other kind of file with it.
    let file = to_string_lossy(file);
    let is_source = |extension| ["java", "kt", "scala", "groovy", "clj"].contains(&extension);
    if file.contains('/') || !file.rsplit_once('.').is_some_and(|(_, extension)| is_source(extension)) {
        return None;
    }
    let package = to_string_lossy(class.rsplitn(2, |&byte| byte == b'/').nth(1).unwrap_or_default());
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
    let mut roots = roots.iter().map(PathBuf::as_path).chain(SOURCE_ROOTS.map(Path::new));
    roots.find_map(in_root).or_else(|| in_jdk(path.to_str()?.strip_suffix(".java")?).map(text))
}
