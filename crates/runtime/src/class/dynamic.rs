//! Method handles, `invokedynamic` and dynamic constants, which the JDK links at the VM's request.

use std::sync::LazyLock;

use dewar_classfile::{FieldType, Kind, MethodDescriptor, reference_kind};
use dewar_heap::Slot;
use dewar_host::abi::{ArgumentAssigner, ArgumentLocation, INTEGER_ARGUMENTS};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::member::Role;
use crate::code::adapters::{ADAPTER_STUBS, LINK_TO_NATIVE};
use crate::fields::{MEMBER_NAME_METHOD, RESOLVED_METHOD_TARGET};
use crate::memory::low::Low;
use crate::{
    CallTarget, Class, Handle, Method, Owner, Record, Result, Thread, Value, classes, exceptions, java_methods, vm,
};

java_methods! {
    FIND_METHOD_HANDLE_TYPE = classes::METHOD_HANDLE_NATIVES, "findMethodHandleType",
        "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;";
    LINK_METHOD_HANDLE_CONSTANT = classes::METHOD_HANDLE_NATIVES, "linkMethodHandleConstant",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
    LINK_DYNAMIC_CONSTANT = classes::METHOD_HANDLE_NATIVES, "linkDynamicConstant",
        "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
    LINK_CALL_SITE = classes::METHOD_HANDLE_NATIVES, "linkCallSite",
        "(Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;[Ljava/lang/Object;)\
         Ljava/lang/invoke/MemberName;";
    LINK_METHOD = classes::METHOD_HANDLE_NATIVES, "linkMethod",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)\
         Ljava/lang/invoke/MemberName;";
    WRAP_BOOTSTRAP_FAILURE = exceptions::BOOTSTRAP_METHOD, "<init>", "(Ljava/lang/Throwable;)V";
}

/// A linked call site: call `method` with the reference in the cell `appendix` as an extra last argument.
#[derive(Clone, Copy)]
pub(crate) struct LinkedCall {
    pub method: Low<Method>,
    pub appendix: u32,
}

impl LinkedCall {
    pub fn appendix(self) -> Slot {
        Slot(self.appendix as usize)
    }
}

impl Method {
    /// For a signature-polymorphic method: what a call with this descriptor resolves to.
    pub(super) fn specialize(&'static self, descriptor: &[u8]) -> &'static Self {
        type Adapters = FxHashMap<(&'static Method, Box<[u8]>), &'static Method>;
        static ADAPTERS: LazyLock<Mutex<Adapters>> = LazyLock::new(Mutex::default);
        let entry = match self.name() {
            b"invokeBasic" => ADAPTER_STUBS.invoke_basic,
            b"linkToStatic" => ADAPTER_STUBS.link_to_static,
            b"linkToSpecial" => ADAPTER_STUBS.link_to_special,
            b"linkToVirtual" | b"linkToInterface" => ADAPTER_STUBS.link_to_virtual,
            b"linkToNative" => *LINK_TO_NATIVE,
            _ => return self,
        };
        let mut assigner = ArgumentAssigner::default();
        let last = MethodDescriptor(descriptor).parameters().map(|parameter| assigner.assign(parameter.kind())).last();
        let member_name = match last {
            Some(ArgumentLocation::Integer(register)) => register,
            Some(ArgumentLocation::Stack(word)) => INTEGER_ARGUMENTS.len() + word,
            _ => 0,
        };
        let make = || self.adapter(Owner::PERMANENT.copy_of(descriptor).get(), entry, member_name as u32);
        ADAPTERS.lock().entry((self, descriptor.into())).or_insert_with(make)
    }

    /// The method that a resolved `MemberName` stands for.
    pub fn of_member_name(thread: &Thread, member_name: Handle) -> Option<&'static Self> {
        let address = RESOLVED_METHOD_TARGET.get(MEMBER_NAME_METHOD.get(thread, member_name)?) as u32;
        // SAFETY: the field holds 0 or a method's address.
        (address != 0).then(|| unsafe { Self::from_address(address) })
    }
}

/// What is not an `Error` becomes a `BootstrapMethodError`.
fn as_linkage<T>(thread: &Thread, result: Result<T>) -> Result<T> {
    match thread.pending_exception().filter(|exception| !exception.is_instance_of(classes::ERROR.get())) {
        Some(cause) if result.is_err() => {
            thread.take_exception();
            thread.throw_object(WRAP_BOOTSTRAP_FAILURE.construct(thread, &[cause.into()])?)
        }
        _ => result,
    }
}

impl Class {
    /// A call of `method` from this class, which keeps it loaded from now on.
    fn call_of(&self, method: &'static Method, appendix: Option<Handle>) -> LinkedCall {
        self.owner.depend_on(method.holder().owner);
        LinkedCall { method: Low::new(method), appendix: self.constant_cell(Kind::Reference, appendix.into()) }
    }

    /// Calls `link`, which is given the array in which to leave the appendix.
    fn linked_call(&self, thread: &Thread, link: impl FnOnce(Handle) -> Result<Value>) -> Result<LinkedCall> {
        let appendix = thread.new_array(classes::OBJECT.get().array_class(), 1)?;
        let member_name = thread.non_null(link(appendix)?.object())?;
        let method = thread.non_null(Method::of_member_name(thread, member_name))?;
        method.holder().link(thread)?;
        Ok(self.call_of(method, appendix.element(thread, 0)))
    }

    /// The `MethodType` that a descriptor means to this class.
    pub fn method_type(&'static self, thread: &Thread, descriptor: &[u8]) -> Result<Handle> {
        let descriptor = MethodDescriptor(descriptor);
        let types: smallvec::SmallVec<[_; 8]> = descriptor.parameters().collect();
        let mirror = |field_type| self.resolve_type(thread, field_type).map(Self::mirror);
        let parameters = thread.new_reference_array(classes::CLASS.get(), types, mirror)?;
        let method_type =
            FIND_METHOD_HANDLE_TYPE.call(thread, &[mirror(descriptor.result())?.into(), parameters.into()])?;
        thread.non_null(method_type.object())
    }

    pub(super) fn link_method_handle(&'static self, thread: &Thread, kind: u8, reference: u16) -> Result<Value> {
        let named = self.pool_file().member_ref(reference);
        let class = self.resolve_class(thread, named.class)?;
        let member_type = match kind {
            ..=reference_kind::PUT_STATIC => self.resolve_type(thread, FieldType(named.descriptor))?.mirror(),
            _ => self.method_type(thread, named.descriptor)?,
        };
        let name = thread.intern_mutf8(named.name)?;
        let arguments = [self.into(), i32::from(kind).into(), class.into(), name.into(), member_type.into()];
        LINK_METHOD_HANDLE_CONSTANT.call(thread, &arguments)
    }

    /// The caller, bootstrap method, name, type and static arguments of a dynamic constant or call site.
    fn bootstrap_arguments(&'static self, thread: &Thread, index: u16) -> Result<[Value; 5]> {
        thread.check_stack()?;
        let named = self.pool_file().dynamic_ref(index);
        let bootstrap = self.pool_file().bootstrap_method(named.bootstrap);
        let handle = self.resolve_constant(thread, bootstrap.handle)?.value;
        let site_type = match named.descriptor {
            [b'(', ..] => self.method_type(thread, named.descriptor)?,
            descriptor => self.resolve_type(thread, FieldType(descriptor))?.mirror(),
        };
        let boxed = |argument| self.resolve_boxed_constant(thread, argument);
        let array = thread.new_reference_array(classes::OBJECT.get(), bootstrap.arguments(), boxed)?;
        // The JDK has faster paths for no argument, and for one that is given bare.
        let arguments = match array.length() {
            0 => None,
            1 => array.element(thread, 0).filter(|only| !only.class().is_array()).or(Some(array)),
            _ => Some(array),
        };
        Ok([self.into(), handle, thread.intern_mutf8(named.name)?.into(), site_type.into(), arguments.into()])
    }

    pub(super) fn link_dynamic_constant(&'static self, thread: &Thread, index: u16) -> Result<Value> {
        let linked = self
            .bootstrap_arguments(thread, index)
            .and_then(|arguments| LINK_DYNAMIC_CONSTANT.call(thread, &arguments));
        let value = as_linkage(thread, linked)?;
        if self.constant_kind(index) == Kind::Reference {
            return Ok(value);
        }
        Ok(thread.non_null(value.object().and_then(|boxed| thread.unbox(boxed)))?.1)
    }

    /// Links one `invokedynamic` instruction, which `site` identifies.
    pub(crate) fn link_call_site(&'static self, thread: &Thread, index: u16, site: usize) -> Result<LinkedCall> {
        let link = |appendix: Handle| {
            let [caller, bootstrap, name, site_type, arguments] = self.bootstrap_arguments(thread, index)?;
            LINK_CALL_SITE.call(thread, &[caller, bootstrap, name, site_type, arguments, appendix.into()])
        };
        let link_either_way = || match (vm().embedder.link_call_site)(thread, self, index)? {
            Some(CallTarget { method, appendix }) => Ok(self.call_of(method, appendix)),
            None => self.linked_call(thread, link),
        };
        self.failing_consistently(thread, site, || as_linkage(thread, link_either_way()))
    }

    /// Links an `invokevirtual` of a signature-polymorphic method.
    pub(crate) fn link_polymorphic(&'static self, thread: &Thread, index: u16) -> Result<LinkedCall> {
        static NO_APPENDIX: LazyLock<u32> = LazyLock::new(|| Owner::PERMANENT.allocate_bytes(8) as u32);
        let method = self.resolve_method(thread, index)?;
        if method.role == Role::Adapter {
            return Ok(LinkedCall { method: Low::new(method), appendix: *NO_APPENDIX });
        }
        let named = self.pool_file().member_ref(index);
        self.linked_call(thread, |appendix| {
            let (site_type, name) = (self.method_type(thread, named.descriptor)?, thread.intern_mutf8(named.name)?);
            let kind = i32::from(reference_kind::INVOKE_VIRTUAL);
            LINK_METHOD.call(
                thread,
                &[self.into(), kind.into(), method.holder().into(), name.into(), site_type.into(), appendix.into()],
            )
        })
    }
}
