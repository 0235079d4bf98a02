//! The bytecode verifier (JVMS 4.9, 4.10).
//!
//! In code that passes:
//! - every instruction decodes, and names constants of the right kinds and local variables that exist;
//! - branches and handlers lead to the starts of instructions, and control never falls off the end;
//! - the operand stack stays within its bounds and has one depth at each instruction;
//! - every operand has the type that its instruction needs, and no object is used before its constructor has run;
//! - protected members and `invokespecial` are used only on the current class's own instances.
//!
//! Two drivers share these rules. `checking` follows the `StackMapTable` of version 50 and later in one pass;
//! `inference` finds the types of older code, with its subroutines, by data flow.

mod checking;
mod execute;
mod frame;
mod handlers;
mod inference;
mod members;
mod stack_map;
mod structure;
mod types;

use std::fmt::Display;

use crate::mutf8::to_string_lossy;
use crate::{ClassFile, Code, DecodeError, Member, opcode_name};
use frame::Frame;
use structure::Marks;
use types::{Type, Types};

/// What the verifier needs to know about other classes.
///
/// Names are resolved by the loader of the class being verified, and never name arrays. That class's own name stands
/// for itself, even if it is hidden. The questions depend on nothing but its bytes and the earlier answers, so a
/// verdict stands wherever the same answers come back.
pub trait Hierarchy {
    type Error;

    /// Whether a `from` may be used as a `to`.
    ///
    /// Load `to`. If it is an interface the answer is yes. Only otherwise load `from`, and look for `to` among its
    /// superclasses. Programs rely on no more being loaded than that.
    fn is_assignable(&mut self, from: &[u8], to: &[u8]) -> Result<bool, Self::Error>;

    /// Whether a member is protected from the class being verified by more than its package.
    ///
    /// Unless `class` is the name of one of its superclasses, the answer is no and nothing is loaded. Otherwise look
    /// the member up from `class` (a method if `descriptor` starts with `(`), and say whether it exists, is protected,
    /// and is declared in another run-time package.
    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Result<bool, Self::Error>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError<E> {
    /// A `VerifyError`.
    #[error("{0}")]
    Invalid(String),
    /// A `ClassFormatError`.
    #[error("{0}")]
    Format(String),
    /// The [`Hierarchy`] could not answer.
    #[error(transparent)]
    Hierarchy(E),
}

/// Verifies every method of a class, of any version, that has passed the format checks.
pub fn verify<H: Hierarchy>(class: &ClassFile<'_>, hierarchy: &mut H) -> Result<(), VerifyError<H::Error>> {
    let mut erased = Erased { hierarchy, error: None };
    verify_class(class, &mut erased).map_err(|failure| match (*failure, erased.error) {
        (_, Some(error)) => VerifyError::Hierarchy(error),
        (Rejection::Invalid(message), _) => VerifyError::Invalid(message),
        (Rejection::Malformed(message) | Rejection::Unreadable(message), _) => VerifyError::Format(message),
        (Rejection::Unanswered, None) => unreachable!("only `Erased` reports this, and it keeps the error"),
    })
}

/// Keeps a hierarchy's error aside, so that the verifier need not be generic.
struct Erased<'h, H: Hierarchy> {
    hierarchy: &'h mut H,
    error: Option<H::Error>,
}

impl<H: Hierarchy> Hierarchy for Erased<'_, H> {
    type Error = Failure;

    fn is_assignable(&mut self, from: &[u8], to: &[u8]) -> Verified<bool> {
        self.hierarchy.is_assignable(from, to).map_err(|error| self.keep(error))
    }

    fn is_protected_elsewhere(&mut self, class: &[u8], name: &[u8], descriptor: &[u8]) -> Verified<bool> {
        self.hierarchy.is_protected_elsewhere(class, name, descriptor).map_err(|error| self.keep(error))
    }
}

impl<H: Hierarchy> Erased<'_, H> {
    fn keep(&mut self, error: H::Error) -> Failure {
        self.error = Some(error);
        Box::new(Rejection::Unanswered)
    }
}

enum Rejection {
    Invalid(String),
    Malformed(String),
    /// Malformed in a way that even version 50 is not forgiven.
    Unreadable(String),
    Unanswered,
}

type Failure = Box<Rejection>;
type Verified<T = ()> = Result<T, Failure>;

#[cold]
fn invalid(problem: impl Display) -> Failure {
    Box::new(Rejection::Invalid(problem.to_string()))
}

#[cold]
fn malformed(problem: impl Display) -> Failure {
    Box::new(Rejection::Malformed(problem.to_string()))
}

#[inline]
fn require(condition: bool, problem: &'static str) -> Verified {
    if condition { Ok(()) } else { Err(invalid(problem)) }
}

impl From<DecodeError> for Failure {
    #[cold]
    fn from(error: DecodeError) -> Self {
        invalid(error)
    }
}

fn verify_class(class: &ClassFile<'_>, hierarchy: &mut dyn Hierarchy<Error = Failure>) -> Verified {
    let mut verifier = Verifier {
        class,
        types: Types::new(class, hierarchy),
        code: Code::default(),
        is_constructor: false,
        result: None,
        bci: 0,
        marks: Vec::new(),
        frame: Frame::default(),
    };
    if class.major_version() >= 50 {
        let (mut stack_map, mut covering) = Default::default();
        match verifier.each_method(|verifier| verifier.check_method(&mut stack_map, &mut covering)) {
            // Tools of the Java 6 era wrote version 50 with missing or stale frames.
            Err(failure)
                if class.major_version() == 50
                    && matches!(*failure, Rejection::Invalid(_) | Rejection::Malformed(_)) => {}
            verdict => return verdict,
        }
    }
    verifier.each_method(inference::infer_method)
}

/// The state of one class's verification. Its buffers serve each method in turn.
struct Verifier<'c, 'a> {
    class: &'c ClassFile<'a>,
    types: Types<'c, 'a>,
    code: Code<'a>,
    is_constructor: bool,
    /// What the method returns, unless it is `void`.
    result: Option<Type>,
    bci: usize,
    /// An entry for each byte of the code.
    marks: Vec<Marks>,
    frame: Frame,
}

impl<'a> Verifier<'_, 'a> {
    fn each_method(&mut self, mut verify: impl FnMut(&mut Self) -> Verified) -> Verified {
        for method in self.class.methods() {
            if let Some(code) = self.class.code(method) {
                let verdict = self.enter(method, code).and_then(|()| verify(self));
                verdict.map_err(|failure| self.locate(failure, method))?;
            }
        }
        Ok(())
    }

    /// Makes `method` the current one, with the frame that it starts in.
    fn enter(&mut self, method: &Member, code: Code<'a>) -> Verified {
        self.code = code;
        self.bci = 0;
        self.is_constructor = self.class.utf8(method.name) == b"<init>";
        self.frame.locals.clear();
        self.frame.stack.clear();
        self.frame.this_is_uninitialized = self.is_constructor && self.types.current != Type::OBJECT;
        if !method.flags.is_static() {
            let this = if self.frame.this_is_uninitialized { Type::UNINITIALIZED_THIS } else { self.types.current };
            self.frame.locals.push(this);
        }
        let signature = self.types.signature(method.descriptor);
        self.result = self.types.result(signature);
        for position in signature.parameters() {
            let parameter = self.types.parameter(position);
            self.frame.locals.push(parameter);
            self.frame.locals.extend(parameter.is_wide().then_some(Type::TOP));
        }
        self.find_instructions()
    }

    #[cold]
    fn locate(&self, mut failure: Failure, method: &Member) -> Failure {
        if let Rejection::Invalid(message) | Rejection::Malformed(message) | Rejection::Unreadable(message) =
            &mut *failure
        {
            let [name, descriptor] =
                [method.name, method.descriptor].map(|text| to_string_lossy(self.class.utf8(text)));
            let opcode = self.code.bytecode.get(self.bci).map_or("end", |&opcode| opcode_name(opcode));
            *message += &format!(" (in {}.{name}{descriptor} @{}: {opcode})", self.class.display_name(), self.bci);
        }
        failure
    }
}
