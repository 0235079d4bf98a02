//! Resolving a class's constants, once each (JVMS 5.4.3).

use std::sync::atomic::Ordering;

use dewar_classfile::{ClassFile, Constant, FieldType, InvokeKind, Kind};

use crate::{Class, Field, Handle, Method, Record, Result, Thread, Value, access, exceptions, resolve};

/// A loadable constant's value.
#[derive(Clone, Copy)]
pub struct PoolValue {
    pub kind: Kind,
    pub value: Value,
}

impl Class {
    /// Runs `resolve` unless it has failed for `key` before: then it fails again in the same way. `key` is the address
    /// of the word that would have held the result.
    pub(super) fn failing_consistently<T>(
        &self,
        thread: &Thread,
        key: usize,
        resolve: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(error) = self.owner.failure(key) {
            return thread.throw_again(error);
        }
        resolve().inspect_err(|_| {
            let error = thread.pending_exception().filter(|error| error.is_instance_of(exceptions::LINKAGE.get()));
            error.inspect(|error| self.owner.remember_failure(key, *error));
        })
    }

    /// A cell that holds `value` for as long as the class is loaded.
    pub(super) fn constant_cell(&self, kind: Kind, value: Value) -> u32 {
        let cell = if kind == Kind::Reference { self.owner.cells(1).address() } else { self.owner.allocate_bytes(8) };
        // SAFETY: the cell is fresh, and of the right sort.
        unsafe { value.store(kind.on_stack(), cell) };
        cell as u32
    }

    pub(super) fn pool_file(&self) -> &'static ClassFile<'static> {
        self.file().expect("a class with constants has a file")
    }

    /// The address of what a constant resolved to.
    #[inline]
    pub(crate) fn resolved(&self, index: u16) -> Option<u32> {
        self.pool.get().get(usize::from(index)).map(|word| word.load(Ordering::Acquire)).filter(|word| *word != 0)
    }

    /// Of racing threads, the first wins.
    pub(super) fn remember(&self, index: u16, address: u32) -> u32 {
        self.pool[usize::from(index)]
            .compare_exchange(0, address, Ordering::AcqRel, Ordering::Acquire)
            .err()
            .unwrap_or(address)
    }

    #[inline]
    fn resolve_once(&self, thread: &Thread, index: u16, resolve: impl FnOnce() -> Result<u32>) -> Result<u32> {
        if let Some(address) = self.resolved(index) {
            return Ok(address);
        }
        let key = self.pool[usize::from(index)].as_ptr() as usize;
        thread.scope(|| self.failing_consistently(thread, key, resolve)).map(|address| self.remember(index, address))
    }

    pub fn resolved_class(&self, index: u16) -> Option<&'static Self> {
        let address =
            self.resolved(index).filter(|_| matches!(self.pool_file().constant(index), Constant::Class(_)))?;
        // SAFETY: a class constant resolves to a class.
        Some(unsafe { Self::from_address(address) })
    }

    /// `index` is a class constant.
    pub fn resolve_class(&'static self, thread: &Thread, index: u16) -> Result<&'static Self> {
        let address = self.resolve_once(thread, index, || {
            let class = self.load_named(thread, self.pool_file().class_name(index))?;
            access::check_class(thread, self.original(), class).map(|()| class.address())
        })?;
        // SAFETY: a class constant resolves to a class.
        Ok(unsafe { Self::from_address(address) })
    }

    /// Settles what a class constant means, for a class of the VM's own making.
    pub fn bind_class_constant(&self, index: u16, class: &'static Self) {
        assert!(matches!(self.pool_file().constant(index), Constant::Class(_)));
        self.owner.depend_on(class.owner);
        self.remember(index, class.address());
    }

    /// What a name means in this class's constants: a hidden class can name itself.
    fn load_named(&'static self, thread: &Thread, name: &[u8]) -> Result<&'static Self> {
        if self.is_hidden() && self.pool_file().name() == name {
            Ok(self)
        } else {
            self.loader().load_class(thread, name)
        }
    }

    pub(crate) fn resolved_field(&self, index: u16) -> Option<&'static Field> {
        // SAFETY: the callers take `index` from a verified field instruction.
        self.resolved(index).map(|address| unsafe { Field::from_address(address) })
    }

    /// `index` is a field constant.
    pub fn resolve_field(&'static self, thread: &Thread, index: u16) -> Result<&'static Field> {
        let address = self.resolve_once(thread, index, || {
            let named = self.pool_file().member_ref(index);
            let class = self.resolve_class(thread, named.class)?;
            resolve::field(thread, Some(self.original()), class, named.name, named.descriptor).map(Field::address)
        })?;
        // SAFETY: a field constant resolves to a field.
        Ok(unsafe { Field::from_address(address) })
    }

    /// `index` is a method or interface method constant.
    pub fn resolve_method(&'static self, thread: &Thread, index: u16) -> Result<&'static Method> {
        let address = self.resolve_once(thread, index, || {
            let named = self.pool_file().member_ref(index);
            let class = self.resolve_class(thread, named.class)?;
            if class.is_interface() != named.is_interface {
                let (found, expected) =
                    if named.is_interface { ("class", "interface") } else { ("interface", "class") };
                let message = format_args!("Found {found} {class}, but {expected} was expected");
                return thread.throw(&exceptions::INCOMPATIBLE_CLASS_CHANGE, message);
            }
            let method = resolve::method(thread, Some(self.original()), class, named.name, named.descriptor)?;
            // The boot loader's code is trusted to have receivers of the right types.
            Ok(if self.loader().is_boot() { method } else { method.through(class) }.address())
        })?;
        // SAFETY: a method constant resolves to a method.
        Ok(unsafe { Method::from_address(address) }.declared())
    }

    /// The method that an invoke instruction calls, or dispatches on.
    pub(crate) fn resolve_invoke(
        &'static self,
        thread: &Thread,
        index: u16,
        kind: InvokeKind,
    ) -> Result<&'static Method> {
        let method = self.resolve_method(thread, index)?;
        if let Some(callee) = self.resolved_invoke(index, kind) {
            return Ok(callee);
        }
        let class = self.resolve_class(thread, self.pool_file().member_ref(index).class)?;
        resolve::for_invoke(thread, Some(self.original()), class, method, kind)
    }

    /// Like [`Class::resolve_invoke`], if the constant has been resolved and the invoke would not throw.
    pub(crate) fn resolved_invoke(&'static self, index: u16, kind: InvokeKind) -> Option<&'static Method> {
        // SAFETY: the callers take `index` from a verified invoke.
        let method = unsafe { Method::from_address(self.resolved(index)?) };
        if kind != InvokeKind::Special || method.is_constructor() {
            return Some(method).filter(|method| method.is_static() == (kind == InvokeKind::Static));
        }
        let class = self.resolved_class(self.pool_file().member_ref(index).class)?;
        resolve::invoked(Some(self.original()), class, method.declared(), kind).ok()
    }

    /// The kind of value that an `ldc` of this constant gives.
    pub(crate) fn constant_kind(&self, index: u16) -> Kind {
        match self.pool_file().constant(index) {
            Constant::Dynamic { .. } => FieldType(self.pool_file().dynamic_ref(index).descriptor).kind(),
            _ => Kind::Reference,
        }
    }

    /// The address of the cell with the value of a constant that is not a plain number, if it has been resolved.
    pub(crate) fn resolved_cell(&self, index: u16) -> Option<u32> {
        match self.resolved_class(index) {
            Some(class) => Some(class.mirror().cell().address() as u32),
            None => self.resolved(index),
        }
    }

    pub(crate) fn resolve_cell(&'static self, thread: &Thread, index: u16) -> Result<u32> {
        let file = self.pool_file();
        let in_cell = |resolve: &dyn Fn() -> Result<Value>| {
            self.resolve_once(thread, index, || Ok(self.constant_cell(self.constant_kind(index), resolve()?)))
        };
        match file.constant(index) {
            Constant::Class(_) => Ok(self.resolve_class(thread, index)?.mirror().cell().address() as u32),
            Constant::String(text) => in_cell(&|| Ok(thread.intern_mutf8(file.utf8(text))?.into())),
            Constant::MethodType(descriptor) => {
                in_cell(&|| Ok(self.method_type(thread, file.utf8(descriptor))?.into()))
            }
            Constant::MethodHandle { kind, reference } => in_cell(&|| self.link_method_handle(thread, kind, reference)),
            Constant::Dynamic { .. } => in_cell(&|| self.link_dynamic_constant(thread, index)),
            _ => thread.throw(&exceptions::VERIFY, format_args!("Constant {index} of {self} cannot be loaded")),
        }
    }

    /// What `ldc` gives.
    pub fn resolve_constant(&'static self, thread: &Thread, index: u16) -> Result<PoolValue> {
        let (kind, value) = match self.pool_file().constant(index) {
            Constant::Integer(value) => (Kind::Int, value.into()),
            Constant::Long(value) => (Kind::Long, value.into()),
            Constant::Float(value) => (Kind::Float, value.into()),
            Constant::Double(value) => (Kind::Double, value.into()),
            _ => {
                let (kind, cell) = (self.constant_kind(index), self.resolve_cell(thread, index)?);
                // SAFETY: the cell holds a value of the constant's kind.
                (kind, unsafe { Value::load(thread, kind, cell as usize) })
            }
        };
        Ok(PoolValue { kind, value })
    }

    /// A loadable constant, with a primitive boxed.
    pub fn resolve_boxed_constant(&'static self, thread: &Thread, index: u16) -> Result<Option<Handle>> {
        let constant = self.resolve_constant(thread, index)?;
        thread.box_value(constant.kind, constant.value)
    }

    /// A type that one of this class's descriptors names, with the access check.
    pub fn resolve_type(&'static self, thread: &Thread, field_type: FieldType<'_>) -> Result<&'static Self> {
        let Some(name) = field_type.class_name() else { return Ok(Self::primitive(field_type.kind())) };
        let class = self.loader().load_class(thread, name)?;
        access::check_class(thread, self.original(), class).map(|()| class)
    }
}
