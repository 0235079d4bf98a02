//! The tree grammar for x86-64.
//!
//! A rule reads `form <- operations (children) cost`, then `swap` if the first two arguments may change places, `if` a
//! condition holds, and `=>` its action. A child is an argument's number, `last` or `self`, with the forms that it may
//! take. A rule with no children takes all its arguments in registers. An instruction costs 2, and a load 3. A rule on
//! `self` comes after the rules that it builds on, and of two equally cheap rules the earlier wins.

use super::rule::{Child, Rule};
use super::terms::{Form, Forms, Terminal};
use super::{arithmetic as math, calls, conditions as test, memory, operands as leaf};

macro_rules! rules {
    ($(
        $form:ident <- $($terminal:ident)|+ ($($child:tt: $($wanted:ident)|+),*) $cost:literal
        $(, $swap:ident)? $(if $condition:path)? $(=> $action:path)?;
    )*) => {
        pub const RULES: &[Rule] = &[$(Rule {
            form: Form::$form,
            terminals: &[$(Terminal::$terminal),+],
            children: &[$((rules!(@child $child), Forms::of(&[$(Form::$wanted),+]))),*],
            cost: $cost,
            may_swap: rules!(@flag $($swap)?),
            condition: rules!(@option $($condition)?),
            action: rules!(@option $($action)?),
        }),*];
    };
    (@child self) => { Child::Itself };
    (@child last) => { Child::Last };
    (@child $index:literal) => { Child::Arg($index) };
    (@flag) => { false };
    (@flag swap) => { true };
    (@option) => { None };
    (@option $function:path) => { Some($function) };
}

rules! {
    // Constants. The register allocator makes them where a register needs them.
    Reg   <- Number | FloatNumber | Object | Symbol | Thread () 2;
    Imm   <- Number () 0 if leaf::fits_immediate => leaf::immediate;
    Small <- Number () 0 if leaf::is_small => leaf::immediate;
    Bits  <- FloatNumber () 0 if leaf::bits_fit_immediate => leaf::immediate;
    Sym   <- Symbol () 0 => leaf::symbol;
    Mem   <- FloatNumber | Object () 0 if leaf::is_in_memory => leaf::constant_in_memory;
    Fixed <- Symbol | Thread () 0 if leaf::is_address => leaf::fixed_base;

    // Address arithmetic
    Decoded   <- Decode (0: Reg) 0 => leaf::decoded;
    Scaled    <- Shl (0: Reg) 0 if leaf::shifts_like_a_scale => leaf::scaled;
    Sum       <- Add (0: Reg, 1: Reg | Scaled) 0, swap => leaf::sum;
    Sum       <- Mul (0: Reg) 0, swap if leaf::multiplies_like_a_sum => leaf::multiple;
    Displaced <- Add (0: Reg, 1: Small) 0, swap => leaf::sum;
    Full      <- Add (0: Scaled | Sum, 1: Small) 1, swap => leaf::sum;
    Full      <- Add (0: Displaced, 1: Reg | Scaled) 1, swap => leaf::sum;

    // Addressing modes
    Addr <- Load | Store | Atomic | AddressOf (0: Reg | Fixed | Decoded) 0 if memory::is_plain => memory::address;
    Addr <- Load | Store | Atomic | AddressOf (0: Sum | Displaced | Full) 0 if memory::is_raw => memory::address;
    Addr <- Load | Store | Atomic | AddressOf (0: Reg | Decoded, 1: Small) 0
        if memory::has_near_index => memory::address;
    Addr <- Load | Store | Atomic | AddressOf (0: Reg, 1: Reg) 0 if memory::is_indexed => memory::address;
    Addr <- Load | Store | Atomic | AddressOf (0: Reg, 1: Displaced) 0 if memory::index_splits => memory::address;
    Addr <- Load | Store | Atomic | AddressOf (0: Decoded, 1: Reg) 0 if memory::is_bytewise => memory::address;
    Addr <- Load | Store | Atomic | AddressOf (0: Decoded, 1: Displaced) 0
        if memory::splits_bytewise => memory::address;

    // Memory
    Reg        <- Load (self: Addr) 3 => memory::load;
    Mem        <- Load (self: Addr) 1 if memory::is_whole;
    NarrowMem  <- Load (self: Addr) 1 if memory::is_narrow;
    Unnarrowed <- Narrow (0: Reg) 0;
    Modified   <- Add | And | Or | Xor (0: Mem, 1: Reg | Imm) 0, swap;
    Modified   <- Sub (0: Mem, 1: Reg | Imm) 0;
    Reg        <- Store (self: Addr, last: Reg | Imm | Sym | Bits) 3 => memory::store;
    Reg        <- Store (self: Addr, last: Unnarrowed) 3 if memory::narrows_as_much => memory::store;
    Reg        <- Store (last: Modified) 3 if memory::stores_where_it_loaded => memory::update;
    Reg        <- Atomic (self: Addr, last: Reg) 20 if memory::has_one_value => memory::exchange;
    Reg        <- Atomic (self: Addr, 1: Reg, last: Reg) 20 if memory::compares_second => memory::compare_exchange;
    Reg        <- Atomic (self: Addr, 2: Reg, last: Reg) 20 if memory::compares_third => memory::compare_exchange;
    Reg        <- AddressOf (self: Addr) 2 => math::lea;
    Reg        <- Decode (self: Decoded) 2 => math::lea;

    // Integers
    Reg      <- Add | And | Or | Xor (0: Reg, 1: Reg | Imm | Mem) 2, swap => math::binary;
    Reg      <- Sub (0: Reg, 1: Reg | Imm | Mem) 2 => math::binary;
    Reg      <- Mul (0: Reg, 1: Reg | Imm | Mem) 4, swap => math::binary;
    Reg      <- Add | Mul (self: Sum | Full) 2 => math::lea;
    Reg      <- And (0: Reg) 1, swap if math::keeps_low_part => math::low_part;
    Reg      <- And (0: NarrowMem) 1, swap if math::keeps_loaded_part => math::low_part;
    Inverted <- Xor (0: Reg) 0, swap if math::inverts;
    Reg      <- Xor (self: Inverted) 1 => math::not;
    Reg      <- And (0: Inverted, 1: Reg) 2, swap if math::has_bmi1 => math::and_not;
    Masked   <- And (0: Reg | Mem, 1: Reg | Imm) 0, swap;
    Reg      <- Shl | OtherShift (0: Reg, 1: Reg | Imm) 2 => math::shift;
    Reg      <- Division (0: Reg, 1: Reg) 20 => math::divide;
    Reg      <- MulHigh (0: Reg, 1: Reg) 6 => math::multiply_high;
    Reg      <- Extreme (0: Reg, 1: Reg) 4 => math::extreme;
    Reg      <- Unary (0: Reg) 2 => math::unary;
    Reg      <- Narrow | Convert (0: Reg) 2 => math::convert;
    Reg      <- Convert (0: Mem) 2 if math::converts_by_loading => math::convert;
    Reg      <- Ordering (0: Reg, 1: Reg) 8 => test::ordering;

    // Floats
    Reg <- FloatSymmetric (0: Reg, 1: Reg | Mem) 4, swap => math::float_binary;
    Reg <- FloatAsymmetric (0: Reg, 1: Reg | Mem) 4 => math::float_binary;
    Reg <- FloatOther () 4 => math::float_other;

    // Conditions
    Flags <- Branch | Guard | Select (0: Reg, 1: Reg | Imm | Sym | Mem) 2, swap if test::is_integer => test::compare;
    Flags <- Branch | Guard | Select (0: Mem, 1: Imm | Sym) 2, swap if test::is_integer => test::compare;
    Flags <- Branch | Guard | Select (0: NarrowMem, 1: Imm) 2, swap if test::fits_narrow => test::compare_narrow;
    Flags <- Branch | Guard | Select (0: Masked) 2, swap if test::is_against_zero => test::masked;
    Flags <- Branch | Guard | Select (1: Reg, 0: Reg | Mem) 3 if test::is_float => test::compare_floats;
    Flags <- Branch | Guard | Select (0: Reg, 1: Reg | Imm) 4 if test::is_overflow => test::overflow;
    Flags <- Branch | Guard (0: Reg, 1: Sym) 3 if test::is_in_display => test::display;
    Flags <- Branch | Guard (0: Reg, 1: Sym) 3 if test::is_by_known_class => test::subtype;
    Flags <- Branch | Guard (0: Reg, 1: Reg) 10 if test::is_subtype => test::subtype;
    Reg   <- Guard (0: Reg) 0 if test::is_null_check => test::null_check;
    Reg   <- Branch | Guard (self: Flags) 2 => test::branch_or_guard;
    Reg   <- Select (self: Flags) 2 if test::is_boolean => test::set;
    Reg   <- Select (self: Flags, 2: Reg, 3: Reg) 3 => test::select;
    Reg   <- Select (0: Reg, 1: Reg, 2: Reg, 3: Reg) 4 if test::masks_floats => test::select_floats;

    // Calls, allocation and the rest
    Reg <- New () 10 => calls::new_instance;
    Reg <- NewArray () 10 => calls::new_array;
    Reg <- Call () 10 => calls::call;
    Reg <- CallHelper () 10 => calls::call_helper;
    Reg <- Other () 2 => calls::other;
}
