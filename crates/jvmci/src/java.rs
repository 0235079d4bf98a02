//! Calls of the methods of the shim's `Queries`, whose signatures follow from their arguments.
//!
//! If one throws, the exception stays pending and the compilation unwinds.

use std::ffi::{CStr, CString};
use std::{panic, ptr};

use dewar_host::{ObjectId, Value};
use jni_sys::{JNIEnv, jmethodID, jobject, jstring, jvalue};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

macro_rules! jni {
    ($java:expr, $function:ident $(, $argument:expr)*) => {
        ((**$java.env).v1_2.$function)($java.env $(, $argument)*)
    };
}

/// What the shim answers for "no such thing".
pub const NONE: i32 = -1;

/// `None` for [`NONE`].
pub fn some_id(number: i64) -> Option<u32> {
    number.try_into().ok()
}

/// From a kind's letter and a payload.
pub fn value_of(words: &[i64]) -> Value {
    match (words[0] as u8, words[1]) {
        (b'I', value) => Value::Int(value as i32),
        (b'J', value) => Value::Long(value),
        (b'F', bits) => Value::Float(bits as u32),
        (b'D', bits) => Value::Double(bits as u64),
        (_, object) => some_id(object).map_or(Value::Null, |object| Value::Object(ObjectId(object))),
    }
}

/// Null, with an exception pending, if the heap is full.
///
/// # Safety
/// `env` is this thread's.
pub unsafe fn new_string(env: *mut JNIEnv, text: &[u8]) -> jstring {
    // Modified UTF-8 has no zero byte.
    let text = CString::new(text).unwrap_or_default();
    // SAFETY: the caller's promise, and the text ends with a zero.
    unsafe { ((**env).v1_2.NewStringUTF)(env, text.as_ptr()) }
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Int(i32),
    /// In modified UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Words(&'a [i64]),
}

pub struct Java {
    env: *mut JNIEnv,
    queries: jobject,
}

/// Runs `body`, and then frees the local references that it made.
macro_rules! in_frame {
    ($java:expr, $body:expr) => {
        // SAFETY: the environment is this thread's, no exception is pending, each method is called with the signature
        // that it was found by, and no local reference outlives its frame.
        unsafe {
            jni!($java, PushLocalFrame, 8);
            let result = $body;
            jni!($java, PopLocalFrame, ptr::null_mut());
            result
        }
    };
}

impl Java {
    /// # Safety
    /// `env` is this thread's, and `queries` is a `Queries`, for as long as the result lives.
    pub unsafe fn new(env: *mut JNIEnv, queries: jobject) -> Java {
        Java { env, queries }
    }

    pub fn number(&self, name: &'static str, arguments: &[Argument]) -> i64 {
        in_frame!(self, {
            let (method, values) = self.prepare(name, arguments, "J");
            self.checked(jni!(self, CallLongMethodA, self.queries, method, values.as_ptr()))
        })
    }

    /// `None` for null.
    pub fn words(&self, name: &'static str, arguments: &[Argument]) -> Option<Vec<i64>> {
        in_frame!(self, {
            let array = self.object(name, arguments, "[J");
            (!array.is_null()).then(|| {
                let mut words = vec![0; jni!(self, GetArrayLength, array) as usize];
                jni!(self, GetLongArrayRegion, array, 0, words.len() as i32, words.as_mut_ptr());
                words
            })
        })
    }

    pub fn bytes(&self, name: &'static str, arguments: &[Argument]) -> Option<Vec<u8>> {
        in_frame!(self, {
            let array = self.object(name, arguments, "[B");
            (!array.is_null()).then(|| {
                let mut bytes = vec![0u8; jni!(self, GetArrayLength, array) as usize];
                jni!(self, GetByteArrayRegion, array, 0, bytes.len() as i32, bytes.as_mut_ptr().cast());
                bytes
            })
        })
    }

    /// The string with this number, in modified UTF-8.
    pub fn text(&self, id: i64) -> Vec<u8> {
        in_frame!(self, {
            let string = self.object("thing", &[Argument::Int(id as i32)], "Ljava/lang/Object;");
            let letters = jni!(self, GetStringUTFChars, string, ptr::null_mut());
            let text = CStr::from_ptr(letters).to_bytes().to_vec();
            jni!(self, ReleaseStringUTFChars, string, letters);
            text
        })
    }

    /// The address of the `Klass` of the class with this number, which is not primitive. JVMCI keeps it in a private
    /// field.
    pub fn class_address(&self, id: u32) -> u64 {
        in_frame!(self, {
            let class = self.object("thing", &[Argument::Int(id as i32)], "Ljava/lang/Object;");
            let field =
                jni!(self, GetFieldID, jni!(self, GetObjectClass, class), c"klassPointer".as_ptr(), c"J".as_ptr());
            jni!(self, GetLongField, class, self.checked(field)) as u64
        })
    }

    /// A field's offset, a static field's value, a constant, a function's address or a flag, by HotSpot's name for it.
    pub fn setting(&self, name: &str) -> i64 {
        self.number("setting", &[Argument::Text(name.as_bytes())])
    }

    pub fn property(&self, name: &str) -> Option<String> {
        let id = self.number("property", &[Argument::Text(name.as_bytes())]);
        (id >= 0).then(|| dewar_classfile::mutf8::to_string_lossy(&self.text(id)))
    }

    pub fn new_string(&self, text: &[u8]) -> jstring {
        // SAFETY: the environment is this thread's.
        unsafe { new_string(self.env, text) }
    }

    fn checked<T>(&self, result: T) -> T {
        // SAFETY: the environment is this thread's.
        if unsafe { jni!(self, ExceptionCheck) } {
            panic::resume_unwind(Box::new(()));
        }
        result
    }

    fn object(&self, name: &'static str, arguments: &[Argument], result: &str) -> jobject {
        let (method, values) = self.prepare(name, arguments, result);
        // SAFETY: the method takes these arguments, and returns a reference.
        self.checked(unsafe { jni!(self, CallObjectMethodA, self.queries, method, values.as_ptr()) })
    }

    fn prepare(&self, name: &'static str, arguments: &[Argument], result: &str) -> (jmethodID, Vec<jvalue>) {
        (self.find(name, arguments, result), arguments.iter().map(|&argument| self.convert(argument)).collect())
    }

    /// Each name is always called with the same kinds of arguments and result.
    fn find(&self, name: &'static str, arguments: &[Argument], result: &str) -> jmethodID {
        static METHODS: Mutex<FxHashMap<&str, usize>> = Mutex::new(FxHashMap::with_hasher(rustc_hash::FxBuildHasher));
        if let Some(&method) = METHODS.lock().get(name) {
            return method as jmethodID;
        }
        let descriptor = |argument: &Argument| match argument {
            Argument::Int(_) => "I",
            Argument::Text(_) => "Ljava/lang/String;",
            Argument::Bytes(_) => "[B",
            Argument::Words(_) => "[J",
        };
        let signature = format!("({}){result}", arguments.iter().map(descriptor).collect::<String>());
        let [c_name, signature] = [name, &signature].map(|text| CString::new(text).unwrap_or_default());
        // SAFETY: the object is live, and both texts end with a zero.
        let method = self.checked(unsafe {
            jni!(self, GetMethodID, jni!(self, GetObjectClass, self.queries), c_name.as_ptr(), signature.as_ptr())
        });
        METHODS.lock().insert(name, method as usize);
        method
    }

    fn convert(&self, argument: Argument) -> jvalue {
        match argument {
            Argument::Int(value) => jvalue { i: value },
            Argument::Text(text) => jvalue { l: self.checked(self.new_string(text)) },
            // SAFETY: the new array has the slice's length.
            Argument::Bytes(bytes) => unsafe {
                let array = self.checked(jni!(self, NewByteArray, bytes.len() as i32));
                jni!(self, SetByteArrayRegion, array, 0, bytes.len() as i32, bytes.as_ptr().cast());
                jvalue { l: array }
            },
            // SAFETY: as for bytes.
            Argument::Words(words) => unsafe {
                let array = self.checked(jni!(self, NewLongArray, words.len() as i32));
                jni!(self, SetLongArrayRegion, array, 0, words.len() as i32, words.as_ptr());
                jvalue { l: array }
            },
        }
    }
}
