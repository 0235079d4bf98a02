//! Makes the executable stand in for `libjvm.so`.
//!
//! The JDK's native libraries name `libjvm.so` as a dependency. The dynamic linker takes an object that is already
//! loaded under that soname, so they bind to Dewar's symbols and HotSpot is never mapped.

fn main() {
    let exports = concat!(env!("CARGO_MANIFEST_DIR"), "/exports.map");
    println!("cargo::rerun-if-changed=exports.map");
    println!("cargo::rustc-link-arg-bins=-Wl,-soname,libjvm.so");
    // Unlike -Wl, -Xlinker does not split the path at commas.
    println!("cargo::rustc-link-arg-bins=-Xlinker");
    println!("cargo::rustc-link-arg-bins=--version-script={exports}");
    // With the unwinder linked in, there is one library fewer to load at each start.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    for prefix in ["JVM_", "JNI_", "jio_"] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={prefix}*");
    }
}
