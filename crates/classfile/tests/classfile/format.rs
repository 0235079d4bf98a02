//! Each kind of malformed class file is refused, for the right reason.

use dewar_classfile::builder::{ClassBuilder, CodeBuilder, items};
use dewar_classfile::opcodes::{NOP, RETURN};
use dewar_classfile::reference_kind::*;
use dewar_classfile::{AccessFlags as Flags, ClassFile, Constant, ParseError, ParseOptions};

use crate::support::*;

const INTERFACE: Flags = Flags::INTERFACE.union(Flags::ABSTRACT);

fn parse(bytes: &[u8]) -> Result<(), ParseError> {
    ClassFile::parse(bytes, ParseOptions::default()).map(drop)
}

/// Asserts that a class changed by `edit` parses if `problem` is empty, and otherwise is malformed for that reason.
#[track_caller]
fn expect(problem: &str, edit: impl FnOnce(&mut ClassBuilder)) {
    let mut class = ClassBuilder::new("Test");
    edit(&mut class);
    match parse(&class.build()) {
        Ok(()) if problem.is_empty() => {}
        Err(ParseError::Format(message)) if !problem.is_empty() && message.contains(problem) => {}
        other => panic!("expected {problem:?}, got {other:?}"),
    }
}

#[test]
fn the_file_must_be_whole() {
    let bytes = rich_class().build();
    for length in 0..bytes.len() {
        assert_eq!(parse(&bytes[..length]), Err(ParseError::Format("Truncated class file".into())));
        assert!(ClassFile::parse(&bytes[..length], TRUSTED).is_err());
    }
    let message = |bytes: &[u8]| parse(bytes).unwrap_err().to_string();
    assert_eq!(message(&[&bytes[..], &[0]].concat()), "Extra bytes at the end of class file Test");
    assert!(message(&bytes[1..]).starts_with("Incompatible magic value"));
    assert!(message(&[&bytes[..10], &[2], &bytes[11..]].concat()).starts_with("Unknown constant tag 2"));
    assert!(message(&[&bytes[..8], &[0, 2, 5], &[0; 20]].concat()).starts_with("Invalid constant pool entry 1"));
}

#[test]
fn versions() {
    let accepts = |major, minor, enable_preview| {
        let bytes = ClassBuilder::new("Test").version(major, minor).build();
        match ClassFile::parse(&bytes, ParseOptions { trusted: false, enable_preview }) {
            Err(ParseError::UnsupportedVersion(message)) => !message.contains("Test"),
            other => other.map(|_| true).unwrap(),
        }
    };
    assert!((45..=69).all(|major| accepts(major, 0, false)) && accepts(55, 7, false) && accepts(69, 0xffff, true));
    for (major, minor, preview) in
        [(44, 0, false), (70, 0, false), (56, 1, false), (69, 0xffff, false), (68, 0xffff, true)]
    {
        assert!(!accepts(major, minor, preview), "{major}.{minor}");
    }
}

#[test]
fn a_module_is_not_a_class() {
    let mut module = ClassBuilder::new("module-info");
    module.flags(Flags::MODULE).extends(None).constant(Constant::Module(1));
    assert!(matches!(parse(&module.build()), Err(ParseError::NotAClass(_))));
}

#[test]
fn constants() {
    expect("Illegal UTF8", |class| _ = class.constant(Constant::Utf8(b"\xc1\x81")));
    expect("", |class| _ = class.version(47, 0).constant(Constant::Utf8(b"\xc1\x81")));
    expect("index 2 for string", |class| _ = class.constant(Constant::String(2)));
    expect("index 99 for class name", |class| _ = class.constant(Constant::Class(99)));
    expect("for name and type", |class| _ = class.constant(Constant::Fieldref { class: 2, name_and_type: 2 }));
    expect("Unknown constant tag 20", |class| _ = class.constant(Constant::Package(1)));
    expect("does not support constant tag 16", |class| _ = class.version(50, 0).constant(Constant::MethodType(1)));
    expect("Illegal field signature", |class| _ = class.field_ref("A", "a", "()V"));
    expect("Illegal method signature", |class| _ = class.method_ref("A", "a", "I"));
    expect("Bad method name", |class| _ = class.method_ref("A", "<clinit>", "()V"));
    expect("Bad method name or signature", |class| _ = class.method_ref("A", "<init>", "()I"));
    expect("Missing bootstrap method", |class| _ = class.dynamic_ref(0, "a", "()V"));
    expect("for bootstrap method", |class| _ = class.bootstrap_method(1, &[]));
    for (kind, name, argument, problem) in [
        (NEW_INVOKE_SPECIAL, "<init>", 2, ""),
        (INVOKE_STATIC, "a", 1, "for bootstrap argument"),
        (GET_FIELD, "a", 2, "Bad method handle kind"),
        (10, "a", 2, "Bad method handle kind"),
        (NEW_INVOKE_SPECIAL, "a", 2, "Bad method handle name"),
        (INVOKE_VIRTUAL, "<init>", 2, "Bad method handle name"),
    ] {
        expect(problem, |class| {
            let reference = class.method_ref("A", name, "()V");
            let handle = class.constant(Constant::MethodHandle { kind, reference });
            class.bootstrap_method(handle, &[argument]);
        });
    }
}

#[test]
fn names_and_descriptors() {
    for name in ["", "a.b", "a;", "a[", "/a", "a/", "a//b", "[", "[V", "[La", "[L;", &("[".repeat(256) + "I")] {
        expect("Illegal class name", |class| _ = class.class(name));
    }
    for name in ["a b/<é>-", "[[La/b;", &("[".repeat(255) + "I")] {
        expect("", |class| _ = class.class(name));
    }
    for descriptor in ["(", "()", "(V)V", "()VV", "()II", "(La)V", "(La.b;)V", "()[V"] {
        expect("Illegal method signature", |class| _ = class.method_ref("A", "a", descriptor));
    }
    expect("Illegal field signature", |class| _ = class.field(NONE, "a", "V"));
    expect("Illegal field name", |class| _ = class.field(NONE, "a/b", "I"));
    expect("Illegal method name", |class| _ = class.method(Flags::NATIVE, "<a>", "()V"));
    expect("", |class| _ = class.field(NONE, "<a-b>", "I"));
    expect("Illegal field name", |class| _ = class.version(48, 0).field(NONE, "a-b", "I"));
}

#[test]
fn supertypes_and_duplicates() {
    expect("Invalid superclass index 0", |class| _ = class.extends(None));
    expect("Bad superclass name", |class| _ = class.extends(Some("[I")));
    expect("Bad interface name", |class| _ = class.implements("[I"));
    expect("must have java.lang.Object", |class| _ = class.flags(INTERFACE).extends(Some("A")));
    expect("Duplicate interface name", |class| _ = class.implements("A").implements("B").implements("A"));
    expect("Duplicate method name", |class| (0..2).for_each(|_| _ = class.method(Flags::NATIVE, "a", "()V")));

    // Two constants may hold the same text.
    let mut class = ClassBuilder::new("Test");
    ["@", "#"].into_iter().for_each(|name| _ = class.field(NONE, name, "I"));
    let bytes: Vec<_> = class.build().into_iter().map(|byte| if byte == b'#' { b'@' } else { byte }).collect();
    assert!(parse(&bytes).unwrap_err().to_string().starts_with("Duplicate field name \"@\""));
    assert!(ClassFile::parse(&bytes, TRUSTED).is_ok());
}

#[test]
fn modifiers() {
    for flags in [Flags::ABSTRACT | Flags::FINAL, Flags::INTERFACE, INTERFACE | Flags::SUPER, Flags::ANNOTATION] {
        expect("Illegal class modifiers", |class| _ = class.flags(flags));
    }
    expect("", |class| _ = class.version(48, 0).flags(Flags::INTERFACE | Flags::SUPER));
    for (owner, flags) in [(NONE, PUBLIC | Flags::PRIVATE), (NONE, Flags::FINAL | Flags::VOLATILE), (INTERFACE, STATIC)]
    {
        expect("Illegal field modifiers", |class| _ = class.flags(owner).field(flags, "a", "I"));
    }
    for (version, owner, name, flags, problem) in [
        (69, NONE, "a", Flags::ABSTRACT | STATIC, "illegal modifiers"),
        (60, NONE, "a", Flags::ABSTRACT | Flags::STRICT, "illegal modifiers"),
        (61, NONE, "a", Flags::ABSTRACT | Flags::STRICT, ""),
        (69, NONE, "<init>", STATIC, "illegal modifiers"),
        (69, INTERFACE, "a", NONE, "illegal modifiers"),
        (51, INTERFACE, "a", PUBLIC, "illegal modifiers"),
        (52, INTERFACE, "a", Flags::PRIVATE, ""),
        (69, INTERFACE, "<init>", PUBLIC, "cannot have a method named <init>"),
        (51, NONE, "<clinit>", NONE, "is not static"),
        (50, NONE, "<clinit>", NONE, ""),
    ] {
        expect(problem, |class| {
            let method = class.version(version, 0).flags(owner).method(flags, name, "()V");
            if !flags.is_abstract() {
                method.code(code(&[RETURN]));
            }
        });
    }
}

#[test]
fn methods_and_code() {
    let longest = format!("({}I)V", "J".repeat(127));
    expect("", |class| _ = class.method(Flags::NATIVE | STATIC, "a", &longest));
    expect("Too many arguments", |class| _ = class.method(Flags::NATIVE, "a", &longest));
    expect("illegal signature", |class| _ = class.method(STATIC, "<clinit>", "(I)V"));
    expect("Absent Code", |class| _ = class.method(NONE, "a", "()V"));
    expect("native or abstract methods", |class| _ = class.method(Flags::NATIVE, "a", "()V").code(code(&[RETURN])));

    // Constant 5 is the text `I`, which serves as a name and as a descriptor.
    let body = || code(&[NOP, RETURN]);
    let variables = |rows: &[u16]| body().attribute("LocalVariableTable", &items(rows));
    for (body, problem) in [
        (CodeBuilder::new(0, 0, &[RETURN]), "can't fit into locals"),
        (code(&[]), "Code length 0"),
        (code(&[NOP; 65536]), "Code length 65536"),
        (body().handler(1, 1, 0, 0), "exception table range"),
        (body().handler(0, 3, 0, 0), "exception table range"),
        (body().handler(0, 2, 2, 0), "exception table handler"),
        (body().handler(0, 2, 0, 1), "for catch type"),
        (body().attribute("LineNumberTable", &items(&[1, 2, 1])), "Invalid pc"),
        (body().attribute("LineNumberTable", &items(&[2, 0, 1])), "Wrong LineNumberTable attribute length"),
        (body().frame(0, &[], &[]).attribute("StackMapTable", &[0, 0]), "Multiple StackMapTable"),
        (variables(&[1, 0, 3, 5, 5, 0]), "Invalid range"),
        (variables(&[1, 0, 2, 5, 5, 6]), "Invalid index 6"),
        (variables(&[2, 0, 2, 5, 5, 0, 0, 2, 5, 5, 0]), "Duplicated LocalVariableTable"),
        (variables(&[1, 0, 2, 5, 5, 0]).attribute("LocalVariableTypeTable", &items(&[1, 0, 2, 5, 5, 1])), "not match"),
    ] {
        expect(problem, |class| {
            assert_eq!(class.utf8("I"), 5);
            class.method(NONE, "a", "()V").code(body);
        });
    }
}

#[test]
fn attributes() {
    // Constants 1 and 3 are text; 2 and 4 are classes.
    let cases: [(&str, &[u16], &str); 12] = [
        ("Unknown", &[99], ""),
        ("SourceFile", &[2], "index 2 in SourceFile"),
        ("Signature", &[1, 1], "Wrong Signature attribute length 4"),
        ("Deprecated", &[0], "Wrong Deprecated attribute length"),
        ("NestMembers", &[1, 1], "index 1 in NestMembers"),
        ("EnclosingMethod", &[2, 2], "for enclosing method"),
        ("InnerClasses", &[1, 2, 2, 0, 0], "both outer and inner"),
        ("InnerClasses", &[1, 2, 4, 0, 0x410], "Illegal inner class modifiers"),
        ("InnerClasses", &[2, 2, 4, 0, 0, 2, 4, 0, 0], "Duplicate entry"),
        ("BootstrapMethods", &[0, 0], "Bad length on BootstrapMethods"),
        ("Record", &[1, 1, 1, 0], "Illegal field signature"),
        ("Record", &[0, 0], "Wrong Record attribute length"),
    ];
    for (name, body, problem) in cases {
        expect(problem, |class| _ = class.attribute(name, &items(body)));
    }
    expect("Multiple SourceFile", |class| _ = class.attribute("SourceFile", &[0, 1]).attribute("SourceFile", &[0, 1]));
    expect("Conflicting", |class| _ = class.attribute("NestHost", &[0, 2]).attribute("NestMembers", &[0, 0]));
    expect("in final class", |class| _ = class.flags(Flags::FINAL).attribute("PermittedSubclasses", &[0, 0]));
    expect("in ConstantValue", |class| _ = class.field(STATIC, "a", "I").attribute("ConstantValue", &[0, 1]));
    expect("", |class| _ = class.field(NONE, "a", "I").attribute("ConstantValue", &[0, 1]));
    expect("in Exceptions", |class| _ = class.method(Flags::NATIVE, "a", "()V").attribute("Exceptions", &[0, 1, 0, 1]));
}
