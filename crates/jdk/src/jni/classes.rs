//! JNI's functions on classes and their members.

use std::ffi::CStr;
use std::ops::ControlFlow;

use dewar_classfile::mutf8;
use dewar_runtime::{
    Class, Definition, Field, Handle, Loader, Method, Result, Thread, classes, exceptions, fields, java_classes,
    java_methods, resolve, vm,
};
use jni_sys::{JNI_ERR, JNI_OK, JNINativeMethod};

use crate::agents;
use crate::c_entry::{Env, FromC, Unused, c_functions, export};
use crate::jvm::reflect;
use crate::objects::SYSTEM_LOADER;

java_classes! {
    NATIVE_LIBRARIES = "jdk/internal/loader/NativeLibraries";
}

java_methods! {
    LIBRARY_OWNER = NATIVE_LIBRARIES, "getFromClass", "()Ljava/lang/Class;";
}

/// The loader of the native method that is running; in `JNI_OnLoad`, that of the library.
fn context_loader(thread: &Thread) -> Result<&'static Loader> {
    let mut caller = None;
    thread.walk_java_frames(|frame| {
        caller = Some(frame.method.holder());
        ControlFlow::Break(())
    });
    Ok(match caller {
        None => Loader::of(thread, SYSTEM_LOADER.call(thread, &[])?.object()),
        Some(class) if class.name() == b"jdk/internal/loader/NativeLibraries" => {
            let owner = LIBRARY_OWNER.call(thread, &[])?.object();
            owner.map_or(vm().boot_loader, |owner| owner.mirrored_class().loader())
        }
        Some(class) => class.loader(),
    })
}

fn method_id(
    thread: &Thread,
    class: &'static Class,
    name: &CStr,
    descriptor: &CStr,
    is_static: bool,
) -> Result<&'static Method> {
    class.initialize(thread)?;
    let (name, descriptor) = (name.to_bytes(), descriptor.to_bytes());
    // Initializers are not inherited.
    let is_initializer = name.starts_with(b"<");
    let found = if is_initializer {
        class.declared_method(name, descriptor)
    } else {
        resolve::find_method(class, name, descriptor)
    };
    if let Some(method) = found.filter(|method| method.is_static() == is_static) {
        return Ok(method);
    }
    let full_name = mutf8::to_string_lossy(&[b"L", class.name(), b";.", name, descriptor].concat());
    thread.throw(&exceptions::NO_SUCH_METHOD, format_args!("{}{full_name}", if is_static { "static " } else { "" }))
}

fn field_id(
    thread: &Thread,
    class: &'static Class,
    name: &CStr,
    descriptor: &CStr,
    is_static: bool,
) -> Result<&'static Field> {
    class.initialize(thread)?;
    let found = resolve::find_field(class, name.to_bytes(), descriptor.to_bytes());
    let (name, descriptor) = (name.to_string_lossy(), descriptor.to_string_lossy());
    match found.filter(|field| field.is_static() == is_static) {
        Some(field) => Ok(field),
        None if is_static => thread.throw(&exceptions::NO_SUCH_FIELD, name),
        None => thread.throw(&exceptions::NO_SUCH_FIELD, format_args!("{class}.{name} {descriptor}")),
    }
}

c_functions! {
    pub fn define_class(
        thread, name: Option<&CStr>, loader: Option<Handle>, bytes: *const u8, length: i32,
    ) -> &'static Class {
        let bytes = match usize::try_from(length) {
            // SAFETY: C gives a buffer of that length.
            Ok(length) if !bytes.is_null() => unsafe { std::slice::from_raw_parts(bytes, length) },
            _ => &[],
        };
        let how = Definition { name: name.map(CStr::to_bytes), ..Definition::default() };
        Loader::of(thread, loader).define_class(thread, bytes, how)
    }

    pub fn find_class(thread, name: Option<&CStr>) -> &'static Class {
        let Some(name) = name else { return thread.throw(&exceptions::NO_CLASS_DEF, "No class name given") };
        // HotSpot also takes a class's descriptor, and libraries have come to rely on it.
        let name = match name.to_bytes() {
            [b'L', name @ .., b';'] | name => name,
        };
        thread.with_exception_aside(|| {
            let class = context_loader(thread)?.load_class(thread, name)?;
            class.initialize(thread).map(|()| class)
        })
    }

    pub fn get_superclass(_, class: &'static Class) -> Option<&'static Class> {
        Ok(class.superclass().filter(|_| !class.is_interface()))
    }

    pub fn is_assignable_from(_, subtype: &'static Class, supertype: &'static Class) -> bool {
        Ok(subtype.is_subtype_of(supertype))
    }

    pub fn get_module(thread, class: Handle) -> Option<Handle> {
        if !class.is_instance_of(classes::CLASS.get()) {
            return thread.throw(&exceptions::ILLEGAL_ARGUMENT, "Invalid class");
        }
        Ok(fields::CLASS_MODULE.get(thread, class))
    }

    pub fn get_method_id(thread, class: &'static Class, name: Option<&CStr>, descriptor: &CStr) -> &'static Method {
        method_id(thread, class, name.unwrap_or(c"<init>"), descriptor, false)
    }

    pub fn get_static_method_id(thread, class: &'static Class, name: &CStr, descriptor: &CStr) -> &'static Method {
        method_id(thread, class, name, descriptor, true)
    }

    pub fn get_field_id(thread, class: &'static Class, name: &CStr, descriptor: &CStr) -> &'static Field {
        field_id(thread, class, name, descriptor, false)
    }

    pub fn get_static_field_id(thread, class: &'static Class, name: &CStr, descriptor: &CStr) -> &'static Field {
        field_id(thread, class, name, descriptor, true)
    }

    pub fn from_reflected_method(thread, reflected: Handle) -> &'static Method {
        let method = reflect::method_of(thread, reflected)?;
        method.holder().initialize(thread).map(|()| method)
    }

    pub fn from_reflected_field(thread, reflected: Handle) -> &'static Field {
        let field = reflect::field_of(thread, reflected)?;
        field.holder().initialize(thread).map(|()| field)
    }

    pub fn to_reflected_method(thread, _class: Unused, method: &'static Method) -> Handle {
        reflect::method_object(thread, method)
    }

    pub fn to_reflected_field(thread, _class: Unused, field: &'static Field) -> Handle {
        reflect::field_object(thread, field)
    }

    pub fn unregister_natives(_, class: &'static Class) -> i32 {
        let natives = class.methods().iter().filter(|method| method.flags().is_native());
        natives.for_each(|method| method.set_c_function(0));
        Ok(JNI_OK)
    }
}

export! {
    /// The JDK's own launcher finds its helper class through this.
    fn JVM_FindClassFromBootLoader(thread, name: &CStr) -> Option<&'static Class> {
        vm().boot_loader.find_class(thread, name.to_bytes())
    }
}

pub unsafe extern "C" fn register_natives(env: Env, class: usize, entries: *const JNINativeMethod, count: i32) -> i32 {
    let succeeded = env.enter(|thread| {
        // SAFETY: C passes a class.
        let class = unsafe { <&Class>::from_c(thread, class) }?;
        for index in 0..count.max(0) as usize {
            // SAFETY: C passes `count` entries, which hold C strings.
            let (name, descriptor, function) = unsafe {
                let entry = &*entries.add(index);
                (CStr::from_ptr(entry.name).to_bytes(), CStr::from_ptr(entry.signature).to_bytes(), entry.fnPtr)
            };
            native_method(thread, class, name, descriptor)?.set_c_function(function as usize);
        }
        Ok(true)
    });
    if succeeded { JNI_OK } else { JNI_ERR }
}

fn native_method(thread: &Thread, class: &'static Class, name: &[u8], descriptor: &[u8]) -> Result<&'static Method> {
    let problem = match resolve::find_method(class, name, descriptor) {
        Some(method) if method.flags().is_native() => return Ok(method),
        Some(wrapper) if let Some(native) = agents::wrapped_native(wrapper) => return Ok(native),
        Some(_) => "is not declared as native",
        None => "name or signature does not match",
    };
    let member = mutf8::to_string_lossy(&[name, descriptor].concat());
    thread.throw(&exceptions::NO_SUCH_METHOD, format_args!("Method '{class}.{member}' {problem}"))
}
