//! Redefining a class that is in use, for an agent.
//!
//! No record changes its meaning. A redefinition makes a *version*: a second [`Class`] record with its own file,
//! constants and methods, which is never a type. Vtables, links and method handles keep a method's first record, whose
//! entry cell then forwards to the latest, and a frame that is running keeps the record that it was entered with.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU32, Ordering};

use dewar_classfile::{ClassFile, Constant, SchemaChange, renumber_annotations};
use parking_lot::Mutex;

use super::keys::{ClassEntry, ClassKeys, Origin};
use super::record::History;
use super::transform::{TRANSFORMER, transform};
use crate::code::assumptions;
use crate::console::warn;
use crate::fields::CLASS_PROTECTION_DOMAIN;
use crate::memory::low::{Low, LowSlice};
use crate::{
    Class, ClassState, Definition, Method, Record, Result, Subject, Thread, Transformed, Verification, classes,
    exceptions, java_fields, vm,
};

java_fields! {
    REDEFINED_COUNT: i32 = classes::CLASS, "classRedefinedCount";
}

/// Keeps a version's key apart from that of a class which was defined with the same bytes.
const STANDING_OF_VERSION: u64 = 1 << 32;

impl Method {
    /// The record that vtables and links hold.
    pub fn original(&'static self) -> &'static Self {
        self.in_version(self.holder())
    }

    /// Its record in its class or in a version of that.
    #[inline]
    pub fn in_version(&'static self, version: &Class) -> &'static Self {
        if self.version() == version {
            return self;
        }
        version.declared_method(self.name(), self.descriptor().0).expect("all versions have the same methods")
    }

    fn runs_like(&self, other: &Self) -> bool {
        let (file, old) = (self.file(), other.file());
        file.has_same_code(self.member(), old, other.member()) && file.keeps_constants_of(old)
    }
}

impl Class {
    pub fn is_modifiable(&self) -> bool {
        self.file().is_some() && !self.is_hidden && self.name != b"jdk/internal/vm/Continuation"
    }

    /// Whether the VM loaded it for its own ends, and the program has yet to use it.
    pub fn is_unseen(&self) -> bool {
        self.is_unseen && self.state() == ClassState::Loaded
    }

    /// The bytes that retransforming it starts from.
    pub fn base_bytes(&'static self) -> &'static [u8] {
        let base = self.history.get().and_then(|history| history.base);
        base.map_or_else(|| self.latest().pool_file().bytes(), LowSlice::get)
    }

    pub fn as_subject(&'static self, thread: &Thread) -> Subject<'static> {
        let protection_domain = CLASS_PROTECTION_DOMAIN.get(thread, self.mirror());
        Subject { loader: self.loader(), name: Some(self.name), protection_domain, redefined: Some(self) }
    }

    pub(super) fn note_history(&self, latest: &'static Self, base: Option<&[u8]>) {
        let known = self.history.get().and_then(|history| history.base).filter(|known| Some(known.get()) == base);
        let base = known.or_else(|| base.map(|base| self.owner.copy_of(base)));
        let added_constants =
            self.history.get().map_or_else(|| self.owner.allocate(Mutex::default()), |old| old.added_constants);
        self.history.set(Some(self.owner.allocate(History { latest: Low::new(latest), base, added_constants })));
    }

    /// One of this version's attributes that hold annotations, with its constants numbered as reflection has them.
    pub fn reflected_annotations(&'static self, name: &[u8], body: &'static [u8]) -> Cow<'static, [u8]> {
        let Some(history) = self.original.and_then(|original| original.get().history.get()) else { return body.into() };
        let mut added = history.added_constants.lock();
        let renumber = |index| {
            let constant = self.pool_file().constant(index);
            let position = added.iter().position(|known| is_same_constant(*known, constant)).unwrap_or_else(|| {
                added.push(constant);
                added.len() - 1
            });
            u16::try_from(self.original().pool.len() + position).unwrap_or(0)
        };
        renumber_annotations(name, body, renumber).into()
    }

    /// For an index past the class's own constants, in [`Class::reflected_annotations`].
    pub fn added_constant(&self, index: u16) -> Option<Constant<'static>> {
        self.history.get()?.added_constants.lock().get(usize::from(index).checked_sub(self.pool.len())?).copied()
    }

    /// For a class that is unseen, as it is linked: shows it to the transformer, as if it were being defined now.
    pub(super) fn transform_late(&'static self, thread: &Thread) -> Result<()> {
        if TRANSFORMER.get().is_none() || self.history.get().is_some() {
            return Ok(());
        }
        let subject = Subject { redefined: None, ..self.as_subject(thread) };
        let Some(transformed) = transform(thread, subject, self.base_bytes())? else { return Ok(()) };
        let file = self.parse_version(thread, &transformed.bytes)?;
        match self.pool_file().check_redefinition(file) {
            Ok(()) => install(thread, &[(self, self.new_version(thread, file)?, transformed.base.as_deref())]),
            Err(change) => {
                warn(format_args!("Warning: {self} is not transformed, as it was loaded early and an agent {change}"))
            }
        }
        Ok(())
    }

    /// Gives modifiable classes new bytes: all of them at one instant, or none.
    pub fn redefine(thread: &Thread, changes: &[(&'static Self, Transformed)]) -> Result<()> {
        let mut versions = Vec::new();
        for (class, Transformed { bytes, base }) in changes {
            class.link(thread)?;
            let latest = class.latest();
            let version = if latest.pool_file().bytes() == bytes {
                latest
            } else {
                let file = class.parse_version(thread, bytes)?;
                class.pool_file().check_redefinition(file).or_else(|change| refuse(thread, change))?;
                class.new_version(thread, file)?
            };
            versions.push((*class, version, base.as_deref()));
        }
        install(thread, &versions);
        // Reflection keeps what it knows of a class, inherited members included, for as long as this count stands.
        let is_affected = |class: &&Self| versions.iter().any(|(changed, ..)| class.is_subtype_of(changed));
        for mirror in Self::all(thread).into_iter().filter(is_affected).map(Self::mirror) {
            REDEFINED_COUNT.set(mirror, REDEFINED_COUNT.get(mirror).wrapping_add(1));
        }
        Ok(())
    }

    fn parse_version(&self, thread: &Thread, bytes: &[u8]) -> Result<&'static ClassFile<'static>> {
        let how = Definition { name: Some(self.name), ..Definition::default() };
        Ok(self.owner.allocate(self.loader().parse(thread, self.owner.copy_of(bytes).get(), &how, false)?))
    }

    /// `file` declares what the class's own does. It is verified even for one of the JDK's classes.
    fn new_version(&'static self, thread: &Thread, file: &'static ClassFile<'static>) -> Result<&'static Self> {
        let place = Self::reserve(self.owner, 0);
        // SAFETY: the record is placed below, before anything follows this reference.
        let holder = unsafe { Low::from_address(place.address) };
        let methods = self.owner.slice_from_fn(file.methods().len(), |index| {
            let member = &file.methods()[index];
            let original = self.declared_method(file.utf8(member.name), file.utf8(member.descriptor));
            original.expect("the versions have been compared").revised(holder, index)
        });
        let entry = ClassEntry::find(file.bytes(), Origin::Unknown);
        let version = Self {
            mirror: AtomicU32::new(self.mirror.load(Ordering::Acquire)),
            original: Some(Low::new(self)),
            keys: ClassKeys::new(entry, STANDING_OF_VERSION, [&self.keys].into_iter()),
            file: Some(Low::new(file)),
            fields: self.fields,
            methods,
            pool: self.owner.zeroed_words(file.constant_count()),
            ..Self::bare(place, self.name, self.package(), self.flags, self.superclass(), &[], false)
        };
        let version = version.place(place.address, &[]);
        version.remember(file.this_class(), self.address());
        if vm().options.verification != Verification::None {
            version.verify(thread, file)?;
        }
        Ok(version)
    }
}

fn is_same_constant(first: Constant<'_>, second: Constant<'_>) -> bool {
    match (first, second) {
        (Constant::Float(first), Constant::Float(second)) => first.to_bits() == second.to_bits(),
        (Constant::Double(first), Constant::Double(second)) => first.to_bits() == second.to_bits(),
        _ => first == second,
    }
}

fn refuse(thread: &Thread, change: SchemaChange) -> Result<()> {
    thread.throw(&exceptions::UNSUPPORTED_OPERATION, format_args!("class redefinition failed: {change}"))
}

/// A method whose code stays the same keeps its record, and with it its profile and all the code that inlines it.
fn install(thread: &Thread, versions: &[(&'static Class, &'static Class, Option<&[u8]>)]) {
    thread.stop_world(|world| {
        for &(class, version, base) in versions {
            for new in version.methods().iter().filter(|method| method.member().has_code()) {
                let (original, running) = (new.original(), new.original().latest());
                // A version that lost a race, or is installed again, may have records that are already replaced.
                if !new.is_replaced() && !new.runs_like(running) {
                    running.forward_to(new);
                    original.forward_to(new);
                }
            }
            class.note_history(version, base);
        }
        assumptions::invalidate_users_of_replaced_methods(world);
    });
}
