//! Laying out a class's own fields and virtual methods.

use std::cmp::Reverse;

use dewar_classfile::{AccessFlags, ClassFile, FieldType, Kind};
use dewar_host::abi::object::FIELDS;
use smallvec::SmallVec;

use super::layout::{Injected, Layout};
use crate::{Class, Method, Owner, Package};

const CONTENDED: &[u8] = b"Ljdk/internal/vm/annotation/Contended;";

/// The places of a class's own members.
pub(super) struct Placement {
    pub layout: Layout,
    /// Each field's kind and, for an instance field, its offset. Injected fields come last.
    pub fields: SmallVec<[(Kind, u32); 32]>,
    /// The slot through which each method is called.
    pub method_slots: SmallVec<[Option<u32>; 64]>,
    /// Each slot that the class fills, and the method's index.
    pub filled_slots: SmallVec<[(u32, u16); 64]>,
}

impl Placement {
    /// Fails with the final method that the class would override.
    pub fn compute(
        owner: Owner,
        file: &ClassFile<'_>,
        package: &Package,
        superclass: Option<&Class>,
        injected: Injected,
    ) -> Result<Self, &'static Method> {
        let layout = superclass.map_or(Layout { end: FIELDS as u32, ..Layout::default() }, |parent| parent.layout);
        let mut placement =
            Self { layout, fields: SmallVec::new(), method_slots: SmallVec::new(), filled_slots: SmallVec::new() };
        placement.place_fields(owner, file, injected);
        placement.place_methods(file, package, superclass)?;
        Ok(placement)
    }

    /// Widest first, so that at most one gap opens. Those that are `@Contended` come last, in cache lines of their own.
    fn place_fields(&mut self, owner: Owner, file: &ClassFile<'_>, injected: Injected) {
        let descriptors =
            file.fields().iter().map(|field| file.utf8(field.descriptor)).chain(injected.iter().map(|field| field.1));
        self.fields.extend(descriptors.map(|descriptor| (FieldType(descriptor).kind(), 0)));
        let is_instance = |index: &usize| file.fields().get(*index).is_none_or(|field| !field.flags.is_static());
        let mut order: SmallVec<[usize; 32]> = (0..self.fields.len()).filter(is_instance).collect();
        // Only the JDK's concurrent classes use the annotation, and no other loader may define those.
        let may_be_contended = file.name().starts_with(b"java/util/concurrent/");
        let is_all_contended = may_be_contended && file.class_annotation_types().any(|name| name == CONTENDED);
        let is_contended = |index: usize| {
            let has_annotation = |field| file.annotation_types(field).any(|name| name == CONTENDED);
            may_be_contended && file.fields().get(index).is_some_and(has_annotation)
        };
        order.sort_by_key(|&index| (is_contended(index), Reverse(self.fields[index].0.size())));
        let first_contended = order.iter().copied().find(|&index| is_contended(index));

        let layout = &mut self.layout;
        let mut references = SmallVec::<[u32; 32]>::from_slice(&layout.reference_offsets);
        if is_all_contended {
            layout.pad();
        }
        for index in order {
            if first_contended == Some(index) {
                layout.pad();
            }
            let (kind, offset) = &mut self.fields[index];
            let size = kind.size();
            if size == 4 && layout.gap != 0 {
                *offset = std::mem::take(&mut layout.gap);
            } else {
                *offset = layout.end.next_multiple_of(size);
                if *offset - layout.end >= 4 {
                    layout.gap = *offset - 4;
                }
                layout.end = *offset + size;
            }
            if *kind == Kind::Reference {
                references.push(*offset);
            }
        }
        if is_all_contended || first_contended.is_some() {
            layout.pad();
        }
        if references.len() > layout.reference_offsets.len() {
            layout.reference_offsets = owner.copy_of(&references);
        }
    }

    /// A method takes over every inherited slot that it overrides (JVMS 5.4.5). Interfaces' methods have no slots.
    fn place_methods(
        &mut self,
        file: &ClassFile<'_>,
        package: &Package,
        superclass: Option<&Class>,
    ) -> Result<(), &'static Method> {
        let inherited = superclass.map_or(&[][..], Class::vtable);
        let mut by_hash: SmallVec<[(u32, u32); 64]> =
            inherited.iter().zip(0..).map(|(method, slot)| (method.get().member().name_hash, slot)).collect();
        by_hash.sort_unstable();
        let is_interface = file.flags().is_interface();
        for (member, index) in file.methods().iter().zip(0..) {
            let name = file.utf8(member.name);
            if member.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) || name.starts_with(b"<") {
                self.method_slots.push(None);
                continue;
            }
            let mut own_slot = None;
            let first = by_hash.partition_point(|(hash, _)| *hash < member.name_hash);
            for &(hash, slot) in by_hash[first..].iter().take_while(|(hash, _)| *hash == member.name_hash) {
                let old = inherited[slot as usize].get();
                let is_visible = old.flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                    || old.holder().package() == package;
                if is_visible && old.has_signature(hash, name, file.utf8(member.descriptor)) {
                    if old.flags.is_final() {
                        return Err(old);
                    } else if !is_interface {
                        own_slot = Some(slot);
                        self.filled_slots.push((slot, index));
                    }
                }
            }
            if own_slot.is_none() && !is_interface && !file.flags().is_final() {
                own_slot = Some(self.layout.vtable_length);
                self.filled_slots.push((self.layout.vtable_length, index));
                self.layout.vtable_length += 1;
            }
            self.method_slots.push(own_slot);
        }
        Ok(())
    }
}
