//! Making a class's record.

use std::sync::atomic::{AtomicU8, AtomicU32};

use dewar_classfile::{AccessFlags, Kind};
use dewar_heap::Shape;
use dewar_host::abi::class as abi;

use super::interface_table::InterfaceTable;
use super::keys::ClassKeys;
use super::layout::Layout;
use super::saved;
use super::secondary::{self, Own};
use crate::memory::low::{AtomicLow, Low, LowSlice};
use crate::{Class, ClassState, Method, Owner, Package};

/// Room for a record, from [`Class::reserve`].
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub owner: Owner,
    pub address: u32,
}

impl Class {
    /// A record at a reserved place with no members, in its place in the type hierarchy. `supertypes` are its direct
    /// ones.
    pub(super) fn bare(
        Place { owner, address }: Place,
        name: &'static [u8],
        package: &'static Package,
        flags: AccessFlags,
        primary_super: Option<&'static Class>,
        supertypes: &[&'static Class],
        is_secondary: bool,
    ) -> Self {
        let depth = primary_super.map_or(0, |parent| parent.depth + 1);
        let is_deep = depth as usize >= abi::DISPLAY_DEPTH && !flags.is_interface();
        let is_secondary = is_secondary || is_deep;
        let mut display = primary_super.map_or_else(Default::default, |parent| parent.display);
        let filter_bit = 1 << (address.wrapping_mul(0x9e37_79b9) >> 27);
        if !is_secondary {
            display[depth as usize] = address;
        }
        let own_filter = if is_secondary { filter_bit } else { 0 };
        let secondary_filter = supertypes.iter().fold(own_filter, |filter, other| filter | other.secondary_filter);
        // SAFETY: the caller is about to write this record there.
        let own = unsafe { Low::from_address(address) };
        let own = match is_secondary {
            false => Own::InDisplay,
            true if flags.is_interface() => Own::Interface(own),
            true if is_deep => Own::Deep(own),
            true => Own::Array(own),
        };
        Self {
            shape: Shape::instance(8, &[]),
            interface_table: InterfaceTable::empty(),
            secondary_filter,
            mirror: AtomicU32::new(0),
            component: None,
            check_offset: if is_secondary { abi::SECONDARY as u32 } else { abi::DISPLAY as u32 + 4 * depth },
            never_a_class: 0,
            display,
            state: AtomicU8::new(ClassState::Loaded as u8),
            element_shift: 0,
            element_kind: Kind::Void,
            kind: Kind::Reference,
            superclass: primary_super.map(Low::new),
            secondary: secondary::list(owner, own, supertypes),
            filter_bit,
            depth,
            flags,
            is_hidden: false,
            is_trusted: true,
            has_finalizer: false,
            is_unseen: false,
            original: None,
            history: AtomicLow::none(),
            array_class: AtomicLow::none(),
            nest_host: AtomicLow::none(),
            package: Low::new(package),
            owner,
            name,
            file: None,
            layout: Layout::default(),
            interfaces: LowSlice::EMPTY,
            fields: LowSlice::EMPTY,
            methods: LowSlice::EMPTY,
            pool: LowSlice::EMPTY,
            keys: ClassKeys::default(),
        }
    }

    /// Room for a record and its vtable.
    pub(super) fn reserve(owner: Owner, vtable_length: usize) -> Place {
        Place {
            owner,
            address: owner.allocate_bytes(size_of::<Self>() + vtable_length * size_of::<Low<Method>>()) as u32,
        }
    }

    /// Moves the record to the place that was reserved for it.
    pub(super) fn place(mut self, address: u32, vtable: &[Low<Method>]) -> &'static Self {
        assert_eq!(vtable.len(), self.layout.vtable_length as usize);
        let record = address as usize as *mut Self;
        // SAFETY: `reserve` gave this memory to the caller alone, with room for the vtable.
        saved::register(std::mem::take(&mut self.keys), |keys| unsafe {
            record.add(1).cast::<Low<Method>>().copy_from_nonoverlapping(vtable.as_ptr(), vtable.len());
            self.keys = keys;
            self.owner.place(record, self)
        })
    }
}
