//! Direct byte buffers over C memory.

use dewar_runtime::{Handle, Result, Thread, java_classes, java_fields, java_methods};

use super::c_functions;

java_classes! {
    BUFFER = "java/nio/Buffer";
    DIRECT_BUFFER = "sun/nio/ch/DirectBuffer";
    DIRECT_BYTE_BUFFER = "java/nio/DirectByteBuffer";
}

java_fields! {
    ADDRESS: i64 = BUFFER, "address";
    CAPACITY: i32 = BUFFER, "capacity";
}

java_methods! {
    NEW_DIRECT_BYTE_BUFFER = DIRECT_BYTE_BUFFER, "<init>", "(JJ)V";
}

pub fn new_direct_buffer(thread: &Thread, address: i64, capacity: i64) -> Result<Handle> {
    NEW_DIRECT_BYTE_BUFFER.construct(thread, &[address.into(), capacity.into()])
}

fn if_direct(buffer: Option<Handle>) -> Option<Handle> {
    buffer.filter(|buffer| buffer.is_instance_of(DIRECT_BUFFER.get()))
}

c_functions! {
    pub fn new_direct_byte_buffer(thread, address: i64, capacity: i64) -> Handle {
        new_direct_buffer(thread, address, capacity)
    }

    pub fn get_direct_buffer_address(_, buffer: Option<Handle>) -> i64 {
        Ok(if_direct(buffer).map_or(0, |buffer| ADDRESS.get(buffer)))
    }

    pub fn get_direct_buffer_capacity(_, buffer: Option<Handle>) -> i64 {
        Ok(if_direct(buffer).map_or(-1, |buffer| CAPACITY.get(buffer).into()))
    }
}
