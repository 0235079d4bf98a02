//! JDK methods that the compiler knows. Each also works as an ordinary call, which is what remains when its
//! arguments are not of the kind that the intrinsic expects.

mod arrays;
mod classes;
mod handles;
mod numbers;
mod objects;
mod routines;
mod strings;
mod threads;
mod unsafe_access;

use dewar_host::{MethodInfo, TrapReason};
use dewar_x64::{CpuFeatures, FloatUnit};

use self::Intrinsic::{Code, Pure, PureWith};
use super::calls::Call;
use super::knowledge::Decision;
use super::{Builder, Step, Stop};
use crate::fold::{Emit, Test};
use crate::ir::{Cond, Op, Ordering3, Rounding, Type, Value};

/// For arguments that have been outside the fast path before.
const SLOW_PROBABILITY: f32 = 0.05;

type Built = Step<Option<Value>>;

#[derive(Clone, Copy)]
enum Intrinsic {
    /// One operation on the arguments.
    Pure(Op),
    PureWith(Op, fn(CpuFeatures) -> bool),
    Code(fn(&mut Builder, &[Value]) -> Built),
}

/// A method's name, the start of its descriptor, and what it becomes.
type Row = (&'static str, &'static str, Intrinsic);

/// A method that only tells the VM's tools or stack walks something.
const NOTICE: Intrinsic = Code(|builder, _| known((!builder.abi.heeds_notices).then_some(None)));

const MATH: &[Row] = &[
    ("min", "(II)", Pure(Op::Min)),
    ("min", "(JJ)", Pure(Op::Min)),
    ("min", "", PureWith(Op::Min, |cpu| cpu.float_unit == FloatUnit::Sse2)),
    ("max", "(II)", Pure(Op::Max)),
    ("max", "(JJ)", Pure(Op::Max)),
    ("max", "", PureWith(Op::Max, |cpu| cpu.float_unit == FloatUnit::Sse2)),
    ("abs", "", Pure(Op::Abs)),
    ("sqrt", "", Pure(Op::Sqrt)),
    ("fma", "", PureWith(Op::Fma, |cpu| cpu.fma)),
    ("floor", "", PureWith(Op::Round(Rounding::Floor), |cpu| cpu.sse4_1)),
    ("ceil", "", PureWith(Op::Round(Rounding::Ceiling), |cpu| cpu.sse4_1)),
    ("rint", "", PureWith(Op::Round(Rounding::NearestEven), |cpu| cpu.sse4_1)),
    ("multiplyHigh", "", Pure(Op::MulHigh)),
    ("unsignedMultiplyHigh", "", Pure(Op::UnsignedMulHigh)),
    ("addExact", "", Code(|b, args| numbers::exact(b, Op::Add, args))),
    ("subtractExact", "", Code(|b, args| numbers::exact(b, Op::Sub, args))),
    ("multiplyExact", "(II)", Code(|b, args| numbers::exact(b, Op::Mul, args))),
    ("multiplyExact", "(JJ)", Code(|b, args| numbers::exact(b, Op::Mul, args))),
    ("incrementExact", "", Code(|b, args| numbers::exact_with(b, Op::Add, args, 1))),
    ("decrementExact", "", Code(|b, args| numbers::exact_with(b, Op::Sub, args, 1))),
    ("negateExact", "", Code(|b, args| numbers::exact_with(b, Op::Mul, args, -1))),
];

/// Of `Integer` and `Long`.
const INTEGERS: &[Row] = &[
    ("bitCount", "", PureWith(Op::BitCount, |cpu| cpu.popcnt)),
    ("numberOfLeadingZeros", "", PureWith(Op::LeadingZeros, |cpu| cpu.lzcnt)),
    ("numberOfTrailingZeros", "", PureWith(Op::TrailingZeros, |cpu| cpu.bmi1)),
    ("reverseBytes", "", Pure(Op::ReverseBytes)),
    ("rotateLeft", "", Pure(Op::RotateLeft)),
    ("rotateRight", "", Code(numbers::rotate_right)),
    ("compare", "", Pure(Op::Compare(Ordering3::Signed))),
    ("compareUnsigned", "", Pure(Op::Compare(Ordering3::Unsigned))),
    ("divideUnsigned", "", Code(|b, args| numbers::divide(b, Op::UnsignedDiv, args))),
    ("remainderUnsigned", "", Code(|b, args| numbers::divide(b, Op::UnsignedRem, args))),
];

const REFERENCE: &[Row] = &[
    ("refersTo0", "", Code(objects::refers_to)),
    ("reachabilityFence", "", Code(|b, args| effect(b, Op::KeepAlive, args))),
];

/// By boot class. The accessors of `Unsafe` are too many to list, and go by the parts of their names.
const TABLE: &[(&str, &[Row])] = &[
    ("java/lang/Math", MATH),
    ("java/lang/StrictMath", MATH),
    ("java/lang/Integer", INTEGERS),
    ("java/lang/Long", INTEGERS),
    ("java/lang/Float", &[("floatToRawIntBits", "", Pure(Op::Bitcast)), ("intBitsToFloat", "", Pure(Op::Bitcast))]),
    (
        "java/lang/Double",
        &[("doubleToRawLongBits", "", Pure(Op::Bitcast)), ("longBitsToDouble", "", Pure(Op::Bitcast))],
    ),
    ("jdk/internal/util/Preconditions", &[("checkIndex", "", Code(numbers::check_index))]),
    (
        "java/lang/Object",
        &[
            ("<init>", "", Code(objects::construct)),
            ("getClass", "", Code(classes::get_class)),
            ("hashCode", "", Code(objects::identity_hash)),
            ("clone", "", Code(arrays::clone)),
        ],
    ),
    (
        "java/lang/System",
        &[("identityHashCode", "", Code(objects::identity_hash)), ("arraycopy", "", Code(arrays::copy))],
    ),
    (
        "java/lang/Class",
        &[
            ("isInstance", "", Code(classes::is_instance)),
            ("cast", "", Code(classes::cast)),
            ("isAssignableFrom", "", Code(classes::is_assignable_from)),
            ("isArray", "", Code(|b, args| classes::class_flag(b, args, |class| class.element.is_some()))),
            ("isPrimitive", "", Code(|b, args| classes::class_flag(b, args, |class| class.is_primitive))),
            ("isInterface", "", Code(|b, args| classes::class_flag(b, args, |class| class.flags.is_interface()))),
            ("getComponentType", "", Code(classes::component_type)),
            ("getSuperclass", "", Code(classes::superclass)),
        ],
    ),
    (
        "java/lang/Thread",
        &[
            ("currentThread", "", Code(threads::current_thread)),
            ("currentCarrierThread", "", Code(threads::carrier_thread)),
            ("scopedValueCache", "", Code(threads::scoped_value_cache)),
            ("onSpinWait", "", Code(|b, _| effect(b, Op::SpinHint, &[]))),
            ("ensureMaterializedForStackWalk", "", NOTICE),
        ],
    ),
    (
        "java/lang/VirtualThread",
        &[
            ("notifyJvmtiStart", "", NOTICE),
            ("notifyJvmtiEnd", "", NOTICE),
            ("notifyJvmtiMount", "", NOTICE),
            ("notifyJvmtiUnmount", "", NOTICE),
            ("notifyJvmtiDisableSuspend", "", NOTICE),
        ],
    ),
    ("java/lang/ref/Reference", REFERENCE),
    ("java/lang/ref/PhantomReference", REFERENCE),
    ("jdk/internal/reflect/Reflection", &[("getCallerClass", "", Code(classes::caller_class))]),
    (
        "java/lang/invoke/MethodHandleImpl",
        &[
            ("profileBoolean", "", Code(handles::profile_boolean)),
            ("isCompileConstant", "", Code(handles::is_compile_constant)),
        ],
    ),
    (
        "java/lang/reflect/Array",
        &[("newArray", "", Code(arrays::new_array)), ("getLength", "", Code(arrays::get_length))],
    ),
    (
        "java/util/Arrays",
        &[
            ("copyOf", "([Ljava/lang/Object;ILjava/lang/Class;)", Code(arrays::copy_of)),
            ("copyOfRange", "([Ljava/lang/Object;IILjava/lang/Class;)", Code(arrays::copy_of_range)),
        ],
    ),
    ("jdk/internal/util/ArraysSupport", &[("vectorizedMismatch", "", Code(strings::mismatch))]),
    (
        "java/lang/StringLatin1",
        &[
            ("equals", "([B[B)", Code(strings::equals)),
            ("compareTo", "([B[B)", Code(strings::compare)),
            ("indexOfChar", "([BIII)", Code(strings::index_of_byte)),
        ],
    ),
    (
        "java/lang/StringUTF16",
        &[("getChar", "([BI)", Code(strings::get_char)), ("putChar", "([BII)", Code(strings::put_char))],
    ),
    (
        UNSAFE,
        &[
            ("allocateInstance", "", Code(objects::allocate_instance)),
            ("allocateUninitializedArray0", "", Code(|b, args| arrays::new_array(b, &args[1..]))),
            ("fullFence", "", Code(|b, _| effect(b, Op::Fence { store_load: true }, &[]))),
            ("loadFence", "", Code(|b, _| effect(b, Op::Fence { store_load: false }, &[]))),
            ("storeFence", "", Code(|b, _| effect(b, Op::Fence { store_load: false }, &[]))),
            // Stores are never reordered.
            ("storeStoreFence", "", Code(|_, _| Ok(None))),
        ],
    ),
];

const UNSAFE: &str = "jdk/internal/misc/Unsafe";

fn effect(builder: &mut Builder, op: Op, args: &[Value]) -> Built {
    builder.append(op, Type::Void, args);
    Ok(None)
}

/// For an intrinsic that needs to know something.
fn known<T>(fact: Option<T>) -> Step<T> {
    fact.ok_or(Stop::Decline)
}

impl Builder<'_> {
    /// The flow goes on for the arguments, if any, that need the method itself.
    pub(super) fn try_intrinsic(&mut self, class: &[u8], info: &MethodInfo, call: &mut Call) -> Step<()> {
        if !self.options.is_enabled("intrinsics") {
            return Ok(());
        }
        let rows = TABLE.iter().find(|(name, _)| name.as_bytes() == class).map_or(&[][..], |(_, rows)| rows);
        let matches = |row: &&Row| row.0.as_bytes() == info.name && info.descriptor.0.starts_with(row.1.as_bytes());
        let built = match rows.iter().find(matches).map(|row| row.2) {
            Some(PureWith(_, has_feature)) if !has_feature(self.host.cpu()) => return Ok(()),
            Some(Pure(op) | PureWith(op, _)) => {
                Ok(Some(self.emit(op, Type::of(info.descriptor.result().kind()), call.args)))
            }
            Some(Code(build)) => build(self, call.args),
            None if class == UNSAFE.as_bytes() => unsafe_access::build(self, info, call.args),
            None => match self.host.target().routine(class, info.name, info.descriptor.0) {
                Some(routine) => routines::call(self, routine, info, call.args),
                None => return Ok(()),
            },
        };
        let mut slow_flows = std::mem::take(&mut self.slow_flows);
        match built.and_then(|result| self.finish_path(call.paths, result)) {
            Err(Stop::Decline) => slow_flows.push(self.suspend()),
            Err(Stop::Dead) => {}
            other => return other,
        }
        self.meet(slow_flows)
    }

    /// Goes on where `test` holds. It must come before the intrinsic's effects.
    fn require(&mut self, test: Test) -> Step<()> {
        let may_trap = self.may_trap(TrapReason::Intrinsic);
        if may_trap && !matches!(self.decide(test), Decision::Known(false, _)) {
            return self.guard(test, TrapReason::Intrinsic).map(drop);
        }
        self.leave_to_method(test.negated())
    }

    /// Calls the method itself where `test` holds.
    fn leave_to_method(&mut self, test: Test) -> Step<()> {
        self.leave_if(test, SLOW_PROBABILITY, |this| {
            let flow = this.suspend();
            this.slow_flows.push(flow);
            Err(Stop::Dead)
        })
    }

    /// Compares with 0 or null.
    fn require_that(&mut self, value: Value, cond: Cond) -> Step<()> {
        let test = self.zero_test(cond, value);
        self.require(test)
    }
}
