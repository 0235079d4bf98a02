//! The opcode table: each opcode's number, name and form.

use super::{ArithmeticOp, Condition, InvokeKind, NanResult, Operands, StackOp};
use crate::Kind;

/// How an opcode is decoded: which operands follow it, and what it implies.
#[derive(Clone, Copy)]
#[repr(u8, align(4))]
pub(super) enum Form {
    Illegal,
    Nop,
    NullConst,
    IntConst(i8),
    LongConst(u8),
    FloatConst(u8),
    DoubleConst(u8),
    PushByte,
    PushShort,
    LoadNearConstant,
    LoadConstant,
    Load(Kind),
    LoadFixed(Kind, u8),
    Store(Kind),
    StoreFixed(Kind, u8),
    Increment,
    ArrayLoad(Kind),
    ArrayStore(Kind),
    Stack(StackOp),
    Arithmetic(ArithmeticOp, Kind),
    Negate(Kind),
    Convert(Kind, Kind),
    Compare(Kind, NanResult),
    If(Condition, Operands),
    Goto,
    FarGoto,
    Jsr,
    FarJsr,
    Ret,
    Switch,
    Return(Kind),
    GetStatic,
    PutStatic,
    GetField,
    PutField,
    Invoke(InvokeKind),
    PaddedInvoke(InvokeKind),
    New,
    NewArray,
    NewReferenceArray,
    NewMultiArray,
    ArrayLength,
    Throw,
    CheckCast,
    InstanceOf,
    MonitorEnter,
    MonitorExit,
    Wide,
}

impl Form {
    /// The instruction's length, or zero if that depends on its operands or the opcode is illegal.
    const fn length(self) -> u8 {
        use Form::*;
        match self {
            Illegal | Switch | Wide => 0,
            PushByte | LoadNearConstant | Load(_) | Store(_) | Ret | NewArray => 2,
            PushShort | LoadConstant | Increment | If(..) | Goto | Jsr | Invoke(_) => 3,
            GetStatic | PutStatic | GetField | PutField | New | NewReferenceArray | CheckCast | InstanceOf => 3,
            NewMultiArray => 4,
            FarGoto | FarJsr | PaddedInvoke(_) => 5,
            _ => 1,
        }
    }
}

macro_rules! opcodes {
    ($($number:literal $constant:ident $name:literal $form:expr;)*) => {
        $(pub const $constant: u8 = $number;)*

        pub(super) const FORMS: [Form; 256] = {
            use {ArithmeticOp::*, Condition::*, Form::*, InvokeKind::*, Kind::*, NanResult::*, Operands::*, StackOp::*};
            let mut forms = [Illegal; 256];
            $(forms[$number] = $form;)*
            forms
        };

        pub(super) const LENGTHS: [u8; 256] = {
            let mut lengths = [0; 256];
            $(lengths[$number] = FORMS[$number].length();)*
            lengths
        };

        /// The mnemonic, or `illegal`.
        pub fn opcode_name(opcode: u8) -> &'static str {
            match opcode {
                $($number => $name,)*
                _ => "illegal",
            }
        }
    };
}

opcodes! {
    0 NOP "nop" Nop;
    1 ACONST_NULL "aconst_null" NullConst;
    2 ICONST_M1 "iconst_m1" IntConst(-1);
    3 ICONST_0 "iconst_0" IntConst(0);
    4 ICONST_1 "iconst_1" IntConst(1);
    5 ICONST_2 "iconst_2" IntConst(2);
    6 ICONST_3 "iconst_3" IntConst(3);
    7 ICONST_4 "iconst_4" IntConst(4);
    8 ICONST_5 "iconst_5" IntConst(5);
    9 LCONST_0 "lconst_0" LongConst(0);
    10 LCONST_1 "lconst_1" LongConst(1);
    11 FCONST_0 "fconst_0" FloatConst(0);
    12 FCONST_1 "fconst_1" FloatConst(1);
    13 FCONST_2 "fconst_2" FloatConst(2);
    14 DCONST_0 "dconst_0" DoubleConst(0);
    15 DCONST_1 "dconst_1" DoubleConst(1);
    16 BIPUSH "bipush" PushByte;
    17 SIPUSH "sipush" PushShort;
    18 LDC "ldc" LoadNearConstant;
    19 LDC_W "ldc_w" LoadConstant;
    20 LDC2_W "ldc2_w" LoadConstant;
    21 ILOAD "iload" Load(Int);
    22 LLOAD "lload" Load(Long);
    23 FLOAD "fload" Load(Float);
    24 DLOAD "dload" Load(Double);
    25 ALOAD "aload" Load(Reference);
    26 ILOAD_0 "iload_0" LoadFixed(Int, 0);
    27 ILOAD_1 "iload_1" LoadFixed(Int, 1);
    28 ILOAD_2 "iload_2" LoadFixed(Int, 2);
    29 ILOAD_3 "iload_3" LoadFixed(Int, 3);
    30 LLOAD_0 "lload_0" LoadFixed(Long, 0);
    31 LLOAD_1 "lload_1" LoadFixed(Long, 1);
    32 LLOAD_2 "lload_2" LoadFixed(Long, 2);
    33 LLOAD_3 "lload_3" LoadFixed(Long, 3);
    34 FLOAD_0 "fload_0" LoadFixed(Float, 0);
    35 FLOAD_1 "fload_1" LoadFixed(Float, 1);
    36 FLOAD_2 "fload_2" LoadFixed(Float, 2);
    37 FLOAD_3 "fload_3" LoadFixed(Float, 3);
    38 DLOAD_0 "dload_0" LoadFixed(Double, 0);
    39 DLOAD_1 "dload_1" LoadFixed(Double, 1);
    40 DLOAD_2 "dload_2" LoadFixed(Double, 2);
    41 DLOAD_3 "dload_3" LoadFixed(Double, 3);
    42 ALOAD_0 "aload_0" LoadFixed(Reference, 0);
    43 ALOAD_1 "aload_1" LoadFixed(Reference, 1);
    44 ALOAD_2 "aload_2" LoadFixed(Reference, 2);
    45 ALOAD_3 "aload_3" LoadFixed(Reference, 3);
    46 IALOAD "iaload" ArrayLoad(Int);
    47 LALOAD "laload" ArrayLoad(Long);
    48 FALOAD "faload" ArrayLoad(Float);
    49 DALOAD "daload" ArrayLoad(Double);
    50 AALOAD "aaload" ArrayLoad(Reference);
    51 BALOAD "baload" ArrayLoad(Byte);
    52 CALOAD "caload" ArrayLoad(Char);
    53 SALOAD "saload" ArrayLoad(Short);
    54 ISTORE "istore" Store(Int);
    55 LSTORE "lstore" Store(Long);
    56 FSTORE "fstore" Store(Float);
    57 DSTORE "dstore" Store(Double);
    58 ASTORE "astore" Store(Reference);
    59 ISTORE_0 "istore_0" StoreFixed(Int, 0);
    60 ISTORE_1 "istore_1" StoreFixed(Int, 1);
    61 ISTORE_2 "istore_2" StoreFixed(Int, 2);
    62 ISTORE_3 "istore_3" StoreFixed(Int, 3);
    63 LSTORE_0 "lstore_0" StoreFixed(Long, 0);
    64 LSTORE_1 "lstore_1" StoreFixed(Long, 1);
    65 LSTORE_2 "lstore_2" StoreFixed(Long, 2);
    66 LSTORE_3 "lstore_3" StoreFixed(Long, 3);
    67 FSTORE_0 "fstore_0" StoreFixed(Float, 0);
    68 FSTORE_1 "fstore_1" StoreFixed(Float, 1);
    69 FSTORE_2 "fstore_2" StoreFixed(Float, 2);
    70 FSTORE_3 "fstore_3" StoreFixed(Float, 3);
    71 DSTORE_0 "dstore_0" StoreFixed(Double, 0);
    72 DSTORE_1 "dstore_1" StoreFixed(Double, 1);
    73 DSTORE_2 "dstore_2" StoreFixed(Double, 2);
    74 DSTORE_3 "dstore_3" StoreFixed(Double, 3);
    75 ASTORE_0 "astore_0" StoreFixed(Reference, 0);
    76 ASTORE_1 "astore_1" StoreFixed(Reference, 1);
    77 ASTORE_2 "astore_2" StoreFixed(Reference, 2);
    78 ASTORE_3 "astore_3" StoreFixed(Reference, 3);
    79 IASTORE "iastore" ArrayStore(Int);
    80 LASTORE "lastore" ArrayStore(Long);
    81 FASTORE "fastore" ArrayStore(Float);
    82 DASTORE "dastore" ArrayStore(Double);
    83 AASTORE "aastore" ArrayStore(Reference);
    84 BASTORE "bastore" ArrayStore(Byte);
    85 CASTORE "castore" ArrayStore(Char);
    86 SASTORE "sastore" ArrayStore(Short);
    87 POP "pop" Stack(Pop);
    88 POP2 "pop2" Stack(Pop2);
    89 DUP "dup" Stack(Dup);
    90 DUP_X1 "dup_x1" Stack(DupX1);
    91 DUP_X2 "dup_x2" Stack(DupX2);
    92 DUP2 "dup2" Stack(Dup2);
    93 DUP2_X1 "dup2_x1" Stack(Dup2X1);
    94 DUP2_X2 "dup2_x2" Stack(Dup2X2);
    95 SWAP "swap" Stack(Swap);
    96 IADD "iadd" Arithmetic(Add, Int);
    97 LADD "ladd" Arithmetic(Add, Long);
    98 FADD "fadd" Arithmetic(Add, Float);
    99 DADD "dadd" Arithmetic(Add, Double);
    100 ISUB "isub" Arithmetic(Sub, Int);
    101 LSUB "lsub" Arithmetic(Sub, Long);
    102 FSUB "fsub" Arithmetic(Sub, Float);
    103 DSUB "dsub" Arithmetic(Sub, Double);
    104 IMUL "imul" Arithmetic(Mul, Int);
    105 LMUL "lmul" Arithmetic(Mul, Long);
    106 FMUL "fmul" Arithmetic(Mul, Float);
    107 DMUL "dmul" Arithmetic(Mul, Double);
    108 IDIV "idiv" Arithmetic(Div, Int);
    109 LDIV "ldiv" Arithmetic(Div, Long);
    110 FDIV "fdiv" Arithmetic(Div, Float);
    111 DDIV "ddiv" Arithmetic(Div, Double);
    112 IREM "irem" Arithmetic(Rem, Int);
    113 LREM "lrem" Arithmetic(Rem, Long);
    114 FREM "frem" Arithmetic(Rem, Float);
    115 DREM "drem" Arithmetic(Rem, Double);
    116 INEG "ineg" Negate(Int);
    117 LNEG "lneg" Negate(Long);
    118 FNEG "fneg" Negate(Float);
    119 DNEG "dneg" Negate(Double);
    120 ISHL "ishl" Arithmetic(Shl, Int);
    121 LSHL "lshl" Arithmetic(Shl, Long);
    122 ISHR "ishr" Arithmetic(Shr, Int);
    123 LSHR "lshr" Arithmetic(Shr, Long);
    124 IUSHR "iushr" Arithmetic(Ushr, Int);
    125 LUSHR "lushr" Arithmetic(Ushr, Long);
    126 IAND "iand" Arithmetic(And, Int);
    127 LAND "land" Arithmetic(And, Long);
    128 IOR "ior" Arithmetic(Or, Int);
    129 LOR "lor" Arithmetic(Or, Long);
    130 IXOR "ixor" Arithmetic(Xor, Int);
    131 LXOR "lxor" Arithmetic(Xor, Long);
    132 IINC "iinc" Increment;
    133 I2L "i2l" Convert(Int, Long);
    134 I2F "i2f" Convert(Int, Float);
    135 I2D "i2d" Convert(Int, Double);
    136 L2I "l2i" Convert(Long, Int);
    137 L2F "l2f" Convert(Long, Float);
    138 L2D "l2d" Convert(Long, Double);
    139 F2I "f2i" Convert(Float, Int);
    140 F2L "f2l" Convert(Float, Long);
    141 F2D "f2d" Convert(Float, Double);
    142 D2I "d2i" Convert(Double, Int);
    143 D2L "d2l" Convert(Double, Long);
    144 D2F "d2f" Convert(Double, Float);
    145 I2B "i2b" Convert(Int, Byte);
    146 I2C "i2c" Convert(Int, Char);
    147 I2S "i2s" Convert(Int, Short);
    148 LCMP "lcmp" Compare(Long, Less);
    149 FCMPL "fcmpl" Compare(Float, Less);
    150 FCMPG "fcmpg" Compare(Float, Greater);
    151 DCMPL "dcmpl" Compare(Double, Less);
    152 DCMPG "dcmpg" Compare(Double, Greater);
    153 IFEQ "ifeq" If(Eq, IntAndZero);
    154 IFNE "ifne" If(Ne, IntAndZero);
    155 IFLT "iflt" If(Lt, IntAndZero);
    156 IFGE "ifge" If(Ge, IntAndZero);
    157 IFGT "ifgt" If(Gt, IntAndZero);
    158 IFLE "ifle" If(Le, IntAndZero);
    159 IF_ICMPEQ "if_icmpeq" If(Eq, Ints);
    160 IF_ICMPNE "if_icmpne" If(Ne, Ints);
    161 IF_ICMPLT "if_icmplt" If(Lt, Ints);
    162 IF_ICMPGE "if_icmpge" If(Ge, Ints);
    163 IF_ICMPGT "if_icmpgt" If(Gt, Ints);
    164 IF_ICMPLE "if_icmple" If(Le, Ints);
    165 IF_ACMPEQ "if_acmpeq" If(Eq, References);
    166 IF_ACMPNE "if_acmpne" If(Ne, References);
    167 GOTO "goto" Goto;
    168 JSR "jsr" Jsr;
    169 RET "ret" Ret;
    170 TABLESWITCH "tableswitch" Switch;
    171 LOOKUPSWITCH "lookupswitch" Switch;
    172 IRETURN "ireturn" Return(Int);
    173 LRETURN "lreturn" Return(Long);
    174 FRETURN "freturn" Return(Float);
    175 DRETURN "dreturn" Return(Double);
    176 ARETURN "areturn" Return(Reference);
    177 RETURN "return" Return(Void);
    178 GETSTATIC "getstatic" GetStatic;
    179 PUTSTATIC "putstatic" PutStatic;
    180 GETFIELD "getfield" GetField;
    181 PUTFIELD "putfield" PutField;
    182 INVOKEVIRTUAL "invokevirtual" Invoke(Virtual);
    183 INVOKESPECIAL "invokespecial" Invoke(Special);
    184 INVOKESTATIC "invokestatic" Invoke(Static);
    185 INVOKEINTERFACE "invokeinterface" PaddedInvoke(Interface);
    186 INVOKEDYNAMIC "invokedynamic" PaddedInvoke(Dynamic);
    187 NEW "new" New;
    188 NEWARRAY "newarray" NewArray;
    189 ANEWARRAY "anewarray" NewReferenceArray;
    190 ARRAYLENGTH "arraylength" ArrayLength;
    191 ATHROW "athrow" Throw;
    192 CHECKCAST "checkcast" CheckCast;
    193 INSTANCEOF "instanceof" InstanceOf;
    194 MONITORENTER "monitorenter" MonitorEnter;
    195 MONITOREXIT "monitorexit" MonitorExit;
    196 WIDE "wide" Wide;
    197 MULTIANEWARRAY "multianewarray" NewMultiArray;
    198 IFNULL "ifnull" If(Eq, ReferenceAndNull);
    199 IFNONNULL "ifnonnull" If(Ne, ReferenceAndNull);
    200 GOTO_W "goto_w" FarGoto;
    201 JSR_W "jsr_w" FarJsr;
}
