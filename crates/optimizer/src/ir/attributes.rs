//! What an instruction carries besides its operation and its arguments.

use cranelift_entity::packed_option::PackedOption;
use dewar_host::ClassId;

use super::Value;

/// What holds for a `Ref` wherever it is available.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// It is null or an instance of this class. An interface here has been checked, not just declared.
    pub class: Option<ClassId>,
    /// And not of a subclass.
    pub exact: bool,
    pub non_null: bool,
}

impl Facts {
    /// An object of just this class.
    pub fn exactly(class: ClassId) -> Facts {
        Facts { class: Some(class), exact: true, non_null: true }
    }
}

/// The guards or [anchors](super::Op::Anchor) that make a load safe. It may move up only as far as all of them.
///
/// An empty pin means that the base's own [`Facts`], or the index's range, sufficed. Replacing values may have weakened
/// those since, so check them again before moving the load. A pass that removes a guard replaces it, like any other
/// value, with the guard or anchor that makes it needless.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pins {
    pub non_null: PackedOption<Value>,
    /// The object has this field, or is this kind of array.
    pub class: PackedOption<Value>,
    /// The index is in bounds, or whatever else the access relies on.
    pub bounds: PackedOption<Value>,
}

impl Pins {
    pub fn iter(self) -> impl Iterator<Item = Value> {
        [self.non_null, self.class, self.bounds].into_iter().filter_map(PackedOption::expand)
    }

    pub fn map(self, replace: impl Fn(Value) -> Value) -> Pins {
        let [non_null, class, bounds] = [self.non_null, self.class, self.bounds].map(|pin| pin.map(&replace).into());
        Pins { non_null, class, bounds }
    }
}

/// Where an exception from an instruction with a state goes. See [`dewar_host::OnException`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Throws {
    #[default]
    Unwind,
    Deoptimize,
    /// Only for a call or a helper call, which [`Op::Catch`](super::Op::Catch) then follows.
    Land,
}
