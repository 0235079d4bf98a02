//! The numbers by which a compilation names what is in the VM. Only the host knows what they mean.

use serde::{Deserialize, Serialize};

macro_rules! opaque_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub u32);
    )*};
}

opaque_ids! {
    ClassId,
    MethodId,
    FieldId,
    /// A heap object. Within one compilation, equal ids mean the same object, and different ids different ones.
    ObjectId,
}
