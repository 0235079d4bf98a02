//! The JDK's classes, fields and methods that Rust names. Each is a `static` that is looked up at its first use.

use std::marker::PhantomData;

use dewar_classfile::Kind;

use crate::memory::low::AtomicLow;
use crate::{Class, Field, Handle, Method, Primitive, Result, Thread, Value, fatal, vm};

/// A class of the boot loader.
pub struct JavaClass {
    name: &'static str,
    class: AtomicLow<Class>,
}

impl JavaClass {
    pub const fn new(name: &'static str) -> Self {
        Self { name, class: AtomicLow::none() }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Loads it if need be, which runs no Java code and does not collect.
    #[inline]
    pub fn get(&self) -> &'static Class {
        self.class.get_or_init(|| self.load())
    }

    #[cold]
    fn load(&self) -> &'static Class {
        let thread = Thread::current().expect("the thread is attached");
        let found = thread.quietly(|| thread.scope(|| vm().boot_loader.find_class(thread, self.name.as_bytes())));
        found.ok().flatten().unwrap_or_else(|| fatal(format_args!("the JDK has no usable class {}", self.name)))
    }

    pub fn initialized(&self, thread: &Thread) -> Result<&'static Class> {
        self.get().initialize(thread).map(|()| self.get())
    }
}

/// A field of a boot class, declared or injected. `T` is a [`Primitive`], or [`Handle`] for a reference.
pub struct JavaField<T> {
    class: &'static JavaClass,
    name: &'static str,
    field: AtomicLow<Field>,
    value: PhantomData<fn() -> T>,
}

impl<T> JavaField<T> {
    pub const fn new(class: &'static JavaClass, name: &'static str) -> Self {
        Self { class, name, field: AtomicLow::none(), value: PhantomData }
    }

    #[inline(always)]
    pub fn field(&self) -> &'static Field {
        self.field.get_or_init(|| {
            let found = self.class.get().field_named(self.name.as_bytes());
            found.unwrap_or_else(|| fatal(format_args!("the JDK has no field {}.{}", self.class.name, self.name)))
        })
    }

    #[inline(always)]
    pub fn offset(&self) -> usize {
        self.field().offset()
    }
}

/// `object` is `None` for a static field. Accesses panic if it is not an instance of the field's class.
impl<T: Primitive> JavaField<T> {
    #[inline(always)]
    fn place(&self, object: Option<Handle>) -> *mut T {
        assert_eq!(self.field().kind().size(), T::KIND.size());
        self.field().address_in(object) as *mut T
    }

    #[inline]
    pub fn get(&self, object: impl Into<Option<Handle>>) -> T {
        // SAFETY: `place` checked the object's class and the field's size.
        unsafe { self.place(object.into()).read_volatile() }
    }

    #[inline]
    pub fn set(&self, object: impl Into<Option<Handle>>, value: T) {
        // SAFETY: `place` checked the object's class and the field's size.
        unsafe { self.place(object.into()).write_volatile(value) }
    }
}

impl JavaField<Handle> {
    #[inline]
    pub fn get(&self, thread: &Thread, object: impl Into<Option<Handle>>) -> Option<Handle> {
        assert_eq!(self.field().kind(), Kind::Reference);
        self.field().get(thread, object.into()).object()
    }

    #[inline]
    pub fn set(&self, object: impl Into<Option<Handle>>, value: impl Into<Option<Handle>>) {
        assert_eq!(self.field().kind(), Kind::Reference);
        self.field().set(object.into(), value.into().into());
    }
}

/// A method or constructor that a boot class declares.
pub struct JavaMethod {
    class: &'static JavaClass,
    name: &'static str,
    descriptor: &'static str,
    method: AtomicLow<Method>,
}

impl JavaMethod {
    pub const fn new(class: &'static JavaClass, name: &'static str, descriptor: &'static str) -> Self {
        Self { class, name, descriptor, method: AtomicLow::none() }
    }

    pub fn method(&self) -> &'static Method {
        self.method.get_or_init(|| {
            let found = self.class.get().declared_method(self.name.as_bytes(), self.descriptor.as_bytes());
            found.unwrap_or_else(|| fatal(format_args!("the JDK has no method {}.{}", self.class.name, self.name)))
        })
    }

    /// See [`Method::invoke`].
    pub fn call(&self, thread: &Thread, arguments: &[Value]) -> Result<Value> {
        self.method().invoke(thread, arguments)
    }

    /// See [`Method::construct`].
    pub fn construct(&self, thread: &Thread, arguments: &[Value]) -> Result<Handle> {
        self.method().construct(thread, arguments)
    }
}

/// Declares `JavaClass` statics: `NAME = "java/lang/Name";`.
#[macro_export]
macro_rules! java_classes {
    ($($visibility:vis $name:ident = $class:literal;)*) => {
        $($visibility static $name: $crate::JavaClass = $crate::JavaClass::new($class);)*
    };
}

/// Declares `JavaField` statics: `NAME: Type = CLASS, "field";`.
#[macro_export]
macro_rules! java_fields {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: $value:ty = $class:path, $field:literal;)*) => {
        $($(#[$doc])* $visibility static $name: $crate::JavaField<$value> = $crate::JavaField::new(&$class, $field);)*
    };
}

/// Declares `JavaMethod` statics: `NAME = CLASS, "method", "descriptor";`.
#[macro_export]
macro_rules! java_methods {
    ($($visibility:vis $name:ident = $class:path, $method:literal, $descriptor:expr;)*) => {
        $($visibility static $name: $crate::JavaMethod = $crate::JavaMethod::new(&$class, $method, $descriptor);)*
    };
}

pub mod classes {
    java_classes! {
        pub OBJECT = "java/lang/Object";
        pub CLASS = "java/lang/Class";
        pub STRING = "java/lang/String";
        pub CLONEABLE = "java/lang/Cloneable";
        pub SERIALIZABLE = "java/io/Serializable";
        pub CLASS_LOADER = "java/lang/ClassLoader";
        pub MODULE = "java/lang/Module";
        pub THREAD = "java/lang/Thread";
        pub THREAD_FIELD_HOLDER = "java/lang/Thread$FieldHolder";
        pub THROWABLE = "java/lang/Throwable";
        pub ERROR = "java/lang/Error";
        pub REFERENCE = "java/lang/ref/Reference";
        pub SOFT_REFERENCE = "java/lang/ref/SoftReference";
        pub FINALIZER = "java/lang/ref/Finalizer";
        pub CALL_SITE = "java/lang/invoke/CallSite";
        pub LAMBDA_FORM = "java/lang/invoke/LambdaForm";
        pub MEMBER_NAME = "java/lang/invoke/MemberName";
        pub METHOD_HANDLE = "java/lang/invoke/MethodHandle";
        pub METHOD_HANDLE_NATIVES = "java/lang/invoke/MethodHandleNatives";
        pub NATIVE_ENTRY_POINT = "jdk/internal/foreign/abi/NativeEntryPoint";
        pub RESOLVED_METHOD_NAME = "java/lang/invoke/ResolvedMethodName";
    }
}

pub mod exceptions {
    java_classes! {
        pub ABSTRACT_METHOD = "java/lang/AbstractMethodError";
        pub ARITHMETIC = "java/lang/ArithmeticException";
        pub ARRAY_INDEX = "java/lang/ArrayIndexOutOfBoundsException";
        pub ARRAY_STORE = "java/lang/ArrayStoreException";
        pub BOOTSTRAP_METHOD = "java/lang/BootstrapMethodError";
        pub CLASS_CAST = "java/lang/ClassCastException";
        pub CLASS_CIRCULARITY = "java/lang/ClassCircularityError";
        pub CLASS_FORMAT = "java/lang/ClassFormatError";
        pub CLASS_NOT_FOUND = "java/lang/ClassNotFoundException";
        pub CLONE_NOT_SUPPORTED = "java/lang/CloneNotSupportedException";
        pub ILLEGAL_ACCESS = "java/lang/IllegalAccessError";
        pub ILLEGAL_ARGUMENT = "java/lang/IllegalArgumentException";
        pub ILLEGAL_MONITOR_STATE = "java/lang/IllegalMonitorStateException";
        pub ILLEGAL_STATE = "java/lang/IllegalStateException";
        pub INCOMPATIBLE_CLASS_CHANGE = "java/lang/IncompatibleClassChangeError";
        pub INITIALIZER = "java/lang/ExceptionInInitializerError";
        pub INSTANTIATION_ERROR = "java/lang/InstantiationError";
        pub INSTANTIATION_EXCEPTION = "java/lang/InstantiationException";
        pub INTERNAL = "java/lang/InternalError";
        pub INTERRUPTED = "java/lang/InterruptedException";
        pub LINKAGE = "java/lang/LinkageError";
        pub NEGATIVE_ARRAY_SIZE = "java/lang/NegativeArraySizeException";
        pub NO_CLASS_DEF = "java/lang/NoClassDefFoundError";
        pub NO_SUCH_FIELD = "java/lang/NoSuchFieldError";
        pub NO_SUCH_METHOD = "java/lang/NoSuchMethodError";
        pub NULL_POINTER = "java/lang/NullPointerException";
        pub OUT_OF_MEMORY = "java/lang/OutOfMemoryError";
        pub SECURITY = "java/lang/SecurityException";
        pub STACK_OVERFLOW = "java/lang/StackOverflowError";
        pub STRING_INDEX = "java/lang/StringIndexOutOfBoundsException";
        pub UNSATISFIED_LINK = "java/lang/UnsatisfiedLinkError";
        pub UNSUPPORTED_CLASS_VERSION = "java/lang/UnsupportedClassVersionError";
        pub UNSUPPORTED_OPERATION = "java/lang/UnsupportedOperationException";
        pub VERIFY = "java/lang/VerifyError";
    }
}

pub mod fields {
    use super::classes::*;
    use crate::Handle;

    java_fields! {
        /// Injected: the address of the class record.
        pub CLASS_RECORD: i32 = CLASS, "vmrecord";
        pub CLASS_MODULE: Handle = CLASS, "module";
        pub CLASS_PROTECTION_DOMAIN: Handle = CLASS, "protectionDomain";
        pub STRING_VALUE: Handle = STRING, "value";
        pub STRING_CODER: i8 = STRING, "coder";
        pub THREAD_EETOP: i64 = THREAD, "eetop";
        pub THREAD_INTERRUPTED: bool = THREAD, "interrupted";
        pub THREAD_PARK_BLOCKER: Handle = THREAD, "parkBlocker";
        pub THREAD_HOLDER: Handle = THREAD, "holder";
        pub THREAD_NAME: Handle = THREAD, "name";
        pub THREAD_STATUS: i32 = THREAD_FIELD_HOLDER, "threadStatus";
        pub THREAD_DAEMON: bool = THREAD_FIELD_HOLDER, "daemon";
        pub THROWABLE_MESSAGE: Handle = THROWABLE, "detailMessage";
        pub THROWABLE_BACKTRACE: Handle = THROWABLE, "backtrace";
        pub THROWABLE_DEPTH: i32 = THROWABLE, "depth";
        pub THROWABLE_CAUSE: Handle = THROWABLE, "cause";
        pub REFERENCE_REFERENT: Handle = REFERENCE, "referent";
        pub CALL_SITE_TARGET: Handle = CALL_SITE, "target";
        pub METHOD_HANDLE_FORM: Handle = METHOD_HANDLE, "form";
        pub DOWNCALL_STUB: i64 = NATIVE_ENTRY_POINT, "downcallStubAddress";
        pub LAMBDA_FORM_ENTRY: Handle = LAMBDA_FORM, "vmentry";
        pub MEMBER_NAME_METHOD: Handle = MEMBER_NAME, "method";
        /// Injected, for `MethodHandleNatives`' own use.
        pub MEMBER_NAME_INDEX: i64 = MEMBER_NAME, "vmindex";
        /// Injected: [`Method::address`](crate::Method::address) of the resolved method. `linkToVirtual` and
        /// `linkToInterface` select on the receiver, and call it directly if it cannot be overridden.
        pub RESOLVED_METHOD_TARGET: i32 = RESOLVED_METHOD_NAME, "vmtarget";
    }
}
