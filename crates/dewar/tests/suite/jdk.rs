//! How Dewar fits the installed JDK: its module image, its jars and its native libraries.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use dewar_image::{ClassPath, Image, ImageError};

use crate::harness::{DEWAR, JDK, classes, run, tool};

#[test]
fn the_image_holds_every_class_that_jimage_lists() {
    let image = Image::open(&JDK).unwrap();
    let listing = run(tool("jimage").arg("list").arg(JDK.join("lib/modules")));
    let (mut module, mut count) = ("", 0);
    for line in listing.success().lines().map(str::trim) {
        module = line.strip_prefix("Module: ").unwrap_or(module);
        let Some(name) = line.strip_suffix(".class") else { continue };
        let bytes = image.find(module.as_bytes(), name.as_bytes()).unwrap_or_else(|| panic!("{module}/{name}"));
        assert_eq!(bytes[..4], [0xCA, 0xFE, 0xBA, 0xBE]);
        if let Some((package, _)) = name.rsplit_once('/') {
            assert_eq!(image.module_of_package(package.as_bytes()), Some(module.as_bytes()), "{package}");
        }
        count += 1;
    }
    assert!(count > 7000);
}

#[test]
fn the_image_holds_nothing_else() {
    let image = Image::open(&JDK).unwrap();
    assert_eq!(image.find(b"java.sql", b"java/lang/String"), None);
    assert!((0..1000).all(|index| image.find(b"java.base", format!("java/lang/C{index}").as_bytes()).is_none()));
    for package in ["", "java", "java.lang", "java/lang/", "com/example"] {
        assert_eq!(image.module_of_package(package.as_bytes()), None, "{package}");
    }
}

#[test]
fn a_damaged_image_is_refused() {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("lib")).unwrap();
    assert!(matches!(Image::open(home.path()), Err(ImageError::Unreadable(..))));
    for length in [1, 28, 1000, 2_000_000] {
        let mut start = Vec::new();
        fs::File::open(JDK.join("lib/modules")).unwrap().take(length).read_to_end(&mut start).unwrap();
        fs::write(home.path().join("lib/modules"), start).unwrap();
        assert!(matches!(Image::open(home.path()), Err(ImageError::Damaged(_))), "{length}");
    }

    // One entry: the offsets of the four parts of its name, and a compressed size.
    let location = [1 << 3, 1, 2 << 3, 11, 3 << 3, 21, 4 << 3, 28, 6 << 3, 9, 0];
    let strings = b"\0java.base\0java/lang\0Object\0class\0";
    let header_and_tables = [0xCAFE_DADA, 1 << 16, 0, 1, 1, location.len() as u32, strings.len() as u32, u32::MAX, 0];
    let image = [header_and_tables.map(u32::to_le_bytes).as_flattened(), &location, strings].concat();
    fs::write(home.path().join("lib/modules"), image).unwrap();
    assert!(matches!(Image::open(home.path()), Err(ImageError::Damaged(_))));
}

#[test]
fn a_class_path_searches_folders_and_jars_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let [absent, damaged, deflated, stored] = ["a", "b.jar", "c.jar", "d.jar"].map(|name| folder.path().join(name));
    fs::write(&damaged, "PK").unwrap();
    for (mode, jar, class) in [("cf", &deflated, "elsewhere/Home.class"), ("c0f", &stored, "Echo.class")] {
        run(tool("jar").current_dir(classes()).arg(mode).arg(jar).arg(class)).success();
    }
    let path = ClassPath::new([&absent, &damaged, &deflated, &stored, &classes()]);
    for (name, source) in [("elsewhere/Home", &deflated), ("Echo", &stored), ("Check", &classes())] {
        let expected = fs::read(classes().join(format!("{name}.class"))).unwrap();
        assert_eq!(path.find(name.as_bytes()), Some((expected, source.as_path())), "{name}");
    }
    assert_eq!(path.find(b"Absent"), None);
    assert_eq!(path.find(b"../classes/Check"), None);
}

/// The VM's symbols among a file's imports or exports.
fn vm_symbols(file: &Path, selection: &str) -> BTreeSet<String> {
    let listing = run(Command::new("nm").args(["--dynamic", selection]).arg(file));
    let names = listing.success().lines().filter_map(|line| line.split(' ').next_back()?.split('@').next());
    names
        .filter(|name| ["JVM_", "JNI_", "jio_"].iter().any(|prefix| name.starts_with(prefix)))
        .map(String::from)
        .collect()
}

/// The libraries bind eagerly, so one missing symbol would stop a whole library from loading.
#[test]
fn the_executable_exports_what_the_jdks_libraries_import() {
    let mut provided = vm_symbols(DEWAR.as_ref(), "--defined-only");
    provided.extend(vm_symbols(&JDK.join("lib/libjava.so"), "--defined-only"));
    for library in ["java", "nio", "net", "zip", "jimage", "management", "management_ext", "rmi", "awt"] {
        let imports = vm_symbols(&JDK.join(format!("lib/lib{library}.so")), "--undefined-only");
        let missing: Vec<_> = imports.difference(&provided).collect();
        assert!(missing.is_empty(), "lib{library}.so needs {missing:?}");
    }
}
