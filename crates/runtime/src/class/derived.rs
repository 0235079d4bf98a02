//! The types that have no class file: primitives and arrays.

use std::sync::atomic::AtomicU8;

use dewar_classfile::{AccessFlags, Kind};
use dewar_heap::Shape;
use parking_lot::ReentrantMutex;
use smallvec::SmallVec;

use super::keys::ClassKeys;
use super::mirror;
use crate::memory::low::{AtomicLow, Low};
use crate::{Class, ClassState, JavaClass, Owner, Record, Result, Thread, classes, vm};

static PRIMITIVES: [AtomicLow<Class>; Kind::ALL.len()] = [const { AtomicLow::none() }; Kind::ALL.len()];

/// In the order of `Kind`.
static WRAPPERS: [JavaClass; 8] = [
    JavaClass::new("java/lang/Boolean"),
    JavaClass::new("java/lang/Byte"),
    JavaClass::new("java/lang/Character"),
    JavaClass::new("java/lang/Short"),
    JavaClass::new("java/lang/Integer"),
    JavaClass::new("java/lang/Long"),
    JavaClass::new("java/lang/Float"),
    JavaClass::new("java/lang/Double"),
];

const UNINSTANTIABLE: AccessFlags = AccessFlags::FINAL.union(AccessFlags::ABSTRACT);

/// Loads what making a mirror needs, then gives mirrors to the classes that came before.
pub(crate) fn bootstrap(thread: &Thread) -> Result<()> {
    vm().boot_loader.load_class(thread, b"java/lang/Object")?;
    classes::OBJECT.get().array_class();
    classes::CLASS.get();
    mirror::start();
    classes::STRING.get();
    classes::SOFT_REFERENCE.get();
    Ok(())
}

impl Class {
    /// `int.class` and its like; `void.class` too.
    pub fn primitive(kind: Kind) -> &'static Self {
        assert_ne!(kind, Kind::Reference);
        PRIMITIVES[kind as usize].get_or_init(|| {
            let (place, flags) = (Self::reserve(Owner::PERMANENT, 0), AccessFlags::PUBLIC | UNINSTANTIABLE);
            let package = classes::OBJECT.get().package();
            let bare = Self::bare(place, kind.name().as_bytes(), package, flags, None, &[], false);
            let class = Self {
                kind,
                keys: ClassKeys::derived(bare.name, None),
                state: AtomicU8::new(ClassState::Initialized as u8),
                ..bare
            }
            .place(place.address, &[]);
            class.create_mirror(None);
            class
        })
    }

    /// The class that boxes a primitive.
    pub fn wrapper(kind: Kind) -> &'static Self {
        WRAPPERS[kind as usize].get()
    }

    /// The primitive that this class boxes.
    pub fn wrapped_kind(&self) -> Option<Kind> {
        let position = WRAPPERS.iter().position(|wrapper| wrapper.name().as_bytes() == self.name)?;
        self.loader().is_boot().then_some(Kind::ALL[position])
    }

    /// The class of arrays of this type. The caller rules out `void`, and more than 255 dimensions.
    #[inline]
    pub fn array_class(&self) -> &'static Self {
        self.array_class.get().unwrap_or_else(|| self.as_static().create_array_class())
    }

    /// `None` if nobody has asked for it yet.
    #[inline]
    pub fn existing_array_class(&self) -> Option<&'static Self> {
        self.array_class.get()
    }

    pub fn dimensions(&self) -> usize {
        self.name.iter().take_while(|byte| **byte == b'[').count()
    }

    /// JLS 4.10, with the superclass first.
    fn direct_supertypes(&self) -> SmallVec<[&'static Self; 8]> {
        match self.component().filter(|component| component.superclass().is_some()) {
            Some(component) => component.direct_supertypes().into_iter().map(Self::array_class).collect(),
            None => self.superclass().into_iter().chain(self.interfaces()).collect(),
        }
    }

    /// With supertypes before their subtypes, this recurses once however deep the hierarchy is.
    fn create_arrays_of_supertypes(&self) {
        let others = self.secondary.iter().map(|other| other.get()).filter(|other| *other != self);
        let mut missing: Vec<_> = others.filter(|other| other.array_class.get().is_none()).collect();
        missing.sort_by_key(|other| other.secondary.len());
        missing.iter().for_each(|other| _ = other.array_class());
    }

    #[cold]
    fn create_array_class(&'static self) -> &'static Self {
        static CREATING: ReentrantMutex<()> = ReentrantMutex::new(());
        let object = classes::OBJECT.get();
        let interfaces = [classes::CLONEABLE.get(), classes::SERIALIZABLE.get()];
        let _creating = CREATING.lock();
        self.array_class.get_or_init(|| {
            // Arrays are covariant: the display follows the component's display, and the rest its secondary types.
            let component_parent = self.display.iter().rfind(|entry| **entry != 0 && **entry != self.address());
            // SAFETY: a display holds the addresses of records.
            let parent =
                component_parent.map_or(object, |address| unsafe { Self::from_address(*address) }.array_class());
            let direct = self.direct_supertypes();
            if direct.iter().any(|supertype| supertype.array_class.get().is_none()) {
                self.create_arrays_of_supertypes();
            }
            let supertypes: SmallVec<[_; 8]> = match self.superclass() {
                Some(_) => direct.into_iter().map(Self::array_class).collect(),
                None => [object].into_iter().chain(interfaces).collect(),
            };

            let place = Self::reserve(self.owner, object.vtable().len());
            let name = self.owner.copy_of(&[b"[", &self.descriptor()[..]].concat()).get();
            let flags = (self.flags & AccessFlags::PUBLIC) | UNINSTANTIABLE;
            let is_secondary = self.check_offset() == dewar_host::abi::class::SECONDARY;
            let size = self.kind.size();
            let class = Self {
                shape: if self.is_primitive() {
                    Shape::primitive_array(size as usize)
                } else {
                    Shape::reference_array()
                },
                component: Some(Low::new(self)),
                state: AtomicU8::new(ClassState::Initialized as u8),
                element_shift: size.ilog2() as u8,
                element_kind: self.kind,
                superclass: Some(Low::new(object)),
                layout: object.layout,
                keys: ClassKeys::derived(name, Some(&self.keys)),
                interfaces: self.owner.copy_of(&interfaces.map(Low::new)),
                ..Self::bare(place, name, self.package(), flags, Some(parent), &supertypes, is_secondary)
            };
            let class = class.place(place.address, object.vtable());
            class.create_mirror(None);
            class
        })
    }
}
