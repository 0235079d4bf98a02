//! Searching a class and its supertypes for a member, with no checks.

use smallvec::SmallVec;

use crate::{Class, Field, Method};

/// Looks in the class, then its interfaces, then its superclass.
pub fn find_field(class: &Class, name: &[u8], descriptor: &[u8]) -> Option<&'static Field> {
    class.ancestry().find_map(|ancestor| {
        let declared = |class: &Class| class.declared_field(name, descriptor);
        let entered =
            || superinterfaces(ancestor).filter(|step| !step.is_leaving).find_map(|step| declared(step.interface));
        declared(ancestor).or_else(entered)
    })
}

pub(super) struct Step {
    pub interface: &'static Class,
    /// Whether its own superinterfaces have been walked.
    pub is_leaving: bool,
}

/// Enters and leaves the interfaces that `class` names and those above them, each once, depth first. It does not
/// recurse, since a hierarchy may be deeper than the stack, and has far more paths than interfaces.
pub(super) fn superinterfaces(class: &Class) -> impl Iterator<Item = Step> {
    fn push_above(class: &Class, steps: &mut SmallVec<[Step; 16]>) {
        let start = steps.len();
        steps.extend(class.interfaces().map(|interface| Step { interface, is_leaving: false }));
        steps[start..].reverse();
    }
    let (mut steps, mut entered) = (SmallVec::new(), SmallVec::<[&'static Class; 16]>::new());
    push_above(class, &mut steps);
    std::iter::from_fn(move || {
        let step =
            std::iter::from_fn(|| steps.pop()).find(|step| step.is_leaving || !entered.contains(&step.interface))?;
        if !step.is_leaving {
            entered.push(step.interface);
            steps.push(Step { is_leaving: true, ..step });
            push_above(step.interface, &mut steps);
        }
        Some(step)
    })
}

pub(super) fn find_in_ancestry(class: &Class, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
    class.ancestry().find_map(|ancestor| ancestor.declared_method(name, descriptor))
}

/// The superinterfaces' instance methods of this signature that no other one overrides.
pub(super) fn most_specific(class: &Class, name: &[u8], descriptor: &[u8]) -> SmallVec<[&'static Method; 4]> {
    let declared = class.all_interfaces().filter_map(|interface| interface.declared_method(name, descriptor));
    let mut best = SmallVec::<[&Method; 4]>::new();
    for method in declared.filter(|method| method.can_be_overridden()) {
        if !best.iter().any(|other| other.holder().is_subtype_of(method.holder())) {
            best.retain(|other| !method.holder().is_subtype_of(other.holder()));
            best.push(method);
        }
    }
    best
}

/// Method lookup in a class or an interface. A signature-polymorphic method is found under its declared descriptor
/// only.
pub fn find_method(class: &Class, name: &[u8], descriptor: &[u8]) -> Option<&'static Method> {
    if name == b"<init>" {
        return class.declared_method(name, descriptor);
    }
    let is_inherited = |method: &&Method| {
        !class.is_interface() || method.holder() == class || (method.flags().is_public() && !method.is_static())
    };
    find_in_ancestry(class, name, descriptor).filter(is_inherited).or_else(|| {
        let candidates = most_specific(class, name, descriptor);
        candidates.iter().find(|method| !method.flags().is_abstract()).or(candidates.first()).copied()
    })
}
