//! The class file parser and the verifier.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use dewar_baseline::Compiler;
use dewar_classfile::builder::{ClassBuilder, CodeBuilder};
use dewar_classfile::opcodes::*;
use dewar_classfile::{AccessFlags, ClassFile, Hierarchy, MethodDescriptor, ParseOptions, mutf8, name_hash};
use dewar_host::baseline::Variant;
use fastrand::Rng;

use crate::{Target, nudge};

/// No accessor panics, even on a class that skipped the format checks.
pub const CLASS: Target = Target { seeds, run: parse };
/// The verifier does not panic, and every method that it passes compiles.
pub const VERIFIER: Target = Target { seeds, run: verify_and_compile };

/// Mutations of a small class are more likely to matter, and quicker to try.
const MAX_SEED_BYTES: usize = 6 << 10;
const TRUSTED: ParseOptions = ParseOptions { trusted: true, enable_preview: false };

/// The class files that lie directly in `folder`, in order of name.
pub fn read_folder(folder: &Path) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(folder).expect("the test programs have been compiled");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().filter(|path| path.extension() == Some("class".as_ref())).flat_map(fs::read).collect()
}

fn seeds(folder: &Path) -> Vec<Vec<u8>> {
    let mut seeds = read_folder(folder);
    seeds.retain(|class| class.len() <= MAX_SEED_BYTES);
    // Old versions have the other verifier.
    let aged = seeds.iter().map(|class| with_version(class, 49)).filter(|class| parse(class));
    [aged.collect(), seeds, [45, 48, 50].map(with_subroutines).into()].concat()
}

pub fn with_version(class: &[u8], major: u16) -> Vec<u8> {
    [&class[..6], &major.to_be_bytes(), &class[8..]].concat()
}

/// What `finally` once compiled to.
pub fn with_subroutines(version: u16) -> Vec<u8> {
    let mut class = ClassBuilder::new("Subroutines");
    let object = class.class("java/lang/Object") as u8;
    let constructor = class.method_ref("java/lang/Object", "<init>", "()V") as u8;
    let single = [
        &[JSR, 0, 9, ALOAD_0, ARETURN, JSR, 0, 4, ATHROW][..],
        &[ASTORE_2, ILOAD_1, IFEQ, 0, 5, LCONST_0, LSTORE_3, RET, 2],
    ];
    let nested = [
        &[JSR, 0, 8, JSR, 0, 5, ILOAD_0, IRETURN][..],
        &[ASTORE_1, JSR, 0, 8, IINC, 0, 1, RET, 1],
        &[ASTORE_2, NEW, 0, object, DUP, INVOKESPECIAL, 0, constructor, ASTORE_3, RET, 2],
    ];
    let code = |parts: &[&[u8]]| CodeBuilder::new(4, 6, &parts.concat());
    class.version(version, 0);
    class.method(AccessFlags::STATIC, "single", "([II)Ljava/lang/Object;").code(code(&single).handler(0, 3, 5, 0));
    class.method(AccessFlags::STATIC, "nested", "(I)I").code(code(&nested));
    class.build()
}

fn parse(bytes: &[u8]) -> bool {
    if let Ok(class) = ClassFile::parse(bytes, TRUSTED) {
        black_box(read_everything(&class));
    }
    ClassFile::parse(bytes, ParseOptions::default()).is_ok()
}

/// Calls the accessors that the parser and the verifier do not, and gives the number of items that they found.
fn read_everything(class: &ClassFile<'_>) -> usize {
    let mut found = class.interfaces().count() + class.inner_classes().count() + class.nest_members().count();
    found += class.record_components().into_iter().flatten().flat_map(|part| part.signature(class)).count();
    found += class.class_annotation_types().count() + class.permitted_subclasses().into_iter().flatten().count();
    black_box((class.source_file(), class.signature(), class.nest_host(), class.enclosing_method()));
    for index in 0..=class.constant_count() as u16 {
        let text = class.utf8(index);
        found += MethodDescriptor(text).parameter_slots() + MethodDescriptor(text).result().dimensions();
        found += mutf8::to_utf16(text).count() + mutf8::to_string_lossy(text).len();
        found += class.bootstrap_method(index).arguments().count();
        black_box((class.constant_tag(index), class.member_ref(index), class.dynamic_ref(index)));
    }
    for member in class.fields().iter().chain(class.methods()) {
        found += class.annotation_types(member).count() + class.method_parameters(member).into_iter().flatten().count();
        found += class.declared_exceptions(member).count();
        black_box((class.constant_value(member), class.member_signature(member)));
        black_box(class.find_method(class.utf8(member.name), class.utf8(member.descriptor)));
        if let Some(code) = class.code(member) {
            found += code.instructions().count() + code.local_variables(class).count();
            black_box(code.line_number(class, 1));
        }
    }
    found
}

/// Says yes to most questions, so that checking goes deep, but gives the other answers too.
struct Arbitrary;

impl Hierarchy for Arbitrary {
    type Error = ();

    fn is_assignable(&mut self, from: &[u8], to: &[u8]) -> Result<bool, ()> {
        match (name_hash(from) ^ name_hash(to)) % 64 {
            0 => Err(()),
            draw => Ok(draw != 1),
        }
    }

    fn is_protected_elsewhere(&mut self, _: &[u8], name: &[u8], _: &[u8]) -> Result<bool, ()> {
        Ok(name_hash(name).is_multiple_of(16))
    }
}

fn verify_and_compile(bytes: &[u8]) -> bool {
    let Ok(class) = ClassFile::parse(bytes, ParseOptions::default()) else {
        // `-Xverify:all` verifies the JDK's classes, whose format is not checked.
        black_box(
            ClassFile::parse(bytes, TRUSTED).map(|class| dewar_classfile::verify(&class, &mut Arbitrary)).is_ok(),
        );
        return false;
    };
    if dewar_classfile::verify(&class, &mut Arbitrary).is_err() {
        return false;
    }
    let mut compiler = Compiler::new();
    for method in class.methods().iter().filter(|method| method.has_code()) {
        for variant in [Variant::Cold, Variant::Profiling, Variant::Resumable] {
            if let Err(error) = compiler.compile(&class, method, variant) {
                panic!("{} is verified, but {error}", mutf8::to_string_lossy(class.utf8(method.name)));
            }
        }
    }
    true
}

/// Whether the class would pass the verifier, if the classes that it names were related as it needs.
pub fn may_verify(bytes: &[u8]) -> bool {
    let class = ClassFile::parse(bytes, ParseOptions::default());
    class.is_ok_and(|class| dewar_classfile::verify(&class, &mut Arbitrary).is_ok())
}

/// Changes this many bytes of one method's `Code` attribute, mostly in its bytecode. Gives the method's name too.
pub fn mutate_method(original: &[u8], changes: usize, random: &mut Rng) -> Option<(Vec<u8>, Vec<u8>)> {
    let class = ClassFile::parse(original, TRUSTED).ok()?;
    let method = random.choice(class.methods())?;
    let code = class.code(method)?;
    let place = |part: &[u8]| {
        let start = part.as_ptr().addr() - original.as_ptr().addr();
        start..start + part.len()
    };
    let bytecode = place(code.bytecode);
    let limits = bytecode.start - 8..bytecode.start - 4;
    let handlers = bytecode.end + 1..bytecode.end + 2 + 8 * code.handlers().len();
    let frames = code.attribute(&class, b"StackMapTable").map_or(bytecode.clone(), place);
    let mut bytes = original.to_vec();
    for _ in 0..changes {
        let range = [&limits, &handlers, &frames].get(random.usize(..12)).map_or(&bytecode, |range| *range);
        let at = random.usize(range.clone());
        bytes[at] = if random.u8(..4) == 0 { bytes[random.usize(range.clone())] } else { nudge(bytes[at], random) };
    }
    (bytes != original).then(|| (bytes, class.utf8(method.name).to_vec()))
}
