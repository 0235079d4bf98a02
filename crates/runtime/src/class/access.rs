//! Access control (JVMS 5.4.4).

use dewar_classfile::AccessFlags;
use dewar_classfile::mutf8::to_string_lossy;

use crate::{Class, Field, Method, Result, Thread, exceptions};

/// Whether `accessor` may name `target`. A refusal by the module system comes with its explanation.
#[inline]
pub fn class(accessor: &Class, target: &Class) -> Result<(), Option<String>> {
    let target = target.innermost();
    let (from, to) = (accessor.module(), target.module());
    if accessor.package() == target.package() {
        return Ok(());
    } else if !target.flags().is_public() {
        return Err(None);
    } else if from == to || target.is_primitive() {
        return Ok(());
    }
    let problem = if !from.can_read(to) {
        format!("{from} does not read {to}")
    } else if !target.package().is_exported_to(from) {
        format!("{to} does not export {} to {from}", to_string_lossy(target.package().name()).replace('/', "."))
    } else {
        return Ok(());
    };
    Err(Some(format!("class {accessor} (in {from}) cannot access class {target} (in {to}) because {problem}")))
}

pub(crate) fn check_class(thread: &Thread, accessor: &Class, target: &Class) -> Result<()> {
    class(accessor, target).or_else(|explanation| {
        let target = target.innermost();
        let plain =
            || format!("failed to access class {target} from class {accessor} ({})", target.whereabouts_with(accessor));
        thread.throw(&exceptions::ILLEGAL_ACCESS, explanation.unwrap_or_else(plain))
    })
}

/// Whether `accessor` may use a member of `holder` that it named through `referenced`.
pub fn member(
    thread: &Thread,
    accessor: &'static Class,
    referenced: &Class,
    holder: &'static Class,
    flags: AccessFlags,
) -> Result<bool> {
    if flags.is_public() || accessor == holder {
        return Ok(true);
    } else if flags.is_private() {
        return Ok(accessor.nest_host(thread)? == holder.nest_host(thread)?);
    }
    let is_related = || flags.is_static() || referenced.is_subtype_of(accessor) || accessor.is_subtype_of(referenced);
    Ok(accessor.package() == holder.package()
        || (flags.is_protected() && accessor.is_subtype_of(holder) && is_related()))
}

impl Class {
    /// A class whose claimed host cannot be loaded, or does not list it, hosts itself.
    pub fn nest_host(&'static self, thread: &Thread) -> Result<&'static Self> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let claimed = match self.file().and_then(|file| file.nest_host()).map(|index| self.resolve_class(thread, index))
        {
            Some(Err(thrown)) if thread.catch(&exceptions::LINKAGE).is_none() => return Err(thrown),
            claimed => claimed.and_then(Result::ok),
        };
        let lists_this = |host: &&Self| {
            let lists = |file: &dewar_classfile::ClassFile<'_>| {
                file.nest_members().any(|index| file.class_name(index) == self.name())
            };
            host.package() == self.package() && host.file().is_some_and(lists)
        };
        Ok(self.nest_host.get_or_init(|| claimed.filter(lists_this).unwrap_or(self)))
    }
}

/// Why a field instruction may not use a field that it resolved.
pub(crate) enum Misuse {
    WrongKind,
    FinalOfOtherClass,
    FinalOutsideInitializer,
}

/// What a field instruction does.
#[derive(Clone, Copy)]
pub(crate) struct FieldUse {
    pub is_static: bool,
    pub is_put: bool,
}

impl FieldUse {
    /// In `method`.
    pub fn check(self, method: &Method, field: &Field) -> Result<(), Misuse> {
        let Self { is_static, is_put } = self;
        let initializer: &[u8] = if is_static { b"<clinit>" } else { b"<init>" };
        if field.is_static() != is_static {
            Err(Misuse::WrongKind)
        } else if !is_put || !field.flags().is_final() {
            Ok(())
        } else if field.holder() != method.holder() {
            Err(Misuse::FinalOfOtherClass)
        } else if method.file().major_version() >= 53 && method.name() != initializer {
            Err(Misuse::FinalOutsideInitializer)
        } else {
            Ok(())
        }
    }
}
