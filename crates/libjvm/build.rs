//! Gives the library the name under which the JDK's native libraries ask for the VM.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libjvm.so");
    // The VM's threads and signal handlers outlive it, so `dlclose` must leave its code mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
