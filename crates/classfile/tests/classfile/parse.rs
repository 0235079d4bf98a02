//! What the accessors find in a well-formed class.

use dewar_classfile::*;

use crate::support::{TRUSTED, World, rich_class};

#[test]
fn reads_the_class_and_its_attributes() {
    let bytes = rich_class().build();
    for options in [TRUSTED, ParseOptions::default()] {
        let class = ClassFile::parse(&bytes, options).unwrap();
        let names = |indices: Indices<'_>| indices.map(|index| class.class_name(index)).collect::<Vec<_>>();
        assert_eq!((class.name(), class.super_name().unwrap()), (&b"Test"[..], &b"Parent"[..]));
        assert_eq!(names(class.interfaces()), [b"Face"]);
        assert_eq!(names(class.permitted_subclasses().unwrap()), [b"Face"]);
        assert_eq!(class.nest_members().len(), 0);
        assert_eq!(class.source_file().unwrap(), b"Test.java");
        let outer = class.nest_host().unwrap();
        assert_eq!(class.class_name(outer), b"Outer");
        assert_eq!(class.enclosing_method(), Some(EnclosingMethod { class: outer, method: None }));
        let inner = class.inner_classes().next().unwrap();
        assert_eq!((inner.outer, inner.flags), (Some(outer), AccessFlags::PUBLIC | AccessFlags::STATIC));
        let components: Vec<_> = class.record_components().unwrap().map(|part| class.utf8(part.name)).collect();
        assert_eq!(components, [b"count"]);
        assert_eq!(verify(&class, &mut World::default()), Ok(()));
    }
}

#[test]
fn reads_fields() {
    let bytes = rich_class().build();
    let class = ClassFile::parse(&bytes, TRUSTED).unwrap();
    let [limit, count] = class.fields() else { panic!() };
    let value = class.constant_value(limit).unwrap();
    assert_eq!([class.constant(value), class.constant(value + 1)], [Constant::Long(-2), Constant::Unused]);
    assert_eq!([class.constant(0), class.constant(u16::MAX)], [Constant::Unused; 2]);
    assert_eq!(count.name_hash, name_hash(b"count"));
    assert_eq!(class.member_signature(count).unwrap(), b"TT;");
    assert_eq!(class.annotation_types(count).collect::<Vec<_>>(), [&b"LFirst;"[..], b"LSecond;"]);
    assert_eq!(class.annotation_types(limit).count(), 0);
    assert_eq!([class.find_field(b"count", b"I"), class.find_field(b"count", b"J")], [Some(1), None]);
}

#[test]
fn reads_methods_and_call_sites() {
    let bytes = rich_class().build();
    let class = ClassFile::parse(&bytes, TRUSTED).unwrap();
    let run = &class.methods()[class.find_method(b"run", b"(I)I").unwrap()];
    let code = class.code(run).unwrap();
    let catch_type = class.declared_exceptions(run).next().unwrap();
    assert_eq!(code.handlers().collect::<Vec<_>>(), [Handler { start: 20, end: 33, handler: 33, catch_type }]);
    assert_eq!([0, 19, 20, 33].map(|bci| code.line_number(&class, bci).unwrap()), [10, 10, 12, 12]);
    assert_eq!(code.local_variables(&class).map(|variable| variable.slot).collect::<Vec<_>>(), [1]);
    assert_eq!(class.method_parameters(run).unwrap().next().unwrap().flags, 0x10);

    let Ok((Instruction::Invoke { index, .. }, _)) = decode(code.bytecode, 24) else { panic!() };
    let site = class.dynamic_ref(index);
    assert_eq!((site.name, site.descriptor), (&b"site"[..], &b"(J[I)LChild;"[..]));
    let bootstrap = class.bootstrap_method(site.bootstrap);
    assert_eq!(class.constant(bootstrap.arguments().next().unwrap()), Constant::Long(-2));
    let Constant::MethodHandle { reference, .. } = class.constant(bootstrap.handle) else { panic!() };
    assert_eq!(class.member_ref(reference).name, b"link");
}

#[test]
fn attributes_newer_than_the_file_mean_nothing() {
    let bytes = rich_class().version(54, 0).attribute("NestMembers", b"junk").build();
    let class = ClassFile::parse(&bytes, ParseOptions::default()).unwrap();
    assert!(
        class.nest_host().is_none() && class.permitted_subclasses().is_none() && class.record_components().is_none()
    );
}

#[test]
fn annotations_are_renumbered_however_deep_they_nest() {
    let body = |[kind, name, first, second]: [u8; 4]| {
        let arrays = [b'[', 0, 1].repeat(100_000);
        [&[0, 1, 0, kind, 0, 1, 0, name][..], &arrays, &[b'@', 0, kind, 0, 1, 0, name, b'e', 0, first, 0, second]]
            .concat()
    };
    let renumber =
        |body: &[u8]| dewar_classfile::renumber_annotations(b"RuntimeVisibleAnnotations", body, |old| old + 10);
    assert!(renumber(&body([1, 2, 3, 4])) == body([11, 12, 13, 14]));
    assert_eq!(renumber(&[0, 1, 0, 1, 0, 1, 0]), [0, 1, 0, 11, 0, 1, 0]);
}
