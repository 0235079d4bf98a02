//! No damage to a class file causes a panic.

use dewar_classfile::opcodes::*;
use dewar_classfile::*;

use crate::support::*;

/// Calls the accessors that the parser and the verifier do not, and gives the number of items that they found.
fn read_everything(class: &ClassFile<'_>) -> usize {
    let mut found = class.interfaces().count() + class.inner_classes().count() + class.nest_members().count();
    found += class.record_components().into_iter().flatten().count() + class.class_annotation_types().count();
    for index in 0..=class.constant_count() as u16 {
        let descriptor = MethodDescriptor(class.utf8(index));
        found += descriptor.parameter_slots() + descriptor.result().dimensions();
        found += usize::from(class.constant(index) != Constant::Unused) + class.member_ref(index).name.len();
        found += class.bootstrap_method(index).arguments().count() + mutf8::to_utf16(class.utf8(index)).count();
    }
    for member in class.fields().iter().chain(class.methods()) {
        found += class.annotation_types(member).count() + class.method_parameters(member).into_iter().flatten().count();
        found +=
            class.code(member).map_or(0, |code| code.instructions().count() + code.line_number(class, 1).iter().len());
    }
    found
}

#[test]
fn damaged_files_are_refused_or_read_safely() {
    let mut old = test_class(46);
    let body =
        [JSR, 0, 9, ALOAD_0, ARETURN, JSR, 0, 4, ATHROW, ASTORE_2, ILOAD_1, IFEQ, 0, 5, LCONST_0, LSTORE_3, RET, 2];
    old.method(STATIC, "m", "([LChild;I)[LParent;").code(code(&body).handler(0, 3, 5, 0));
    let mut random = fastrand::Rng::with_seed(1);
    for original in [rich_class().build(), old.build()] {
        let (mut malformed, mut invalid, mut valid) = (0, 0, 0);
        for _ in 0..15_000 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..=2) {
                let byte = &mut bytes[random.usize(..original.len())];
                *byte = [random.u8(..), random.u8(..8), *byte ^ 1 << random.u8(..8)][random.usize(..3)];
            }
            if let Ok(class) = ClassFile::parse(&bytes, TRUSTED) {
                assert!(read_everything(&class) > 0);
                std::hint::black_box(verify(&class, &mut World::default()).is_ok());
            }
            match ClassFile::parse(&bytes, ParseOptions::default()).map(|class| verify(&class, &mut World::default())) {
                Err(_) => malformed += 1,
                Ok(Err(_)) => invalid += 1,
                Ok(Ok(())) => valid += 1,
            }
        }
        assert!(malformed > 0 && invalid > 0 && valid > 0, "{malformed} {invalid} {valid}");
    }
}
