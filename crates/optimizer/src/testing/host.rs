//! A [`Host`] over a fixed set of classes. Everything that it is given is leaked.

use std::cell::RefCell;
use std::collections::HashMap;

use dewar_classfile::{
    AccessFlags, ClassFile, Constant, FieldType, Instruction, InvokeKind, Kind, MemberRef, MethodDescriptor,
    ParseOptions, decode,
};
use dewar_host::{
    Callee, ClassId, ClassInfo, FieldId, FieldInfo, Host, KnownClass, MethodHints, MethodId, MethodInfo, ObjectId,
    TrapReason, TypeProfile, Value, abi,
};
use dewar_x64::CpuFeatures;

use super::assemble::{Notes, assemble};

const VTABLE: i32 = 128;

#[derive(Clone)]
struct Class {
    info: ClassInfo<'static>,
    /// The superclass first.
    supertypes: Vec<ClassId>,
    size: u32,
    methods: std::ops::Range<usize>,
    fields: std::ops::Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Object {
    Mirror(ClassId),
    String(&'static [u8]),
}

pub struct MockHost {
    pub cpu: CpuFeatures,
    notes: Notes,
    classes: RefCell<Vec<Class>>,
    names: RefCell<HashMap<&'static [u8], ClassId>>,
    methods: Vec<MethodInfo<'static>>,
    fields: Vec<FieldInfo<'static>>,
    objects: RefCell<Vec<Object>>,
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap_or_default()
}

impl MockHost {
    /// A supertype must come before its subtypes.
    pub fn new(source: &str) -> MockHost {
        let (classes, notes) = assemble(source);
        let mut host = MockHost {
            cpu: CpuFeatures::ALL,
            notes,
            classes: RefCell::default(),
            names: RefCell::default(),
            methods: Vec::new(),
            fields: Vec::new(),
            objects: RefCell::default(),
        };
        for bytes in classes {
            let file = ClassFile::parse(bytes.leak(), ParseOptions::default()).expect("a test's class is well formed");
            host.define(Box::leak(Box::new(file)));
        }
        host
    }

    pub fn class_id(&self, name: &str) -> ClassId {
        self.find_class(name.as_bytes()).unwrap_or_else(|| panic!("no class is called {name}"))
    }

    /// By `Class.name`.
    pub fn method_id(&self, name: &str) -> MethodId {
        let index = self.methods.iter().position(|method| self.key(method.holder, method.name) == name);
        MethodId(index.unwrap_or_else(|| panic!("no method is called {name}")) as u32)
    }

    fn key(&self, holder: ClassId, member: &[u8]) -> String {
        format!("{}.{}", text(self.class(holder).name), text(member))
    }

    fn site_notes(&self, method: MethodId, bci: u16) -> &[String] {
        let method = self.method(method);
        self.notes.at(&format!("{}@{bci}", self.key(method.holder, method.name)))
    }

    fn counts(&self, method: MethodId, bci: u16) -> Option<Vec<u32>> {
        let counts: Vec<u32> = self.site_notes(method, bci).iter().filter_map(|word| word.parse().ok()).collect();
        (!counts.is_empty()).then_some(counts)
    }

    fn add_class(&self, name: &'static [u8], flags: AccessFlags, supertypes: Vec<ClassId>) -> ClassId {
        let superclass = supertypes.first().copied();
        let depth = self.superclasses(superclass).count();
        let is_primary = !flags.is_interface() && depth < abi::class::DISPLAY_DEPTH;
        let info = ClassInfo {
            name,
            flags,
            is_boot: name.starts_with(b"java/") || name.starts_with(b"jdk/"),
            is_primitive: false,
            is_leaf: flags.is_final(),
            superclass,
            element: None,
            check_offset: if is_primary { abi::class::DISPLAY + 4 * depth as i32 } else { abi::class::SECONDARY },
            instance_size: None,
        };
        let mut classes = self.classes.borrow_mut();
        let id = ClassId(classes.len() as u32);
        let size = superclass.map_or(abi::object::FIELDS as u32, |superclass| classes[superclass.0 as usize].size);
        classes.push(Class { info, supertypes, size, methods: 0..0, fields: 0..0 });
        self.names.borrow_mut().insert(name, id);
        id
    }

    fn define(&mut self, file: &'static ClassFile<'static>) {
        let names = file.super_name().into_iter().chain(file.interfaces().map(|index| file.class_name(index)));
        let holder = self.add_class(file.name(), file.flags(), names.map(|name| self.class_id(text(name))).collect());
        let mut class = self.entry(holder);
        class.fields = self.fields.len()..self.fields.len() + file.fields().len();
        for member in file.fields() {
            let (name, descriptor, flags) = (file.utf8(member.name), file.utf8(member.descriptor), member.flags);
            let kind = FieldType(descriptor).kind();
            let offset = class.size.next_multiple_of(kind.size()) as i32;
            if !flags.is_static() {
                class.size = offset as u32 + kind.size();
            }
            let (is_stable, is_weak) = (false, name == b"referent");
            let offset = if flags.is_static() { 0 } else { offset };
            let is_truly_final = flags.is_final();
            self.fields.push(FieldInfo {
                holder,
                name,
                descriptor,
                kind,
                flags,
                offset,
                is_truly_final,
                is_stable,
                is_weak,
            });
        }
        class.info.instance_size = (!file.flags().is_abstract()).then(|| class.size.next_multiple_of(8));
        class.methods = self.methods.len()..self.methods.len() + file.methods().len();
        for member in file.methods() {
            let (name, descriptor) = (file.utf8(member.name), MethodDescriptor(file.utf8(member.descriptor)));
            let words = self.notes.at(&self.key(holder, name));
            let overridden = class.info.superclass.and_then(|above| self.find_method(above, name, descriptor.0));
            let own_offset = (!file.flags().is_interface()).then_some(VTABLE + 4 * self.methods.len() as i32);
            self.methods.push(MethodInfo {
                holder,
                name,
                descriptor,
                flags: member.flags,
                hints: words.iter().filter_map(|word| MethodHints::from_name(&word.to_uppercase())).collect(),
                class_file: file,
                code: file.code(member),
                vtable_offset: overridden.and_then(|method| self.method(method).vtable_offset).or(own_offset),
                has_run: true,
                has_profile: true,
                optimized_bytes: None,
            });
        }
        self.classes.borrow_mut()[holder.0 as usize] = class;
    }

    fn entry(&self, class: ClassId) -> Class {
        self.classes.borrow()[class.0 as usize].clone()
    }

    fn superclasses(&self, class: Option<ClassId>) -> impl Iterator<Item = ClassId> {
        std::iter::successors(class, |&class| self.class(class).superclass)
    }

    /// Makes array classes and primitive types as they are asked for.
    fn find_class(&self, name: &[u8]) -> Option<ClassId> {
        if let Some(&class) = self.names.borrow().get(name) {
            return Some(class);
        }
        let component = FieldType(name).component()?;
        let element = match component.class_name() {
            Some(name) => self.find_class(name)?,
            None => self.add_class(component.kind().name().as_bytes(), AccessFlags::FINAL, Vec::new()),
        };
        let array = self.add_class(name.to_vec().leak(), AccessFlags::FINAL, vec![ClassId(0)]);
        let mut classes = self.classes.borrow_mut();
        classes[element.0 as usize].info.is_primitive = !component.kind().is_reference();
        let of = classes[element.0 as usize].info;
        let info = &mut classes[array.0 as usize].info;
        (info.element, info.is_leaf) = (Some((component.kind(), element)), of.is_leaf);
        info.check_offset =
            if of.check_offset == abi::class::SECONDARY { of.check_offset } else { of.check_offset + 4 };
        Some(array)
    }

    /// Searches `class`, its superclasses, and then their interfaces.
    fn search<T>(&self, class: ClassId, find: &impl Fn(&Class) -> Option<T>) -> Option<T> {
        let class = self.entry(class);
        find(&class).or_else(|| class.supertypes.iter().find_map(|&above| self.search(above, find)))
    }

    fn find_method(&self, class: ClassId, name: &[u8], descriptor: &[u8]) -> Option<MethodId> {
        let matches =
            |&index: &usize| self.methods[index].name == name && self.methods[index].descriptor.0 == descriptor;
        self.search(class, &|class| class.methods.clone().find(matches)).map(|index| MethodId(index as u32))
    }

    fn find_field(&self, class: ClassId, matches: impl Fn(&FieldInfo) -> bool) -> Option<FieldId> {
        let index = self.search(class, &|class| class.fields.clone().find(|&index| matches(&self.fields[index])));
        index.map(|index| FieldId(index as u32))
    }

    fn member_at(&self, method: MethodId, bci: u16) -> Option<(Instruction<'_>, MemberRef<'_>)> {
        use Instruction::*;
        let method = self.method(method);
        match decode(method.code?.bytecode, bci.into()).ok()?.0 {
            Invoke { kind: InvokeKind::Dynamic, .. } => None,
            found
            @ (GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) | Invoke { index, .. }) => {
                Some((found, method.class_file.member_ref(index)))
            }
            _ => None,
        }
    }

    fn instantiable_subtypes(&self, of: ClassId) -> impl Iterator<Item = ClassId> {
        let all = (0..self.classes.borrow().len() as u32).map(ClassId);
        all.filter(move |&class| self.class(class).instance_size.is_some() && self.is_subtype(class, of))
    }

    fn intern(&self, object: Object) -> ObjectId {
        let mut objects = self.objects.borrow_mut();
        if !objects.contains(&object) {
            objects.push(object);
        }
        ObjectId(objects.iter().take_while(|&&known| known != object).count() as u32)
    }
}

fn the_only<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|item| item == *first))
}

impl Host for MockHost {
    fn target(&self) -> &dyn dewar_host::Target {
        &dewar_host::OwnTarget
    }

    fn cpu(&self) -> CpuFeatures {
        self.cpu
    }

    fn method(&self, method: MethodId) -> MethodInfo<'_> {
        self.methods[method.0 as usize]
    }

    fn class(&self, class: ClassId) -> ClassInfo<'_> {
        self.classes.borrow()[class.0 as usize].info
    }

    fn field(&self, field: FieldId) -> FieldInfo<'_> {
        self.fields[field.0 as usize]
    }

    fn known_class(&self, class: KnownClass) -> ClassId {
        self.class_id(&format!("java/lang/{class:?}"))
    }

    fn primitive_array(&self, element: Kind) -> ClassId {
        self.class_id(text(&[b'[', element.descriptor()]))
    }

    fn array_of(&self, component: ClassId) -> ClassId {
        let info = self.class(component);
        match Kind::ALL.into_iter().find(|kind| info.is_primitive && kind.name() == text(info.name)) {
            Some(kind) => self.primitive_array(kind),
            None if info.element.is_some() => self.class_id(&format!("[{}", text(info.name))),
            None => self.class_id(&format!("[L{};", text(info.name))),
        }
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        !self.notes.has(text(self.class(class).name), "uninitialized")
    }

    fn is_subtype(&self, sub: ClassId, of: ClassId) -> bool {
        if let (Some((_, sub)), Some((_, of))) = (self.class(sub).element, self.class(of).element) {
            return self.is_subtype(sub, of);
        }
        sub == of || self.classes.borrow()[sub.0 as usize].supertypes.iter().any(|&above| self.is_subtype(above, of))
    }

    fn class_of_descriptor(&self, _context: ClassId, descriptor: &[u8]) -> Option<ClassId> {
        self.find_class(FieldType(descriptor).class_name()?)
    }

    fn field_at_offset(&self, class: ClassId, offset: i64) -> Option<FieldId> {
        self.find_field(class, |field| !field.flags.is_static() && i64::from(field.offset) == offset)
    }

    fn field_named(&self, class: ClassId, name: &[u8]) -> Option<FieldId> {
        self.find_field(class, |field| field.holder == class && field.name == name)
    }

    fn mirror_record_offset(&self) -> i32 {
        abi::object::FIELDS
    }

    fn resolved_class(&self, method: MethodId, index: u16) -> Option<ClassId> {
        self.find_class(self.method(method).class_file.class_name(index))
    }

    fn resolved_field(&self, method: MethodId, bci: u16) -> Option<FieldId> {
        let (_, member) = self.member_at(method, bci)?;
        self.find_field(self.resolved_class(method, member.class)?, |field| field.name == member.name)
    }

    fn resolved_callee(&self, method: MethodId, bci: u16) -> Option<Callee> {
        let (invoke, member) = self.member_at(method, bci)?;
        let method = self.find_method(self.resolved_class(method, member.class)?, member.name, member.descriptor)?;
        let is_virtual =
            matches!(invoke, Instruction::Invoke { kind: InvokeKind::Virtual | InvokeKind::Interface, .. })
                && !self.method(method).flags.intersects(AccessFlags::FINAL | AccessFlags::PRIVATE);
        Some(Callee { method, is_virtual, appendix: None })
    }

    fn resolved_constant(&self, method: MethodId, index: u16) -> Option<Value> {
        let file = self.methods[method.0 as usize].class_file;
        Some(Value::Object(match file.constant(index) {
            Constant::String(index) => self.intern(Object::String(file.utf8(index))),
            Constant::Class(_) => self.mirror(self.resolved_class(method, index)?),
            _ => return None,
        }))
    }

    fn select(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        let declared = self.method(declared);
        let found = self.find_method(receiver, declared.name, declared.descriptor.0)?;
        (self.is_subtype(receiver, declared.holder) && !self.method(found).flags.is_abstract()).then_some(found)
    }

    fn unique_target(&self, receiver: ClassId, declared: MethodId) -> Option<MethodId> {
        the_only(self.instantiable_subtypes(receiver).map(|class| self.select(class, declared)))?
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.class_id(if self.mirrored_class(object).is_some() { "java/lang/Class" } else { "java/lang/String" })
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        self.intern(Object::Mirror(class))
    }

    fn mirrored_class(&self, mirror: ObjectId) -> Option<ClassId> {
        if let Some(&Object::Mirror(class)) = self.objects.borrow().get(mirror.0 as usize) { Some(class) } else { None }
    }

    fn array_length(&self, _array: ObjectId) -> Option<i32> {
        None
    }

    fn constant_field(&self, _object: Option<ObjectId>, field: FieldId) -> Option<Value> {
        let field = self.field(field);
        let [.., sign, value] = self.notes.at(&self.key(field.holder, field.name)) else { return None };
        value.parse().ok().filter(|_| sign == "=").map(Value::Int)
    }

    fn array_element(&self, _array: ObjectId, _index: i32) -> Option<Value> {
        None
    }

    fn method_handle_target(&self, _handle: ObjectId) -> Option<MethodId> {
        None
    }

    fn member_target(&self, _member_name: ObjectId) -> Option<MethodId> {
        None
    }

    fn call_site_target(&self, _call_site: ObjectId) -> Option<ObjectId> {
        None
    }

    fn branch_profile(&self, method: MethodId, bci: u16) -> Option<(u32, u32)> {
        self.counts(method, bci).map(|counts| (counts[0], counts[1]))
    }

    fn switch_profile(&self, method: MethodId, bci: u16) -> Option<Vec<u32>> {
        self.counts(method, bci)
    }

    fn type_profile(&self, method: MethodId, bci: u16) -> Option<TypeProfile> {
        let mut profile = None;
        for (name, count) in self.site_notes(method, bci).iter().filter_map(|word| word.split_once('=')) {
            let (profile, count): (&mut TypeProfile, u32) = (profile.get_or_insert_default(), count.parse().ok()?);
            match name {
                "null" => profile.nulls = count,
                "other" => profile.others = count,
                _ => profile.classes.push((self.class_id(name), count)),
            }
        }
        profile
    }

    fn has_trapped(&self, method: MethodId, bci: u16, reason: TrapReason) -> bool {
        self.site_notes(method, bci).contains(&format!("!{reason:?}"))
    }
}
