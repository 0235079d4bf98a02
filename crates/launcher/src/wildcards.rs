//! Expands `lib/*` in a class path.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Replaces each wildcard entry with the jars in its folder. As in `java`, they come in the folder's own order, and
/// a wildcard that matches nothing stays.
pub fn expand(class_path: &[u8]) -> Vec<u8> {
    let mut entries = Vec::new();
    for entry in class_path.split(|&byte| byte == b':') {
        match jars(entry) {
            Some(jars) if !jars.is_empty() => entries.extend(jars),
            _ => entries.push(entry.to_vec()),
        }
    }
    entries.join(&b':')
}

fn jars(entry: &[u8]) -> Option<Vec<Vec<u8>>> {
    let folder = entry.strip_suffix(b"*").filter(|folder| matches!(folder, [] | [.., b'/']))?;
    let entry_path = Path::new(OsStr::from_bytes(entry));
    if entry_path.exists() {
        return None;
    }
    let names = fs::read_dir(entry_path.with_file_name(".")).ok()?.flatten().map(|file| file.file_name());
    let is_jar = |name: &[u8]| (name.ends_with(b".jar") || name.ends_with(b".JAR")) && !name.contains(&b':');
    Some(names.filter(|name| is_jar(name.as_bytes())).map(|name| [folder, name.as_bytes()].concat()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_the_jars_in_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.jar", "b.JAR", "c.zip", "d.Jar", "e:f.jar"] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        let folder = folder.path().display();
        let expanded = String::from_utf8(expand(format!("first:{folder}/*:last").as_bytes())).unwrap();
        let mut entries: Vec<&str> = expanded.split(':').collect();
        entries[1..3].sort();
        assert_eq!(entries, ["first", &format!("{folder}/a.jar"), &format!("{folder}/b.JAR"), "last"]);
    }

    #[test]
    fn other_entries_stay() {
        let path = b"::lib/*.jar:a*:no/such/folder/*:";
        assert_eq!(expand(path), path);
    }
}
