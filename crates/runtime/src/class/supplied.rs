//! The one class that the VM itself supplies.

use dewar_classfile::AccessFlags;
use dewar_classfile::builder::{ClassBuilder, items};

use crate::vm;

const ANNOTATION: &str = "dewar/Uninterruptible";

/// The class file of `java/dewar/Uninterruptible.java`, if that is `name` and the boot class path is in use.
pub(super) fn supplied_class(name: &[u8]) -> Option<Vec<u8>> {
    if name != ANNOTATION.as_bytes() || vm().options.boot_class_path.is_empty() {
        return None;
    }
    let mut class = ClassBuilder::new(ANNOTATION);
    class.flags(AccessFlags::PUBLIC | AccessFlags::INTERFACE | AccessFlags::ABSTRACT | AccessFlags::ANNOTATION);
    class.implements("java/lang/annotation/Annotation");
    let mut annotations = items(&[2]);
    let array_of_one: &[u8] = b"[\0\x01e";
    for (annotation, tags, enumeration, constant) in
        [("Retention", &b"e"[..], "RetentionPolicy", "RUNTIME"), ("Target", array_of_one, "ElementType", "METHOD")]
    {
        let [annotation, enumeration] =
            [annotation, enumeration].map(|name| class.utf8(&format!("Ljava/lang/annotation/{name};")));
        annotations.extend(items(&[annotation, 1, class.utf8("value")]));
        annotations.extend(tags);
        annotations.extend(items(&[enumeration, class.utf8(constant)]));
    }
    Some(class.attribute("RuntimeVisibleAnnotations", &annotations).build())
}
