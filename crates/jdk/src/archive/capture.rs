//! Copying objects out of the heap. Nothing here collects, so it works on raw references.

use dewar_classfile::Kind;
use dewar_heap::ObjectRef;
use dewar_heap::layout::{CLASS_OFFSET, STATUS_HASH_MASK, STATUS_HASH_SHIFT, STATUS_OFFSET};
use dewar_runtime::{Class, Field, Handle, Module, Record, Thread, classes, vm};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::format::{Graph, Link, Outsider, Target};

/// Besides enums, the classes whose static fields hold objects that the JDK compares by identity, or hands out.
const CONSTANT_HOLDERS: &[&str] = &[
    "java/lang/Boolean",
    "java/lang/Module",
    "java/lang/ModuleLayer",
    "java/lang/module/Configuration",
    "java/util/ArrayList",
    "java/util/Collections",
    "java/util/HashSet",
    "java/util/ImmutableCollections",
    "java/util/Optional",
    "java/util/concurrent/CopyOnWriteArrayList",
];

/// The fields that belong to one run. They are saved as zeroes, and each run sets them again.
const PER_RUN_FIELDS: &[(&str, &[&str])] = &[
    ("java/lang/ClassLoader", &["vmrecord", "classLoaderValueMap"]),
    ("java/lang/Module", &["vmrecord", "enableNativeAccess"]),
    ("jdk/internal/loader/BuiltinClassLoader", &["ucp", "resourceCache"]),
];

/// What the image must not copy: objects that exist once, and ways to a file. A JDK whose loaders led to one would
/// get no image.
const REFUSED_CLASSES: &[&str] = &[
    "java/lang/Class",
    "java/lang/Enum",
    "java/lang/Thread",
    "java/lang/ref/Reference",
    "java/io/File",
    "java/net/URL",
    "jdk/internal/loader/URLClassPath",
    "sun/nio/fs/UnixPath",
];

/// What is known of a class whose instances are saved.
struct Treatment {
    position: u32,
    per_run_fields: SmallVec<[&'static Field; 4]>,
}

pub struct Capture<'a> {
    thread: &'a Thread,
    bytes: Vec<u8>,
    /// The originals of the objects in `bytes` whose references are still to be followed, with their offsets.
    pending: Vec<(ObjectRef, usize)>,
    links: FxHashMap<ObjectRef, Link>,
    classes: Vec<&'static Class>,
    treatments: FxHashMap<u32, Treatment>,
    constants: FxHashMap<ObjectRef, &'static Field>,
    outsiders: Vec<Original>,
    named_modules: Vec<(Link, &'static Module)>,
}

enum Original {
    Literal(Vec<u8>),
    Constant(&'static Field, u32),
}

impl<'a> Capture<'a> {
    pub fn new(thread: &'a Thread) -> Self {
        const USUAL_OBJECTS: usize = 14_000;
        let mut capture = Self {
            thread,
            bytes: Vec::with_capacity(32 * USUAL_OBJECTS),
            pending: Vec::new(),
            links: FxHashMap::with_capacity_and_hasher(USUAL_OBJECTS, Default::default()),
            classes: Vec::new(),
            treatments: FxHashMap::default(),
            constants: FxHashMap::default(),
            outsiders: Vec::new(),
            named_modules: Vec::new(),
        };
        for class in CONSTANT_HOLDERS.iter().filter_map(|name| vm().boot_loader.loaded_class(name.as_bytes())) {
            capture.note_constants(class);
        }
        capture
    }

    /// Adds `root` and all that it leads to. Fails with a description of an object that cannot be saved.
    pub fn add(&mut self, root: Handle) -> Result<Link, String> {
        let link = self.link_to(root.raw())?;
        let mut slots = Vec::new();
        while let Some((original, start)) = self.pending.pop() {
            // SAFETY: the object is live, as nothing has collected since it was found.
            unsafe { original.for_each_slot(|slot| slots.push(start + slot.address() - original.address())) };
            for offset in slots.drain(..) {
                let target = ObjectRef(u32::from_ne_bytes(*self.word(offset)));
                *self.word(offset) = self.link_to(target)?.0.to_ne_bytes();
            }
        }
        Ok(link)
    }

    /// The `java.lang.Module`s found so far, with their records.
    pub fn named_modules(&self) -> &[(Link, &'static Module)] {
        &self.named_modules
    }

    pub fn graph(&self) -> Graph<'_> {
        let outsiders = self.outsiders.iter().map(|original| match *original {
            Original::Literal(ref text) => Outsider::Literal(text),
            Original::Constant(field, hash) => {
                Outsider::Constant { class: field.holder().name(), field: field.index(), hash }
            }
        });
        let classes = self.classes.iter().map(|class| serde_bytes::Bytes::new(class.name())).collect();
        Graph { objects: &self.bytes, classes, outsiders: outsiders.collect() }
    }

    fn word(&mut self, offset: usize) -> &mut [u8; 4] {
        self.bytes[offset..].first_chunk_mut().expect("the word is inside an object")
    }

    fn note_constants(&mut self, class: &'static Class) {
        for field in class.fields().iter().filter(|field| field.is_static() && field.kind() == Kind::Reference) {
            if let Some(object) = field.get(self.thread, None).object() {
                self.constants.entry(object.raw()).or_insert(field);
            }
        }
    }

    fn link_to(&mut self, object: ObjectRef) -> Result<Link, String> {
        if object.is_null() {
            return Ok(Link::to(Target::Null));
        } else if let Some(link) = self.links.get(&object) {
            return Ok(*link);
        }
        let thread = self.thread;
        // SAFETY: the object was found in a live one, and nothing has collected since.
        let link = thread.scope(|| self.link_to_new(unsafe { thread.handle(object) }.expect("it is not null")))?;
        self.links.insert(object, link);
        Ok(link)
    }

    fn link_to_new(&mut self, object: Handle) -> Result<Link, String> {
        let class = object.class();
        if class.superclass().is_some_and(|parent| parent.name() == b"java/lang/Enum") {
            self.note_constants(class);
        }
        // SAFETY: a handle's object is live.
        let hash = unsafe { object.raw().status() }.load(std::sync::atomic::Ordering::Relaxed) & STATUS_HASH_MASK;
        let outsider = if class == classes::STRING.get() {
            object.is_interned().then(|| Original::Literal(object.to_mutf8()))
        } else {
            self.constants.get(&object.raw()).map(|field| Original::Constant(field, hash >> STATUS_HASH_SHIFT))
        };
        if let Some(outsider) = outsider {
            self.outsiders.push(outsider);
            return Ok(Link::to(Target::Outsider(self.outsiders.len() - 1)));
        }
        let link = Link::to(Target::Object(self.copy(object, hash)?));
        if class == classes::MODULE.get() {
            let module = Module::of(self.thread, object);
            self.named_modules.extend(module.name().map(|_| (link, module)));
        }
        Ok(link)
    }

    /// Returns the copy's offset. Its references are still the heap's.
    fn copy(&mut self, object: Handle, status: u32) -> Result<usize, String> {
        let (class, original, start) = (object.class(), object.raw(), self.bytes.len());
        if !self.treatments.contains_key(&class.address()) {
            let treatment = Treatment { position: self.classes.len() as u32, per_run_fields: per_run_fields(class)? };
            self.treatments.insert(class.address(), treatment);
            self.classes.push(class);
        }
        // SAFETY: a handle's object is live, and no other thread knows the boot layer yet.
        self.bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(original.field(0), original.size()) });
        let treatment = &self.treatments[&class.address()];
        for field in &treatment.per_run_fields {
            self.bytes[start + field.offset()..][..field.kind().size() as usize].fill(0);
        }
        *self.word(start + CLASS_OFFSET) = treatment.position.to_ne_bytes();
        *self.word(start + STATUS_OFFSET) = status.to_ne_bytes();
        self.pending.push((original, start));
        Ok(start)
    }
}

/// Fails if the class's instances cannot be saved.
fn per_run_fields(class: &'static Class) -> Result<SmallVec<[&'static Field; 4]>, String> {
    let is_refused = |class: &Class| REFUSED_CLASSES.iter().any(|name| name.as_bytes() == class.name());
    if !class.loader().is_boot() || class.innermost().is_hidden() || class.ancestry().any(is_refused) {
        return Err(format!("an instance of {class}"));
    }
    let mut fields = SmallVec::new();
    for ancestor in class.ancestry() {
        let entry = PER_RUN_FIELDS.iter().find(|entry| entry.0.as_bytes() == ancestor.name());
        for name in entry.map_or(&[][..], |entry| entry.1) {
            fields.push(ancestor.field_named(name.as_bytes()).ok_or_else(|| format!("{ancestor} without {name}"))?);
        }
    }
    Ok(fields)
}
