//! Direct byte buffers over C memory.

use dewar_runtime::{Handle, java_classes, java_fields};

use crate::c_entry::c_functions;
use crate::objects::{BUFFER, BUFFER_ADDRESS, new_direct_buffer};

java_classes! {
    DIRECT_BUFFER = "sun/nio/ch/DirectBuffer";
}

java_fields! {
    CAPACITY: i32 = BUFFER, "capacity";
}

fn if_direct(buffer: Option<Handle>) -> Option<Handle> {
    buffer.filter(|buffer| buffer.is_instance_of(DIRECT_BUFFER.get()))
}

c_functions! {
    pub fn new_direct_byte_buffer(thread, address: i64, capacity: i64) -> Handle {
        new_direct_buffer(thread, address, capacity)
    }

    pub fn get_direct_buffer_address(_, buffer: Option<Handle>) -> i64 {
        Ok(if_direct(buffer).map_or(0, |buffer| BUFFER_ADDRESS.get(buffer)))
    }

    pub fn get_direct_buffer_capacity(_, buffer: Option<Handle>) -> i64 {
        Ok(if_direct(buffer).map_or(-1, |buffer| CAPACITY.get(buffer).into()))
    }
}
