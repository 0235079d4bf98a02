//! HotSpot's own stubs for JDK methods. It makes only those that suit the processor and its flags.

use dewar_host::RoutineArgument::{self, Elements, FieldElements, LengthLess, Value};
use dewar_host::{Routine, RoutineId};

use crate::java::Java;

struct Row {
    class: &'static str,
    name: &'static str,
    /// The start of the method's descriptor.
    descriptor: &'static str,
    /// HotSpot's name for the stub's address.
    stub: &'static str,
    arguments: &'static [RoutineArgument],
    returns: Option<u8>,
}

const fn row(method: [&'static str; 3], stub: &'static str, arguments: &'static [RoutineArgument]) -> Row {
    Row { class: method[0], name: method[1], descriptor: method[2], stub, arguments, returns: None }
}

const fn returning(argument: u8, row: Row) -> Row {
    Row { returns: Some(argument), ..row }
}

const fn array(argument: u8) -> RoutineArgument {
    Elements(argument, None)
}

const fn from(argument: u8) -> RoutineArgument {
    Elements(argument, Some(argument + 1))
}

const MATH: &str = "java/lang/Math";
const BIG: &str = "java/math/BigInteger";
const AES: &str = "com/sun/crypto/provider/AESCrypt";
const DIGEST: &[RoutineArgument] = &[from(1), FieldElements("state")];
const SHIFT: &[RoutineArgument] = &[array(0), array(1), Value(2), Value(3), Value(4)];
const CHECKSUM: &[RoutineArgument] = &[Value(0), from(1), Value(3)];

pub const FREE_OSR_BUFFER: RoutineId = RoutineId { number: 0, is_pure: false };

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row(["", "", ""], "SharedRuntime::OSR_migration_end", &[]),
    // The interpreter and C1 use these too, and they round differently from the bytecode.
    row([MATH, "sin", ""], "CompilerToVM::Data::dsin", &[Value(0)]),
    row([MATH, "cos", ""], "CompilerToVM::Data::dcos", &[Value(0)]),
    row([MATH, "tan", ""], "CompilerToVM::Data::dtan", &[Value(0)]),
    row([MATH, "tanh", ""], "CompilerToVM::Data::dtanh", &[Value(0)]),
    row([MATH, "cbrt", ""], "CompilerToVM::Data::dcbrt", &[Value(0)]),
    row([MATH, "exp", ""], "CompilerToVM::Data::dexp", &[Value(0)]),
    row([MATH, "log", ""], "CompilerToVM::Data::dlog", &[Value(0)]),
    row([MATH, "log10", ""], "CompilerToVM::Data::dlog10", &[Value(0)]),
    row([MATH, "pow", ""], "CompilerToVM::Data::dpow", &[Value(0), Value(1)]),
    row(["java/lang/System", "nanoTime", ""], "os::javaTimeNanos", &[]),
    row(["java/lang/System", "currentTimeMillis", ""], "os::javaTimeMillis", &[]),
    returning(4, row([BIG, "implMultiplyToLen", ""], "StubRoutines::_multiplyToLen",
        &[array(0), Value(1), array(2), Value(3), array(4)])),
    returning(2, row([BIG, "implSquareToLen", ""], "StubRoutines::_squareToLen", &[array(0), Value(1), array(2), Value(3)])),
    row([BIG, "implMulAdd", ""], "StubRoutines::_mulAdd", &[array(0), array(1), LengthLess(0, 2), Value(3), Value(4)]),
    returning(5, row([BIG, "implMontgomeryMultiply", ""], "StubRoutines::_montgomeryMultiply",
        &[array(0), array(1), array(2), Value(3), Value(4), array(5)])),
    returning(4, row([BIG, "implMontgomerySquare", ""], "StubRoutines::_montgomerySquare",
        &[array(0), array(1), Value(2), Value(3), array(4)])),
    row([BIG, "shiftLeftImplWorker", ""], "StubRoutines::_bigIntegerLeftShiftWorker", SHIFT),
    row([BIG, "shiftRightImplWorker", ""], "StubRoutines::_bigIntegerRightShiftWorker", SHIFT),
    row(["java/util/zip/CRC32", "updateBytes0", ""], "StubRoutines::_updateBytesCRC32", CHECKSUM),
    row(["java/util/zip/Adler32", "updateBytes", ""], "StubRoutines::_updateBytesAdler32", CHECKSUM),
    row(["java/util/zip/CRC32C", "updateBytes", ""], "StubRoutines::_updateBytesCRC32C",
        &[Value(0), from(1), RoutineArgument::Difference(3, 2)]),
    row(["sun/security/provider/MD5", "implCompress0", "([BI)"], "StubRoutines::_md5_implCompress", DIGEST),
    row(["sun/security/provider/SHA", "implCompress0", ""], "StubRoutines::_sha1_implCompress", DIGEST),
    row(["sun/security/provider/SHA2", "implCompress0", ""], "StubRoutines::_sha256_implCompress", DIGEST),
    row(["sun/security/provider/SHA5", "implCompress0", ""], "StubRoutines::_sha512_implCompress", DIGEST),
    row([AES, "implEncryptBlock", ""], "StubRoutines::_aescrypt_encryptBlock", &[from(1), from(3), FieldElements("K")]),
    row([AES, "implDecryptBlock", ""], "StubRoutines::_aescrypt_decryptBlock", &[from(1), from(3), FieldElements("K")]),
    row(["com/sun/crypto/provider/GHASH", "processBlocks", "([BII[J[J)"], "StubRoutines::_ghash_processBlocks",
        &[array(3), array(4), from(0), Value(2)]),
    row(["com/sun/crypto/provider/ChaCha20Cipher", "implChaCha20Block", ""], "StubRoutines::_chacha20Block",
        &[array(0), array(1)]),
    row(["java/util/Base64$Encoder", "encodeBlock", ""], "StubRoutines::_base64_encodeBlock",
        &[array(1), Value(2), Value(3), array(4), Value(5), Value(6)]),
];

/// The address for each row, or 0.
pub struct Routines(Vec<i64>);

impl Routines {
    pub fn new(java: &Java) -> Routines {
        Routines(ROWS.iter().map(|row| java.setting(row.stub)).collect())
    }

    pub fn address(&self, routine: RoutineId) -> i64 {
        self.0[usize::from(routine.number)]
    }

    pub fn find(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Option<Routine> {
        let number = ROWS.iter().position(|row| {
            row.name.as_bytes() == name
                && row.class.as_bytes() == class
                && descriptor.starts_with(row.descriptor.as_bytes())
        })?;
        let Row { class, arguments, returns, .. } = ROWS[number];
        let id = RoutineId { number: number as u16, is_pure: class == MATH };
        (self.address(id) != 0).then_some(Routine { id, arguments, returns })
    }
}
