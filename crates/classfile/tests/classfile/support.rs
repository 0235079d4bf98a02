//! Classes and a class hierarchy that the tests share.

use dewar_classfile::builder::{ClassBuilder, CodeBuilder, FrameType, items};
use dewar_classfile::opcodes::*;
use dewar_classfile::{AccessFlags, ClassFile, Constant, Hierarchy, ParseOptions, VerifyError, mutf8, reference_kind};

pub const NONE: AccessFlags = AccessFlags::empty();
pub const PUBLIC: AccessFlags = AccessFlags::PUBLIC;
pub const STATIC: AccessFlags = AccessFlags::STATIC;
pub const TRUSTED: ParseOptions = ParseOptions { trusted: true, enable_preview: false };

/// Each class with its superclass. `Face` is an interface, and members called `guarded` are protected.
const CLASSES: [(&str, &str); 8] = [
    ("Test", "Parent"),
    ("Child", "Test"),
    ("Sibling", "Parent"),
    ("Parent", "Grandparent"),
    ("Grandparent", "java/lang/Object"),
    ("java/lang/String", "java/lang/Object"),
    ("java/lang/Error", "java/lang/Throwable"),
    ("java/lang/Throwable", "java/lang/Object"),
];

/// Answers from [`CLASSES`], and records what it is asked.
#[derive(Default)]
pub struct World {
    pub questions: Vec<String>,
}

fn ancestry(name: &str) -> Result<Vec<&str>, String> {
    match CLASSES.iter().find(|(class, _)| *class == name) {
        Some((_, parent)) => Ok([vec![name], ancestry(parent)?].concat()),
        None if matches!(name, "java/lang/Object" | "Face") => Ok(vec![name]),
        None => Err(format!("no class {name}")),
    }
}

impl Hierarchy for World {
    type Error = String;

    fn is_assignable(&mut self, from: &[u8], to: &[u8]) -> Result<bool, String> {
        let [from, to] = [from, to].map(mutf8::to_string_lossy);
        self.questions.push(format!("{from} to {to}"));
        ancestry(&to)?;
        Ok(to == "Face" || ancestry(&from)?.contains(&&*to))
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<bool, String> {
        let class = mutf8::to_string_lossy(class);
        self.questions.push(format!("protected in {class}"));
        let is_protected = matches!((name, descriptor), (b"guarded" | b"clone", _) | (b"<init>", b"(I)V"));
        Ok(is_protected && ancestry("Parent")?.contains(&&*class))
    }
}

/// A class `Test` that extends `Parent`.
pub fn test_class(version: u16) -> ClassBuilder {
    let mut class = ClassBuilder::new("Test");
    class.version(version, 0).extends(Some("Parent"));
    class
}

/// The class's verdict when `code` is added as `signature`, such as `m(I)V`. Only `m` is static.
pub fn verdict(
    class: &ClassBuilder,
    signature: &str,
    code: CodeBuilder,
    world: &mut World,
) -> Result<(), VerifyError<String>> {
    let (name, descriptor) = signature.split_at(signature.find('(').unwrap());
    let mut class = class.clone();
    class.method(if name == "m" { STATIC } else { NONE }, name, descriptor).code(code);
    dewar_classfile::verify(&ClassFile::parse(&class.build(), ParseOptions::default()).unwrap(), world)
}

/// Asserts that the method passes if `problem` is empty, and otherwise that it is invalid for that reason.
#[track_caller]
pub fn check(class: &ClassBuilder, signature: &str, code: CodeBuilder, problem: &str) {
    match verdict(class, signature, code, &mut World::default()) {
        Ok(()) if problem.is_empty() => {}
        Err(VerifyError::Invalid(message)) if !problem.is_empty() && message.contains(problem) => {}
        other => panic!("expected {problem:?}, got {other:?}"),
    }
}

/// Code with room for six stack slots and six local variables.
pub fn code(bytecode: &[u8]) -> CodeBuilder {
    CodeBuilder::new(6, 6, bytecode)
}

/// A valid class that uses most of the format.
pub fn rich_class() -> ClassBuilder {
    let mut class = test_class(69);
    let [face, outer, this, error] = ["Face", "Outer", "Test", "java/lang/Error"].map(|name| class.class(name));
    let [count, int, source, generic, first, second] =
        ["count", "I", "Test.java", "TT;", "LFirst;", "LSecond;"].map(|text| class.utf8(text));
    let long = class.constant(Constant::Long(-2));
    let reference = class.method_ref("Test", "link", "()V");
    let handle = class.constant(Constant::MethodHandle { kind: reference_kind::INVOKE_STATIC, reference });
    let bootstrap = class.bootstrap_method(handle, &[long, face]);
    let site = class.dynamic_ref(bootstrap, "site", "(J[I)LChild;") as u8;
    let constructor = class.method_ref("Parent", "<init>", "()V") as u8;
    let field = class.field_ref("Parent", "guarded", "I") as u8;
    class
        .implements("Face")
        .attribute("SourceFile", &items(&[source]))
        .attribute("NestHost", &items(&[outer]))
        .attribute("PermittedSubclasses", &items(&[1, face]))
        .attribute("InnerClasses", &items(&[1, this, outer, count, 0x0009]))
        .attribute("EnclosingMethod", &items(&[outer, 0]))
        .attribute("Record", &items(&[1, count, int, 0]));
    class.field(STATIC, "limit", "J").attribute("ConstantValue", &items(&[long]));
    // @First(count = {@Second(count = <enum>)}) @Second
    let annotations = [
        &items(&[2, first, 1, count]),
        &b"[\0\x01@"[..],
        &items(&[second, 1, count]),
        b"e",
        &items(&[1, 1, second, 0]),
    ];
    class
        .field(NONE, "count", "I")
        .attribute("Signature", &items(&[generic]))
        .attribute("RuntimeVisibleAnnotations", &annotations.concat());
    class.method(PUBLIC, "<init>", "()V").code(code(&[ALOAD_0, INVOKESPECIAL, 0, constructor, RETURN]));
    let bytecode = [
        &[ILOAD_1, LOOKUPSWITCH, 0, 0, 0, 0, 0, 19, 0, 0, 0, 1, 0, 0, 0, 7, 0, 0, 0, 19][..],
        &[LCONST_1, ILOAD_1, NEWARRAY, 10, INVOKEDYNAMIC, 0, site, 0, 0, GETFIELD, 0, field, IRETURN, ATHROW],
    ];
    let body = code(&bytecode.concat())
        .handler(20, 33, 33, error)
        .frame(20, &[FrameType::Object(this), FrameType::Int], &[])
        .frame(33, &[], &[FrameType::Object(error)])
        .attribute("LineNumberTable", &items(&[2, 20, 12, 0, 10]))
        .attribute("LocalVariableTable", &items(&[1, 0, 33, count, int, 1]));
    class
        .method(NONE, "run", "(I)I")
        .code(body)
        .attribute("Exceptions", &items(&[1, error]))
        .attribute("MethodParameters", &[vec![1], items(&[count, 0x10])].concat());
    class
}
