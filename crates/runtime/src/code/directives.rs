//! What `-XX:CompileCommand` says of a method.

use crate::{Directive, Method, vm};

/// What the last command that names the method says, if one does.
#[inline]
pub(crate) fn directive_for(method: &Method, directive: Directive) -> Option<bool> {
    let mut commands = vm().options.compiler.commands.iter().filter(|command| command.directive == directive);
    let found = commands.rfind(|command| command.matches(method.holder().name(), method.name(), method.descriptor().0));
    found.map(|command| command.is_on)
}

pub(crate) fn has_directive(method: &Method, directive: Directive) -> bool {
    directive_for(method, directive) == Some(true)
}

/// Whether `compileonly` and `exclude` let the method through.
pub(crate) fn is_selected(method: &Method) -> bool {
    let is_restricted =
        vm().options.compiler.commands.iter().any(|command| command.directive == Directive::CompileOnly);
    !has_directive(method, Directive::Exclude) && (!is_restricted || has_directive(method, Directive::CompileOnly))
}
