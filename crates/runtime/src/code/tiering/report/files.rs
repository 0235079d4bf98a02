//! The files of `-XX:+PrintIRToFile`, and the Java sources that its pages show.

use std::sync::LazyLock;

use dewar_classfile::mutf8::to_string_lossy;
use dewar_image::Archive;
use dewar_optimizer::inspect::{Dump, Subject, find_source};

use crate::{Class, Method, vm};

pub(super) fn write(id: u32, method: &Method, osr_bci: Option<u16>, remark: &str, dump: &Dump) {
    let (name, class, descriptor) = (&super::name_of(method), method.holder().name(), method.descriptor().0);
    let size = method.code().map_or(0, |code| code.bytecode.len());
    dump.write_files(&Subject { id, name, class, method: method.name(), descriptor, size, osr_bci }, remark);
}

pub(super) fn source_of(class: &Class) -> Option<String> {
    static JDK_SOURCES: LazyLock<Option<Archive>> =
        LazyLock::new(|| Archive::open(&vm().options.jdk_home.join("lib/src.zip"), b".java"));
    find_source(&vm().options.compiler.source_path, class.name(), class.file()?.source_file()?, |path| {
        JDK_SOURCES.as_ref()?.read(format!("{}/{path}", to_string_lossy(class.module().name()?)).as_bytes())
    })
}
