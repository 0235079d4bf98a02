//! Verification types (JVMS 4.10.1.2), and the per-class tables that give them meaning.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Failure, Hierarchy, Verified};
use crate::mutf8::to_string_lossy;
use crate::{ClassFile, FieldType, Kind, MethodDescriptor};

/// The initialized references come last, and the uninitialized ones just before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
enum Tag {
    Top,
    /// On the stack, the upper slot of a `long` or `double`. In a local variable that slot is `Top`.
    SecondHalf,
    Int,
    Float,
    Long,
    Double,
    /// Carries the start of the subroutine.
    ReturnAddress,
    UninitializedThis,
    /// Carries the position of the `new`.
    Uninitialized,
    Null,
    /// A class or an array of classes. Carries the number of its name.
    Class,
    /// Carries the element's [`Kind`].
    PrimitiveArray,
    /// Any one of several references, where paths meet in old code. Carries the number of the set.
    Union,
}

/// A type in one word: `payload << 16 | dimensions << 8 | tag`. Names are interned, so equal types are equal words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Type(u64);

/// The classes that instructions mention. Their names get the first numbers, in this order.
const WELL_KNOWN: [&[u8]; 8] = [
    b"java/lang/Object",
    b"java/lang/String",
    b"java/lang/Class",
    b"java/lang/Throwable",
    b"java/lang/invoke/MethodHandle",
    b"java/lang/invoke/MethodType",
    b"java/lang/Cloneable",
    b"java/io/Serializable",
];

impl Type {
    pub const TOP: Type = Type::new(Tag::Top, 0);
    pub const SECOND_HALF: Type = Type::new(Tag::SecondHalf, 0);
    pub const INT: Type = Type::new(Tag::Int, 0);
    pub const FLOAT: Type = Type::new(Tag::Float, 0);
    pub const LONG: Type = Type::new(Tag::Long, 0);
    pub const DOUBLE: Type = Type::new(Tag::Double, 0);
    pub const NULL: Type = Type::new(Tag::Null, 0);
    pub const UNINITIALIZED_THIS: Type = Type::new(Tag::UninitializedThis, 0);
    pub const OBJECT: Type = Type::new(Tag::Class, 0);
    pub const STRING: Type = Type::new(Tag::Class, 1);
    pub const CLASS: Type = Type::new(Tag::Class, 2);
    pub const THROWABLE: Type = Type::new(Tag::Class, 3);
    pub const METHOD_HANDLE: Type = Type::new(Tag::Class, 4);
    pub const METHOD_TYPE: Type = Type::new(Tag::Class, 5);
    const CLONEABLE: Type = Type::new(Tag::Class, 6);
    const SERIALIZABLE: Type = Type::new(Tag::Class, 7);

    const fn new(tag: Tag, payload: usize) -> Type {
        Type((payload as u64) << 16 | tag as u64)
    }

    /// The type of a primitive on the stack; `Object` for a reference.
    pub fn of(kind: Kind) -> Type {
        match kind {
            Kind::Long => Type::LONG,
            Kind::Float => Type::FLOAT,
            Kind::Double => Type::DOUBLE,
            Kind::Reference => Type::OBJECT,
            Kind::Void => Type::TOP,
            Kind::Boolean | Kind::Byte | Kind::Char | Kind::Short | Kind::Int => Type::INT,
        }
    }

    pub fn array_of(kind: Kind) -> Type {
        if kind.is_reference() { Type::OBJECT } else { Type::new(Tag::PrimitiveArray, kind as usize) }
            .with_dimensions(1)
    }

    pub fn uninitialized(new_bci: usize) -> Type {
        Type::new(Tag::Uninitialized, new_bci)
    }

    pub fn return_address(subroutine: usize) -> Type {
        Type::new(Tag::ReturnAddress, subroutine)
    }

    fn is(self, tag: Tag) -> bool {
        self.0 as u8 == tag as u8
    }

    fn payload(self) -> usize {
        (self.0 >> 16) as usize
    }

    pub fn dimensions(self) -> u8 {
        (self.0 >> 8) as u8
    }

    pub fn with_dimensions(self, dimensions: u8) -> Type {
        Type(self.0 & !0xff00 | u64::from(dimensions) << 8)
    }

    pub fn is_array(self) -> bool {
        self.dimensions() != 0
    }

    pub fn is_wide(self) -> bool {
        self == Type::LONG || self == Type::DOUBLE
    }

    /// Whether this is a reference, initialized or not.
    pub fn is_reference(self) -> bool {
        self.0 as u8 >= Tag::UninitializedThis as u8
    }

    fn is_initialized_reference(self) -> bool {
        self.0 as u8 >= Tag::Null as u8
    }

    /// The position of the `new` that made this uninitialized object.
    pub fn allocation(self) -> Option<usize> {
        self.is(Tag::Uninitialized).then(|| self.payload())
    }

    /// The subroutine that this address returns from.
    pub fn subroutine(self) -> Option<usize> {
        self.is(Tag::ReturnAddress).then(|| self.payload())
    }

    /// The component type of an array of references.
    fn component(self) -> Option<Type> {
        let holds_references = self.dimensions() > u8::from(self.is(Tag::PrimitiveArray));
        holds_references.then(|| self.with_dimensions(self.dimensions() - 1))
    }
}

/// Where a descriptor's types are kept: its parameters, then its result or a field's type.
#[derive(Clone, Copy, Default)]
pub(super) struct Signature {
    start: u32,
    result: u32,
}

impl Signature {
    /// What to pass to [`Types::parameter`].
    pub fn parameters(self) -> Range<u32> {
        self.start..self.result
    }
}

pub(super) struct Types<'c, 'a> {
    class: &'c ClassFile<'a>,
    hierarchy: &'c mut dyn Hierarchy<Error = Failure>,
    pub current: Type,
    /// The direct superclass, or `Top`.
    pub parent: Type,
    names: Vec<&'a [u8]>,
    numbers: FxHashMap<&'a [u8], usize>,
    /// By the index of the `Utf8` constant: its meanings as a class name and as a descriptor, once they are needed.
    texts: Vec<(Type, Signature)>,
    signature_types: Vec<Type>,
    /// Pairs of classes already found assignable.
    assignable: FxHashSet<(Type, Type)>,
    /// The answers about protected members, by the index of the reference.
    protected: Vec<Option<bool>>,
    unions: Vec<Rc<[Type]>>,
    union_numbers: FxHashMap<Rc<[Type]>, usize>,
    /// How many types the unions hold in all.
    pub union_members: usize,
}

impl<'c, 'a> Types<'c, 'a> {
    pub fn new(class: &'c ClassFile<'a>, hierarchy: &'c mut dyn Hierarchy<Error = Failure>) -> Self {
        let expected_names = WELL_KNOWN.len() + class.constant_count() / 8;
        let mut types = Types {
            class,
            hierarchy,
            current: Type::TOP,
            parent: Type::TOP,
            names: Vec::with_capacity(expected_names),
            numbers: FxHashMap::with_capacity_and_hasher(expected_names, Default::default()),
            texts: vec![(Type::TOP, Signature::default()); class.constant_count()],
            signature_types: Vec::with_capacity(class.constant_count() / 2),
            assignable: FxHashSet::default(),
            protected: vec![None; class.constant_count()],
            unions: Vec::new(),
            union_numbers: FxHashMap::default(),
            union_members: 0,
        };
        // No signature starts at zero, which therefore means "not read yet".
        types.signature_types.push(Type::TOP);
        WELL_KNOWN.into_iter().for_each(|name| _ = types.named(name));
        types.current = types.class_constant(class.this_class());
        types.parent = class.super_class().map_or(Type::TOP, |index| types.class_constant(index));
        types
    }

    fn named(&mut self, name: &'a [u8]) -> Type {
        let number = *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        });
        Type::new(Tag::Class, number)
    }

    fn described(&mut self, descriptor: FieldType<'a>) -> Type {
        let dimensions = descriptor.dimensions();
        let element = FieldType(&descriptor.0[dimensions..]);
        match element.class_name() {
            Some(name) => self.named(name),
            None if dimensions == 0 => Type::of(element.kind()),
            None => Type::array_of(element.kind()),
        }
        .with_dimensions(dimensions as u8)
    }

    /// The type that the `Class` constant at `index` names.
    #[inline]
    pub fn class_constant(&mut self, index: u16) -> Type {
        let text = self.class.raw_constant(index).1;
        match self.texts.get(usize::from(text)) {
            Some((Type::TOP, _)) => self.read_class_name(text),
            Some(&(known, _)) => known,
            None => Type::TOP,
        }
    }

    fn read_class_name(&mut self, text: u16) -> Type {
        let name = self.class.utf8(text);
        let named = if name.starts_with(b"[") { self.described(FieldType(name)) } else { self.named(name) };
        self.texts[usize::from(text)].0 = named;
        named
    }

    /// The types in the field or method descriptor that the `Utf8` constant at `text` holds.
    #[inline]
    pub fn signature(&mut self, text: u16) -> Signature {
        match self.texts.get(usize::from(text)) {
            Some((_, Signature { start: 0, .. })) => self.read_signature(text),
            Some(&(_, known)) => known,
            None => Signature::default(),
        }
    }

    fn read_signature(&mut self, text: u16) -> Signature {
        let start = self.signature_types.len() as u32;
        let mut result = FieldType(self.class.utf8(text));
        if result.0.starts_with(b"(") {
            let mut parameters = MethodDescriptor(result.0).parameters();
            for parameter in &mut parameters {
                let parameter = self.described(parameter);
                self.signature_types.push(parameter);
            }
            result = parameters.result();
        }
        let signature = Signature { start, result: self.signature_types.len() as u32 };
        let result = self.described(result);
        self.signature_types.push(result);
        self.texts[usize::from(text)].1 = signature;
        signature
    }

    /// The signature of the member or dynamic constant at `index`.
    #[inline]
    pub fn signature_of_reference(&mut self, index: u16) -> Signature {
        self.signature(self.class.raw_constant(self.class.raw_constant(index).2).2)
    }

    /// The type of the field or dynamic constant at `index`.
    #[inline]
    pub fn type_of_reference(&mut self, index: u16) -> Type {
        let signature = self.signature_of_reference(index);
        self.parameter(signature.result)
    }

    pub fn parameter(&self, position: u32) -> Type {
        self.signature_types[position as usize]
    }

    pub fn result(&self, signature: Signature) -> Option<Type> {
        Some(self.parameter(signature.result)).filter(|&result| result != Type::TOP)
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Verified<bool> {
        if from == to || to == Type::TOP { Ok(true) } else { self.is_subtype(from, to) }
    }

    fn is_subtype(&mut self, from: Type, to: Type) -> Verified<bool> {
        if !from.is_initialized_reference() || !(to.is(Tag::Class) || to.is_array()) {
            return Ok(false);
        }
        if from == Type::NULL || to == Type::OBJECT {
            return Ok(true);
        }
        if from.is(Tag::Union) {
            for &member in self.unions[from.payload()].clone().iter() {
                if !self.is_assignable(member, to)? {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        if to.is_array() {
            return from.component().zip(to.component()).map_or(Ok(false), |(from, to)| self.is_assignable(from, to));
        }
        if from.is_array() {
            if to == Type::CLONEABLE || to == Type::SERIALIZABLE {
                return Ok(true);
            }
            // If `to` cannot be loaded, that is the error.
            return self
                .hierarchy
                .is_assignable(self.names[Type::OBJECT.payload()], self.names[to.payload()])
                .map(|_| false);
        }
        if (from, to) == (self.current, self.parent) || self.assignable.contains(&(from, to)) {
            return Ok(true);
        }
        let answer = self.hierarchy.is_assignable(self.names[from.payload()], self.names[to.payload()])?;
        self.assignable.extend(answer.then_some((from, to)));
        Ok(answer)
    }

    /// Whether the reference at `index`, to a member of `owner`, needs an instance of the current class.
    pub fn is_protected_elsewhere(&mut self, index: u16, owner: Type) -> Verified<bool> {
        if let Some(known) = self.protected[usize::from(index)] {
            return Ok(known);
        }
        let member = self.class.member_ref(index);
        let may_be = if owner == Type::OBJECT {
            matches!(member.name, b"clone" | b"finalize")
        } else {
            self.parent != Type::OBJECT && owner != self.current && !owner.is_array()
        };
        let owner = self.class.class_name(member.class);
        let answer = may_be && self.hierarchy.is_protected_elsewhere(owner, member.name, member.descriptor)?;
        self.protected[usize::from(index)] = Some(answer);
        Ok(answer)
    }

    /// The types that a value of type `any` may have: a union's members, or else that type alone.
    pub fn alternatives<'t>(&'t self, any: &'t Type) -> &'t [Type] {
        if any.is(Tag::Union) { &self.unions[any.payload()] } else { std::slice::from_ref(any) }
    }

    /// What `aaload` gives, if `array` is an array of references or null.
    pub fn component(&mut self, array: Type) -> Option<Type> {
        if array.is(Tag::Union) {
            let members = self.unions[array.payload()].clone();
            members.iter().try_fold(Type::NULL, |merged, member| Some(self.merge(merged, member.component()?)))
        } else if array == Type::NULL {
            Some(array)
        } else {
            array.component()
        }
    }

    /// The least type above both. Keeping a set, and not looking for a common superclass, loads no class.
    pub fn merge(&mut self, first: Type, second: Type) -> Type {
        match (first, second) {
            _ if first == second => first,
            _ if !first.is_initialized_reference() || !second.is_initialized_reference() => Type::TOP,
            (Type::NULL, other) | (other, Type::NULL) => other,
            (Type::OBJECT, _) | (_, Type::OBJECT) => Type::OBJECT,
            _ => {
                let mut members = [self.alternatives(&first), self.alternatives(&second)].concat();
                members.sort();
                members.dedup();
                let number = *self.union_numbers.entry(members.into()).or_insert_with_key(|members| {
                    self.union_members += members.len();
                    self.unions.push(members.clone());
                    self.unions.len() - 1
                });
                Type::new(Tag::Union, number)
            }
        }
    }

    pub fn show(&self, shown: Type) -> String {
        let brackets = "[]".repeat(shown.dimensions().into());
        match shown {
            Type::TOP => "top".into(),
            Type::SECOND_HALF => "half of a long or double".into(),
            Type::INT => "int".into(),
            Type::FLOAT => "float".into(),
            Type::LONG => "long".into(),
            Type::DOUBLE => "double".into(),
            Type::NULL => "null".into(),
            Type::UNINITIALIZED_THIS => "uninitializedThis".into(),
            _ if shown.is(Tag::Uninitialized) => format!("uninitialized({})", shown.payload()),
            _ if shown.is(Tag::ReturnAddress) => "returnAddress".into(),
            _ if shown.is(Tag::Class) => to_string_lossy(self.names[shown.payload()]) + &brackets,
            _ if shown.is(Tag::PrimitiveArray) => Kind::ALL[shown.payload()].name().to_owned() + &brackets,
            _ if shown.is(Tag::Union) => {
                self.alternatives(&shown).iter().map(|&member| self.show(member)).collect::<Vec<_>>().join(" or ")
            }
            // A class that skipped the format checks can make an array of nothing.
            _ => format!("top{brackets}"),
        }
    }
}
