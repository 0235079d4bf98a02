//! Descriptors, names and modified UTF-8.

use std::collections::HashSet;

use dewar_classfile::*;

#[test]
fn method_descriptors_split_into_types() {
    let descriptor = MethodDescriptor(b"(J[[DLa)b;Z)[La;");
    let parameters: Vec<_> = descriptor.parameters().map(|it| (it.kind(), it.class_name())).collect();
    let reference = |name: &'static [u8]| (Kind::Reference, Some(name));
    assert_eq!(parameters, [(Kind::Long, None), reference(b"[[D"), reference(b"a)b"), (Kind::Boolean, None)]);
    assert_eq!((descriptor.parameter_slots(), descriptor.result()), (5, FieldType(b"[La;")));
    assert_eq!(MethodDescriptor(b"()La);").result(), FieldType(b"La);"));
    assert_eq!(MethodDescriptor(b"()V").result().kind(), Kind::Void);
}

#[test]
fn kinds_round_trip_through_descriptors() {
    for kind in Kind::ALL {
        assert_eq!(Kind::from_descriptor(kind.descriptor()), Some(kind));
    }
}

#[test]
fn every_utf16_unit_round_trips() {
    let bytes = mutf8::from_utf16(0..=u16::MAX);
    assert!(mutf8::is_valid(&bytes));
    assert!(mutf8::to_utf16(&bytes).eq(0..=u16::MAX));
    assert_eq!(mutf8::from_str("\0é😀"), b"\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80");
    assert_eq!(mutf8::to_string_lossy(b"\xed\xa0\xbd\xed\xb8\x80\xed\xa0\xbd"), "😀\u{fffd}");
}

#[test]
fn malformed_text_is_invalid() {
    for bytes in [&b"a\0"[..], b"\x80", b"\xc3", b"\xc1\x81", b"\xe0\x80\x80", "😀".as_bytes()] {
        assert!(!mutf8::is_valid(bytes), "{bytes:?}");
    }
}

#[test]
fn similar_names_hash_apart() {
    let names = (0..20).flat_map(|length| (0..100).map(move |number| format!("{}{number}", "x".repeat(length))));
    assert_eq!(names.map(|name| name_hash(name.as_bytes())).collect::<HashSet<_>>().len(), 2000);
}

#[test]
fn only_invokers_and_access_modes_are_signature_polymorphic() {
    let (method, var) = (b"java/lang/invoke/MethodHandle", b"java/lang/invoke/VarHandle");
    assert!(is_signature_polymorphic(method, b"invokeExact") && is_signature_polymorphic(var, b"getAndAddRelease"));
    assert!(is_signature_polymorphic(var, b"getAcquire") && !is_signature_polymorphic(var, b"getRelease"));
    assert!(!is_signature_polymorphic(method, b"invokeWithArguments") && !is_signature_polymorphic(b"A", b"invoke"));
}
