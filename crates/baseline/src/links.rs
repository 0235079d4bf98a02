//! Numbers the method's links, and emits the code that reads them.

use dewar_classfile::Kind;
use dewar_host::baseline::{Link, LinkKind, linkage};
use dewar_x64::{Cond, Gpr, Mem, Size};

use crate::slow::SlowPath;
use crate::{Compiler, NO_LINK};

/// What the constant pool says about a link's target. It is worked out once for each link.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub link_kind: LinkKind,
    /// A field's or constant's kind, or a method's result.
    pub kind: Kind,
    /// With the receiver.
    pub argument_slots: u16,
    /// Known only for a field of the method's own class.
    pub is_volatile: Option<bool>,
}

impl Target {
    pub fn new(link_kind: LinkKind, kind: Kind) -> Target {
        Target { link_kind, kind, argument_slots: 0, is_volatile: None }
    }
}

/// A link as a bytecode uses it.
#[derive(Clone, Copy)]
pub(crate) struct LinkUse {
    pub number: u16,
    pub target: Target,
}

struct LinkState {
    key: LinkKind,
    target: Target,
    /// The previous link with the same index.
    previous: u16,
    /// The value of [`Links::stretch`] when code last made sure of it.
    resolved_in: u32,
}

#[derive(Default)]
pub(crate) struct Links {
    pub list: Vec<Link>,
    states: Vec<LinkState>,
    /// For each constant-pool index, the last link that has it.
    latest: Vec<u16>,
    words: u32,
    /// Numbers the stretches of code that control enters only at the top.
    stretch: u32,
}

impl Links {
    pub fn reset(&mut self) {
        for link in self.list.drain(..) {
            self.latest[usize::from(link.index)] = NO_LINK;
        }
        self.states.clear();
        self.words = 0;
        self.stretch = 1;
    }

    #[inline]
    pub fn forget_resolved(&mut self) {
        self.stretch += 1;
    }

    /// The link that sites with this `key` and `index` share; `describe` is called if it is new.
    #[inline]
    pub fn shared(&mut self, key: LinkKind, index: u16, describe: impl FnOnce() -> Target) -> LinkUse {
        let mut number = self.latest.get(usize::from(index)).copied().unwrap_or(NO_LINK);
        while let Some(state) = self.states.get(usize::from(number)) {
            if state.key == key {
                return LinkUse { number, target: state.target };
            }
            number = state.previous;
        }
        self.add(key, index, describe())
    }

    /// A link to a class record.
    pub fn class(&mut self, kind: LinkKind, index: u16) -> LinkUse {
        self.shared(kind, index, || Target::new(kind, Kind::Reference))
    }

    pub fn add(&mut self, key: LinkKind, index: u16, target: Target) -> LinkUse {
        let position = usize::from(index);
        if position >= self.latest.len() {
            self.latest.resize((position + 1).next_power_of_two(), NO_LINK);
        }
        let number = self.list.len() as u16;
        let previous = std::mem::replace(&mut self.latest[position], number);
        self.states.push(LinkState { key, target, previous, resolved_in: 0 });
        self.list.push(Link { kind: target.link_kind, index, word: self.words });
        self.words += target.link_kind.words();
        LinkUse { number, target }
    }
}

impl Compiler {
    /// A link's first or second word.
    #[inline]
    pub(crate) fn link_word(&mut self, link: LinkUse, word: u32) -> Mem {
        let first = self.links.list[usize::from(link.number)].word;
        self.linkage_field(linkage::LINKS + 4 * (first + word) as i32)
    }

    /// Loads a link's first word, resolving it if need be. That may collect, so this comes before the bytecode's pops.
    pub(crate) fn resolve(&mut self, link: LinkUse, dst: Gpr) {
        let word = self.link_word(link, 0);
        self.asm.mov(Size::Dword, dst, word);
        // Other kinds may stay unfilled, as while their class is being initialized.
        if matches!(link.target.link_kind, LinkKind::GetField | LinkKind::PutField) {
            let resolved_in = &mut self.links.states[usize::from(link.number)].resolved_in;
            if std::mem::replace(resolved_in, self.links.stretch) == self.links.stretch {
                return;
            }
        }
        self.asm.test(Size::Dword, dst, dst);
        self.slow_path_if(Cond::Equal, SlowPath::Resolve { link: link.number, result: dst });
    }
}
