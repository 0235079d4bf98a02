//! Access flags of classes, fields and methods.

bitflags::bitflags! {
    /// Some bits have two names: which one applies depends on what carries the flags.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct AccessFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SUPER = 0x0020;
        const SYNCHRONIZED = 0x0020;
        const VOLATILE = 0x0040;
        const BRIDGE = 0x0040;
        const TRANSIENT = 0x0080;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }
}

macro_rules! predicates {
    ($($name:ident $flag:ident)*) => {$(
        #[inline]
        pub const fn $name(self) -> bool {
            self.contains(Self::$flag)
        }
    )*};
}

impl AccessFlags {
    /// The bits that JVMS 4.1, 4.5, 4.6 and 4.7.6 assign. The others are ignored.
    pub(crate) const OF_CLASS: Self = Self::from_bits_retain(0x7631);
    pub(crate) const OF_FIELD: Self = Self::from_bits_retain(0x50df);
    pub(crate) const OF_METHOD: Self = Self::from_bits_retain(0x1dff);
    pub(crate) const OF_INNER_CLASS: Self = Self::from_bits_retain(0x763f);

    predicates! {
        is_public PUBLIC
        is_private PRIVATE
        is_protected PROTECTED
        is_static STATIC
        is_final FINAL
        is_synchronized SYNCHRONIZED
        is_volatile VOLATILE
        is_varargs VARARGS
        is_native NATIVE
        is_interface INTERFACE
        is_abstract ABSTRACT
    }

    /// Keeps the `assigned` bits of a class's flags. Before version 50 an interface is abstract without saying so.
    pub(crate) fn of_class(self, assigned: Self, major_version: u16) -> Self {
        let implied = if self.is_interface() && major_version < 50 { Self::ABSTRACT } else { Self::empty() };
        self & assigned | implied
    }
}
