//! Which access flags go together (JVMS 4.1, 4.5, 4.6). Older versions get the leeway that their compilers needed.

use crate::AccessFlags as Flags;

/// `flags` if `condition` holds, or else none.
fn when(condition: bool, flags: Flags) -> Flags {
    if condition { flags } else { Flags::empty() }
}

fn has_one_visibility_at_most(flags: Flags) -> bool {
    (flags & (Flags::PUBLIC | Flags::PRIVATE | Flags::PROTECTED)).bits().count_ones() <= 1
}

pub(super) fn suit_class(flags: Flags, version: u16) -> bool {
    if flags.is_interface() {
        flags.is_abstract() && !flags.intersects(Flags::FINAL | when(version >= 49, Flags::SUPER | Flags::ENUM))
    } else {
        !flags.contains(Flags::ABSTRACT | Flags::FINAL) && !flags.intersects(when(version >= 49, Flags::ANNOTATION))
    }
}

pub(super) fn suit_field(flags: Flags, class: Flags, version: u16) -> bool {
    if class.is_interface() {
        flags - Flags::SYNTHETIC - when(version < 49, Flags::ENUM) == Flags::PUBLIC | Flags::STATIC | Flags::FINAL
    } else {
        has_one_visibility_at_most(flags) && !flags.contains(Flags::FINAL | Flags::VOLATILE)
    }
}

pub(super) fn suit_method(flags: Flags, is_constructor: bool, class: Flags, version: u16) -> bool {
    let needs_body = Flags::FINAL | Flags::NATIVE | Flags::STATIC;
    let since_java_5 = when(version >= 49, Flags::SYNCHRONIZED | when(version < 61, Flags::STRICT));
    let banned_if_abstract = when(flags.is_abstract(), needs_body | Flags::PRIVATE | since_java_5);
    if !class.is_interface() {
        let banned_if_constructor = when(
            is_constructor,
            needs_body | Flags::SYNCHRONIZED | Flags::ABSTRACT | when(version >= 49, Flags::BRIDGE),
        );
        has_one_visibility_at_most(flags) && !flags.intersects(banned_if_abstract | banned_if_constructor)
    } else if version >= 52 {
        let banned = Flags::PROTECTED | Flags::FINAL | Flags::NATIVE | Flags::SYNCHRONIZED;
        flags.is_public() != flags.is_private() && !flags.intersects(banned | banned_if_abstract)
    } else {
        let banned = needs_body | when(version >= 49, Flags::PROTECTED | banned_if_abstract);
        flags.contains(Flags::PUBLIC | Flags::ABSTRACT) && !flags.intersects(banned)
    }
}
