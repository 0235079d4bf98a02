//! Field accesses and calls, with the rules for constructors and protected members (JVMS 4.10.1.8).

use super::types::Type;
use super::{Verified, Verifier, invalid, require};
use crate::InvokeKind;

impl<'a> Verifier<'_, 'a> {
    /// The class that the member reference at `index` names.
    #[inline]
    pub(super) fn owner(&mut self, index: u16) -> Type {
        self.types.class_constant(self.class.raw_constant(index).1)
    }

    #[inline]
    pub(super) fn member_name(&self, index: u16) -> &'a [u8] {
        self.class.member_ref(index).name
    }

    pub(super) fn get_field(&mut self, index: u16) -> Verified {
        self.pop_receiver(index)?;
        let value = self.types.type_of_reference(index);
        self.push(value);
        Ok(())
    }

    pub(super) fn put_field(&mut self, index: u16) -> Verified {
        let value = self.types.type_of_reference(index);
        self.pop(value)?;
        // A constructor may set its own class's fields before it calls another constructor.
        if self.frame.stack.last() == Some(&Type::UNINITIALIZED_THIS) && self.owner(index) == self.types.current {
            let field = self.class.member_ref(index);
            if self.class.find_field(field.name, field.descriptor).is_some() {
                return self.pop_slot().map(drop);
            }
        }
        self.pop_receiver(index)
    }

    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Verified {
        let signature = self.types.signature_of_reference(index);
        for position in signature.parameters().rev() {
            self.pop(self.types.parameter(position))?;
        }
        match kind {
            InvokeKind::Static | InvokeKind::Dynamic => {}
            InvokeKind::Virtual => self.pop_receiver(index)?,
            InvokeKind::Interface => {
                let owner = self.owner(index);
                self.pop(owner)?;
            }
            InvokeKind::Special if self.member_name(index) == b"<init>" => {
                require(self.types.result(signature).is_none(), "Return type must be void in <init> method")?;
                self.initialize(index)?;
            }
            InvokeKind::Special => {
                self.check_inherited(index)?;
                self.pop(self.types.current)?;
            }
        }
        if let Some(result) = self.types.result(signature) {
            self.push(result);
        }
        Ok(())
    }

    #[inline]
    fn pop_receiver(&mut self, index: u16) -> Verified {
        let owner = self.owner(index);
        let receiver = self.pop(owner)?;
        self.check_protected(index, owner, receiver)
    }

    fn check_protected(&mut self, index: u16, owner: Type, receiver: Type) -> Verified {
        let current = self.types.current;
        if receiver == current || receiver == Type::NULL || !self.types.is_protected_elsewhere(index, owner)? {
            return Ok(());
        }
        // Arrays have a public `clone`, which old compilers call by the name of `Object`'s.
        let is_array = self.types.alternatives(&receiver).iter().all(|receiver| receiver.is_array());
        if is_array && owner == Type::OBJECT && self.member_name(index) == b"clone" {
            return Ok(());
        }
        // Any object passes for an interface, but that must not open up `Object`'s protected methods.
        let is_plain_object = receiver == Type::OBJECT;
        if !is_plain_object && self.types.is_assignable(receiver, current)? {
            return Ok(());
        }
        Err(self.mismatch("Bad access to protected data", &self.types.show(current), receiver))
    }

    /// Checks that `invokespecial` names the current class, a superclass or a direct superinterface.
    fn check_inherited(&mut self, index: u16) -> Verified {
        let owner = self.owner(index);
        if [self.types.current, self.types.parent].contains(&owner)
            || self.class.interfaces().any(|interface| self.types.class_constant(interface) == owner)
        {
            return Ok(());
        }
        require(
            self.types.is_assignable(self.types.current, owner)?,
            "Bad invokespecial instruction: current class isn't assignable to reference class",
        )?;
        require(
            !self.class.member_ref(index).is_interface,
            "Bad invokespecial instruction: interface method to invoke is not in a direct superinterface",
        )
    }

    fn initialize(&mut self, index: u16) -> Verified {
        let owner = self.owner(index);
        let object = self.pop_reference()?;
        if object == Type::UNINITIALIZED_THIS {
            require([self.types.current, self.types.parent].contains(&owner), "Bad <init> method call")?;
            self.frame.this_is_uninitialized = false;
            self.frame.replace(object, self.types.current);
            return Ok(());
        }
        let class = object.allocation().and_then(|bci| self.allocated_class(bci));
        let class = class.ok_or_else(|| invalid("Bad operand type when invoking <init>"))?;
        require(self.types.class_constant(class) == owner, "Call to wrong <init> method")?;
        self.check_protected(index, owner, owner)?;
        self.frame.replace(object, owner);
        Ok(())
    }
}
