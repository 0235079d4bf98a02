//! What the JDK's class library and native libraries expect from a virtual machine.
