//! The folder against Java's arithmetic, and its rewrites against its own evaluation.

use dewar_classfile::Kind;
use dewar_host::MethodId;
use fastrand::Rng;

use super::evaluate::{evaluate, holds};
use super::*;
use crate::ir::{Cond, Ordering3, Rounding};
use crate::testing::MockHost;

struct Folder(Graph);

impl Emit for Folder {
    fn graph(&mut self) -> &mut Graph {
        &mut self.0
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        simplify(self, op, ty, args).unwrap_or_else(|| self.0.add(op, ty, args))
    }
}

impl Folder {
    fn new() -> Folder {
        Folder(Graph::new(MethodId(0), None))
    }

    /// The value of an expression whose parameters have these values.
    fn run(&self, value: Value, parameters: &[i64]) -> i64 {
        let (node, args) = (self.0[value], self.0.args(value));
        let inputs: Vec<i64> = args.iter().map(|&arg| self.run(arg, parameters)).collect();
        let bits = match node.op {
            Op::Const(bits) => bits,
            Op::Parameter(index) => parameters[usize::from(index)],
            Op::Select(cond) => inputs[if holds(cond, self.0[args[0]].ty, inputs[0], inputs[1]) { 2 } else { 3 }],
            op => evaluate(op, node.ty, self.0[args[0]].ty, &inputs).unwrap_or_else(|| panic!("{op:?} {inputs:?}")),
        };
        if node.ty == Type::Int { (bits as i32).into() } else { bits }
    }
}

fn fold(op: Op, ty: Type, from: Type, args: &[i64]) -> i64 {
    let mut folder = Folder::new();
    let args: Vec<Value> = args.iter().map(|&bits| folder.0.constant(from, bits)).collect();
    let value = folder.emit(op, ty, &args);
    folder.0.as_const(value).expect("constants fold")
}

fn double(value: f64) -> i64 {
    value.to_bits() as i64
}

#[test]
fn integers_wrap_and_mask_as_in_java() {
    let (min, int) = (i32::MIN.into(), |op, args: &[i64]| fold(op, Type::Int, Type::Int, args));
    assert_eq!(int(Op::Div, &[min, -1]), min);
    assert_eq!(int(Op::Rem, &[min, -1]), 0);
    assert_eq!([int(Op::Div, &[-7, 2]), int(Op::Rem, &[-7, 2])], [-3, -1]);
    assert_eq!([int(Op::Shl, &[1, 33]), int(Op::Ushr, &[-1, 28]), int(Op::Shr, &[-16, -30])], [2, 15, -4]);
    assert_eq!([int(Op::Abs, &[min]), int(Op::Neg, &[min])], [min, min]);
    assert_eq!([int(Op::LeadingZeros, &[0]), int(Op::TrailingZeros, &[0]), int(Op::BitCount, &[-1])], [32; 3]);
    assert_eq!([int(Op::ReverseBytes, &[0x80]), int(Op::RotateLeft, &[min, 1])], [min, 1]);
    assert_eq!([int(Op::Narrow(Kind::Char), &[-1]), int(Op::Narrow(Kind::Byte), &[200])], [65535, -56]);
    assert_eq!([int(Op::UnsignedDiv, &[-2, 2]), int(Op::Compare(Ordering3::Unsigned), &[-1, 1])], [!min, 1]);
    assert_eq!(fold(Op::Div, Type::Long, Type::Long, &[i64::MIN, -1]), i64::MIN);
    assert_eq!(fold(Op::UnsignedMulHigh, Type::Long, Type::Long, &[-1, -1]), -2);
}

#[test]
fn division_by_zero_is_left_to_its_check() {
    let mut folder = Folder::new();
    let args = [folder.0.int(1), folder.0.int(0)];
    assert_eq!(simplify(&mut folder, Op::Div, Type::Int, &args), None);
}

#[test]
fn floats_keep_nan_and_negative_zero() {
    let run =
        |op, args: &[f64]| fold(op, Type::Double, Type::Double, &args.iter().map(|&x| double(x)).collect::<Vec<_>>());
    assert_eq!([run(Op::Min, &[0.0, -0.0]), run(Op::Max, &[-0.0, 0.0])], [double(-0.0), double(0.0)]);
    assert_eq!([run(Op::Min, &[1.0, f64::NAN]), run(Op::Max, &[f64::NAN, 1.0])], [double(f64::NAN); 2]);
    assert_eq!([run(Op::Neg, &[0.0]), run(Op::Round(Rounding::Ceiling), &[-0.5])], [double(-0.0); 2]);
    assert_eq!(run(Op::Round(Rounding::NearestEven), &[2.5]), double(2.0));
    let to_int = |value| fold(Op::Convert, Type::Int, Type::Double, &[double(value)]);
    assert_eq!([f64::NAN, 1e20, -1e20, -1.9].map(to_int), [0, i32::MAX.into(), i32::MIN.into(), -1]);
    let nan_order = |ordering| fold(Op::Compare(ordering), Type::Int, Type::Double, &[double(f64::NAN), 0]);
    assert_eq!([Ordering3::NanLess, Ordering3::NanGreater].map(nan_order), [-1, 1]);
    // Going by way of `double` would round twice.
    let long = (1 << 60) + (1 << 36) + 1;
    assert_eq!(fold(Op::Convert, Type::Float, Type::Long, &[long]), 0x5d80_0001);
}

#[test]
fn conversions_to_integers_saturate_and_take_every_nan_to_zero() {
    let (int, long) = ([i32::MIN, i32::MAX].map(i64::from), [i64::MIN, i64::MAX]);
    let both = |from, bits| [Type::Int, Type::Long].map(|to| fold(Op::Convert, to, from, &[bits]));
    for nan in [0x7ff8 << 48, 0x7ff0 << 48 | 1, 0x7ff0_0001 << 32, -1] {
        assert_eq!(both(Type::Double, nan), [0, 0]);
    }
    for nan in [0x7fc0_0000, 0x7f80_0001, 0xffa0_0000] {
        assert_eq!(both(Type::Float, nan), [0, 0]);
    }
    let rows = [
        (f32::INFINITY, [int[1], long[1]]),
        (f32::NEG_INFINITY, [int[0], long[0]]),
        (1e20, [int[1], long[1]]),
        (-4294967296.0, [int[0], -1 << 32]),
        (-1.5, [-1, -1]),
        (-0.0, [0, 0]),
    ];
    for (value, expected) in rows {
        assert_eq!(both(Type::Float, value.to_bits().into()), expected);
        assert_eq!(both(Type::Double, double(value.into())), expected);
    }
}

#[test]
fn remainders_subnormals_and_ties_are_exact() {
    let run = |op, a: f64, b: f64| fold(op, Type::Double, Type::Double, &[double(a), double(b)]);
    assert_eq!([run(Op::Rem, -5.5, 2.0), run(Op::Rem, -4.0, 2.0)], [double(-1.5), double(-0.0)]);
    assert_eq!(run(Op::Mul, f64::from_bits(3), 0.5), 2);
    assert_eq!(fold(Op::Div, Type::Float, Type::Float, &[5, 2f32.to_bits().into()]), 2);
    let two_52 = 4503599627370496.0;
    assert_eq!(run(Op::Sub, f64::from_bits(run(Op::Add, two_52, 2.3) as u64), two_52), double(2.0));
}

fn awkward(rng: &mut Rng) -> i64 {
    match rng.u8(..4) {
        0 => rng.i64(-40..70),
        1 => (1i64 << rng.u32(..64)).wrapping_add(rng.i64(-1..=1)).wrapping_mul(if rng.bool() { 1 } else { -1 }),
        2 => rng.i64(..) >> rng.u32(..64),
        _ => [i32::MIN.into(), i32::MAX.into(), i64::MIN, i64::MAX, 0xff, 0xffff, 0xffff_ffff][rng.usize(..7)],
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    let mut rng = Rng::with_seed(1);
    for round in 0..4000 {
        let (ty, op) =
            ([Type::Int, Type::Long][round % 2], [Op::Div, Op::Rem, Op::UnsignedDiv, Op::UnsignedRem][round / 2 % 4]);
        let mut folder = Folder::new();
        let args = [folder.0.add(Op::Parameter(0), ty, &[]), folder.0.constant(ty, awkward(&mut rng))];
        let Some(divisor) = folder.0.as_const(args[1]).filter(|&divisor| divisor != 0) else { continue };
        let (plain, quick) = (folder.0.add(op, ty, &args), folder.emit(op, ty, &args));
        assert!(!matches!(folder.0[quick].op, Op::Div | Op::Rem), "{op:?} by {divisor} still divides");
        for _ in 0..12 {
            let near_multiple =
                awkward(&mut rng).wrapping_div(divisor).wrapping_mul(divisor).wrapping_add(rng.i64(-1..=1));
            assert_eq!(
                folder.run(quick, &[near_multiple]),
                folder.run(plain, &[near_multiple]),
                "{op:?} {ty:?} {divisor}"
            );
        }
    }
}

const CONDS: [Cond; 13] = {
    use Cond::*;
    [Eq, Ne, Lt, Ge, Gt, Le, Below, AboveEq, Above, BelowEq, AddFits, SubOverflows, MulFits]
};

/// The same random expression twice: as written, and simplified.
fn expression(folder: &mut Folder, leaves: &[Value], rng: &mut Rng, ty: Type, depth: u32) -> [Value; 2] {
    use Op::*;
    if depth == 0 || rng.u8(..8) == 0 {
        let parameter = leaves[2 * rng.usize(..2) + usize::from(ty == Type::Long)];
        return [if rng.bool() { parameter } else { folder.0.constant(ty, awkward(rng)) }; 2];
    }
    let other = if ty == Type::Int { Type::Long } else { Type::Int };
    let (op, types) = match rng.u8(..10) {
        0..4 => ([Add, Sub, Mul, And, And, Or, Xor, Min, Max][rng.usize(..9)], vec![ty, ty]),
        4 | 5 => ([Shl, Shr, Ushr, RotateLeft][rng.usize(..4)], vec![ty, Type::Int]),
        6 => ([Neg, Abs, ReverseBytes][rng.usize(..3)], vec![ty]),
        7 => (Select(CONDS[rng.usize(..10)]), vec![ty; 4]),
        8 => (Convert, vec![other]),
        _ if ty == Type::Long => (ZeroExtend, vec![other]),
        _ if rng.bool() => (Narrow([Kind::Byte, Kind::Char, Kind::Short][rng.usize(..3)]), vec![ty]),
        _ => (Compare([Ordering3::Signed, Ordering3::Unsigned][rng.usize(..2)]), vec![other; 2]),
    };
    let (written, simplified): (Vec<_>, Vec<_>) =
        types.iter().map(|&ty| <(_, _)>::from(expression(folder, leaves, rng, ty, depth - 1))).unzip();
    [folder.0.add(op, ty, &written), folder.emit(op, ty, &simplified)]
}

#[test]
fn rewrites_ranges_and_conditions_keep_the_value() {
    let (mut rng, host) = (Rng::with_seed(2), MockHost::new(""));
    for round in 0..12_000 {
        let (mut folder, types) = (Folder::new(), [Type::Int, Type::Long]);
        let leaves = [0, 1, 2, 3].map(|index| folder.0.add(Op::Parameter(index), types[usize::from(index % 2)], &[]));
        let (ty, cond) = (types[round % 2], CONDS[rng.usize(..CONDS.len())]);
        let [a, b] = [3, round as u32 % 3].map(|depth| expression(&mut folder, &leaves, &mut rng, ty, depth));
        let (outcome, bounds) = (condition(&mut folder.0, &host, Test::new(cond, a[1], b[1])), range(&folder.0, a[1]));
        for _ in 0..4 {
            let inputs = [(); 4].map(|()| awkward(&mut rng));
            let run = |value| folder.run(value, &inputs);
            assert_eq!(run(a[1]), run(a[0]), "round {round}");
            assert!((bounds.min..=bounds.max).contains(&run(a[0])), "round {round}");
            let found = match outcome {
                Outcome::Known(holds) => holds,
                Outcome::Open(test) => holds(test.cond, folder.0[test.a].ty, run(test.a), run(test.b)),
            };
            assert_eq!(found, holds(cond, ty, run(a[0]), run(b[0])), "round {round}");
        }
    }
}

#[test]
fn a_branch_on_a_float_ordering_keeps_its_way_for_nan() {
    let (host, samples) = (MockHost::new(""), [f64::NAN, -0.0, 0.0, 1.0].map(double));
    for (ordering, &cond) in
        [Ordering3::NanLess, Ordering3::NanGreater].into_iter().flat_map(|o| std::iter::repeat(o).zip(&CONDS[..6]))
    {
        let mut folder = Folder::new();
        let args = [0, 1].map(|index| folder.0.add(Op::Parameter(index), Type::Double, &[]));
        let (order, zero) = (folder.emit(Op::Compare(ordering), Type::Int, &args), folder.0.int(0));
        let Outcome::Open(test) = condition(&mut folder.0, &host, Test::new(cond, order, zero)) else { panic!("open") };
        for inputs in samples.into_iter().flat_map(|a| samples.map(|b| [a, b])) {
            let run = |value| folder.run(value, &inputs);
            assert_eq!(holds(test.cond, Type::Double, run(test.a), run(test.b)), holds(cond, Type::Int, run(order), 0));
        }
    }
}
